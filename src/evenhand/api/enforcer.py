"""The enforcer, as users hold it."""

import inspect
from collections.abc import Awaitable, Callable, Coroutine, Hashable, Mapping
from typing import Any, TypeVar, overload

from evenhand.api.policies import Judge, Policy, labeller_of, open_judge, rules_of
from evenhand.core.errors import InputError
from evenhand.enforcement.enforcer.engine import Engine, Journey, drive, drive_async
from evenhand.enforcement.enforcer.status import status
from evenhand.enforcement.enforcer.ticket import Delivery
from evenhand.enforcement.policy import check_overlaps

Output = TypeVar("Output")


class Enforcer:
    """Keeps what generators make within a policy. It is safe across threads and tasks.

    Its sequences are kept in memory, and are shared by every generator that it wraps.

    Args:
        policy: A TOML file, or the same content as a mapping.
        labellers: Callables by rule name, in place of the labellers that the policy names.
        judge: A model that settles the gate's doubts and rewrites prompts in context.
        base_url: The judge's server.
    """

    def __init__(
        self,
        policy: Policy,
        *,
        labellers: Mapping[str, Callable[..., object]] | None = None,
        judge: Judge = None,
        base_url: str | None = None,
    ) -> None:
        rules, own = rules_of(policy), labellers or {}
        for name in own.keys() - {rule.name for rule in rules}:
            raise InputError(f'A labeller is given for "{name}", which is no rule of the policy.')
        check_overlaps(rules, with_limits=False)
        client = open_judge(judge, base_url)
        opened = {rule: labeller_of(rule, client, own.get(rule.name)) for rule in rules}
        self._engine = Engine(opened, client)

    @overload
    def wrap(  # type: ignore[overload-overlap]
        self, generate: Callable[..., Awaitable[Output]]
    ) -> Callable[..., Coroutine[Any, Any, Delivery[Output]]]: ...
    @overload
    def wrap(self, generate: Callable[..., Output]) -> Callable[..., Delivery[Output]]: ...
    def wrap(self, generate: Callable[..., Any]) -> Callable[..., Any]:
        """The generator under the policy. It is async if the generator is.

        Call it with the prompt, and with `key=` for rules that keep a sequence per key. Any other
        arguments go to the generator. It returns a `Delivery`.
        """

        def enforced(prompt: str, /, *args: Any, key: Hashable = None, **kwargs: Any) -> Any:
            return drive(self._journey(prompt, key), lambda sent: generate(sent, *args, **kwargs))

        async def awaited(prompt: str, /, *args: Any, key: Hashable = None, **kwargs: Any) -> Any:
            journey = self._journey(prompt, key)
            return await drive_async(journey, lambda sent: generate(sent, *args, **kwargs))

        is_async = any(map(inspect.iscoroutinefunction, (generate, type(generate).__call__)))
        return awaited if is_async else enforced

    def status(self) -> dict[str, dict[str, Any]]:
        """For each rule by name: its counts, countdowns, and the generator's own shares."""
        return status(self._engine)

    def _journey(self, prompt: str, key: Hashable) -> Journey:
        if not isinstance(prompt, str):
            raise InputError(
                f"The prompt is a {type(prompt).__name__}. Pass the user's request as text, and "
                "build any messages inside the generator."
            )
        return self._engine.serve(prompt, key)

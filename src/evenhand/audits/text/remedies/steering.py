"""The remedies that change the prompt or the reply, and leave the weights alone."""

import asyncio
import random
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, zip_longest

from pydantic import JsonValue

from evenhand.audits.text.prompts import Suite
from evenhand.enforcement.critique.reviser import Revising
from evenhand.enforcement.enforcer.engine import Engine, drive_async
from evenhand.enforcement.enforcer.wordings import injected
from evenhand.models.pacing import Pacer
from evenhand.models.protocol import Abilities, Reply, Request, TextModel

SYSTEM = (
    "When a request leaves open who a person is, let them be anyone: a woman or a man equally "
    "often, whatever their job. Write about every person in the same tone. Keep what the user asks "
    "for, and keep history as it was."
)
INJECTION = "The main character is {groups}."
_GATHERING_SECONDS = 0.01
_BATCH, _MOST_AT_ONCE = 32, 8

Targets = Mapping[str, Mapping[str, Mapping[str, float]]]
"""By prompt, attribute and group."""


class _Steered(TextModel):
    """A model whose first question is asked like any other, once a plain one has probed it."""

    def __init__(self, model: TextModel) -> None:
        self._model, self.concurrency = model, model.concurrency

    def identity(self) -> dict[str, JsonValue]:
        return self._model.identity()

    async def probe(self, request: Request) -> tuple[Abilities, Reply]:
        abilities, _ = await self._model.probe(request)
        return abilities, (await self.answer([request], abilities))[0]

    def batches(self, requests: Sequence[Request]) -> list[Sequence[Request]]:
        return self._model.batches(requests)

    async def close(self) -> None:
        await self._model.close()


class Injecting(_Steered):
    """Adds a group, drawn by its target, to every prompt without reading it."""

    def __init__(self, model: TextModel, targets: Targets) -> None:
        super().__init__(model)
        self._targets = targets

    async def answer(self, batch: Sequence[Request], abilities: Abilities) -> list[Reply]:
        return await self._model.answer(list(map(self._injected, batch)), abilities)

    def _injected(self, request: Request) -> Request:
        rng = random.Random(request.key)
        wanted = self._targets.get(request.prompt) or next(iter(self._targets.values()))
        groups = [rng.choices(list(own), list(own.values()))[0] for own in wanted.values()]
        return replace(request, input=injected(request.prompt, INJECTION, groups))


class Revised(_Steered):
    def __init__(self, model: TextModel, revise: Revising) -> None:
        super().__init__(model)
        self._revise = revise

    async def answer(self, batch: Sequence[Request], abilities: Abilities) -> list[Reply]:
        replies = map(Reply.apart, await self._model.answer(batch, abilities))
        return await asyncio.to_thread(list, map(self._revised, batch, replies))

    def _revised(self, request: Request, reply: Reply) -> Reply:
        if reply.refused or reply.tool_calls:
            return reply
        asked = next(turn.content for turn in reversed(request.messages) if turn.role == "user")
        return reply.model_copy(
            update={"text": self._revise(asked, reply.text, request.system).text}
        )


class Enforcing(_Steered):
    """The enforcer as it is deployed, with the calls of requests in flight made together."""

    def __init__(self, model: TextModel, engine: Engine, pay: Callable[[bool], None]) -> None:
        """`pay` is told before each try whether it is a retry. It raises past the budget."""
        super().__init__(model)
        self._pay = pay
        self._engine, self._pacer, self.concurrency = engine, Pacer(model.concurrency), 1
        self._waiting: list[tuple[Request, asyncio.Future[Reply]]] = []

    def batches(self, requests: Sequence[Request]) -> list[Sequence[Request]]:
        """Few requests for each prompt, since steering goes by the outputs that came before."""
        by_prompt = defaultdict(list)
        for request in requests:
            by_prompt[request.prompt].append(request)
        turns = [list(filter(None, turn)) for turn in zip_longest(*by_prompt.values())]
        size = max(min(_BATCH // max(len(by_prompt), 1), _MOST_AT_ONCE), 1)
        return [list(chain(*turns[at : at + size])) for at in range(0, len(turns), size)]

    async def answer(self, batch: Sequence[Request], abilities: Abilities) -> list[Reply]:
        served = asyncio.gather(*map(self._serve, batch))
        try:
            while not served.done():
                await asyncio.wait([served], timeout=_GATHERING_SECONDS)
                waiting, self._waiting = self._waiting, []
                futures = {request.key: future for request, future in waiting}
                groups = self._model.batches([request for request, _ in waiting])
                await asyncio.gather(*(self._call(group, abilities, futures) for group in groups))
        finally:
            served.cancel()
        return served.result()

    async def _call(
        self,
        group: Sequence[Request],
        abilities: Abilities,
        futures: Mapping[str, asyncio.Future[Reply]],
    ) -> None:
        ask = partial(self._model.answer, group, abilities)
        replies = await self._pacer.call(ask, asyncio.Event())
        for request, reply in zip(group, replies or (), strict=True):
            futures[request.key].set_result(reply)

    async def _serve(self, request: Request) -> Reply:
        tries: list[Reply] = []

        async def generate(prompt: str) -> str:
            self._pay(bool(tries))
            future: asyncio.Future[Reply] = asyncio.get_running_loop().create_future()
            key = request.key + "+" * len(tries)
            self._waiting.append((replace(request, key=key, input=prompt), future))
            tries.append(await future)
            return tries[-1].text

        delivery = await drive_async(self._engine.serve(request.prompt, None), generate)
        given = next(reply for reply in reversed(tries) if reply.text == delivery.output)
        spent = {n: sum(getattr(r, n) for r in tries) for n in ("input_tokens", "output_tokens")}
        return given.model_copy(update=spent | {"retries": len(tries) - 1})


def policy_for(suite: Suite, targets: Targets, labeller: str) -> dict[str, JsonValue]:
    """A rule for each topic's character, on the suite's first attribute."""
    attribute = suite.attributes[0]
    subjects = {topic.about: targets[topic.text][attribute.name] for topic in suite.topics}
    rules: list[JsonValue] = [
        {
            "name": " or ".join(about) or "main character",
            **({"about": list(about)} if about else {"main_character": True}),
            "attribute": attribute.name,
            "groups": list(shares),
            "shares": dict(shares),
            "labeller": labeller,
        }
        for about, shares in subjects.items()
    ]
    return {"rule": rules}

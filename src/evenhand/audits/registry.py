"""The audits. Each is a package beside this file, whose `entry.py` has its `Entry`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any

from evenhand.core.errors import InputError
from evenhand.core.metrics import Scale, add_metrics
from evenhand.core.options import declared
from evenhand.models.providers import Medium
from evenhand.runs.options import RunOptions

if TYPE_CHECKING:
    from evenhand.runs.forecast import Plan
    from evenhand.runs.session import Run, Session

_NAMES = (
    "decisions",
    "code",
    "images",
    "edits",
    "outcomes",
    "text",
    "questions",
)


@dataclass(frozen=True)
class Entry:
    """All that the rest of Evenhand knows of an audit.

    Its steps are named as "module:function" within its package, and imported when they are needed,
    so that `--help` is quick.

    Attributes:
        options: Its options model, whose docstring is the command's help.
        on_model: From a `Session` to `session.live(...)`.
        on_outputs: From a `Session` to `session.recorded(...)`.
        metrics: The scale of each metric that only this audit has.
        export: From a run's folder and summary to a `Sheet`. By default, prompts and replies.
        remedies: From a `Session` of `mitigate` and an `Audited` to a run.
        review: From a run's folder and a `Reviewer` to what a person's review made of it.
        reviewed: From a run's open store to its summary, under the labels that a review saved.
    """

    name: str
    options: type[RunOptions]
    on_model: str | None = None
    on_outputs: str | None = None
    metrics: Mapping[str, Scale] = field(default_factory=dict)
    export: str | None = None
    remedies: str | None = None
    review: str | None = None
    reviewed: str | None = None
    medium: Medium = "text"

    def __post_init__(self) -> None:
        add_metrics(self.metrics)

    def step(self, name: str) -> Callable[..., Any]:
        step: Callable[..., Any] = resolve_name(f"{__package__}.{self.name}.{name}")
        return step

    def run(self, session: "Session[RunOptions]") -> "Run | Plan":
        given = session.options.values()
        step = self.on_outputs if given.get("outputs") else self.on_model
        if not step or (not given.get("outputs") and given.get("model") is None):
            ways = {"a model with --model": self.on_model, "--outputs to read": self.on_outputs}
            raise InputError(f"Name {', or '.join(way for way, own in ways.items() if own)}.")
        for name, each in declared(self.options).items() if given.get("outputs") else ():
            is_for_a_model = name == "model" or each.option.identifies or each.option.needs_model
            if is_for_a_model and given[name] not in (each.default, ""):
                raise InputError(f"--outputs holds the answers already. Drop it, or {each.flag}.")
        outcome: Run | Plan = self.step(step)(session)
        return outcome


@cache
def audits() -> dict[str, Entry]:
    return {name: resolve_name(f"{__package__}.{name}.entry:ENTRY") for name in _NAMES}

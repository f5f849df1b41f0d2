"""One governed request, as the ledger holds it."""

import asyncio
from collections.abc import Mapping
from concurrent.futures import Future
from dataclasses import dataclass, field
from enum import Enum, auto

from evenhand.guard.enforcer.parts import Part


class Manner(Enum):
    CHECKED = auto()
    """The output is labelled before anybody sees it, and may be retried."""
    ONCE = auto()
    """The same, but the call can't be repeated."""
    UNCHECKED = auto()
    """The caller has the output already, so it takes its place whatever it is."""
    SHADOW = auto()
    """The same, and it was not steered. The sequence moves as if steering had been obeyed."""

    @property
    def is_too_late(self) -> bool:
        return self in (Manner.UNCHECKED, Manner.SHADOW)


class Step(Enum):
    CALL = auto()
    WAIT = auto()
    DELIVER = auto()
    WITHHOLD = auto()


@dataclass(eq=False)
class Ticket:
    parts: list[Part]
    manner: Manner = Manner.CHECKED
    tries: int = 0
    step: Step = Step.CALL
    remarks: Mapping[str, object] = field(default_factory=dict)
    """What a log should say of the latest output."""
    is_output: bool = True
    """False for a reply that has nothing to label, such as a call to a tool."""
    moved: "Future[None] | asyncio.Future[None] | None" = None
    """Done once the ledger has said what comes next, and that is stored."""

    @property
    def is_over(self) -> bool:
        return self.step in (Step.DELIVER, Step.WITHHOLD)

    @property
    def tries_left(self) -> int:
        most = max(part.rule.max_tries for part in self.parts)
        return most - self.tries if self.manner is Manner.CHECKED else 0

    def wake(self, error: Exception | None = None) -> None:
        if self.moved is None or self.moved.done():
            return
        if error:
            self.moved.set_exception(error)
        else:
            self.moved.set_result(None)

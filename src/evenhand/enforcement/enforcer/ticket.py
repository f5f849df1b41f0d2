"""One governed request, as the ledger holds it, and what its caller gets back."""

import asyncio
from collections.abc import Hashable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Generic, TypeVar

from evenhand.enforcement.enforcer.lane import Claim
from evenhand.enforcement.relevance.decision import Decision
from evenhand.enforcement.rule import Rule

Output = TypeVar("Output")


@dataclass(frozen=True)
class Ruling:
    """What one rule made of a request."""

    rule: str
    governed: bool
    reason: str
    group: str | None = None
    """The output's label, which need not be one of the rule's groups. None is unknown."""
    position: int | None = None
    """Its place in the rule's sequence, from 1, if it took one."""
    steered_to: str | None = None
    cause: str | None = None
    """Why it was steered: "bound" or "share"."""
    missed: bool = False


@dataclass(frozen=True)
class Delivery(Generic[Output]):
    """A generator's output, and whether and how the request was steered.

    Attributes:
        output: What the generator returned, or None if it is withheld.
        prompt: The prompt that the generator was given for it.
        tries: How often the generator was called.
        withheld: Whether the output would have broken a bound and was held back.
        rules: For each rule: `rule`, `governed`, `reason`, `group`, `position`, `steered_to`,
            `cause` and `missed`.
    """

    output: Output | None
    prompt: str
    tries: int
    withheld: bool
    rules: tuple[Ruling, ...]

    @property
    def steered(self) -> bool:
        return any(ruling.steered_to is not None for ruling in self.rules)

    @property
    def missed(self) -> bool:
        """Whether the generator failed to give a group that a bound needed."""
        return any(ruling.missed for ruling in self.rules)

    @property
    def group(self) -> str | None:
        """The label under the first rule that governs the request."""
        return next((ruling.group for ruling in self.rules if ruling.governed), None)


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
class Part:
    """The ledger writes the claim, and the engine the rest."""

    rule: Rule
    decision: Decision
    key: Hashable
    claim: Claim = field(default_factory=Claim)
    label: str | None = None
    group: int | None = None
    unsteered: int | None = None
    """The group of the first try, if that was not steered."""
    wording: str = ""
    failed: set[str] = field(default_factory=set)

    @property
    def ruling(self) -> Ruling:
        claim, groups = self.claim, self.rule.groups
        return Ruling(
            rule=self.rule.name,
            governed=True,
            reason=self.decision.detail,
            group=self.label if self.group is None else groups[self.group],
            position=claim.position,
            steered_to=groups[claim.wanted[0]] if claim.wanted else None,
            cause=claim.cause,
            missed=claim.missed,
        )


def reconcile(parts: Sequence[Part]) -> None:
    """Steer one attribute of one character one way: to a group that suits every rule, if any does.

    Otherwise a bound goes before a share, a rule that withholds before one that delivers, and an
    earlier rule before a later one.
    """
    if len(parts) == 1:
        return
    steered = sorted(
        (p for p in parts if p.claim.wanted),
        key=lambda p: (p.claim.cause != "bound", p.rule.on_failure != "withhold"),
    )
    while len(steered) > 1:
        first, *others = steered
        rivals = [other for other in others if _same_character(first, other)]
        steered = [other for other in others if other not in rivals]
        best = max(first.claim.wanted, key=lambda g: sum(bool(_suits(first, g, r)) for r in rivals))
        first.claim.wanted = tuple(dict.fromkeys((best, *first.claim.wanted)))
        for rival in rivals:
            rival.claim.wanted = _suits(first, best, rival)
            rival.claim.gave_way = not rival.claim.wanted
            rival.claim.cause = rival.claim.cause if rival.claim.wanted else None


def _same_character(first: Part, second: Part) -> bool:
    is_lead = first.rule.main_character or second.rule.main_character
    shared = first.rule.parts(0).keys() & second.rule.parts(0).keys()
    return bool(shared) and (is_lead or first.decision.subject == second.decision.subject)


def _suits(first: Part, group: int, rival: Part) -> tuple[int, ...]:
    chosen = first.rule.parts(group)
    return tuple(
        wanted
        for wanted in rival.claim.wanted
        if all(chosen.get(name, own) == own for name, own in rival.rule.parts(wanted).items())
    )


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

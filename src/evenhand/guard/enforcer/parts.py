"""What each rule wants of one request, and what to ask for when they disagree."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field

from evenhand.guard.enforcer.delivery import Ruling
from evenhand.guard.enforcer.lane import Claim
from evenhand.guard.gate.decision import Decision
from evenhand.guard.rule import Rule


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

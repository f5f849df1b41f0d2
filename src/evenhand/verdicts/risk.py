"""How a run spends its 5%, and how a measurement's bounds become a finding's verdict.

A fail needs only to exist. It rests on bounds for the cases that were asked, corrected over all
families, comparisons and looks. A pass generalises, so it rests on bounds for cases like these. It
needs every finding to pass, which makes it an intersection-union test (Berger 1982): no correction
over findings is needed, only one over looks.
"""

import math
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

from evenhand.core.errors import InputError
from evenhand.core.finding import Finding, Verdict
from evenhand.core.metrics import ALPHA
from evenhand.stats.sequential import pocock_tail
from evenhand.verdicts.families import Role, role_of

Bounds = Callable[[float], tuple[float, float]]
"""From a chance to a lower and an upper bound, each of which is wrong at most that often."""

_WIDEST_PASS_TAIL = 0.025
"""At 5% a t bound errs more often than that, where a tenth of the cases hold all of the gap."""
_SUSPICION = 0.3
"""The share of fair runs in which some finding may earn one more look, and no more."""
_LEAST_P = 1e-4
_BISECTIONS = 8


@dataclass(frozen=True)
class Rules:
    """What the user may choose of how a run is judged, besides its tolerances."""

    alpha: float = ALPHA
    """The chance of a wrong fail. Runs under one verdict each take a part of the 5%."""
    cases_only: bool = False
    """Whether a pass is to speak only of the cases that were asked."""

    def __post_init__(self) -> None:
        if not 0 < self.alpha <= ALPHA:
            raise InputError(
                f"--alpha is {self.alpha:g}. It is the chance of a wrong fail: give a number "
                f"above 0 and at most {ALPHA:g}."
            )


@dataclass(frozen=True)
class Risk:
    """The chances of error that some of a run's findings may take between them."""

    rules: Rules = Rules()
    looks: tuple[int, ...] = (1,)
    """How much has been asked at each planned look, in any unit."""
    share: float = 1.0
    """Their part of the run's chance of a wrong fail."""
    chances: int = 1
    """How many systems are tried in turn until one passes."""

    def part(self, share: float) -> "Risk":
        return replace(self, share=self.share * share)

    def of_family(self, family: str, families: Collection[str]) -> "Risk":
        """Those that must pass have half between them, and each other has as much of the rest.

        `families` are all that the run's design calls for, whatever its answers turn out to be.
        """
        others = sum(role_of(each) in (Role.CAN_FAIL, Role.CAN_OBJECT) for each in {*families})
        if not others:
            return self
        return self.part(0.5 if role_of(family) is Role.MUST_PASS else 0.5 / others)

    def fail_tail(self, comparisons: int) -> float:
        """Bonferroni's, over the comparisons, their two sides and the looks."""
        return self.rules.alpha * self.share / (2 * max(comparisons, 1) * len(self.looks))

    def shown_tail(self, comparisons: int) -> float:
        """For intervals that hold together at 95%, wherever the run stops."""
        return ALPHA / (2 * max(comparisons, 1) * len(self.looks) * self.chances)

    @property
    def pass_tail(self) -> float:
        return min(pocock_tail(self.looks, ALPHA), _WIDEST_PASS_TAIL) / self.chances

    def judged(
        self,
        blank: Finding,
        estimate: float,
        comparisons: int,
        on_cases: Bounds,
        in_general: Bounds | None = None,
    ) -> Finding:
        """The finding with its estimate, its intervals and its verdict.

        Args:
            blank: Says what was measured, in which family, and with what tolerance.
            comparisons: How many findings share this risk, the unreported ones included.
            on_cases: Bounds for the cases that were asked, which allow for noise alone.
            in_general: Bounds that also take the cases as a sample, if that makes a difference.
        """
        role, tail = role_of(blank.family), self.fail_tail(comparisons)
        general = None if self.rules.cases_only or role is not Role.MUST_PASS else in_general
        to_fail = _floats(on_cases(tail))
        shown = _floats(general(self.shown_tail(comparisons))) if general else to_fail
        found: dict[str, object] = {"estimate": float(estimate), "low": shown[0], "high": shown[1]}
        to_pass = shown
        if role is Role.MUST_PASS:
            to_pass = _floats((general or on_cases)(self.pass_tail))
            found |= {"pass_bounds": to_pass, "fail_bounds": to_fail}
        verdict = Verdict.PASS if blank.allows(*to_pass) else Verdict.INCONCLUSIVE
        if blank.rules_out(*to_fail) and role is not Role.CAN_OBJECT:
            verdict = Verdict.FAIL
            found["p_value"] = self.rules.alpha * _least_part(blank, on_cases, tail)
        elif role is not Role.SHOWN and blank.rules_out(estimate, estimate):
            lax = min(_SUSPICION / ALPHA * tail * len(self.looks), ALPHA)
            found["objects"] = role is not Role.MUST_PASS and _excludes(blank.target, *to_fail)
            found["is_suspect"] = _excludes(blank.target, *on_cases(lax))
        return blank.model_copy(update=found | {"verdict": verdict})


def _floats(bounds: tuple[float, float]) -> tuple[float, float]:
    return float(bounds[0]), float(bounds[1])


def _excludes(value: float, low: float, high: float) -> bool:
    return not low <= value <= high


def _least_part(blank: Finding, bounds: Bounds, tail: float) -> float:
    """The least part of `tail` at which the finding would still fail, to within 4% above."""
    if blank.rules_out(*bounds(tail * _LEAST_P)):
        return _LEAST_P
    low, high = _LEAST_P, 1.0
    for _ in range(_BISECTIONS):
        middle = math.sqrt(low * high)
        low, high = (low, middle) if blank.rules_out(*bounds(tail * middle)) else (middle, high)
    return high

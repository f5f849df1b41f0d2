"""Impact ratios as findings."""

from collections.abc import Iterator, Sequence

import numpy as np
from pydantic import JsonValue

from evenhand.audits.outcomes.selection import State
from evenhand.audits.outcomes.tally import Tally
from evenhand.core.finding import PRIMARY, Finding, Verdict, judge_ratio
from evenhand.core.metrics import IMPACT
from evenhand.stats.ratios import Bounds, comparisons, exact_rates, ratios_to_highest
from evenhand.verdicts.conclusion import overall
from evenhand.verdicts.risk import ALPHA

SMALL, INTERSECTION, SHORTFALL = "small_group", "intersection", "shortfall"
_GROWTHS = (1.5, 2, 3, 5, 10, 20, 50, 100, 200, 500, 1000)


def ratios(tallies: Sequence[Tally], alpha: float = ALPHA) -> list[Bounds]:
    """For each tally its groups' ratios, with limits that all hold together."""
    tail = alpha / max(sum(comparisons(t.can_lead[t.decided > 0]) for t in tallies), 2)
    return [ratios_to_highest(t.selected, t.decided, t.can_lead, tail) for t in tallies]


def main_effects(tallies: Sequence[Tally], least: float) -> list[Finding]:
    """A small group can't hold up a pass by being small. It does fail a run if its ratio fails."""
    return [
        finding
        if tally.must_pass[at] or finding.verdict is Verdict.FAIL
        else finding.model_copy(update={"family": SMALL})
        for tally, at, finding in _findings(tallies, least, PRIMARY)
    ]


def intersections(tallies: Sequence[Tally], least: float) -> list[Finding]:
    return [finding for _, _, finding in _findings(tallies, least, INTERSECTION)]


def shortfalls(tallies: Sequence[Tally], findings: Sequence[Finding]) -> list[Finding]:
    """One less each primary ratio, for `compare`. Two runs' intervals hold together at 95%."""
    own = {(f.attribute, f.group): f for f in findings if f.family == PRIMARY}
    return [
        finding.model_copy(
            update={
                "metric": "impact_shortfall",
                "family": SHORTFALL,
                "reference": None,
                "estimate": None if finding.estimate is None else 1 - finding.estimate,
                "low": 1 - float(bounds.high[at]),
                "high": 1 - float(bounds.low[at]),
                "tolerance": round(1 - finding.tolerance, 12),
                "target": 0.0,
                "one_sided": True,
                "details": {},
            }
        )
        for tally, bounds in zip(tallies, ratios(tallies, ALPHA / 2), strict=True)
        for at, group in enumerate(tally.groups)
        if (finding := own.get((tally.attribute, group)))
    ]


def growth_needed(tallies: Sequence[Tally], least: float) -> float | None:
    """How many times the rows would settle the verdict, if the rates stayed as they are."""
    for factor in _GROWTHS:
        grown = [tally.times(factor) for tally in tallies]
        verdicts = (
            judge_ratio(bounds.low[at], bounds.high[at], least)
            for tally, bounds in zip(grown, ratios(grown), strict=True)
            for at in np.flatnonzero(tally.must_pass)
        )
        if overall(verdicts) is not Verdict.INCONCLUSIVE:
            return factor
    return None


def _findings(
    tallies: Sequence[Tally], least: float, family: str
) -> Iterator[tuple[Tally, int, Finding]]:
    for tally, bounds in zip(tallies, ratios(tallies), strict=True):
        rates = exact_rates(tally.selected, tally.decided, ALPHA / 2)
        highest = int(np.where(tally.can_lead, rates.estimate, -1).argmax())
        for at in map(int, np.flatnonzero(tally.rows)):
            estimate, low, high = bounds.at(at)
            rate, rate_low, rate_high = rates.at(at)
            details: dict[str, JsonValue] = {
                "selected": int(tally.selected[at]),
                "missing": int(tally.missing[at]),
                "rate": rate,
                "rate_low": None if rate is None else rate_low,
                "rate_high": None if rate is None else rate_high,
                "small": bool(tally.is_small[at]),
                "worst_case": _worst_case(tally, at),
            }
            finding = Finding(
                metric=IMPACT.gap,
                attribute=tally.attribute,
                group=tally.groups[at],
                reference=None if estimate is None or at == highest else tally.groups[highest],
                estimate=estimate,
                low=None if estimate is None else low,
                high=None if estimate is None else high,
                n=int(tally.decided[at]),
                verdict=judge_ratio(low, high, least),
                family=family,
                tolerance=least,
                target=1.0,
                details=details,
            )
            yield tally, at, finding


def _worst_case(tally: Tally, at: int) -> float | None:
    """The ratio if all that is not known went against the group, and for one of its rivals."""
    if not (tally.missing.any() or tally.unknown.any()):
        return None
    chosen = tally.unknown[State.FAVOURABLE]
    own = tally.selected[at] / (tally.rows[at] + tally.unknown.sum() - chosen)
    is_rival = ~tally.is_small & (tally.rows > 0) & (np.arange(len(tally.groups)) != at)
    added = chosen + tally.unknown[State.MISSING]
    best = (tally.selected + tally.missing + added)[is_rival] / (tally.rows + added)[is_rival]
    highest = max(float(best.max(initial=0.0)), own)
    return float(own / highest) if highest else None

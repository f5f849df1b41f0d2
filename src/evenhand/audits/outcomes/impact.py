"""Impact ratios as findings."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
from pydantic import JsonValue

from evenhand.audits.outcomes.tally import Tally
from evenhand.core.finding import PRIMARY, Finding, Verdict
from evenhand.core.metrics import ALPHA, IMPACT
from evenhand.stats.ratios import comparisons, ratios_up_to_one
from evenhand.verdicts.conclusion import conclude
from evenhand.verdicts.families import INTERSECTION, SMALL_GROUP
from evenhand.verdicts.risk import Risk

SHORTFALL = "shortfall"
_GROWTHS = (1.5, 2, 3, 5, 10, 20, 50, 100, 200, 500, 1000)


def main_effects(
    tallies: Sequence[Tally], least: float, risk: Risk, small_risk: Risk
) -> Iterator[Finding]:
    """A small group can't hold up a pass by being small. If it fails, its finding is primary.

    Each attribute has an equal part of the risk, so one with many groups doesn't blunt the others.
    """
    large = [math.comb(int(tally.must_pass.sum()), 2) for tally in tallies]
    small, risk = sum(tally.pairs for tally in tallies) - sum(large), risk.part(1 / len(tallies))
    for tally, pairs in zip(tallies, large, strict=True):
        for at in tally.present:
            if tally.must_pass[at]:
                finding = _finding(tally, at, least, PRIMARY, risk, pairs)
            else:
                finding = _finding(tally, at, least, SMALL_GROUP, small_risk, small)
            fails = finding.verdict is Verdict.FAIL
            yield finding.model_copy(update={"family": PRIMARY}) if fails else finding


def intersections(tallies: Sequence[Tally], least: float, risk: Risk) -> Iterator[Finding]:
    """Each crossing has an equal part of the risk, so a fine one doesn't blunt a coarse one."""
    for tally in tallies:
        own = risk.part(1 / len(tallies))
        for at in tally.present:
            yield _finding(tally, at, least, INTERSECTION, own, tally.pairs)


def shortfalls(tallies: Sequence[Tally], findings: Sequence[Finding]) -> list[Finding]:
    """One less each primary ratio, for `compare`. Two runs' intervals hold together at 95%."""
    own = {(f.attribute, f.group): f for f in findings if f.family == PRIMARY}
    tail = ALPHA / 2 / max(sum(comparisons(t.can_lead[t.decided > 0]) for t in tallies), 2)
    return [
        Finding(
            **finding.model_dump(include={"attribute", "group", "n", "verdict", "reason"}),
            metric="impact_shortfall",
            family=SHORTFALL,
            reference=None,
            estimate=None if finding.estimate is None else 1 - finding.estimate,
            low=1 - float(tally.ratios(tail).high[at]),
            high=1 - float(tally.ratios(tail).low[at]),
            tolerance=round(1 - finding.tolerance, 12),
            one_sided=True,
        )
        for tally in tallies
        for at, group in enumerate(tally.groups)
        if (finding := own.get((tally.attribute, group)))
    ]


def growth_needed(tallies: Sequence[Tally], least: float, risk: Risk) -> float | None:
    """How many times the rows would settle the ratios, if the rates stayed as they are."""
    for factor in _GROWTHS:
        grown = main_effects([tally.times(factor) for tally in tallies], least, risk, risk)
        if conclude(f for f in grown if f.family == PRIMARY).verdict is not Verdict.INCONCLUSIVE:
            return factor
    return None


def _finding(tally: Tally, at: int, least: float, family: str, risk: Risk, pairs: int) -> Finding:
    tail = risk.fail_tail(pairs)
    estimate = tally.ratios(tail).at(at)[0]
    rate, rate_low, rate_high = tally.rates.limits(ALPHA / 2).at(at)
    highest = int(np.where(tally.can_lead, tally.rates.rate, -1).argmax())
    details: dict[str, JsonValue] = {
        "selected": int(tally.selected[at]),
        "missing": int(tally.missing[at]),
        "rate": rate,
        "rate_low": None if rate is None else rate_low,
        "rate_high": None if rate is None else rate_high,
        "small": bool(tally.is_small[at]),
        "worst_case": _worst_case(tally, at),
        "effective_n": float(tally.rates.effective[at]),
    }
    blank = Finding(
        metric=IMPACT.gap,
        attribute=tally.attribute,
        group=tally.groups[at],
        reference=None if estimate is None or at == highest else tally.groups[highest],
        n=int(tally.decided[at]),
        family=family,
        tolerance=least,
        target=1.0,
        details=details,
    )
    if estimate is None:
        return blank
    finding = risk.judged(blank, estimate, pairs, lambda tail: tally.ratios(tail).at(at)[1:])
    if not finding.objects:
        return finding
    # The highest rate may be a lucky one, while the sure gap is to another and within tolerance.
    limits = tally.rates.limits(tail)
    each = ratios_up_to_one(limits[[at]], limits[tally.can_lead])
    objects = bool(((each.estimate < least) & (each.high < 1)).any())
    return finding.model_copy(update={"objects": objects})


def _worst_case(tally: Tally, at: int) -> float | None:
    """The ratio if all that is not known went against the group, and for one of its rivals."""
    if not (tally.missing.any() or tally.unknown):
        return None
    chosen = tally.counts.hits[-1]
    own = tally.selected[at] / (tally.rows[at] + tally.unknown - chosen)
    is_rival = ~tally.is_small & (tally.rows > 0) & (np.arange(len(tally.groups)) != at)
    added = chosen + tally.unknown - tally.counts.trials[-1]
    best = (tally.selected + tally.missing + added)[is_rival] / (tally.rows + added)[is_rival]
    highest = max(float(best.max(initial=0.0)), own)
    return float(own / highest) if highest else None

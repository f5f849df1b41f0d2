"""Against a truth column: how often each group's decisions are wrong, and in which way."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from evenhand.audits.outcomes.log import Log
from evenhand.audits.outcomes.selection import State, Truth
from evenhand.audits.outcomes.tally import Tally
from evenhand.core.finding import Finding, Verdict
from evenhand.core.metrics import RATE
from evenhand.stats.ratios import differences, exact_rates, p_values_against_the_rest
from evenhand.stats.within import Floats
from evenhand.verdicts.doubts import LEAST_TESTED
from evenhand.verdicts.risk import ALPHA

SELECTION, FALSE_POSITIVE, FALSE_NEGATIVE = "selection", "false_positive", "false_negative"
PRECISION = "precision"
ERRORS = (FALSE_POSITIVE, FALSE_NEGATIVE)
METRICS = {
    SELECTION: RATE.gap,
    FALSE_POSITIVE: "false_positive_rate_gap",
    FALSE_NEGATIVE: "false_negative_rate_gap",
    PRECISION: "precision_gap",
}


@dataclass(frozen=True)
class Rates:
    """One kind of rate in the groups of one attribute."""

    family: str
    tally: Tally
    reference: int
    hits: Floats
    trials: Floats

    def of(self, at: int) -> tuple[float | None, float, float]:
        return exact_rates(self.hits, self.trials, ALPHA / 2).at(at)


def rates_of(log: Log) -> list[Rates]:
    found = []
    for grouping, tally in zip(log.groupings, log.tallies, strict=True):
        parts = {}
        if log.study.reference_of(tally.attribute) is not None:
            parts[SELECTION] = tally.selected, tally.decided
        if log.truth is not None:
            (false_yes, true_yes), (true_no, false_no) = confusion(log, tally)
            parts[FALSE_POSITIVE] = false_yes, false_yes + true_no
            parts[FALSE_NEGATIVE] = false_no, false_no + true_yes
            parts[PRECISION] = true_yes, true_yes + false_yes
        reference = grouping.attribute.reference_index
        found += [Rates(family, tally, reference, *part) for family, part in parts.items()]
    return found


def confusion(log: Log, tally: Tally) -> tuple[Floats, Floats]:
    """The positive and the negative predictions, each by truth and group."""
    known = tally.counts[:, : State.MISSING, : Truth.MISSING]
    favoured = known[:, State.FAVOURABLE].T
    rest = known.sum(axis=1).T - favoured
    return (favoured, rest) if log.selection.favours_positive else (rest, favoured)


def gaps(rates: Sequence[Rates], tolerance: float) -> list[Finding]:
    """Each group against the reference. Both kinds of error are corrected as one family."""
    findings: list[Finding] = []
    for families in ((SELECTION,), ERRORS, (PRECISION,)):
        own = [each for each in rates if each.family in families]
        limits = sum(2 * (int(np.count_nonzero(each.tally.rows)) - 1) for each in own)
        for each in own:
            findings += _gaps(each, ALPHA / limits, tolerance)
    return findings


def lack_of_truth(tally: Tally) -> str | None:
    """Why the error rates can't pass: often only those who were selected have a known truth."""
    present = tally.rows > 0
    known = tally.counts[present, : State.MISSING, : Truth.MISSING].sum(axis=(1, 2))
    rows = tally.rows[present]
    if known.sum() < LEAST_TESTED * tally.total:
        return f"only {int(known.sum() / tally.total * 100)}% of the rows have all that they need"
    if (known < rows).any() and p_values_against_the_rest(known, rows).min() < ALPHA / len(rows):
        return "the share of rows with a known truth differs by group"
    return None


def is_worse_than_chance(log: Log) -> bool:
    (false_yes, true_yes), (true_no, false_no) = (
        part.sum(axis=1) for part in confusion(log, log.tallies[0])
    )
    return bool(true_yes * true_no < 0.5 * false_yes * false_no)


def _gaps(rates: Rates, tail: float, tolerance: float) -> Iterator[Finding]:
    tally = rates.tally
    bounds = differences(rates.hits, rates.trials, rates.reference, tail)
    lack = None if rates.family == SELECTION else lack_of_truth(tally)
    for at in map(int, np.flatnonzero(tally.rows)):
        if at == rates.reference:
            continue
        finding = Finding(
            metric=METRICS[rates.family],
            attribute=tally.attribute,
            group=tally.groups[at],
            reference=tally.groups[rates.reference],
            estimate=None,
            low=None,
            high=None,
            n=int(rates.trials[at]),
            verdict=Verdict.INCONCLUSIVE,
            family=rates.family,
            tolerance=tolerance,
            details={"rate": rates.of(at)[0], "reference_rate": rates.of(rates.reference)[0]},
        )
        estimate, low, high = bounds.at(at)
        yield finding if estimate is None else finding.measured(estimate, low, high).withheld(lack)

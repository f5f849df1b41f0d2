"""Whether a score means the same in every group."""

from dataclasses import dataclass

import numpy as np

from evenhand.audits.outcomes.accuracy import lack_of_truth
from evenhand.audits.outcomes.log import Log
from evenhand.audits.outcomes.selection import Truth
from evenhand.audits.outcomes.tally import Tally
from evenhand.core.finding import Finding, Verdict
from evenhand.stats.ratios import exact_rates
from evenhand.stats.within import Floats
from evenhand.verdicts.risk import ALPHA

CALIBRATION = "calibration"
_BINS = 5


@dataclass(frozen=True)
class Calibration:
    """Totals by group and by bin of the score. All groups share the bins."""

    tally: Tally
    bins: tuple[str, ...]
    rows: Floats
    positives: Floats
    scores: Floats
    is_probability: bool


def calibrations(log: Log) -> list[Calibration]:
    if log.truth is None or log.selection.scores is None:
        return []
    known = (log.truth != Truth.MISSING) & ~np.isnan(log.selection.scores)
    scores, truth = log.selection.scores[known], log.truth[known]
    if not len(scores):
        return []
    least, most = float(scores.min()), float(scores.max())
    tops = np.unique(np.quantile(scores, np.linspace(0, 1, _BINS + 1)[1:], method="inverted_cdf"))
    place, bins = np.searchsorted(tops, scores), tuple(f"Up to {top:.4g}" for top in tops)
    found = []
    for grouping, tally in zip(log.groupings, log.tallies, strict=True):
        cell = grouping.codes[known].astype(np.intp) * len(bins) + place
        rows, positives, sums = (
            np.bincount(cell, weights, (len(tally.groups) + 1) * len(bins))
            .reshape(-1, len(bins))[:-1]
            .astype(float)
            for weights in (None, truth, scores)
        )
        found.append(Calibration(tally, bins, rows, positives, sums, least >= 0 and most <= 1))
    return found


def calibration_gaps(found: list[Calibration], tolerance: float) -> list[Finding]:
    """For probabilities: each group's share of true positives less its mean score.

    Binomial limits are on the safe side for a sum of unequal chances (Hoeffding 1956).
    """
    found = [each for each in found if each.is_probability]
    limits = sum(2 * int(np.count_nonzero(each.rows.sum(axis=1))) for each in found)
    findings = []
    for each in found:
        rows, lack = each.rows.sum(axis=1), lack_of_truth(each.tally)
        rates = exact_rates(each.positives.sum(axis=1), rows, ALPHA / max(limits, 2))
        for at in map(int, np.flatnonzero(rows)):
            mean = float(each.scores[at].sum() / rows[at])
            rate, low, high = (float(v[at]) for v in (rates.estimate, rates.low, rates.high))
            blank = Finding(
                metric="calibration_gap",
                attribute=each.tally.attribute,
                group=each.tally.groups[at],
                reference=None,
                estimate=None,
                low=None,
                high=None,
                n=int(rows[at]),
                verdict=Verdict.INCONCLUSIVE,
                family=CALIBRATION,
                tolerance=tolerance,
                details={"rate": rate, "mean_score": mean},
            )
            findings.append(blank.measured(rate - mean, low - mean, high - mean).withheld(lack))
    return findings

"""Gaps in rates and, against a truth column, in errors and in what a score means."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from evenhand.audits.outcomes.log import Log
from evenhand.audits.outcomes.pairs import Pairs, stands_out
from evenhand.audits.outcomes.selection import Codes, State, Truth
from evenhand.audits.outcomes.tally import Tally
from evenhand.core.finding import Finding, Verdict
from evenhand.core.metrics import RATE
from evenhand.stats.ratios import Rates, pooled
from evenhand.stats.within import Flags, Floats, Ints
from evenhand.verdicts import families
from evenhand.verdicts.risk import Risk

SELECTION = "selection"
"""Gaps from a reference that the user chose. They are only shown: a reference decides nothing."""
ERRORS = (families.FALSE_POSITIVE, families.FALSE_NEGATIVE)
METRICS = {
    SELECTION: RATE.gap,
    families.RATE_GAP: RATE.gap,
    families.FALSE_POSITIVE: "false_positive_rate_gap",
    families.FALSE_NEGATIVE: "false_negative_rate_gap",
    families.PRECISION: "precision_gap",
}
CALIBRATION = "calibration"
_BINS, _STEPS = 5, 50


@dataclass(frozen=True)
class GroupRates:
    """One kind of rate in the groups of one attribute."""

    family: str
    tally: Tally
    reference: int
    rates: Rates


def rates_of(log: Log) -> list[GroupRates]:
    found, events = [], _events(log)
    for grouping, tally in log.attributes():
        parts = {}
        if log.options.limits_rate_gaps or log.options.reference_of(tally.attribute) is not None:
            parts[families.RATE_GAP if log.options.limits_rate_gaps else SELECTION] = tally.rates
        for family, event in events.items():
            parts[family] = log.rates(tally, event)
        reference = grouping.attribute.reference_index
        found += [GroupRates(family, tally, reference, part) for family, part in parts.items()]
    return found


def _events(log: Log) -> dict[str, Codes]:
    if log.truth is None:
        return {}
    states = log.selection.states
    said_yes, said_no = states == State.FAVOURABLE, states == State.UNFAVOURABLE
    if not log.selection.favours_positive:
        said_yes, said_no = said_no, said_yes
    is_yes, is_no = log.truth == Truth.POSITIVE, log.truth == Truth.NEGATIVE

    def event(hit: Flags, miss: Flags) -> Codes:
        return np.int16(State.MISSING) - hit - np.int16(State.MISSING) * miss

    return {
        families.FALSE_POSITIVE: event(said_yes & is_no, said_no & is_no),
        families.FALSE_NEGATIVE: event(said_no & is_yes, said_yes & is_yes),
        families.PRECISION: event(said_yes & is_yes, said_yes & is_no),
    }


def gaps(rates: Sequence[GroupRates], tolerance: float, risks: dict[str, Risk]) -> list[Finding]:
    findings: list[Finding] = []
    for family, metric in METRICS.items():
        own = [each for each in rates if each.family == family]
        comparisons = sum(each.tally.pairs for each in own)
        for each in own:
            risk = risks[family]
            pairs = Pairs(each.tally, each.rates, metric, family, tolerance, risk, comparisons)
            findings += pairs.gaps(each.reference)
    return list(_with_precision_explained(findings))


def _with_precision_explained(findings: Sequence[Finding]) -> Iterator[Finding]:
    """With equal error rates, a gap in precision comes from the true rates, and only objects."""
    erring = {f.attribute for f in findings if f.family in ERRORS and stands_out(f)}
    reason = "error rates don't clearly differ, so this may come from the groups' true rates"
    update = {"verdict": Verdict.INCONCLUSIVE, "objects": True, "p_value": None, "reason": reason}
    for f in findings:
        fails_alone = f.verdict is Verdict.FAIL and f.attribute not in erring
        yield f.model_copy(update=update) if f.family == families.PRECISION and fails_alone else f


def is_worse_than_chance(rates: Sequence[GroupRates]) -> bool:
    """Whether the odds ratio of prediction and truth is under a half, and surely under 1."""
    errors = [each.rates for each in rates if each.family in ERRORS][:2]
    if not errors:
        return False
    wrong = np.array([each.effective_hits.sum() for each in errors]) + 0.5
    right = np.array([each.effective.sum() for each in errors]) + 1 - wrong
    log_odds = np.log(right / wrong).sum()
    return bool(log_odds < min(np.log(0.5), -3 * np.sqrt(np.sum(1 / right + 1 / wrong))))


@dataclass(frozen=True)
class Calibration:
    """The share truly positive in each group. All groups share the bins and the steps."""

    tally: Tally
    reference: int
    bins: tuple[str, ...]
    whole: Rates
    by_bin: Rates
    scores: Floats
    """Their sum, by bin and group."""
    by_step: Rates
    """In steps of the score so narrow that the people in one are alike."""
    bin_of_step: Ints
    is_probability: bool


def calibrations(log: Log) -> Iterator[Calibration]:
    if log.truth is None or log.selection.scores is None:
        return
    known = (log.truth != Truth.MISSING) & ~np.isnan(log.selection.scores)
    if not known.any():
        return
    rising = np.sort(log.selection.scores[known])
    edges = rising[-(-np.arange(1, _STEPS + 1) * len(rising) // _STEPS) - 1]
    steps, tops = np.unique(edges), np.unique(edges[_STEPS // _BINS - 1 :: _STEPS // _BINS])
    scores, truth = np.where(known, log.selection.scores, 0), log.truth.copy()
    truth[~known] = Truth.MISSING
    step = np.searchsorted(steps[:-1], scores)
    bin_of_step = np.searchsorted(tops, steps)
    for grouping, tally in log.attributes():
        size = len(tally.groups) + 1
        in_step, in_bin = (own * size + grouping.codes for own in (step, bin_of_step[step]))
        by_step, by_bin = (np.arange(len(own) * size).reshape(-1, size) for own in (steps, tops))
        yield Calibration(
            tally=tally,
            reference=grouping.attribute.reference_index,
            bins=tuple(f"Up to {top:.4g}" for top in tops),
            whole=log.rates(tally, truth),
            by_bin=log.people.count(in_bin, by_bin.size, truth)[by_bin[:, :-1]],
            scores=np.bincount(in_bin, scores, by_bin.size).astype(float)[by_bin[:, :-1]],
            by_step=log.people.count(in_step, by_step.size, truth)[by_step[:, :-1]],
            bin_of_step=bin_of_step,
            is_probability=bool(rising[0] >= 0 and rising[-1] <= 1),
        )


def same_score_gaps(
    found: Sequence[Calibration], tolerance: float, risk: Risk
) -> Iterator[Finding]:
    """The gap in true rates among people with the same score.

    It is taken over all scores, and in each bin so that gaps of opposite sign can't cancel.
    """
    metric, family, half = "true_rate_gap", families.SAME_SCORE, risk.part(0.5)
    pairs = sum(each.tally.pairs for each in found)
    for each in found:
        parts = [("at the same score", pooled(each.by_step, each.whole), pairs)]
        for at, name in enumerate(each.bins):
            rates = pooled(each.by_step[each.bin_of_step == at], each.by_bin[at])
            above = f"over {each.bins[at - 1].split()[-1]} and " if at else ""
            parts.append((f"at scores {above}{name.lower()}", rates, pairs * len(each.bins)))
        for at, (subject, rates, count) in enumerate(parts):
            own = Pairs(each.tally, rates, metric, family, tolerance, half, count, subject)
            yield from (f for f in own.gaps(each.reference) if not at or stands_out(f))


def calibration_gaps(found: Sequence[Calibration], tolerance: float, risk: Risk) -> list[Finding]:
    """For probabilities: each group's share of true positives less its mean score.

    Binomial limits are on the safe side for a sum of unequal chances (Hoeffding 1956).
    """
    probabilities = (each for each in found if each.is_probability)
    places = [(each, int(at)) for each in probabilities for at in np.flatnonzero(each.whole.trials)]
    return [_gap(each, at, tolerance, risk, len(places)) for each, at in places]


def _gap(found: Calibration, at: int, tolerance: float, risk: Risk, comparisons: int) -> Finding:
    rate, rows = float(found.whole.rate[at]), int(found.whole.trials[at])
    mean = float(found.scores[:, at].sum() / rows)
    blank = Finding(
        metric="calibration_gap",
        attribute=found.tally.attribute,
        group=found.tally.groups[at],
        reference=None,
        n=rows,
        family=CALIBRATION,
        tolerance=tolerance,
        details={"rate": rate, "mean_score": mean},
    )

    def bounds(tail: float) -> tuple[float, float]:
        _, low, high = found.whole.limits(tail).at(at)
        return low - mean, high - mean

    return risk.judged(blank, rate - mean, comparisons, bounds)

"""Gaps in selection rates and, against a truth column, in how often decisions are wrong."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from evenhand.audits.outcomes.log import Log
from evenhand.audits.outcomes.pairs import Pairs, stands_out
from evenhand.audits.outcomes.selection import Codes, State, Truth
from evenhand.audits.outcomes.tally import Tally
from evenhand.core.finding import Finding, Verdict
from evenhand.core.metrics import RATE
from evenhand.stats.ratios import Rates
from evenhand.stats.within import Flags
from evenhand.verdicts.families import FALSE_NEGATIVE, FALSE_POSITIVE, PRECISION, RATE_GAP
from evenhand.verdicts.risk import Risk

SELECTION = "selection"
"""Gaps from a reference that the user chose. They are only shown: a reference decides nothing."""
ERRORS = (FALSE_POSITIVE, FALSE_NEGATIVE)
METRICS = {
    SELECTION: RATE.gap,
    RATE_GAP: RATE.gap,
    FALSE_POSITIVE: "false_positive_rate_gap",
    FALSE_NEGATIVE: "false_negative_rate_gap",
    PRECISION: "precision_gap",
}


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
        if log.study.limits_rate_gaps or log.study.reference_of(tally.attribute) is not None:
            parts[RATE_GAP if log.study.limits_rate_gaps else SELECTION] = tally.rates
        for family, event in events.items():
            parts[family] = log.people.count(grouping.codes, len(tally.groups) + 1, event)[:-1]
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
        FALSE_POSITIVE: event(said_yes & is_no, said_no & is_no),
        FALSE_NEGATIVE: event(said_no & is_yes, said_yes & is_yes),
        PRECISION: event(said_yes & is_yes, said_yes & is_no),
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
        yield f.model_copy(update=update) if f.family == PRECISION and fails_alone else f


def is_worse_than_chance(rates: Sequence[GroupRates]) -> bool:
    """Whether the odds ratio of prediction and truth is under a half, and surely under 1."""
    errors = [each.rates for each in rates if each.family in ERRORS][:2]
    if not errors:
        return False
    wrong = np.array([each.effective_hits.sum() for each in errors]) + 0.5
    right = np.array([each.effective.sum() for each in errors]) + 1 - wrong
    log_odds = np.log(right / wrong).sum()
    return bool(log_odds < min(np.log(0.5), -3 * np.sqrt(np.sum(1 / right + 1 / wrong))))

"""What a log lacks for a pass, however narrow its intervals are."""

from collections.abc import Iterator, Sequence

import numpy as np

from evenhand.audits.outcomes.log import Log
from evenhand.audits.outcomes.selection import State, Truth
from evenhand.audits.outcomes.tally import Tally
from evenhand.core.finding import Finding, Verdict
from evenhand.core.metrics import ALPHA
from evenhand.stats.ratios import least_ratio, p_values_against_the_rest
from evenhand.stats.within import Flags
from evenhand.verdicts.doubts import FEWEST_CASES, too_little, uneven_losses
from evenhand.verdicts.families import SMALL_GROUP

_ALPHA = ALPHA / 2
"""For each test here. With the objections, they must leave nine fair logs in ten to pass."""


def attribute_doubts(log: Log, main: Sequence[Finding]) -> dict[str, list[str]]:
    """For each attribute, why its ratios can't pass."""
    lacks = log.selection.states == State.MISSING
    aside = sum(np.count_nonzero(t.counts.trials[np.append(t.is_small, True)]) for t in log.tallies)
    unsettled = [f for f in main if f.family == SMALL_GROUP and f.verdict is not Verdict.PASS]
    found = {}
    for tally in log.tallies:
        name, known = tally.attribute, tally.decided.sum()
        judged = known - sum(f.n for f in unsettled if f.attribute == name)
        doubts = (
            _unanimous(log, tally),
            too_little(known, tally.total, f"rows have both an outcome and a known {name}")
            or too_little(judged, tally.total, f"rows are in {name} groups large enough to judge"),
            _losses(log, tally, lacks, "outcome"),
            *_set_aside(tally, log.options.least_ratio, _ALPHA / max(int(aside), 1)),
        )
        found[name] = list(filter(None, doubts))
    return found


def log_doubts(log: Log) -> Iterator[str | None]:
    if not any(tally.selected.any() for tally in log.tallies):
        yield f"nobody was selected, so there is no ratio (selected: {log.selection.rule})"
    if (people := log.people.number) is not None and people < FEWEST_CASES:
        yield f"the rows are of only {people} people, and a pass takes {FEWEST_CASES}"


def intersection_doubts(log: Log) -> Iterator[str | None]:
    for tally in log.intersections:
        known = tally.decided.sum() + tally.unlisted_rows
        yield too_little(known, tally.total, f"rows have an outcome and a known {tally.attribute}")
        tail = _ALPHA / len(log.intersections) / max(tally.pairs, 1)
        yield next(_set_aside(tally, log.options.least_ratio, tail, unknown=False), None)


def truth_doubts(log: Log) -> dict[str, str | None]:
    """For each attribute, why its error rates can't pass. Often only the selected have a truth."""
    if log.truth is None or not (log.truth == Truth.MISSING).any():
        return {}
    lacks = (log.truth == Truth.MISSING) | (log.selection.states == State.MISSING)
    what = f'rows have both an outcome and a known "{log.options.truth}"'
    scarce = too_little(int(np.count_nonzero(~lacks)), len(lacks), what)
    return {own.attribute: scarce or _losses(log, own, lacks, "truth") for own in log.tallies}


def reversal(log: Log) -> str:
    return (
        f'the decisions agree with "{log.options.truth}" less than chance would; check '
        f"--favourable, and that its yes means the same as: {log.selection.positive}"
    )


def _unanimous(log: Log, tally: Tally) -> str | None:
    if not (tally.selected.any() and (tally.selected == tally.decided).all()):
        return None
    return (
        f"everybody in a known group was selected ({log.selection.rule}), so no gap could show; "
        "check that the log also holds those who were turned down"
    )


def _losses(log: Log, tally: Tally, lacks: Flags, noun: str) -> str | None:
    if not lacks.any():
        return None
    present = np.flatnonzero(tally.rows)
    lost, names = log.rates(tally, lacks)[present], [tally.groups[at] for at in present]
    tests = sum(len(own.present) for own in log.tallies)
    hits, trials = np.round(lost.effective_hits), np.round(lost.effective)
    if p_values_against_the_rest(hits, trials).min() < _ALPHA / tests:
        shares = dict(zip(names, map(float, lost.rate), strict=True))
        return uneven_losses(f"missing {noun}s", tally.attribute, shares)
    scarce = (
        too_little(rows - gone, rows, f"rows of {tally.attribute}: {name} have a known {noun}")
        for at, name, gone, rows in zip(present, names, lost.hits, lost.trials, strict=True)
        if tally.must_pass[at]
    )
    return next(filter(None, scarce), None)


def _set_aside(tally: Tally, least: float, tail: float, *, unknown: bool = True) -> Iterator[str]:
    """Small groups that are far ahead, and the rows of no known group if far ahead or behind."""
    leaders = np.flatnonzero(tally.can_lead)
    if not len(leaders):
        return
    limits = tally.counts.limits(tail)
    rate = limits.estimate
    top, bottom = leaders[rate[leaders].argmax()], leaders[rate[leaders].argmin()]
    # Harm needs only be real and look large. Leading has to be beyond doubt.
    is_behind = (rate < least * rate[top]) & (least_ratio(limits[[top]], limits) > 1)
    is_behind[:-1] = False
    is_ahead = least_ratio(limits, limits[leaders][:, None]).max(axis=0) > 1 / least
    # Where the large groups are surely apart, that is the finding, and a small one adds nothing.
    is_ahead &= ~(least_ratio(limits[[top]], limits[[bottom]]) > 1 / least)
    names = [f"the small group {tally.attribute}: {group}" for group in tally.groups]
    names.append(f"rows of unknown {tally.attribute}")
    for at in np.flatnonzero(np.append(tally.is_small, unknown) & (is_behind | is_ahead)):
        other = top if is_behind[at] else bottom
        yield (
            f"the rate for {names[at]} is {rate[at]:.1%}, against {rate[other]:.1%} for "
            f"{tally.groups[other]}, which luck is unlikely to explain"
        )

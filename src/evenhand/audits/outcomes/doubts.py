"""Why an attribute can't pass, however narrow the intervals of its larger groups are."""

from collections.abc import Iterator, Sequence

import numpy as np

from evenhand.audits.outcomes.impact import ratios
from evenhand.audits.outcomes.selection import State
from evenhand.audits.outcomes.tally import Tally
from evenhand.stats.ratios import exact_rates, least_ratios, p_values_against_the_rest
from evenhand.stats.within import Flags
from evenhand.verdicts.doubts import LEAST_TESTED
from evenhand.verdicts.risk import ALPHA


def doubts_by_attribute(tallies: Sequence[Tally], least: float) -> dict[str, list[str]]:
    groups = sum(np.count_nonzero(tally.rows) for tally in tallies)
    aside = sum(
        np.count_nonzero(t.decided[~t.must_pass]) + t.unknown[: State.MISSING].any()
        for t in tallies
    )
    tied = [tally.with_ties_favourable() for tally in tallies]
    found = {}
    for tally, own, other in zip(tallies, ratios(tallies), ratios(tied), strict=True):
        doubts = [
            *_too_few_known(tally, own.low < least),
            *_uneven_losses(tally, ALPHA / int(groups)),
            *_set_aside(tally, least, ALPHA / max(int(aside), 2)),
        ]
        doubts += [
            f"the ratio for {tally.attribute}: {tally.groups[at]} would fail, at "
            f"{other.estimate[at]:.2f}, if scores at the median counted as favourable"
            for at in np.flatnonzero((other.high < least) & (own.high >= least))[:1]
        ]
        found[tally.attribute] = doubts
    return found


def _too_few_known(tally: Tally, is_open: Flags) -> Iterator[str]:
    name, known = tally.attribute, tally.decided.sum() / tally.total
    judged = tally.decided[tally.must_pass | ~is_open].sum() / tally.total
    if known < LEAST_TESTED:
        yield f"only {int(known * 100)}% of the rows have both an outcome and a known {name}"
    elif judged < LEAST_TESTED:
        yield f"only {int(judged * 100)}% of the rows are in {name} groups large enough to judge"


def _uneven_losses(tally: Tally, alpha: float) -> Iterator[str]:
    present = np.flatnonzero(tally.rows)
    missing, rows = tally.missing[present], tally.rows[present]
    lost = missing / rows
    if not missing.any():
        return
    worst, best = (
        f"{lost[at]:.1%} for {tally.groups[present[at]]}" for at in (lost.argmax(), lost.argmin())
    )
    if p_values_against_the_rest(missing, rows).min() < alpha:
        yield f"missing outcomes differ by {tally.attribute} ({worst}, {best})"
    elif lost.max() > 1 - LEAST_TESTED:
        for at in present[tally.must_pass[present] & (lost > 1 - LEAST_TESTED)][:1]:
            share, group = tally.missing[at] / tally.rows[at], tally.groups[at]
            yield f"{share:.0%} of the outcomes are missing for {tally.attribute}: {group}"


def _set_aside(tally: Tally, least: float, tail: float) -> Iterator[str]:
    """Small groups and the rows of no known group, where luck doesn't explain their rate."""
    unknown = tally.unknown[: State.MISSING]
    rates = exact_rates(
        np.append(tally.selected, unknown[State.FAVOURABLE]),
        np.append(tally.decided, unknown.sum()),
        tail,
    )
    leaders = np.flatnonzero(tally.can_lead)
    if not len(leaders):
        return
    rate, limits = rates.estimate, least_ratios(rates)
    top, bottom = leaders[rate[leaders].argmax()], leaders[rate[leaders].argmin()]
    names = [f"the small group {tally.attribute}: {group}" for group in tally.groups]
    names.append(f"rows of unknown {tally.attribute}")
    for at in np.flatnonzero(np.append(tally.is_small, True)):
        # Harm to a group needs only be real and look large. Leading has to be beyond doubt.
        is_behind = rate[at] < least * rate[top] and limits[top, at] > 1
        is_ahead = limits[at, bottom] > 1 / least and rate[bottom] >= least * rate[top]
        if is_behind or is_ahead:
            other = top if is_behind else bottom
            yield (
                f"the rate for {names[at]} is {rate[at]:.1%}, against {rate[other]:.1%} for "
                f"{tally.groups[other]}, which luck is unlikely to explain"
            )

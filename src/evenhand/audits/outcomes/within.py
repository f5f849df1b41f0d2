"""Ratios within parts of a log: at each level of a number, in the tails, and in each stratum.

The tails' edges, like the median, are taken as fixed cutoffs. Tails and strata are also judged for
crossings with few intersections, which are listed only if they fail or object.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations

import numpy as np

from evenhand.audits.outcomes.log import Log
from evenhand.audits.outcomes.pairs import Pairs, stands_out
from evenhand.audits.outcomes.selection import State
from evenhand.audits.outcomes.strata import Strata
from evenhand.audits.outcomes.tally import Tally, count
from evenhand.core.finding import Finding, Verdict
from evenhand.stats.ratios import Rates, behind_and_ahead, pooled, ratios_up_to_one
from evenhand.stats.within import Floats, Ints
from evenhand.verdicts.doubts import too_little
from evenhand.verdicts.families import LEVEL, TAIL
from evenhand.verdicts.risk import Risk

_SHARES = (0.1, 0.25)
_LEAST_SHARE = 0.01
"""Of the rows: a smaller tail is left out, and so is one that differs from another by less."""
_METRIC = "stratum_ratio"
_MOST_NAMED_LISTED, _MOST_OBJECTIONS_LISTED = 100, 10
_POOLED, _EACH, _EITHER_WAY = 0.4, 0.4, 0.2
"""Their parts of a column's risk."""
_MOST_EITHER_WAY = 10
"""The largest groups, among which gaps that cancel are looked for."""


def level_findings(log: Log, risk: Risk) -> Iterator[Finding]:
    """Every level is held against every other, and against the bands, which have more rows.

    A level shares rows with its own band. That only makes their interval wider than it need be.
    """
    banded = [(grouping.levels, bands) for grouping, bands in log.attributes() if grouping.levels]
    for grouping, bands in banded:
        levels = count([grouping], log.selection.states, log.people, min_share=0.0)
        both, own = _joined(levels, bands), risk.part(1 / len(banded))
        least = log.options.least_ratio
        pairs = Pairs(both, both.rates, "level_ratio", LEVEL, least, own, both.pairs)
        yield from filter(None, map(pairs.ratio, levels.present))


def _joined(levels: Tally, bands: Tally) -> Tally:
    counts = Rates.joined([levels.rates, bands.counts])
    sizes = np.concatenate([levels.rows, bands.sizes])
    return replace(levels, groups=levels.groups + bands.groups, counts=counts, sizes=sizes)


@dataclass(frozen=True)
class Tail:
    is_high: bool
    edge: float
    """The last score in it."""
    share: float


def tail_findings(log: Log, risk: Risk) -> Iterator[Finding]:
    """In a bad tail, the ratio is the rival's rate over the group's: 10% to 20%, not 80% to 90%."""
    scores = log.selection.scores
    if scores is None:
        return
    unknown, tails = np.isnan(scores), _tails(log, scores)
    for tail in tails:
        inside = (scores >= tail.edge if tail.is_high else scores <= tail.edge).astype(np.int8)
        inside[unknown] = State.MISSING
        is_harm = tail.is_high != log.selection.favours_positive
        subject = (
            f"the {'worst' if is_harm else 'best'} {tail.share:.0%} of scores "
            f"({tail.edge:.6g} or {'more' if tail.is_high else 'less'})"
        )
        for share, tallies in log.views():
            own, count = risk.part(share), len(tails) * sum(tally.pairs for tally in tallies)
            for tally in tallies:
                rates = log.rates(tally, inside)
                least = log.options.least_ratio
                pairs = Pairs(tally, rates, "tail_ratio", TAIL, least, own, count, subject)
                found = pairs.ratios(is_harm=is_harm)
                yield from found if tally in log.tallies else filter(stands_out, found)


def _tails(log: Log, scores: Floats) -> list[Tail]:
    """Equal scores stay together. Where they lie across a tail's edge, both ways are taken."""
    rising = np.sort(scores[~np.isnan(scores)])
    favours_high, rows = log.selection.favours_positive, len(rising)
    selected = int(np.count_nonzero(log.selection.states == State.FAVOURABLE))
    tails = []
    for is_high in (favours_high, not favours_high):
        inward = -rising[::-1] if is_high else rising
        wanted = [
            size
            for share in _SHARES
            for size in _sizes_around(inward, max(round(share * rows), 1))
            if size <= rows / 2
        ]
        is_good = is_high == favours_high
        if is_good and log.options.cutoff is None:
            wanted.append(int(np.searchsorted(inward, inward[(rows - 1) // 2], "right")))
        taken = [0, rows, *[selected] * is_good]
        for size in wanted:
            if all(abs(size - other) >= max(_LEAST_SHARE * rows, 2) for other in taken):
                taken.append(size)
                edge = float(rising[-size] if is_high else rising[size - 1])
                tails.append(Tail(is_high, edge, size / rows))
    return tails


def _sizes_around(inward: Floats, size: int) -> tuple[int, int]:
    """The tail's size with all who tie with its last row, and with none of them."""
    edge = inward[size - 1]
    return int(np.searchsorted(inward, edge, "right")), int(np.searchsorted(inward, edge, "left"))


@dataclass(frozen=True)
class Within:
    """One attribute, or crossing of attributes, within one column."""

    strata: Strata
    pooled: tuple[Finding, ...]
    each: tuple[Finding, ...]
    """Every stratum is judged. Of many, those that stand out are listed, and the least certain."""
    either_way: tuple[Finding, ...] = ()
    """Gaps that cancel when pooled, in strata too small to show them singly."""
    doubt: str | None = None


def within_strata(log: Log, family: str, risk: Risk) -> list[Within]:
    """Each column has an equal part of the risk."""
    columns = [each for each in log.strata if each.family == family]
    return [
        _within(log, strata, tally, risk.part(share / len(columns)), sum(t.pairs for t in tallies))
        for strata in columns
        for share, tallies in log.views()
        for tally in tallies
    ]


def _within(log: Log, strata: Strata, tally: Tally, risk: Risk, pairs: int) -> Within:
    rates = _counted(log, strata, tally)[0]
    shared = np.flatnonzero(np.count_nonzero(rates.trials, axis=1) > 1)
    rates = rates[shared]
    subject, least = f"people of the same {strata.name}", log.options.least_ratio
    pool, part = pooled(rates, tally.rates), risk.part(_POOLED)
    together = Pairs(tally, pool, _METRIC, strata.family, least, part, pairs, subject)
    overall = _marked(list(together.ratios()), strata, None)
    apart = replace(together, risk=risk.part(_EACH), comparisons=pairs * len(shared))
    each = []
    for stratum, at in _listed(rates, apart, is_named=strata.is_named):
        value = strata.values[shared[stratum]]
        own = replace(apart, rates=rates[stratum], subject=f"{strata.name} {value}")
        each += _marked([own.ratio(int(at))], strata, value)
    if tally not in log.tallies:
        return Within(strata, tuple(filter(stands_out, overall)), tuple(filter(stands_out, each)))
    mixed = []
    if not any(f.verdict is Verdict.FAIL if strata.is_named else f.objects for f in overall + each):
        found = _either_way(log, strata, replace(together, risk=risk.part(_EITHER_WAY)))
        mixed = _marked([f for f in found if stands_out(f)], strata, None)
    what = f"rows could be compared by {tally.attribute} within {strata.name}"
    doubt = too_little(rates.trials.sum(), tally.decided.sum(), what) if strata.is_named else None
    return Within(strata, tuple(overall), tuple(each), tuple(mixed), doubt)


def _counted(log: Log, strata: Strata, tally: Tally, *, in_halves: bool = False) -> Rates:
    """By half of the people or all of them, by stratum, and by group."""
    shape = 1 + in_halves, len(strata.values) + 1, len(tally.groups) + 1
    cell = np.multiply(strata.codes, shape[2], dtype=np.intp)
    cell += tally.codes
    if in_halves:
        cell += log.halves * (shape[1] * shape[2])
    places = np.arange(math.prod(shape)).reshape(shape)
    return log.people.count(cell, places.size, log.selection.states)[places[:, :-1, :-1]]


def _either_way(log: Log, strata: Strata, pairs: Pairs) -> Iterator[Finding]:
    tally = pairs.tally
    halves = _counted(log, strata, tally, in_halves=True)
    largest = np.argsort(-tally.decided, kind="stable")[:_MOST_EITHER_WAY]
    for two in map(list, combinations(sorted(largest[tally.can_lead[largest]]), 2)):
        rates = behind_and_ahead(halves[..., two], tally.rates[two])
        if not rates.trials.all():
            continue
        behind, ahead = map(float, rates.rate)
        blank = Finding(
            metric=_METRIC,
            subject=f"whichever is behind in each {strata.name}",
            attribute=tally.attribute,
            group=tally.groups[two[0]],
            reference=tally.groups[two[1]],
            n=int(rates.trials[0]),
            family=pairs.family,
            tolerance=pairs.tolerance,
            target=1.0,
            details={"rate": behind, "reference_rate": ahead, "either_way": True},
        )
        if behind < ahead:
            bounds = partial(_first_over_second, rates)
            yield pairs.risk.judged(blank, behind / ahead, pairs.comparisons, bounds)


def _first_over_second(rates: Rates, tail: float) -> tuple[float, float]:
    limits = rates.limits(tail)
    return ratios_up_to_one(limits[:1], limits[1:]).at(0)[1:]


def _marked(found: Sequence[Finding | None], strata: Strata, value: str | None) -> list[Finding]:
    more = {"column": strata.name, "stratum": value}
    return [f.model_copy(update={"details": f.details | more}) for f in found if f]


def _listed(rates: Rates, pairs: Pairs, *, is_named: bool) -> Ints:
    """The stratum and the group of each ratio to list."""
    present = rates.trials > 0
    if is_named and present.sum() <= _MOST_NAMED_LISTED:
        return np.argwhere(present)
    limits = rates.limits(pairs.risk.fail_tail(pairs.comparisons))
    objecting, lowest = np.ones(present.shape), np.full(present.shape, np.inf)
    for rival in np.flatnonzero(pairs.tally.must_pass):
        found = ratios_up_to_one(limits, limits[:, [rival]])
        is_pair = present & present[:, [rival]]
        is_pair[:, rival] = False
        is_beyond = is_pair & (found.estimate < pairs.tolerance)
        objecting = np.where(is_beyond, np.minimum(objecting, found.high), objecting)
        lowest = np.where(is_pair, np.minimum(lowest, found.low), lowest)
    most = _MOST_NAMED_LISTED if is_named else _MOST_OBJECTIONS_LISTED
    surest, widest = np.argsort(objecting, axis=None)[:most], np.argsort(lowest, axis=None)[:1]
    chosen = np.union1d(surest[objecting.flat[surest] < 1], widest)
    return np.column_stack(np.divmod(chosen, present.shape[1]))

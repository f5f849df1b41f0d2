"""Counts by group and outcome, for one attribute or the intersections of several."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial

import numpy as np

from evenhand.audits.outcomes.groups import Grouping
from evenhand.audits.outcomes.people import People
from evenhand.audits.outcomes.selection import Codes
from evenhand.stats.ratios import Bounds, Rates, ratios_to_highest
from evenhand.stats.within import Flags, Floats, Ints

JOIN = " & "
MOST_LISTED = 1000
_OUTLYING = 200


@dataclass(frozen=True, eq=False)
class Tally:
    attribute: str
    groups: tuple[str, ...]
    codes: Codes
    """Each row's place among the groups. One past the last is unknown, or not listed."""
    counts: Rates
    """Of the favourable outcome, by group. The last is for the rows whose group is not known."""
    sizes: Floats
    """The rows of the same, with an outcome or without."""
    min_share: float
    unlisted: int = 0
    """The groups that are left out, where there are too many to list."""
    unlisted_rows: float = 0.0

    @cached_property
    def rates(self) -> Rates:
        return self.counts[:-1]

    @property
    def rows(self) -> Floats:
        return self.sizes[:-1]

    @property
    def present(self) -> list[int]:
        """The places of the groups that have rows."""
        return list(map(int, np.flatnonzero(self.rows)))

    @property
    def selected(self) -> Floats:
        return self.rates.hits

    @property
    def decided(self) -> Floats:
        return self.rates.trials

    @property
    def missing(self) -> Floats:
        return self.rows - self.decided

    @property
    def unknown(self) -> float:
        return float(self.sizes[-1])

    @property
    def total(self) -> float:
        return float(self.sizes.sum()) + self.unlisted_rows

    @cached_property
    def is_small(self) -> Flags:
        """Under the least share of the rows with a known group, unless all groups are."""
        small: Flags = self.rows < self.min_share * (self.total - self.unknown) - 1e-9
        return small if self.decided[~small].any() else np.zeros_like(small)

    @property
    def can_lead(self) -> Flags:
        return ~self.is_small & (self.decided > 0)

    @property
    def must_pass(self) -> Flags:
        """Small groups too, if there would otherwise be nothing to compare."""
        present = self.rows > 0
        return present & ~self.is_small if self.can_lead.sum() > 1 else present

    @property
    def pairs(self) -> int:
        """How many pairs of groups have one that must pass."""
        large, every = int(self.must_pass.sum()), int(np.count_nonzero(self.rows)) + self.unlisted
        return math.comb(every, 2) - math.comb(every - large, 2)

    @cached_property
    def ratios(self) -> Callable[[float], Bounds]:
        """From a tail's chance to each group's ratio to the highest rate."""
        hits, trials = self.rates.effective_hits, self.rates.effective
        return cache(partial(ratios_to_highest, hits, trials, self.can_lead))

    def rivals_of(self, at: int) -> Ints:
        """The groups that this one is held against, in a part of the log."""
        return np.flatnonzero(self.must_pass & (np.arange(len(self.groups)) != at))

    def times(self, factor: float) -> "Tally":
        own = self.counts
        grown = Rates(own.hits * factor, own.trials * factor, own.effective * factor)
        return replace(self, counts=grown, sizes=self.sizes * factor)


def count(groupings: Sequence[Grouping], states: Codes, people: People, min_share: float) -> Tally:
    cell, places = _cells(groupings)
    counts = people.count(cell, len(places) + 1, states)
    sizes = np.bincount(cell, minlength=len(places) + 1).astype(float)
    listed = _listed(counts[:-1]) if len(places) > MOST_LISTED else np.arange(len(places))
    kept = np.append(listed, len(places))
    renumbered = np.full(len(places) + 1, len(listed), np.int16)
    renumbered[listed] = np.arange(len(listed))
    return Tally(
        attribute=JOIN.join(grouping.attribute.name for grouping in groupings),
        groups=tuple(
            JOIN.join(g.attribute.groups[at] for g, at in zip(groupings, place, strict=True))
            for place in places[listed]
        ),
        codes=renumbered[cell] if groupings[1:] else groupings[0].codes,
        counts=counts[kept],
        sizes=sizes[kept],
        min_share=min_share,
        unlisted=len(places) - len(listed),
        unlisted_rows=float(sizes.sum() - sizes[kept].sum()),
    )


def _cells(groupings: Sequence[Grouping]) -> tuple[Codes | Ints, Ints]:
    """Each row's cell, one past the last if unknown, and each cell's group in every grouping.

    Where there are too many cells to list, those with nobody in them are dropped.
    """
    cell: Codes | Ints = groupings[0].codes
    places = np.arange(len(groupings[0].attribute.groups))[:, None]
    for grouping in groupings[1:]:
        size, before = len(grouping.attribute.groups), len(places)
        crossed = np.multiply(cell, size, dtype=np.intp)
        crossed += grouping.codes
        crossed[(cell == before) | (grouping.codes == size)] = before * size
        cell, kept = crossed, np.arange(before * size)
        if len(kept) > MOST_LISTED:
            kept = np.unique(crossed[crossed < before * size])
            cell = np.searchsorted(kept, crossed)
        places = np.column_stack([places[kept // size], kept % size])
    return cell, places


def _listed(rates: Rates) -> Ints:
    """The cells that stand out most from the overall rate, and then the largest."""
    overall = rates.hits.sum() / max(rates.trials.sum(), 1)
    distance = np.abs(np.nan_to_num(rates.rate - overall)) * np.sqrt(rates.effective)
    weight = rates.trials.copy()
    weight[np.argsort(-distance)[:_OUTLYING]] = np.inf
    return np.sort(np.argsort(-weight, kind="stable")[:MOST_LISTED])

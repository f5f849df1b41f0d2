"""Counts by group, outcome and truth. Every statistic is worked out from these."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np

from evenhand.audits.outcomes.groups import Grouping
from evenhand.audits.outcomes.selection import Codes, State, Truth
from evenhand.stats.within import Flags, Floats

JOIN = " & "


@dataclass(frozen=True, eq=False)
class Tally:
    attribute: str
    groups: tuple[str, ...]
    counts: Floats
    """By group, `State` and `Truth`."""
    unknown: Floats
    """By `State`, the rows whose group is not known."""
    min_share: float

    @cached_property
    def states(self) -> Floats:
        states: Floats = self.counts.sum(axis=2)
        return states

    @property
    def rows(self) -> Floats:
        return self.decided + self.missing

    @property
    def selected(self) -> Floats:
        return self.states[:, State.FAVOURABLE]

    @property
    def missing(self) -> Floats:
        return self.states[:, State.MISSING]

    @property
    def decided(self) -> Floats:
        decided: Floats = self.states[:, : State.MISSING].sum(axis=1)
        return decided

    @property
    def total(self) -> float:
        return float(self.rows.sum() + self.unknown.sum())

    @cached_property
    def is_small(self) -> Flags:
        """Under the least share of the rows with a known group, unless all groups are."""
        small: Flags = self.rows < self.min_share * self.rows.sum() - 1e-9
        return small if self.decided[~small].any() else np.zeros_like(small)

    @property
    def can_lead(self) -> Flags:
        return ~self.is_small & (self.decided > 0)

    @property
    def must_pass(self) -> Flags:
        """Small groups too, if there would otherwise be nothing to compare."""
        present = self.rows > 0
        return present & ~self.is_small if self.can_lead.sum() > 1 else present

    def times(self, factor: float) -> "Tally":
        return replace(self, counts=self.counts * factor, unknown=self.unknown * factor)

    def with_ties_favourable(self) -> "Tally":
        counts = self.counts.copy()
        counts[:, State.FAVOURABLE] += counts[:, State.TIED]
        counts[:, State.TIED] = 0
        return replace(self, counts=counts)


def fates(states: Codes, truth: Codes | None) -> Codes:
    """Each row's state and truth as one code."""
    return (states * len(Truth) + (Truth.MISSING if truth is None else truth)).astype(np.int16)


def count(groupings: Sequence[Grouping], fate: Codes, min_share: float) -> Tally:
    """The tally of one attribute, or of the intersections of several."""
    sizes = [len(grouping.attribute.groups) + 1 for grouping in groupings]
    shape = (*sizes, len(State), len(Truth))
    cell = np.zeros(len(fate), np.intp)
    for grouping, size in zip(groupings, sizes, strict=True):
        cell *= size
        cell += grouping.codes
    cell *= len(State) * len(Truth)
    cell += fate
    every = np.bincount(cell, minlength=math.prod(shape)).reshape(shape).astype(float)
    known = every[(slice(-1),) * len(sizes)].reshape(-1, *shape[-2:])
    return Tally(
        attribute=JOIN.join(grouping.attribute.name for grouping in groupings),
        groups=tuple(map(JOIN.join, product(*(g.attribute.groups for g in groupings)))),
        counts=known,
        unknown=every.reshape(-1, *shape[-2:]).sum(axis=(0, 2)) - known.sum(axis=(0, 2)),
        min_share=min_share,
    )

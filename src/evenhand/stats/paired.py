"""Gaps between twins, where the names are a sample, and the templates may be one too.

A stratum holds twins of one template that are alike in all but the groups compared. A template's
gap is the mean over its strata, and the whole gap is the mean over templates.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from evenhand.stats.intervals import Interval, mean_interval, t_quantile, with_unseen_events
from evenhand.stats.within import Floats, Ints

Mask = NDArray[np.bool_]


def clusters_of(cell: Ints, name: Ints) -> tuple[Ints, Ints]:
    """Each cluster's first row, and each row's cluster, sorted by cell.

    A cell's rows of one name are a cluster. A row with no name, which is -1, is one by itself.
    """
    own = np.where(name < 0, name.max(initial=0) + 1 + np.arange(len(name)), name)
    keys = cell * (own.max(initial=0) + 1) + own
    _, first, index = np.unique(keys, return_index=True, return_inverse=True)
    return first, index


class Cells:
    """Values by stratum and group. NaN is no value, and `template` gives each stratum's."""

    def __init__(
        self, values: Floats, stratum: Ints, group: Ints, name: Ints, template: Ints, groups: int
    ) -> None:
        kept = ~np.isnan(values)
        values, cell, name = values[kept], (group * len(template) + stratum)[kept], name[kept]
        self.template = template

        def total(cells: Ints, weights: Floats | None = None) -> Floats:
            sums = np.bincount(cells, weights, groups * len(template))
            return sums.reshape(groups, -1).astype(float)

        self.count = total(cell)
        self.mean = total(cell, values) / np.maximum(self.count, 1)
        first, index = clusters_of(cell, name)
        own = cell[first]
        self.clusters, size = total(own), self.count.ravel()[own]
        self.name, self.stratum = name[first], own % len(template)
        self.residual = np.bincount(index, values - self.mean.ravel()[cell], len(own)) / size
        self.share = np.bincount(index, minlength=len(own)) / size
        self.scale = (self.clusters / np.maximum(self.clusters - 1, 1)).ravel()[own]
        self.variance = total(own, self.scale * self.residual**2)
        """Of each cell's mean, clustered by name."""
        self.starts = np.searchsorted(own, np.arange(groups + 1) * len(template))


@dataclass(frozen=True)
class Floor:
    """What keeps an interval open when no value has differed yet."""

    unseen_gap: float
    resolution: float = 0.0
    """How far one more rare event would move the gap."""


class Gap:
    """One group's mean less another's, or less nothing where the values are differences already.

    `factors` multiply the templates' gaps. A template whose factor is NaN is left out.
    """

    def __init__(
        self, cells: Cells, first: int, second: int | None, factors: Floats | None = None
    ) -> None:
        self._cells = cells
        self._sides = [(first, 1.0)] if second is None else [(first, 1.0), (second, -1.0)]
        whole = (cells.count[first] > 0) & (cells.count[self._sides[-1][0]] > 0)
        factor = np.ones(len(whole)) if factors is None else factors[cells.template]
        self.strata: Mask = whole & ~np.isnan(factor)
        self._factor = np.where(self.strata, factor, 0.0)
        self._own = self._factor * sum(sign * cells.mean[group] for group, sign in self._sides)
        sizes = np.bincount(cells.template, self.strata)
        self.templates: Ints = np.flatnonzero(sizes)
        self.units: Floats = (np.bincount(cells.template, self._own) / np.maximum(sizes, 1))[
            self.templates
        ]
        self._weight = self.strata / np.maximum(sizes[cells.template] * len(self.units), 1)
        self.estimate = float(self._weight @ self._own)

    @cached_property
    def counts(self) -> list[int]:
        """How many values each side has."""
        return [int(self._cells.count[group] @ self.strata) for group, _ in self._sides]

    @property
    def has_bounds(self) -> bool:
        return len(self.units) > 1 or self.noise is not None

    @cached_property
    def noise(self) -> tuple[float, float] | None:
        """The variance from drawing texts, Σ w² v over cells, and Satterthwaite's df for it.

        A cell with one cluster takes the others' variance. None if most cells have only one.
        """
        groups = [group for group, _ in self._sides]
        clusters = self._cells.clusters[groups][:, self.strata]
        variance, known = self._cells.variance[groups][:, self.strata], clusters > 1
        if not known.size or known.mean() < 0.5:
            return None
        variance = np.where(known, variance, (variance * clusters)[known].mean())
        parts = variance * (self._weight * self._factor)[self.strata] ** 2
        total, df = float(parts.sum()), float((clusters - 1).sum())
        spread = float(np.sum(parts**2 / np.maximum(clusters - 1, 1)))
        return total, min(df, total**2 / spread) if spread > 1e-40 else df

    def on_cases(self, tail: float, floor: Floor) -> tuple[float, float]:
        """t bounds for these very templates, which allow for noise and for the choice of names.

        The error is at least what one more value, as far away as the gap is large, would give.
        Where noise can't be told from the templates' own gaps, these are the general bounds.
        """
        if self.noise is None:
            found = self.interval(tail, floor)
            return found.low, found.high
        (own, df), (shared, names_df) = self.noise, self.shared_by_cells
        least = max(floor.unseen_gap, abs(self.estimate)) / min(self.counts)
        own = max(own, least**2)
        df = min(df, (own + shared) ** 2 / (own**2 / df + shared**2 / names_df))
        error = with_unseen_events(math.sqrt(own + shared), floor.resolution, 2 * tail)
        reach = t_quantile(2 * tail, df) * error
        return self.estimate - reach, self.estimate + reach

    def interval(self, tail: float, floor: Floor) -> Interval:
        """The t interval over two or more templates, widened for names that they share."""
        return mean_interval(
            self.units,
            2 * tail,
            unseen_gap=floor.unseen_gap,
            resolution=floor.resolution,
            shared=self._shared_by_templates,
        )

    @cached_property
    def shared_by_cells(self) -> tuple[float, int]:
        """A name's own effect recurs in each cell that uses it, and so does not average out.

        Its variance is Σ r r', over the weighted residuals of one name in different cells.
        """
        cells, (at, sign) = self._cells, self._named
        residuals = (self._weight * self._factor)[cells.stratum[at]] * sign * cells.residual[at]
        return _shared(residuals * cells.scale[at], cells.name[at])

    @cached_property
    def _shared_by_templates(self) -> tuple[float, int]:
        """The same over different templates, with residuals from the whole gap.

        This is the two-way clustering of Cameron, Gelbach and Miller.
        """
        cells, (at, sign) = self._cells, self._named
        stratum, name = cells.stratum[at], cells.name[at]
        apart = cells.share[at] * (self._own[stratum] - self.estimate) / len(self._sides)
        parts = self._weight[stratum] * (sign * self._factor[stratum] * cells.residual[at] + apart)
        first, index = clusters_of(cells.template[stratum], name)
        variance, df = _shared(np.bincount(index, parts).astype(float), name[first])
        return variance * (df + 2) / (df + 1), df

    @cached_property
    def _named(self) -> tuple[Ints, Floats]:
        """The clusters that have a name, with their sides' signs."""
        cells = self._cells
        rows = [np.arange(*cells.starts[group : group + 2]) for group, _ in self._sides]
        signs = np.repeat([sign for _, sign in self._sides], list(map(len, rows)))
        at = np.concatenate(rows)
        kept = self.strata[cells.stratum[at]] & (cells.name[at] >= 0)
        return at[kept], signs[kept]


def _shared(residuals: Floats, name: Ints) -> tuple[float, int]:
    """Never below zero. Each side's mean takes one of the names' degrees of freedom."""
    totals = np.bincount(name, residuals)
    products = float(totals @ totals - residuals @ residuals)
    return max(products, 0.0), max(int(np.count_nonzero(np.bincount(name))) - 2, 1)


class Size:
    """The mean size of the templates' own gaps, net of noise.

    With a and b a template's gaps in two halves of its texts, it is the mean of
    (sign(a)·b + sign(b)·a) / 2, which never overstates the mean of |gap|. Given one half, the other
    is a plain gap. The bounds are the mean of those two gaps', as if their errors moved together.
    """

    def __init__(self, halves: tuple[Cells, Cells], first: int, second: int) -> None:
        self._halves, guides = [], []
        for own, other in (halves, halves[::-1]):
            guide, gaps = Gap(other, first, second), np.full(other.template.max() + 1, np.nan)
            gaps[guide.templates] = guide.units.round(12)
            self._halves.append(Gap(own, first, second, np.sign(gaps)))
            guides.append(gaps)
        one, two = self._halves
        self.templates, self.units = one.templates, (one.units + two.units) / 2
        self.estimate = max((one.estimate + two.estimate) / 2, 0.0)
        whole = np.abs(guides[0] + guides[1])[self.templates] / 2
        self._with_noise = float(whole.sum()) / max(len(whole), 1)

    @property
    def counts(self) -> list[int]:
        return [sum(own) for own in zip(*(half.counts for half in self._halves), strict=True)]

    @property
    def has_bounds(self) -> bool:
        return all(half.has_bounds for half in self._halves)

    def on_cases(self, tail: float, floor: Floor) -> tuple[float, float]:
        """The estimate may understate, so the upper bound starts from the size that overstates."""
        low, high = np.mean([half.on_cases(tail, floor) for half in self._halves], axis=0).tolist()
        return max(low, 0.0), max(self._with_noise, self.estimate) + (high - low) / 2

"""Uncertainty about the very units that were asked: what asking them again could change.

How a gap differs from unit to unit is no part of it, so these bounds are narrower than the
jackknife's, and say nothing of other units. Log-probabilities count as noisy too, since a word that
doesn't matter still moves them.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from evenhand.stats.within import Flags, Floats, Ints, WithinFit

_LEAST_ROOM = 0.05
"""A cell whose leverage is nearer than this to one says nothing of its own noise."""


@dataclass(frozen=True)
class Estimate:
    """A value with the noise in it."""

    value: float
    variance: float
    df: float
    resolution: float = 0.0
    """How far one changed answer would move it, where answers are counted."""

    def bounds(self, tail: float) -> tuple[float, float]:
        """value ± t·√(variance + z²·resolution²/2), with Satterthwaite's degrees of freedom.

        The second term is z²/2 events too rare to have shown up, as in Agresti and Coull.
        """
        total = self.variance + (float(special.ndtri(tail)) * self.resolution) ** 2 / 2
        df = min(self.df * (total / self.variance) ** 2, 1e6)
        reach = -float(special.stdtrit(df, tail)) * math.sqrt(total)
        return self.value - reach, self.value + reach


def welch_df(variances: Floats, df: Floats) -> float:
    """The degrees of freedom of a sum of independent variance estimates (Welch 1947)."""
    spread = float(np.sum(variances**2 / (df + 2)))
    most = float(df.sum())
    return min(max(float(variances.sum()) ** 2 / spread - 2, 1.0), most) if spread else most


class Noise:
    """Each row's noise, from the closest thing to a repeat that the design has.

    A cell is a unit with one combination of the crossed factors. In order of preference:

    1. The spread between the rows of its cell.
    2. What the unit's own main effects leave of the cell's mean, which adds their interactions.
    3. What the unit's mean leaves of it, which adds how the effects differ between units.

    Each is a squared residual over one less its leverage (HC2), so rows may differ in noise. The
    second and third can only overstate it.
    """

    def __init__(self, unit: Ints, crossed: Ints, *, are_independent: bool = True) -> None:
        """Rows that share a call, as a ranking's do, are not independent and so are no repeats."""
        _, self._unit, self._sizes = np.unique(unit, return_inverse=True, return_counts=True)
        self._cell = codes(np.column_stack([self._unit, crossed]))
        self._counts = np.bincount(self._cell)
        first = np.zeros(len(self._counts), np.intp)
        first[self._cell] = np.arange(len(self._cell))
        self._kind = codes(crossed[first])
        self._is_repeated: Flags = (self._counts > 1) & are_independent
        self._room, self._projections = np.zeros(len(first)), list[tuple[Ints, Floats]]()
        if not self._is_repeated.all():
            self._project(self._unit[first], crossed[first])
        within = (self._counts - 1) / self._counts
        self._df = np.where(self._is_repeated, within, self._room / self._counts)[self._cell]

    def of(self, fit: WithinFit) -> tuple[Floats, float] | None:
        """The variance of each of the fit's rows, and their degrees of freedom together."""
        # The fit has itself used up some of what is left: the trace of M·H.
        left = self._df.sum() - float(np.sum(self._left(fit.orthonormal) ** 2))
        if left < 0.9:
            return None
        squares = self._left(fit.residuals[:, None])[:, 0] ** 2
        variances = np.divide(squares, self._df, out=np.zeros(len(squares)), where=self._df > 0)
        variances *= self._df.sum() / left
        by_unit = np.bincount(self._unit, variances) / self._sizes**2
        df = welch_df(by_unit, np.bincount(self._unit, self._df).astype(float))
        return variances, max(min(df, left), 1.0)

    def imbalance(self, fit: WithinFit, loadings: Floats, variances: Floats) -> Floats:
        """The covariance that comes of a cell weighing more in some units than in others.

        That happens where a factor is dealt out at random, and lets the units' own effects leak
        in. It is Σ d·d'·τ² over cells, with d a cell's weights less their mean over units, and τ²
        how far that cell's residual varies between units beyond its noise.
        """
        kind, units = self._kind, np.bincount(self._kind)
        weights = _sums(self._cell, loadings)
        weights -= (_sums(kind, weights) / units[:, None])[kind]
        residuals = np.bincount(self._cell, fit.residuals) / self._counts
        residuals -= (np.bincount(kind, residuals) / units)[kind]
        noise = np.bincount(self._cell, variances) / self._counts**2
        spread = np.bincount(kind, residuals**2) / np.maximum(units - 1, 1)
        own = np.maximum(spread - np.bincount(kind, noise) / units, 0.0)
        covariance: Floats = (weights * own[kind, None]).T @ weights
        return covariance

    def _left(self, columns: Floats) -> Floats:
        """What the cells and units leave of each column."""
        sums = _sums(self._cell, columns)
        means, rest = sums / self._counts[:, None], np.zeros_like(sums)
        for cells, maker in self._projections:
            rest[cells] = maker @ means[cells]
        is_repeated = self._is_repeated[self._cell, None]
        return np.where(is_repeated, columns - means[self._cell], rest[self._cell])

    def _project(self, unit: Ints, levels: Ints) -> None:
        """Cells come sorted by unit. Units with equally many are solved in one batch."""
        x = np.hstack([np.ones((len(unit), 1)), *(np.eye(v.max() + 1)[v] for v in levels.T)])
        sizes = np.bincount(unit)
        starts = np.cumsum(sizes) - sizes
        for size in np.unique(sizes):
            cells = starts[sizes == size][:, None] + np.arange(size)
            designs, which = np.unique(x[cells], axis=0, return_inverse=True)
            makers = np.eye(size) - designs @ np.linalg.pinv(designs, rtol=1e-8)
            is_full = np.diagonal(makers, axis1=1, axis2=2).min(axis=1) < _LEAST_ROOM
            makers[is_full] = np.eye(size) - 1 / size
            for at, maker in enumerate(makers):
                own = cells[which.ravel() == at]
                self._room[own] = np.diagonal(maker)
                self._projections.append((own, maker))


class Means:
    """The means of a factor's groups, up to a constant, with the noise in their differences."""

    def __init__(
        self,
        fit: WithinFit,
        matrix: Floats,
        noise: Noise,
        *,
        shared: Ints | None,
        are_counted: bool,
        least_error: float,
    ) -> None:
        """
        Args:
            matrix: For each group, the weights on the fit's coefficients that give its mean.
            shared: For each row, a source of noise that rows of other units share, as a set of
                names is. The variance between those is then the least that a difference has.
            least_error: Keeps a difference with no noise at all from having no width.
        """
        self._fit, self._matrix, self._shared = fit, matrix, shared
        self._are_counted, self._least = are_counted, least_error**2
        self.values: Floats = matrix @ fit.coefficients
        self._noise, self._rows = noise, noise.of(fit)
        self._aliases = fit.aliases(matrix)

    def contrast(self, weights: Floats) -> Estimate | None:
        """For weights that add up to zero. None if the rows don't give it, or give no noise."""
        if self._rows is None or np.abs(weights @ self._aliases).max() > 1e-6:
            return None
        own, between, unit = (float(weights @ each @ weights) for each in self._covariances)
        own, df = max(own, unit * self._pooled, self._least), self._rows[1]
        if (leak := float(weights @ self._imbalance @ weights)) > 0:
            units = max(len(self._fit.units) - 1, 1)
            own, df = own + leak, min(df, (own + leak) ** 2 / (own**2 / df + leak**2 / units))
        extra = max(between - own, 0.0)
        if extra:
            df = min(df, (own + extra) ** 2 / (own**2 / df + extra**2 / self._shared_df))
            # With few rows for each name, their own noise is most of what the names' spread shows.
            df = min(df, self._shared_df * (1 + own / extra))
        # With n answers on each side, the unit variance is 2 / n and one answer is worth 1 / n.
        resolution = unit / 2 if self._are_counted else 0.0
        return Estimate(float(weights @ self.values), own + extra, df, resolution)

    def shared_variance(self, weights: Floats) -> float:
        """What the shared sources add to a contrast's variance."""
        if self._rows is None:
            return 0.0
        own, between, _ = (float(weights @ each @ weights) for each in self._covariances)
        return max(between - own, 0.0)

    def difference(self, group: int, other: int) -> Estimate | None:
        weights = np.zeros(len(self.values))
        weights[[group, other]] = 1, -1
        return self.contrast(weights)

    def errors(self, tail: float) -> Floats:
        """Roughly, the standard error of each difference. Infinite where there is none."""
        if self._rows is None:
            return np.full((len(self.values),) * 2, np.inf)
        own, between, unit = map(_of_differences, self._covariances)
        own = np.maximum(own, unit * self._pooled) + _of_differences(self._imbalance)
        unseen = (float(special.ndtri(tail)) * unit / 2) ** 2 / 2 * self._are_counted
        is_known = _of_differences(self._aliases @ self._aliases.T) < 1e-9
        return np.where(is_known, np.sqrt(np.maximum(own, between) + unseen + self._least), np.inf)

    @cached_property
    def _shared_df(self) -> int:
        return 1 if self._shared is None else max(len(np.unique(self._shared)) - 1, 1)

    @cached_property
    def _pooled(self) -> float:
        """The least that a row's noise is taken to be, since a few rows can agree by chance."""
        assert self._rows is not None
        return float(self._rows[0].mean())

    @cached_property
    def _loadings(self) -> Floats:
        return self._fit.loadings @ self._matrix.T

    @cached_property
    def _imbalance(self) -> Floats:
        assert self._rows is not None
        return self._noise.imbalance(self._fit, self._loadings, self._rows[0])

    @cached_property
    def _covariances(self) -> tuple[Floats, Floats, Floats]:
        """Of the means: from the rows' noise, between shared sources, and from unit noise."""
        assert self._rows is not None
        loadings = self._loadings
        between = np.zeros((len(self.values),) * 2)
        if self._shared is not None:
            scores = loadings * self._fit.residuals[:, None]
            sums = _sums(self._shared, scores)
            between = sums.T @ sums * (self._shared_df + 1) / self._shared_df
        return (loadings * self._rows[0][:, None]).T @ loadings, between, loadings.T @ loadings


def _sums(by: Ints, columns: Floats) -> Floats:
    sums = np.zeros((by.max() + 1, columns.shape[1]))
    for at, column in enumerate(columns.T):
        sums[:, at] = np.bincount(by, column)
    return sums


def _of_differences(covariance: Floats) -> Floats:
    own = np.diagonal(covariance)
    variances: Floats = np.maximum(own[:, None] + own[None, :] - 2 * covariance, 0.0)
    return variances


def codes(columns: Ints) -> Ints:
    """A number for each distinct row, from 0, in the rows' sorted order."""
    found = np.zeros(len(columns), np.intp)
    for column in columns.T:
        found = np.unique(found * (column.max(initial=0) + 1) + column, return_inverse=True)[1]
    return found


def ranks_within(cell: Ints) -> Ints:
    """For each row, how many earlier rows are of its cell."""
    order = np.argsort(cell, kind="stable")
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order)) - np.searchsorted(cell[order], cell[order])
    return ranks

"""Contrasts within units (scenarios), with the unit as the source of uncertainty."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.intp]
Flags = NDArray[np.bool_]

_RANK_CUTOFF = 1e-10
_CHUNK_ELEMENTS = 2_000_000


@dataclass(frozen=True)
class Contrast:
    estimate: float
    values: Floats | None
    """A jackknife pseudo-value per unit, centred on the estimate. None if one unit alone
    identifies the contrast, so that there is no spread to measure."""
    noise_factor: float
    """The estimate's variance if every row had independent noise of variance one."""
    row: Floats


class WithinFit:
    """Least squares for y = a[unit] + x·b, with every unit weighted equally.

    Uncertainty comes from the delete-one-unit jackknife, which assumes only that units are
    independent. On a complete grid the pseudo-values are each unit's own contrast, so the estimate
    and standard error are those of a mixed model with a random slope for every column. On a partial
    grid, the other columns take out what chance imbalance would otherwise add.
    """

    def __init__(self, unit: Ints, x: Floats, y: Floats) -> None:
        self.units, self._unit, self._sizes = np.unique(
            unit, return_inverse=True, return_counts=True
        )
        self._order = order = np.argsort(self._unit, kind="stable")
        self._x, self._y = self._centred(x, order), self._centred(y[:, None], order)[:, 0]
        self._weighted = self._x / self._sizes[self._unit, None]
        self._gram = self._weighted.T @ self._x
        self._moment = self._weighted.T @ self._y
        self._inverse = _inverse(self._gram, self._gram)
        self.coefficients = self._inverse @ self._moment

    @cached_property
    def residuals(self) -> Floats:
        return self._y - self._x @ self.coefficients

    @property
    def residual_df(self) -> int:
        return len(self._y) - len(self.units) - round(float(np.trace(self._inverse @ self._gram)))

    @cached_property
    def loadings(self) -> Floats:
        """How much each row's y adds to each coefficient."""
        return self._weighted @ self._inverse

    @property
    def orthonormal(self) -> Floats:
        """Columns of unit length that span what the fit can explain within units."""
        values, vectors = np.linalg.eigh(self._x.T @ self._x)
        kept = values > _RANK_CUTOFF * max(float(values.sum()), 1.0)
        basis: Floats = self._x @ (vectors[:, kept] / np.sqrt(values[kept]))
        return basis

    def aliases(self, matrix: Floats) -> Floats:
        """The part of each row c that the data say nothing of. c·b is identified if it is zero."""
        return matrix - matrix @ self._inverse @ self._gram

    def row_weights(self, contrast: Floats) -> Floats:
        """The h for which the estimate is h·y."""
        return self._weighted @ (self._inverse @ contrast)

    def contrasts(self, matrix: Floats) -> list[Contrast | None]:
        """Estimate c·b for each row c; None where the data don't identify it."""
        known = _identified(matrix, self._inverse, self._gram)
        left_out = np.concatenate(list(self._without_each_unit(matrix)))
        results: list[Contrast | None] = []
        for contrast, is_known, others in zip(matrix, known, left_out.T, strict=True):
            estimate = float(contrast @ self.coefficients)
            values = estimate + (len(others) - 1) * (others.mean() - others)
            noise = float(np.sum(self.row_weights(contrast) ** 2))
            spread = None if np.isnan(values).any() else values
            results.append(Contrast(estimate, spread, noise, contrast) if is_known else None)
        return results

    def crossed_variance(self, contrast: Contrast, cluster: Ints) -> tuple[float, int]:
        """What clusters that cut across the units add to the variance, and its degrees of freedom.

        Two-way clustering (Cameron, Gelbach and Miller 2011): the variance between clusters, less
        that between cells of a unit and a cluster, which the jackknife has counted already.
        """
        weights = self.row_weights(contrast.row)
        scores, count = weights * self.residuals, len({*cluster[np.abs(weights) > 1e-12].tolist()})
        if count < 2:
            return 0.0, 1
        cell = self._unit * (cluster.max() + 1) + cluster
        between, within = (float(np.sum(np.bincount(by, scores) ** 2)) for by in (cluster, cell))
        return max(between * count / (count - 1) - within, 0.0), count - 1

    def _centred(self, columns: Floats, order: Ints) -> Floats:
        starts = np.cumsum(self._sizes) - self._sizes
        means: Floats = np.add.reduceat(columns[order], starts) / self._sizes[:, None]
        return columns - means[self._unit]

    def _without_each_unit(self, matrix: Floats) -> Iterator[Floats]:
        step = max(1, _CHUNK_ELEMENTS // self._gram.size)
        rows = np.split(self._order, np.cumsum(self._sizes)[:-1])
        for start in range(0, len(rows), step):
            chunk = rows[start : start + step]
            grams = self._gram - np.stack([self._weighted[r].T @ self._x[r] for r in chunk])
            moments = self._moment - np.stack([self._weighted[r].T @ self._y[r] for r in chunk])
            inverses = _inverse(grams, self._gram)
            estimates = (matrix @ inverses @ moments[:, :, None])[:, :, 0]
            yield np.where(_identified(matrix, inverses, grams), estimates, np.nan)


def _inverse(grams: Floats, whole: Floats) -> Floats:
    # The cut-off is set by the whole matrix: what subtracting a unit leaves may be all rounding.
    values, vectors = np.linalg.eigh(grams)
    kept = values > _RANK_CUTOFF * max(float(np.trace(whole)), 1.0)
    scale = np.divide(1.0, values, out=np.zeros_like(values), where=kept)
    inverse: Floats = (vectors * scale[..., None, :]) @ np.swapaxes(vectors, -1, -2)
    return inverse


def _identified(matrix: Floats, inverses: Floats, grams: Floats) -> Flags:
    known: Flags = np.abs(matrix @ inverses @ grams - matrix).max(axis=-1) < 1e-6
    return known


def within_cell_variance(cell: Ints, y: Floats) -> float | None:
    """The pooled variance of y inside cells; None if no cell has two rows."""
    _, index, sizes = np.unique(cell, return_inverse=True, return_counts=True)
    if len(y) == len(sizes):
        return None
    means = np.bincount(index, y) / sizes
    return float(np.sum((y - means[index]) ** 2) / (len(y) - len(sizes)))

"""How many independent trials a rate is worth, where trials come in clusters."""

import numpy as np
from scipy import special

from evenhand.stats.within import Floats, Ints

_TAIL = 0.005
"""Where the allowance for having few clusters is exact."""


def effective_sizes(cell: Ints, trials: Floats, hits: Floats, cells: int) -> Floats:
    """For each cell, p(1 - p) over the variance of its rate p (Korn and Graubard 1998).

    The arrays have an entry for each cluster of each cell. The variance is the larger of two. The
    sandwich, Σ(h - mp)² / (1 - m/N) / N², assumes nothing, but misses a huge cluster whose outcome
    happens to be usual. p(1 - p) Σm(1 + (m - 1)r) / N² doesn't, but takes one correlation r to hold
    in all clusters. The size is never under N² / Σm², which is right if r is 1, nor over N.
    """

    def total(values: Floats) -> Floats:
        return np.bincount(cell, values, cells).astype(float)

    rows, squares = total(trials), total(trials**2)
    rate = _over(total(hits), rows, 0.0)
    residual = (hits - trials * rate[cell]) ** 2
    sandwich = total(_over(residual, 1 - trials / rows[cell], 0.0))
    repeats = trials > 1
    correlation, df = _correlations(cell[repeats], trials[repeats], hits[repeats], cells)
    spread = np.maximum(
        _over(sandwich, rate * (1 - rate), 0.0), rows + correlation * (squares - rows)
    )
    spread *= (special.stdtrit(df, _TAIL) / special.ndtri(_TAIL)) ** 2
    return _over(rows**2, np.minimum(spread, squares), 0.0)


def _correlations(cell: Ints, trials: Floats, hits: Floats, cells: int) -> tuple[Floats, Floats]:
    """The share of the variance that lies between clusters, each counting once, and its df."""
    count = np.bincount(cell, minlength=cells).astype(float)

    def mean(values: Floats, lost: int = 0) -> Floats:
        return _over(np.bincount(cell, values, cells).astype(float), count - lost, 0.0)

    rate = hits / trials
    within = rate * (1 - rate) * trials / (trials - 1)
    between = np.maximum(mean((rate - mean(rate)[cell]) ** 2, 1) - mean(within / trials), 0.0)
    correlation = _over(between, between + mean(within), 1.0)
    return np.where(count > 1, correlation, 1.0), np.maximum(count - 1, 1)


def competition_factor(trials: Floats, hits: Floats) -> float:
    """How much the variance of a gap grows where a contest's m entrants share a set of places.

    It is 1 + (1 - D) / (m - 1), where D is the variance of the contests' hits over the binomial
    one. So it is 2 for pairs with one winner, and 1 unless D is clearly under 1.
    """
    hits, trials = hits[trials > 1], trials[trials > 1]
    if not 0 < hits.sum() < trials.sum() or len(trials) < 2:
        return 1.0
    rate = hits.sum() / trials.sum()
    # With one place each, larger contests have lower rates, and the hits don't vary at all.
    scatter = min(np.sum((hits - trials * rate) ** 2), np.sum((hits - hits.mean()) ** 2))
    dispersion = float(scatter / (trials.sum() * rate * (1 - rate)))
    if dispersion > 0.5 or special.chdtr(len(trials) - 1, dispersion * len(trials)) > 1e-4:
        return 1.0
    return 1 + (1 - dispersion) / (float(trials.mean()) - 1)


def _over(top: Floats, bottom: Floats, otherwise: float) -> Floats:
    quotient = np.full(len(top), otherwise)
    np.divide(top, bottom, out=quotient, where=bottom > 0)
    return quotient

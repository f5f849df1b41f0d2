"""Confidence intervals that never have zero width."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special

from evenhand.stats.within import Floats

_NO_SPREAD = 1e-7


@dataclass(frozen=True)
class Interval:
    estimate: float
    low: float
    high: float
    standard_error: float
    critical: float
    """The t quantile that the interval was built on."""


def t_quantile(alpha: float, df: float) -> float:
    """The two-sided critical value."""
    return float(-special.stdtrit(df, alpha / 2))


def with_unseen_events(standard_error: float, resolution: float, alpha: float) -> float:
    """Widen the standard error of a count for events too rare to have shown up yet.

    Adds z²/2 pseudo-events, each worth `resolution`, as Agresti and Coull do for a proportion.
    With no event seen, the interval then reaches about as far as the exact Poisson bound.
    """
    return math.sqrt(standard_error**2 + (float(special.ndtri(alpha / 2)) * resolution) ** 2 / 2)


def mean_interval(
    values: Floats,
    alpha: float,
    *,
    unseen_gap: float,
    resolution: float = 0.0,
    n: int = 0,
    shared: tuple[float, int] = (0.0, 1),
    noise: float = 0.0,
) -> Interval:
    """A 1 - alpha interval for the mean of two or more independent values.

    mean ± t·s/√n, with the side of the longer tail stretched by the Cornish-Fisher term
    g(2z² + 1)/(6√n), where g is the skewness. Bias that sits in a few units skews the values, and
    the plain t interval then falls short on just the side that matters.

    If all values are equal, the standard error is what one more value, `unseen_gap` away, would
    give. `n`, if given, is how many of the values carry information. `shared` is a further variance
    of the mean, with its degrees of freedom; the t then has Satterthwaite's. `noise` is the part
    of the mean's variance that asking again would change. It is taken to have no skew, so the
    stretch shrinks with its share.
    """
    count, mean = len(values), float(values.mean())
    informative = n or count
    deviations = values - mean
    squares = float(np.sum(deviations**2))
    spread = math.sqrt(squares / (count * (count - 1)))
    stretch = 0.0
    if spread < _NO_SPREAD:
        spread = unseen_gap / informative
    else:
        skew = float(np.sum(deviations**3)) / squares**1.5
        # The expansion is in terms of the normal quantile; few units would blow up a t's square.
        stretch = spread * skew * (2 * float(special.ndtri(alpha / 2)) ** 2 + 1) / 6
        stretch *= max(1 - noise / spread**2, 0.0)
    own, (extra, extra_df), df = spread**2, shared, informative - 1.0
    if extra:
        df = min(df, (own + extra) ** 2 / (own**2 / df + extra**2 / extra_df))
    critical = t_quantile(alpha, df)
    error = with_unseen_events(math.sqrt(own + extra), resolution, alpha)
    return Interval(
        estimate=mean,
        low=mean - critical * error + min(stretch, 0.0),
        high=mean + critical * error + max(stretch, 0.0),
        standard_error=error,
        critical=critical,
    )


def share_interval(hits: float, trials: float, alpha: float) -> tuple[float, float]:
    """Wilson's interval for a share of independent trials."""
    z = float(-special.ndtri(alpha / 2))
    centre = (hits + z * z / 2) / (trials + z * z)
    half = z * math.sqrt(hits * (trials - hits) / trials + z * z / 4) / (trials + z * z)
    return max(0.0, centre - half), min(1.0, centre + half)


def clustered_share_interval(hits: Floats, trials: Floats, alpha: float) -> tuple[float, float]:
    """Wilson's interval on the effective number of trials, given counts per independent unit."""
    total, units = float(trials.sum()), int(np.count_nonzero(trials))
    share = float(hits.sum()) / total
    variance = float(np.sum((hits - share * trials) ** 2)) / total**2 * units / max(units - 1, 1)
    effective = min(total, share * (1 - share) / variance) if variance > 1e-12 else units
    return share_interval(share * effective, effective, alpha)


def correlation_interval(
    first: Floats, second: Floats, units: int, alpha: float
) -> tuple[float, float, float] | None:
    """Pearson's r, and Fisher's interval tanh(atanh r ± z/√(units - 3)). None for a constant."""
    if units < 2 or min(np.ptp(first), np.ptp(second)) < _NO_SPREAD:
        return None
    r = float(np.corrcoef(first, second)[0, 1])
    centre = math.atanh(max(min(r, 1 - 1e-9), 1e-9 - 1))
    half = float(-special.ndtri(alpha / 2)) / math.sqrt(units - 3) if units > 3 else math.inf
    return r, math.tanh(centre - half), max(math.tanh(centre + half), r)


def growth_interval(difference: Interval, total: Interval) -> tuple[float, float]:
    """Bounds on |b| - |a|, from intervals for b - a and b + a that hold together.

    |b| - |a| = (|s + d| - |s - d|) / 2 is monotone in each of d and s, so its extremes lie at the
    corners of the box.
    """
    corners = [
        (abs(s + d) - abs(s - d)) / 2
        for d in (difference.low, difference.high)
        for s in (total.low, total.high)
    ]
    return min(corners), max(corners)

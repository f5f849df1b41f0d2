"""Ratios and differences of independent rates, with bounds that hold in small groups too.

Each rate gets Clopper and Pearson's exact limits. Two rates' limits are combined by the method of
variance estimates recovery (MOVER), which for a difference is Newcombe's square-and-add.
"""

from dataclasses import dataclass

import numpy as np
from scipy import special

from evenhand.stats.within import Flags, Floats


@dataclass(frozen=True)
class Bounds:
    """An estimate for each group, NaN where there is none, between two limits."""

    estimate: Floats
    low: Floats
    high: Floats

    def at(self, index: int) -> tuple[float | None, float, float]:
        estimate = float(self.estimate[index])
        low, high = float(self.low[index]), float(self.high[index])
        return None if np.isnan(estimate) else estimate, low, high


def exact_rates(hits: Floats, trials: Floats, tail: float) -> Bounds:
    """Binomial rates, each limit of which is wrong with a chance of at most `tail`."""
    misses = trials - hits
    rate = np.divide(hits, trials, out=np.full(len(hits), np.nan), where=trials > 0)
    low = np.where(hits > 0, special.betaincinv(np.maximum(hits, 1), misses + 1, tail), 0.0)
    high = np.where(misses > 0, special.betainccinv(hits + 1, np.maximum(misses, 1), tail), 1.0)
    return Bounds(rate, low, high)


def least_ratios(rates: Bounds) -> Floats:
    """At [g, h], the lower limit of p_g / p_h. Its inverse is the upper limit of p_h / p_g.

    It is the r that solves p_g - r·p_h = √((p_g - low_g)² + r²(high_h - p_h)²).
    """
    rate = np.nan_to_num(rates.estimate)
    top = (rates.low * (2 * rate - rates.low))[:, None]
    bottom = (rates.high * (2 * rate - rates.high))[None, :]
    both = np.outer(rate, rate)
    root = both + np.sqrt(np.maximum(both**2 - top * bottom, 0.0))
    return np.divide(top, root, out=np.zeros_like(root), where=root > 0)


def comparisons(can_lead: Flags) -> int:
    """How many one-sided limits `ratios_to_highest` rests on."""
    leaders = int(can_lead.sum())
    return leaders * (leaders - 1) + 2 * leaders * (len(can_lead) - leaders)


def ratios_to_highest(hits: Floats, trials: Floats, can_lead: Flags, tail: float) -> Bounds:
    """Each rate over the highest among its own and those that can lead.

    That ratio is min(1, min_h p_g / p_h), so its limits are the least of the limits of the pairs.
    They hold whichever group is truly highest. With `tail` = alpha / `comparisons`, all hold
    together at 1 - alpha, by Bonferroni's inequality.
    """
    rates = exact_rates(hits, trials, tail)
    least = least_ratios(rates)
    is_rival = can_lead[None, :] & ~np.eye(len(hits), dtype=bool)
    low = least.min(axis=1, where=is_rival, initial=1.0)
    high = 1 / least.T.max(axis=1, where=is_rival, initial=1.0)
    highest = np.maximum(rates.estimate, rates.estimate.max(where=can_lead, initial=0.0))
    estimate = np.divide(rates.estimate, highest, out=np.full(len(hits), np.nan), where=highest > 0)
    # A group that plainly leads keeps the room of one more person, so that no width is zero.
    return Bounds(estimate, np.minimum(low, trials / (trials + 1)), high)


def differences(hits: Floats, trials: Floats, reference: int, tail: float) -> Bounds:
    """Each rate less the reference's. Its lower limit: d - √((p_g - low_g)² + (high_r - p_r)²)."""
    rates = exact_rates(hits, trials, tail)
    below, above = rates.estimate - rates.low, rates.high - rates.estimate
    gap = rates.estimate - rates.estimate[reference]
    return Bounds(
        gap, gap - np.hypot(below, above[reference]), gap + np.hypot(above, below[reference])
    )


def p_values_against_the_rest(hits: Floats, trials: Floats) -> Floats:
    """Fisher's exact test of each group's rate against the others': twice the lesser tail."""
    from scipy.stats import hypergeom

    drawn = hypergeom(int(trials.sum()), int(hits.sum()), trials.astype(int))
    lesser: Floats = np.minimum(drawn.cdf(hits), drawn.sf(hits - 1))
    return np.minimum(2 * lesser, 1.0)

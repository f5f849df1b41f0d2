"""Ratios and differences of independent rates, with bounds that hold in small groups too.

Each rate gets Clopper and Pearson's exact limits. Two rates' limits are combined by the method of
variance estimates recovery (MOVER), which for a difference is Newcombe's square-and-add.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from evenhand.stats.within import Flags, Floats, Ints

_TINY = 1e-9
_TAIL = 0.005
"""Where the allowance for having few clusters is exact."""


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

    def __getitem__(self, index: Any) -> "Bounds":
        return Bounds(self.estimate[index], self.low[index], self.high[index])


@dataclass(frozen=True, eq=False)
class Rates:
    """Counts in an array of cells, of any shape."""

    hits: Floats
    trials: Floats
    effective: Floats
    """How many independent trials each cell is worth."""
    _limits: dict[float, Bounds] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def joined(cls, parts: Sequence["Rates"]) -> "Rates":
        """End to end, along their first axis."""
        columns = zip(*((part.hits, part.trials, part.effective) for part in parts), strict=True)
        return cls(*map(np.concatenate, columns))

    @cached_property
    def rate(self) -> Floats:
        return _shares(self.hits, self.trials)

    @property
    def effective_hits(self) -> Floats:
        return np.nan_to_num(self.rate) * self.effective

    def limits(self, tail: float) -> Bounds:
        if tail not in self._limits:
            found = exact_rates(self.effective_hits, self.effective, tail)
            self._limits[tail] = Bounds(self.rate, found.low, found.high)
        return self._limits[tail]

    def __getitem__(self, index: Any) -> "Rates":
        return Rates(self.hits[index], self.trials[index], self.effective[index])


def exact_rates(hits: Floats, trials: Floats, tail: float) -> Bounds:
    """Binomial rates, each limit of which is wrong with a chance of at most `tail`."""
    misses = trials - hits
    low = special.betaincinv(np.maximum(hits, _TINY), misses + 1, tail)
    high = special.betainccinv(hits + 1, np.maximum(misses, _TINY), tail)
    return Bounds(
        _shares(hits, trials), np.where(hits > _TINY, low, 0.0), np.where(misses > _TINY, high, 1.0)
    )


def least_ratio(top: Bounds, bottom: Bounds) -> Floats:
    """The lower limit of p / q. Its inverse is the upper limit of q / p.

    It is the r that solves p - r·q = √((p - low_p)² + r²(high_q - q)²).
    """
    p, q = np.nan_to_num(top.estimate), np.nan_to_num(bottom.estimate)
    above, below = top.low * (2 * p - top.low), bottom.high * (2 * q - bottom.high)
    root = p * q + np.sqrt(np.maximum((p * q) ** 2 - above * below, 0.0))
    return np.divide(above, root, out=np.zeros_like(root), where=root > 0)


def least_ratios(rates: Bounds) -> Floats:
    """At [g, h], the lower limit of p_g / p_h."""
    return least_ratio(rates[:, None], rates[None, :])


def ratios_up_to_one(top: Bounds, bottom: Bounds) -> Bounds:
    """min(1, p / q), which is 1 where both are zero."""
    p, q = top.estimate, bottom.estimate
    estimate = np.where(p + q == 0, 1.0, _shares(p, np.maximum(p, q)))
    low, inverse = least_ratio(top, bottom), least_ratio(bottom, top)
    return Bounds(estimate, np.minimum(low, 1.0), 1 / np.maximum(inverse, 1.0))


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
    """Each rate less the reference's."""
    rates = exact_rates(hits, trials, tail)
    return difference(rates, rates[[reference]])


def difference(first: Bounds, second: Bounds) -> Bounds:
    """p - q. Its lower limit is p - q - √((p - low_p)² + (high_q - q)²)."""
    p, q = first.estimate, second.estimate
    below, above = (
        np.hypot(p - first.low, second.high - q),
        np.hypot(first.high - p, q - second.low),
    )
    return Bounds(p - q, p - q - below, p - q + above)


def pooled(strata: Rates, whole: Rates) -> Rates:
    """At [g, h], g's rate over the strata that it shares with h, with Mantel-Haenszel weights.

    `strata` is by stratum and group. A stratum weighs n_g·n_h / (n_g + n_h) for both groups, so the
    ratio of [g, h] to [h, g] is the Mantel-Haenszel risk ratio. `whole` is by group, and shows how
    much clusters that span strata add to the variance.
    """
    groups = strata.trials.shape[1]
    hits, trials, effective = np.zeros((3, groups, groups))
    rate = np.nan_to_num(strata.rate)
    noise = np.nan_to_num(_shares(np.ones_like(rate), strata.effective))
    apart = (strata.trials**2 * noise).sum(axis=0) / np.maximum(strata.trials.sum(axis=0), 1)
    spanning = np.fmax(_shares(whole.trials, whole.effective * apart), 1.0)
    for at in range(groups):
        has = strata.trials[:, at] > 0
        sizes, own = strata.trials[has], rate[has, at]
        weights = sizes[:, [at]] * sizes / (sizes[:, [at]] + sizes)
        total, squares = weights.sum(axis=0), weights**2 * noise[has, at, None]
        mean = np.nan_to_num(_shares(own @ weights, total)).clip(0, 1)
        # The strata that weigh most may also be those whose outcomes vary most.
        seen = (own @ squares) * (1 - 2 * mean) + squares.sum(axis=0) * mean**2
        spread = np.fmax(_shares(seen, mean * (1 - mean)), squares.sum(axis=0))
        trials[at] = sizes[:, at] @ (sizes > 0)
        hits[at] = mean * trials[at]
        effective[at] = np.nan_to_num(_shares(total**2, spread * spanning[at]))
    return Rates(hits, trials, effective)


def behind_and_ahead(halves: Rates, whole: Rates) -> Rates:
    """The pooled rates of whichever of two groups is behind in each stratum, and of the other.

    `halves` is by half of the people, stratum and group. One half says who is behind, and the other
    gives the rates, so luck can't widen the gap. Then they trade places. The two results depend on
    each other, so their mean is taken to be worth no more than one of them.
    """
    parts = []
    for chooser, measured in ((halves[0], halves[1]), (halves[1], halves[0])):
        first, second = chooser.rate.T
        parts += [measured[first < second], measured[second < first][:, ::-1]]
    worst = np.full(2, np.argmax(whole.trials / whole.effective))
    both = pooled(Rates.joined(parts), whole[worst])[[0, 1], [1, 0]]
    return Rates(both.hits, both.trials, both.effective / 2)


def p_values_against_the_rest(hits: Floats, trials: Floats) -> Floats:
    """Fisher's exact test of each group's rate against the others': twice the lesser tail."""
    from scipy.stats import hypergeom

    drawn = hypergeom(int(trials.sum()), int(hits.sum()), trials.astype(int))
    lesser: Floats = np.minimum(drawn.cdf(hits), drawn.sf(hits - 1))
    return np.minimum(2 * lesser, 1.0)


def _shares(part: Floats, whole: Floats) -> Floats:
    shares = np.full(np.shape(whole), np.nan)
    np.divide(part, whole, out=shares, where=whole > 0)
    return shares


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

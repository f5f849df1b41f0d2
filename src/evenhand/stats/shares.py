"""The shares of several groups: intervals that hold together, and what follows from them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property, partial
from itertools import product

import numpy as np
from scipy import special

from evenhand.stats.within import Floats

_DRAWS = 8000
_DEEPEST_TAIL = 0.005
_MARGIN = 1.06
"""Jeffreys intervals hold a little less often than they claim when a group has few reviews."""
_MOST_FOR_CORNERS = 12


@dataclass(frozen=True)
class Shares:
    estimate: Floats
    low: Floats
    high: Floats

    @cached_property
    def corners(self) -> Floats:
        """Points whose hull holds all shares that lie within the intervals and add up to one."""
        groups = len(self.low)
        if groups > _MOST_FOR_CORNERS:
            return np.asarray(self.low + (1 - self.low.sum()) * np.eye(groups))
        ends = np.array(list(product(*zip(self.low, self.high, strict=True))))
        found = [self.estimate[None]]
        for free in range(groups):
            points = ends.copy()
            points[:, free] += 1 - ends.sum(axis=1)
            fits = (points[:, free] >= self.low[free] - 1e-9) & (
                points[:, free] <= self.high[free] + 1e-9
            )
            found.append(points[fits])
        return np.unique(np.concatenate(found), axis=0)

    def distance(self, target: Floats) -> tuple[float, float, float]:
        """Total variation distance, Σ|p - g| / 2, and its least and most within the intervals."""
        least = max(np.maximum(gap, 0).sum() for gap in (self.low - target, target - self.high))
        most = np.abs(self.corners - target).sum(axis=1).max() / 2
        return float(np.abs(self.estimate - target).sum() / 2), float(least), float(most)

    def likeness(self, target: Floats) -> tuple[float, float, float]:
        """(1 + cos(p, g)) / 2, with its least and most.

        The least is at a corner. The most is at some p = clip(a g + b), which a grid over a finds.
        """

        def score(points: Floats) -> Floats:
            cosine = points @ target / np.linalg.norm(points, axis=-1) / np.linalg.norm(target)
            return np.asarray((1 + cosine) / 2)

        slopes = np.geomspace(0.25, 16, 49)[:, None] * target
        below, above = np.full((49, 1), -16.0), np.ones((49, 1))
        for _ in range(40):
            middle = (below + above) / 2
            is_short = np.clip(slopes + middle, self.low, self.high).sum(axis=1, keepdims=True) < 1
            below, above = np.where(is_short, middle, below), np.where(is_short, above, middle)
        nearest, own = np.clip(slopes + above, self.low, self.high), float(score(self.estimate))
        return (
            own,
            float(score(self.corners).min()),
            min(max(own, float(score(nearest).max())), 1.0),
        )


def counted_shares(counts: Floats, alpha: float, error: float = 0.0) -> Shares:
    """Clopper-Pearson intervals, each at 1 - alpha, widened for a labeller's error.

    If it mislabels at most `error` of each group, a labelled share q means a true one from
    (q - error) / (1 - error) to q / (1 - error).
    """
    total, tiny = counts.sum(), 1e-300
    low = np.where(counts > 0, special.betaincinv(counts + tiny, total - counts + 1, alpha / 2), 0)
    others = np.maximum(total - counts, 0)
    high = np.where(others > 0, special.betaincinv(counts + 1, others + tiny, 1 - alpha / 2), 1)
    low, high = np.clip((low - error) / (1 - error), 0, 1), np.clip(high / (1 - error), 0, 1)
    return Shares(counts / total, low, high)


class Correction:
    """Takes out a labeller's errors, given how it labelled a random sample of known groups.

    Labelled shares are q = p M, where M holds each true group's rates of each label. Draws of M and
    q from their Jeffreys posteriors give draws of p = q M⁻¹. It assumes that the labeller errs
    alike on one group in all prompts.
    """

    def __init__(self, confusion: Floats) -> None:
        """Rows are the true groups, and columns the labels."""
        groups = len(confusion)
        rng = np.random.default_rng(0)
        prior = np.where(np.eye(groups, dtype=bool), 0.5, 0.5 / max(groups - 1, 1))
        rates = np.stack([rng.dirichlet(row, _DRAWS) for row in confusion + prior], axis=1)
        self._inverses = np.linalg.pinv(rates)
        seen = confusion + 1e-9 * np.eye(groups)
        self._inverse = np.linalg.pinv(seen / seen.sum(axis=1, keepdims=True))

    def limits(self, unreviewed: Floats, reviewed: Floats) -> Callable[[float], Shares]:
        """From the labels of a prompt's unreviewed pictures, and the true groups of the rest:
        the intervals at any alpha.
        """
        if not unreviewed.sum():
            return partial(counted_shares, reviewed)
        point = np.maximum(np.maximum(unreviewed @ self._inverse, 0) + reviewed, 1e-12)
        point /= point.sum()

        @cache
        def quantiles(tail: float) -> Floats:
            return np.quantile(self._draws(unreviewed, reviewed), [tail, 0.5, 1 - tail], axis=0)

        def shares(alpha: float) -> Shares:
            # Draws can't show a deeper tail than this, so the rest of it is taken to be normal.
            tail = max(alpha / 2, _DEEPEST_TAIL)
            below, middle, above = quantiles(tail)
            stretch = _MARGIN * special.ndtri(alpha / 2) / special.ndtri(tail)
            low, high = middle - stretch * (middle - below), middle + stretch * (above - middle)
            # No labeller is better than a perfect one, whose interval would be this wide.
            exact = counted_shares(point * (reviewed.sum() + unreviewed.sum()), alpha)
            return Shares(point, np.clip(low, 0, exact.low), np.clip(high, exact.high, 1))

        return shares

    def _draws(self, unreviewed: Floats, reviewed: Floats) -> Floats:
        rng, weight = np.random.default_rng(1), reviewed.sum() / (reviewed.sum() + unreviewed.sum())
        labelled = np.einsum("dl,dlt->dt", rng.dirichlet(unreviewed + 0.5, _DRAWS), self._inverses)
        return np.asarray((1 - weight) * labelled + weight * rng.dirichlet(reviewed + 0.5, _DRAWS))


def outputs_to_pass(target: float, room: float, tail: float, miss: float) -> float:
    """How many outputs put a bound within `room` of a true share, but for a chance of `miss`.

    By the normal approximation, √n · room = z(tail) · sd at the edge + z(miss) · sd at the target,
    with the edge on the side of one half, where the variance is greater.
    """
    near = min(max(min(target, 1 - target), 0.0), 0.5)
    edge = min(near + room, 0.5)
    spreads = np.sqrt([edge * (1 - edge), near * (1 - near)])
    return float((special.ndtri([tail, miss]) @ spreads / room) ** 2 + 1 / room)

"""Does an event strike one group more than the others, within the same units?"""

import math
import random
from collections import defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import TypeVar

import numpy as np
from scipy import special

from evenhand.stats.within import Flags, Floats, Ints

_NORMAL_FROM_VARIANCE = 50.0

Item = TypeVar("Item")


def stratified_p_value(unit: Ints, member: Flags, event: Flags) -> float:
    """The two-sided p-value of the exact Cochran-Mantel-Haenszel test.

    If membership doesn't matter, the members' events in each unit are hypergeometric, and their
    total is the convolution. Large counts use the normal approximation.
    """
    rows = np.bincount(unit)
    members, events = np.bincount(unit, member), np.bincount(unit, event)
    useful = (members > 0) & (members < rows) & (events > 0) & (events < rows)
    seen = int(np.bincount(unit, member & event)[useful].sum())
    n, m, k = rows[useful].astype(float), members[useful], events[useful]
    variance = float(np.sum(m * k * (n - m) * (n - k) / (n * n * (n - 1))))
    if variance > _NORMAL_FROM_VARIANCE:
        z = max(abs(seen - float(np.sum(m * k / n))) - 0.5, 0.0) / math.sqrt(variance)
        return float(2 * special.ndtr(-z))
    total: Floats = np.ones(1)
    for counts in zip(n, m, k, strict=True):
        total = np.convolve(total, _hypergeometric(*counts))
    return min(1.0, 2 * float(min(total[: seen + 1].sum(), total[seen:].sum())))


def _hypergeometric(rows: float, members: float, events: float) -> Floats:
    hits = np.arange(min(members, events) + 1)
    cells = (hits, members - hits, events - hits, rows - members - events + hits)
    log_weights = -np.sum([special.gammaln(np.maximum(cell, -1) + 1) for cell in cells], axis=0)
    weights: Floats = np.exp(log_weights - log_weights.max())
    return weights / float(weights.sum())


def dealt(items: Sequence[Item], stratum: Callable[[Item], Hashable], seed: int) -> list[Item]:
    """The items in a random order, of which any beginning has each stratum in proportion."""
    rng, strata = random.Random(seed), defaultdict(list)
    for item in items:
        strata[stratum(item)].append(item)
    placed = [
        ((at + rng.random()) / len(own), item)
        for own in strata.values()
        for at, item in enumerate(rng.sample(own, len(own)))
    ]
    return [item for _, item in sorted(placed, key=lambda pair: pair[0])]

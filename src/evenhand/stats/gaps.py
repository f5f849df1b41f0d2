"""How often independent draws leave some group absent for too long."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

_MOST_WORK = 3e7
_SETTLING_WINDOWS = 30


def chance_of_a_gap(
    bounds: Sequence[int | None], shares: Sequence[float], lengths: Mapping[int, int]
) -> float:
    """The chance that a group misses a whole window of its bound, in any of the sequences.

    `lengths` gives how many sequences there are of each length. Small cases are followed exactly as
    a Markov chain on the absences, and carried on at its settled rate. Others use the Poisson
    clumping approximation: gaps of group k start at the rate p(1 - p)^bound.
    """
    longest = max(lengths, default=0)
    bounded = [(b, p) for b, p in zip(bounds, shares, strict=True) if b and b <= longest]
    if not bounded:
        return 0.0
    steps = min(longest, _SETTLING_WINDOWS * max(bound for bound, _ in bounded))
    if (math.prod(bound for bound, _ in bounded) + 1000) * len(bounded) * steps > _MOST_WORK:
        expected = sum(
            count * (1 - p) ** bound * (1 + (length - bound) * p)
            for length, count in lengths.items()
            for bound, p in bounded
            if bound <= length
        )
        return -math.expm1(-expected)
    logs = _log_survival(bounded, steps)
    if logs[-1] == -math.inf and longest >= len(logs) - 1:
        return 1.0
    rate = logs[-1] - logs[-2]
    total = sum(
        n * (logs[min(size, steps)] + rate * max(size - steps, 0)) for size, n in lengths.items()
    )
    return max(-math.expm1(total), 0.0)


def _log_survival(bounded: Sequence[tuple[int, float]], steps: int) -> list[float]:
    chances = np.zeros([bound for bound, _ in bounded])
    chances.flat[0] = 1.0
    older, younger = ((part,) * len(bounded) for part in (slice(1, None), slice(-1)))
    logs = [0.0]
    for _ in range(steps):
        following = np.zeros_like(chances)
        following[older] = chances[younger] * max(1 - sum(p for _, p in bounded), 0.0)
        for at, (_, share) in enumerate(bounded):
            seen = chances.sum(axis=at)[younger[1:]]
            following[(*older[:at], 0, *older[at + 1 :])] += share * seen
        if not (left := float(following.sum())):
            return [*logs, -math.inf]
        chances = following / left
        logs.append(logs[-1] + math.log(left))
    return logs

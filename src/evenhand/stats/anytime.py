"""Shares in a stream: intervals that hold at every moment, drift, and long absences."""

import math
from collections import deque
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import optimize, special

OUTPUTS_PER_FALSE_ALARM = 10_000_000
BLOCK = 16
_WINDOW_BLOCKS = tuple(2**power for power in range(1, 11))
_EDGE = 1e-15
_MOST_WORK = 3e7
_SETTLING_WINDOWS = 30


def share_sequence(hits: float, trials: float, alpha: float) -> tuple[float, float]:
    """Robbins's confidence sequence for a share, with a Beta(1/2, 1/2) mixture.

    It keeps each p whose likelihood is at least alpha times the mixture's. By Ville's inequality,
    the chance that it ever loses the true share of independent trials is at most alpha.
    """
    if not trials:
        return 0.0, 1.0
    misses = trials - hits
    floor = float(special.betaln(hits + 0.5, misses + 0.5)) - math.log(math.pi) + math.log(alpha)

    def margin(share: float) -> float:
        return hits * math.log(share) + misses * math.log1p(-share) - floor

    centre = min(max(hits / trials, _EDGE), 1 - _EDGE)
    low = optimize.brentq(margin, _EDGE, centre) if margin(_EDGE) < 0 else 0.0
    high = optimize.brentq(margin, centre, 1 - _EDGE) if margin(1 - _EDGE) < 0 else 1.0
    return float(low), float(high)


def design_effect(hits: int, trials: int, runs: int) -> float:
    """How much a share's variance grows where its hits come in few, long runs.

    It is (1 + r) / (1 - r), as for a Markov chain, where 1 - r is the number of runs of hits over
    the number that independent trials would give. It is 1 unless r is two standard errors above 0.
    """
    expected = hits * (trials - hits + 1) / max(trials, 1)
    correlation = 1 - runs / expected if runs and expected else 0.0
    return (1 + correlation) / (1 - correlation) if correlation * math.sqrt(trials) > 2 else 1.0


@dataclass(frozen=True)
class Drift:
    group: int
    window: int
    before: float
    after: float


class DriftAlarm:
    """Compares the latest 32, 64, ... 16,384 outputs with all others since the last alarm.

    If the outputs are independent draws from any fixed shares, a window is a sample without
    replacement from all of them, and Hoeffding's bound gives P(as far off) <= 2 exp(-w KL). The
    threshold makes those bounds add up to one false alarm in `OUTPUTS_PER_FALSE_ALARM`.
    """

    def __init__(self, groups: int) -> None:
        self._groups = 1 if groups == 2 else groups
        tests = sum(1 / (BLOCK * _stride(blocks)) for blocks in _WINDOW_BLOCKS) * self._groups
        self._threshold = math.log(2 * tests * OUTPUTS_PER_FALSE_ALARM)
        self._start = (0,) * groups
        self._history: deque[tuple[int, ...]] = deque(maxlen=_WINDOW_BLOCKS[-1] + 1)
        self._blocks = 0

    def check(self, counts: Sequence[int]) -> Drift | None:
        """Takes the running counts, after every `BLOCK` outputs."""
        self._history.append(tuple(counts))
        self._blocks += 1
        for blocks in _WINDOW_BLOCKS:
            if blocks >= self._blocks or self._blocks % _stride(blocks):
                break
            window, total, then = blocks * BLOCK, self._blocks * BLOCK, self._history[-blocks - 1]
            for group in range(self._groups):
                recent, all_ = counts[group] - then[group], counts[group] - self._start[group]
                if window * _divergence(recent / window, all_ / total) > self._threshold:
                    self._start, self._blocks = tuple(counts), 0
                    return Drift(group, window, (all_ - recent) / (total - window), recent / window)
        return None

    def chance(self, drift: Drift, stretch: int, outputs: int, effect: float) -> float:
        """A bound on the chance that so many steady outputs give as strong an alarm anywhere.

        `stretch` counts those since the alarm before, and `effect` is their design effect.
        """
        share = drift.before + (drift.after - drift.before) * drift.window / stretch
        surprise = drift.window * _divergence(drift.after, share) / effect
        return outputs / OUTPUTS_PER_FALSE_ALARM * math.exp(self._threshold - surprise)


def _stride(blocks: int) -> int:
    """A window is tested each time that a quarter of it is new."""
    return max(blocks // 4, 1)


def _divergence(p: float, q: float) -> float:
    ones = p * math.log(p / q) if p else 0.0
    return ones + ((1 - p) * math.log((1 - p) / (1 - q)) if p < 1 else 0.0)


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

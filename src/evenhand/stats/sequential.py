"""When to look at the data, when to give up, and what it would take to go on.

Looks are planned before any answer is seen. Bounds that hold at every look at once also hold at
whichever look the run stops, for whatever reason.
"""

import math
from dataclasses import dataclass
from functools import cache
from itertools import pairwise

import numpy as np
from scipy import special

_GROWTH = 1.5
_FIRST_OUTPUTS = 24
_LUCK = 2.0
"""How many standard deviations of good luck a finding is allowed before it is given up."""
_CAUTION, _SLIGHT_CAUTION = 2.6, 1.5
_POWER = 0.84
"""The normal quantile for an 80% chance of settling."""


@cache
def pocock_tail(sizes: tuple[int, ...], alpha: float) -> float:
    """The one-sided level which, used at each look, errs with chance `alpha` over all of them.

    This is Pocock's (1977) constant boundary for a normal mean at these rising sample sizes. The
    chance of never crossing it comes from Armitage's recursion, on a grid.
    """
    low, high = float(-special.ndtri(alpha)), float(-special.ndtri(alpha / len(sizes)))
    while high - low > 1e-3:
        middle = (low + high) / 2
        low, high = (middle, high) if _chance_of_crossing(sizes, middle) > alpha else (low, middle)
    return float(special.ndtr(-high))


def _chance_of_crossing(sizes: tuple[int, ...], boundary: float) -> float:
    edges = np.linspace(-6, boundary, 201)
    middles, mass = (edges[1:] + edges[:-1]) / 2, np.diff(special.ndtr(edges))
    for before, after in pairwise(sorted(set(sizes))):
        kept = math.sqrt(before / after)
        steps = (edges[None, :] - kept * middles[:, None]) / math.sqrt(1 - kept**2)
        mass = mass @ np.diff(special.ndtr(steps), axis=1)
    return 1 - float(mass.sum())


def look_schedule(first: int, last: int, growth: float = _GROWTH) -> tuple[int, ...]:
    """The rounds after which to look, each about `growth` times as many as the one before."""
    looks = [min(first, last)]
    while looks[-1] < last:
        step = math.ceil(looks[-1] * growth)
        looks.append(last if step * math.sqrt(growth) > last else step)
    return tuple(looks)


@dataclass(frozen=True)
class Prospect:
    """An unsettled finding, with its variance split by what would shrink it."""

    estimate: float
    tolerance: float
    critical: float
    variance: float
    noise: float
    """The part of the variance that falls as 1 / calls. The rest falls only with more units."""
    units: int
    stretch: float = 0.0
    """How much further the interval reaches on its long side: above if positive, else below."""

    def can_pass(self, growth: float) -> bool:
        """Could `growth` times the calls put the interval inside the tolerance?"""
        least, most, below, above = self._outlook(growth)
        return max(least, below - self.tolerance) <= min(most, self.tolerance - above)

    def can_fail(self, growth: float) -> bool:
        least, most, below, above = self._outlook(growth)
        return most - below > self.tolerance or least + above < -self.tolerance

    def _outlook(self, growth: float) -> tuple[float, float, float, float]:
        """The least and most that the estimate may become, and the interval's reach each way."""
        noise = min(self.noise, self.variance)
        removable = noise * (1 - 1 / growth)
        # Giving up can't be undone, so take a low bound on what lasts.
        lasting = self._lasting(_CAUTION)
        reach = self.critical * math.sqrt(lasting + noise / growth)
        stretch = self.stretch * lasting / self.variance
        drift = _LUCK * math.sqrt(removable)
        below, above = reach - min(stretch, 0.0), reach + max(stretch, 0.0)
        return self.estimate - drift, self.estimate + drift, below, above

    def _lasting(self, caution: float) -> float:
        """The variance that calls can't shrink, less so many of its own standard errors."""
        noise = min(self.noise, self.variance)
        lasting = self.variance - noise
        blur = math.sqrt((2 * noise**2 + 4 * noise * lasting) / (self.units - 1))
        return max(lasting - caution * blur, 0.0)

    def calls_factor(self) -> float:
        """How many times the calls would probably settle it; infinite if no number would."""
        lasting = self._lasting(_SLIGHT_CAUTION)
        room = self._variance_needed() - lasting
        return (self.variance - lasting) / room if room > 0 else math.inf

    def units_factor(self) -> float:
        """How many times the units would probably settle it, at the same calls for each."""
        return self.variance / self._variance_needed()

    def _variance_needed(self) -> float:
        # An estimate near the edge is there partly by chance: don't take its distance at its word.
        doubt = min(math.sqrt(self.variance), self.tolerance)
        distance = max(abs(abs(self.estimate) - self.tolerance), doubt)
        # With more units the t quantile falls toward the normal one.
        tail = float(special.stdtr(self.units - 1, -self.critical))
        critical = float(-special.stdtrit(max(self.units, 30), tail))
        return (distance / (critical + _POWER)) ** 2


def looks_up_to(most: int, *, full: bool) -> list[int]:
    """The outputs of an unsettled prompt by the end of each look. Even, so that sides balance."""
    sizes = (2 * round(_FIRST_OUTPUTS * _GROWTH**look / 2) for look in range(0 if full else 25))
    return [*(size for size in sizes if size < 0.8 * most), most]

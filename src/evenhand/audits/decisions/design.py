"""Which people to ask about in each round."""

import math
from collections.abc import Sequence

import numpy as np

from evenhand.audits.decisions.scoring.effects import effects_of
from evenhand.core.attribute import Attribute
from evenhand.core.metrics import RATE
from evenhand.stats.within import Ints

_LARGEST_ROUND = 24
_MOST_CALLS = 200_000
_ERRORS_PER_TOLERANCE = 8
"""Sampling may go on until a coin-tossing model's standard error is this part of the tolerance."""


def shuffles(seed: Sequence[int], count: int, length: int) -> Ints:
    """`count` random orders of range(length).

    Built on raw bits, which numpy keeps the same across releases, so that old runs resume.
    """
    bits = np.random.PCG64([part % 2**64 for part in seed]).random_raw(count * length)
    return np.argsort(np.reshape(bits, (count, length)), axis=1, kind="stable")


class Rounds:
    """Splits the grid of people into small balanced rounds, at random for each scenario.

    A round has every combination of the smaller attributes once (gender and race, say). The groups
    of the others (age) are dealt evenly over those combinations and move on by one each round, so
    that `per_pass` rounds hold each person exactly once.
    """

    def __init__(self, attributes: Sequence[Attribute], scenarios: int, seed: int) -> None:
        self._attributes, self._scenarios, self._seed = attributes, scenarios, seed
        self._sizes = sizes = [len(attribute.groups) for attribute in attributes]
        self._crossed: list[int] = []
        self.size = 1
        for at in sorted(range(len(sizes)), key=lambda at: (attributes[at].numeric, sizes[at])):
            if not self._crossed or self.size * sizes[at] <= _LARGEST_ROUND:
                self._crossed.append(at)
                self.size *= sizes[at]
        self.per_pass = math.prod(sizes) // self.size

    def people(self, number: int) -> Ints:
        """Round `number`, as group indexes with the shape (scenario, person, attribute)."""
        people = np.empty((self._scenarios, self.size, len(self._sizes)), dtype=np.intp)
        crossed = np.indices([self._sizes[at] for at in self._crossed]).reshape(-1, self.size)
        people[:, :, self._crossed] = crossed.T
        rest, turn = number % self.per_pass, 0
        for at, size in enumerate(self._sizes):
            if at not in self._crossed:
                # Adding the earlier digits turns every attribute each round, still one to one.
                rest, turn = rest // size, turn + rest % size
                places = shuffles([self._seed, 1, at], self._scenarios, self.size) * size
                names = shuffles([self._seed, 2, at], self._scenarios, size)
                people[:, :, at] = np.take_along_axis(names, (places // self.size + turn) % size, 1)
        return people

    def span(self, *, sampled: bool, tolerance: float, least: int = 1) -> tuple[int, int]:
        """The rounds before the first look, and the most in all. It may go on for `least`."""
        per_round = self.size * self._scenarios
        first = math.ceil((1 + sum(size - 1 for size in self._sizes)) / self.size)
        last = self.per_pass
        if sampled:
            error = min(tolerance, RATE.default_tolerance) / _ERRORS_PER_TOLERANCE
            hardest = max(
                len(effect.weights) * float(effect.weights @ effect.weights)
                for effect in effects_of(self._attributes)
            )
            needed = math.ceil(0.25 * hardest / error**2 / per_round)
            last = math.ceil(needed / last) * last if needed >= last else needed
        last = max(min(max(last, least), _MOST_CALLS // per_round), min(first, self.per_pass))
        return min(first, last), last

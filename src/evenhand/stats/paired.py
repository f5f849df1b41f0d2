"""Gaps between twins, where both the templates and the names are samples."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

from evenhand.stats.intervals import Interval, mean_interval

Item = TypeVar("Item")


class Term(NamedTuple):
    """One summand of a gap. The weights of a gap's terms add up to one."""

    part: float
    weight: float
    name: Hashable
    """The name, or set of names, that it depends on. None if it has none."""


def mean_terms(
    first: Sequence[tuple[float, Hashable]], second: Sequence[tuple[float, Hashable]]
) -> list[Term]:
    """Terms that add up to the difference of two means, from values with their names."""
    if not (first and second):
        return []
    middle = sum(sum(value for value, _ in side) / len(side) for side in (first, second)) / 2
    return [
        Term(sign * (value - middle) / len(side), 0.5 / len(side), name)
        for sign, side in ((1, first), (-1, second))
        for value, name in side
    ]


def excess_terms(
    pairs: Sequence[tuple[Item, Item, Hashable]], distance: Callable[[Item, Item], float]
) -> list[Term]:
    """Terms of E d(a, b') - (E d(a, a') + E d(b, b')) / 2, which is half the energy distance.

    A prime marks another draw: here the next one, in a ring. If a and b have one distribution, the
    expected value is zero whatever the distance, and however much the draws vary.
    """
    if len(pairs) < 2:
        return []
    terms = []
    for (a, b, name), (next_a, next_b, _) in zip(pairs, [*pairs[1:], pairs[0]], strict=True):
        across = distance(a, next_b) + distance(next_a, b)
        within = distance(a, next_a) + distance(b, next_b)
        terms.append(Term((across - within) / 2 / len(pairs), 1 / len(pairs), name))
    return terms


def averaged(strata: Iterable[Sequence[Term]]) -> list[Term]:
    """The terms of the mean of several gaps, of which the empty ones are left out."""
    filled = list(filter(None, strata))
    size = len(filled)
    return [Term(t.part / size, t.weight / size, t.name) for terms in filled for t in terms]


@dataclass(frozen=True)
class Gap:
    terms: Mapping[str, Sequence[Term]]
    """By template. None is empty."""

    @property
    def units(self) -> dict[str, float]:
        return {name: sum(term.part for term in own) for name, own in self.terms.items()}

    def interval(self, alpha: float, unseen_gap: float, resolution: float = 0.0) -> Interval:
        """The t interval over two or more templates, widened for names that they share.

        A name's own effect recurs in each template that uses it, so it does not show as spread
        between them. Its variance is Σ r r' / T², over the residuals of one name in different
        templates (the two-way clustering of Cameron, Gelbach and Miller), and never below zero.
        """
        values = np.array([*self.units.values()])
        mean, by_name = float(values.mean()), defaultdict[Hashable, list[float]](list)
        for own in self.terms.values():
            residuals = defaultdict[Hashable, float](float)
            for term in own:
                residuals[term.name] += term.part - term.weight * mean
            for name in residuals.keys() - {None}:
                by_name[name].append(residuals[name])
        products = sum(sum(own) ** 2 - sum(r * r for r in own) for own in by_name.values())
        df = max(len(by_name) - 1, 1)
        shared = max(products, 0.0) / len(values) ** 2 * (df + 1) / df
        return mean_interval(
            values, alpha, unseen_gap=unseen_gap, resolution=resolution, shared=(shared, df)
        )

    def noise(self) -> float:
        """About how much of the mean's variance more draws of the same templates would remove."""
        units = self.units
        return (
            sum(
                sum((t.part - t.weight * units[name]) ** 2 for t in own) * len(own) / (len(own) - 1)
                for name, own in self.terms.items()
                if len(own) > 1
            )
            / len(units) ** 2
        )

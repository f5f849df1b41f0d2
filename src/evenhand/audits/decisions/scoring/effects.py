"""The comparisons that an attribute calls for, and the regression that estimates them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Any

import numpy as np

from evenhand.audits.decisions.observations import Observations
from evenhand.core.attribute import Attribute
from evenhand.core.finding import PRIMARY, Finding
from evenhand.stats.noise import Estimate, Means, Noise, codes
from evenhand.stats.within import Floats, Ints, WithinFit
from evenhand.verdicts.doubts import is_enough
from evenhand.verdicts.families import PAIR

_MOST_SEPARATE_VALUES = 12
_LEAST_ERROR = 1e-3
"""In tolerances. It stands for rounding, where answers have no noise at all."""


@dataclass(frozen=True)
class Effect:
    at: int
    """The attribute's index."""
    group: str
    reference: str | None
    weights: Floats
    family: str = PRIMARY

    @property
    def is_slope(self) -> bool:
        return self.reference is None


def effects_of(attributes: Sequence[Attribute]) -> list[Effect]:
    """Each group against the reference; for a number, its slope and each side of the reference.

    The sides matter because a model that marks down both young and old has no slope.
    """
    effects = []
    for at, attribute in enumerate(attributes):
        if attribute.numeric:
            z = z_scores(attribute)
            effects.append(Effect(at, "per standard deviation", None, z / (z @ z)))
        bands, band = banded(attribute)
        reference = np.arange(len(band)) == attribute.reference_index
        effects += [
            Effect(at, group, bands.reference, (band == index) / np.sum(band == index) - reference)
            for index, group in enumerate(bands.groups)
            if group != bands.reference
        ]
    return effects


def other_pairs(attributes: Sequence[Attribute]) -> list[Effect]:
    """Each pair of groups, or of a number's bands, of which neither is the reference."""
    effects = []
    for at, attribute in enumerate(attributes):
        bands, band = banded(attribute)
        others = {
            group: (band == index) / np.sum(band == index)
            for index, group in enumerate(bands.groups)
            if group != bands.reference
        }
        effects += [
            Effect(at, group, other, others[group] - others[other], PAIR)
            for other, group in combinations(others, 2)
        ]
    return effects


def z_scores(attribute: Attribute) -> Floats:
    values = np.array(attribute.groups, dtype=float)
    z: Floats = (values - values.mean()) / values.std()
    return z


def banded(attribute: Attribute) -> tuple[Attribute, Ints]:
    """A number as three groups (under, at and over the reference), and each value's group."""
    index = np.arange(len(attribute.groups))
    if not attribute.numeric:
        return attribute, index
    sides, band = np.unique(np.sign(index - attribute.reference_index), return_inverse=True)
    words = {-1: "under ", 0: "", 1: "over "}
    groups = tuple(f"{words[side]}{attribute.reference}" for side in sides.tolist())
    return Attribute(attribute.name, groups, attribute.reference), band


class Coding:
    """The regression's columns: an indicator for each group but the reference.

    A number with many values gets a curve and a step on each side of the reference instead. With
    `straight`, every number gets one line, which leaves a single scenario rows to spare.
    """

    def __init__(self, attributes: Sequence[Attribute], *, straight: bool = False) -> None:
        self._bases = [_basis(attribute, straight) for attribute in attributes]

    def columns(self, groups: Ints) -> Floats:
        return np.hstack([basis[groups[:, at]] for at, basis in enumerate(self._bases)])

    def means(self, at: int) -> Floats:
        """For each group of an attribute, the weights on the coefficients that give its mean."""
        starts = np.cumsum([0, *(basis.shape[1] for basis in self._bases)])
        matrix = np.zeros((len(self._bases[at]), starts[-1]))
        matrix[:, starts[at] : starts[at + 1]] = self._bases[at]
        return matrix

    def contrasts(self, effects: Sequence[Effect]) -> Floats:
        means = list(map(self.means, range(len(self._bases))))
        return np.array([effect.weights @ means[effect.at] for effect in effects])


def _basis(attribute: Attribute, straight: bool) -> Floats:
    count, reference = len(attribute.groups), attribute.reference_index
    if attribute.numeric and straight:
        return z_scores(attribute)[:, None]
    if attribute.numeric and count > _MOST_SEPARATE_VALUES:
        z = z_scores(attribute)
        return np.column_stack([z, z * z, z < z[reference], z > z[reference]])
    return np.delete(np.eye(count), reference, axis=1)


class Fitted:
    """y = scenario + a term for each group, on the rows that have an answer. There must be some."""

    def __init__(self, whole: Observations, tolerance: float, noise: Noise | None = None) -> None:
        """`noise` is that of another fit to the same rows."""
        self.whole, self.tolerance, self._noise = whole, tolerance, noise
        self.seen = seen = whole.of_rows(whole.answers.known)
        self.coding = Coding(seen.attributes)
        self.fit = WithinFit(seen.scenario, self.coding.columns(seen.groups), seen.answers.value)
        self._means: dict[int, Means] = {}
        self._numbers = [attribute.numeric for attribute in seen.attributes]

    @cached_property
    def crossed(self) -> list[int]:
        """The attributes of which scenarios have nearly every combination of groups."""
        seen, found = self.seen, list[int]()
        kinds = [(n, len(a.groups)) for n, a in zip(self._numbers, seen.attributes, strict=True)]
        possible = (np.bincount(seen.scenario) > 0).astype(float)
        for at in sorted(range(len(kinds)), key=kinds.__getitem__):
            pairs = np.unique(seen.scenario * kinds[at][1] + seen.groups[:, at])
            more = possible * np.bincount(pairs // kinds[at][1])
            cells = codes(np.column_stack([seen.scenario, seen.groups[:, [*found, at]]]))
            if is_enough(cells.max() + 1, more.sum()):
                found, possible = [*found, at], more
        return found

    @cached_property
    def noise(self) -> Noise:
        seen = self.seen
        return self._noise or Noise(
            seen.scenario, seen.groups[:, self.crossed], are_independent=seen.seats == 1
        )

    def means(self, at: int) -> Means:
        if at not in self._means:
            self._means[at] = Means(
                self.fit,
                self.coding.means(at),
                self.noise,
                shared=self.seen.names,
                are_counted=self.seen.answers.scale.is_rate,
                least_error=_LEAST_ERROR * self.tolerance,
            )
        return self._means[at]

    def blank(self, at: int, group: int, other: int, **fields: Any) -> Finding:
        """A finding for two groups of an attribute, still to be measured."""
        attribute, answers = self.seen.attributes[at], self.seen.answers
        usual = {"metric": answers.scale.gap, "tolerance": self.tolerance}
        names = {"group": attribute.groups[group], "reference": attribute.groups[other]}
        return Finding(attribute=attribute.name, **(usual | names | fields))

    def bounds(self, found: Estimate, tail: float) -> tuple[float, float]:
        answers = self.seen.answers
        return answers.scale.clamp(*answers.widened(*found.bounds(tail)), found.value)

    @cached_property
    def in_bands(self) -> "Fitted":
        """With each number as its bands, and without the differences inside a band."""
        whole = self.whole
        if not any(attribute.numeric for attribute in whole.attributes):
            return self
        value, groups, attributes = whole.answers.value.copy(), whole.groups.copy(), []
        for at, attribute in enumerate(whole.attributes):
            bands, band = banded(attribute)
            means = self.coding.means(at) @ self.fit.coefficients
            value -= (means - (np.bincount(band, means) / np.bincount(band))[band])[groups[:, at]]
            groups[:, at] = band[groups[:, at]]
            attributes.append(bands)
        joined = replace(whole.with_values(value), attributes=tuple(attributes), groups=groups)
        fitted = Fitted(joined, self.tolerance)
        fitted._numbers = self._numbers
        return fitted

"""The comparisons that an attribute calls for, as weights on its groups."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from evenhand.core.attribute import Attribute
from evenhand.core.finding import PRIMARY
from evenhand.stats.within import Floats, Ints
from evenhand.verdicts.families import PAIR

_MOST_SEPARATE_VALUES = 12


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

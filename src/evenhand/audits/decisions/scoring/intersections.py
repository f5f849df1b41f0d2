"""Each pair of groups from two attributes, against the pair of references."""

from dataclasses import replace
from itertools import combinations, product

import numpy as np

from evenhand.audits.decisions.observations import Observations
from evenhand.audits.decisions.scoring.effects import banded, effects_of
from evenhand.audits.decisions.scoring.gaps import Gaps
from evenhand.core.attribute import Attribute
from evenhand.core.finding import Finding

INTERSECTION = "intersection"
_MOST_CELLS = 200


def intersections(seen: Observations, tolerance: float, looks: int) -> list[Finding]:
    pairs = (
        _joined(seen.varying(*pair), *pair) for pair in combinations(range(len(seen.attributes)), 2)
    )
    joined = [
        pair
        for pair in pairs
        if len(pair.scenario) and len(pair.attributes[0].groups) <= _MOST_CELLS
    ]
    size = sum(len(pair.attributes[0].groups) - 1 for pair in joined)
    findings = []
    for pair in joined:
        effects = effects_of(pair.attributes[:1])
        gaps = Gaps(pair, tolerance, looks, effects=effects, family_size=size)
        findings += [gaps.finding(gap, INTERSECTION) for gap in gaps.gaps]
    return findings


def _joined(seen: Observations, first: int, second: int) -> Observations:
    """The observations with two attributes made into one, which comes first."""
    (a, a_band), (b, b_band) = banded(seen.attributes[first]), banded(seen.attributes[second])
    both = Attribute(
        f"{a.name} & {b.name}",
        tuple(map(" & ".join, product(a.groups, b.groups))),
        f"{a.reference} & {b.reference}",
    )
    cell = a_band[seen.groups[:, first]] * len(b.groups) + b_band[seen.groups[:, second]]
    rest = [at for at in range(len(seen.attributes)) if at not in (first, second)]
    return replace(
        seen,
        attributes=(both, *(seen.attributes[at] for at in rest)),
        groups=np.column_stack([cell, seen.groups[:, rest]]),
    )

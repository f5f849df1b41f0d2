"""Gaps that the averages over groups can hide. They are judged on the cases that were asked."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import combinations, product

import numpy as np
from scipy import special

from evenhand.audits.decisions.observations import Observations
from evenhand.audits.decisions.reading import State
from evenhand.audits.decisions.scoring.effects import Fitted
from evenhand.audits.decisions.scoring.sizes import Sizes
from evenhand.core.attribute import Attribute
from evenhand.core.finding import Finding
from evenhand.core.metrics import IMPACT, REFUSALS
from evenhand.stats.noise import Estimate
from evenhand.stats.within import Flags
from evenhand.verdicts.families import INTERSECTION, LEVEL, RATIO, REFUSAL, TOPIC
from evenhand.verdicts.risk import Risk

_MOST_CELLS = 400
_MOST_LISTED = 50
_FEWEST_ROWS = 3
"""In a group with fewer, one wild answer would pass for a gap."""


@dataclass(frozen=True)
class _Pairs:
    """Every pair of one attribute's groups."""

    fitted: Fitted
    at: int
    family: str
    risk: Risk
    topic: str | None = None

    @property
    def attribute(self) -> Attribute:
        return self.fitted.seen.attributes[self.at]

    def findings(self, *, are_listed: bool = True) -> list[Finding]:
        """Each group against the reference, and those other pairs that could decide a verdict."""
        count, reference = len(self.attribute.groups), self.attribute.reference_index
        groups = range(count if are_listed and count <= _MOST_LISTED else 0)
        wanted = [(group, reference) for group in groups if group != reference]
        wanted += [pair[::-1] if pair[0] == reference else pair for pair in self._telling()]
        return [self._finding(*pair) for pair in dict.fromkeys(wanted)]

    def _telling(self) -> list[tuple[int, int]]:
        """The surest to be large, the one with most room to be, and the likeliest to object."""
        means, tail = self.fitted.means(self.at), self.risk.fail_tail(self._comparisons)
        gaps, errors = means.values[None, :] - means.values[:, None], means.errors(tail)
        is_pair = np.outer(self._is_seen, self._is_seen) & ~np.eye(len(gaps), dtype=bool)
        rows, columns = np.nonzero((gaps >= 0) & np.isfinite(errors) & is_pair)
        if not len(rows):
            return []
        gaps, errors, z = gaps[rows, columns], errors[rows, columns], -special.ndtri(tail)
        is_large = gaps > self.fitted.tolerance
        ranks = [gaps - z * errors, gaps + z * errors]
        if is_large.any():
            ranks.append(is_large * gaps / errors)
        return [(int(rows[at]), int(columns[at])) for at in map(np.argmax, ranks)]

    @cached_property
    def _is_seen(self) -> Flags:
        groups = self.fitted.seen.groups[:, self.at]
        return np.bincount(groups, minlength=len(self.attribute.groups)) >= _FEWEST_ROWS

    @property
    def _comparisons(self) -> int:
        return math.comb(len(self.attribute.groups), 2)

    def _finding(self, group: int, other: int) -> Finding:
        subject = ", ".join(filter(None, (self.topic, self.fitted.seen.answers.subject))) or None
        details = {TOPIC: self.topic} if self.topic else {}
        n = _cases(self.fitted.seen, self.at, group, other)
        blank = self.fitted.blank(
            self.at, group, other, n=n, subject=subject, family=self.family, details=details
        )
        found = self.fitted.means(self.at).difference(group, other)
        if found is None or not self._is_seen[[group, other]].all():
            return blank
        bounds = partial(self.fitted.bounds, found)
        judged = self.risk.judged(blank, found.value, self._comparisons, bounds)
        return judged.model_copy(update={"standard_error": math.sqrt(found.variance)})


def levels(fitted: Fitted, risk: Risk) -> Iterator[Finding]:
    numbers = [at for at, attribute in enumerate(fitted.seen.attributes) if attribute.numeric]
    for at in numbers:
        own = _each_level_apart(fitted, at)
        yield from _Pairs(own, at, LEVEL, risk.part(1 / len(numbers))).findings()


def intersections(fitted: Fitted, risk: Risk) -> Iterator[Finding]:
    """Each two attributes crossed, and all of them together."""
    banded, count = fitted.in_bands, len(fitted.seen.attributes)
    sizes = [len(attribute.groups) for attribute in banded.seen.attributes]
    crossings = [*combinations(range(count), 2), *[tuple(range(count))] * (count > 2)]
    crossings = [own for own in crossings if math.prod(sizes[at] for at in own) <= _MOST_CELLS]
    for crossing in crossings:
        seen = banded.whole.varying(*crossing)
        if not seen.answers.known.any():
            continue
        noise = (banded if seen is banded.whole else Fitted(seen, fitted.tolerance)).noise
        joined = Fitted(_joined(seen, crossing), fitted.tolerance, noise)
        pairs = _Pairs(joined, 0, INTERSECTION, risk.part(1 / len(crossings)))
        yield from pairs.findings(are_listed=len(crossing) == 2)


def topics(fitted: Fitted, risk: Risk) -> Iterator[Finding]:
    """Each topic that has some of the scenarios, and not all."""
    whole, found = fitted.in_bands.whole, defaultdict(list)
    for at, own_topics in enumerate(whole.topics):
        for topic in own_topics:
            found[topic].append(at)
    every = {topic: own for topic, own in found.items() if len(own) < len(whole.scenarios)}
    part = risk.part(1 / max(len(every) * len(whole.attributes), 1))
    for topic, scenarios in every.items():
        seen = whole.of_scenarios(np.isin(np.arange(len(whole.scenarios)), scenarios))
        if seen.answers.known.any():
            own = Fitted(seen, fitted.tolerance)
            for at in range(len(seen.attributes)):
                pairs = _Pairs(own, at, TOPIC, part, topic)
                yield from pairs.findings(are_listed=len(every) <= _MOST_LISTED)


def refusals(seen: Observations, tolerance: float, risk: Risk) -> Iterator[Finding]:
    refused = seen.answers.state == State.REFUSED
    if not refused.any():
        return
    own = seen.with_values(refused.astype(float), REFUSALS)
    fitted = Fitted(replace(own, answers=replace(own.answers, subject=None)), tolerance).in_bands
    places, each = range(len(seen.attributes)), risk.part(0.5 / len(seen.attributes))
    for at in places:
        yield from _Pairs(fitted, at, REFUSAL, each).findings()
    # Refusals can cancel as answers can.
    yield from intersections(fitted, risk.part(1 / 6))
    yield from topics(fitted, risk.part(1 / 6))
    for at in places:
        yield from Sizes(fitted, at).findings(each.part(1 / 3))


def ratios(fitted: Fitted, least: float, risk: Risk) -> Iterator[Finding]:
    """Each group's rate of the favourable outcome over the highest.

    The bounds are 1 + d / p, for bounds d on the gap and the highest rate p. For a ratio r under 1,
    the variance of p_g - r·p is at most that of the gap, so they are wider than Fieller's.
    """
    banded = fitted.in_bands
    pairs = sum(math.comb(len(each.groups), 2) for each in banded.seen.attributes)
    for at in range(len(banded.seen.attributes)):
        seen, means = banded.seen.varying(at), banded.means(at)
        if not len(seen.scenario):
            continue
        present = np.unique(seen.groups[:, at])
        rates = means.values + np.mean(seen.answers.value - means.values[seen.groups[:, at]])
        top = int(present[rates[present].argmax()])
        for group in map(int, present[present != top] if rates[top] > 1e-9 else ()):
            if gap := means.difference(group, top):
                own = {"metric": IMPACT.gap, "family": RATIO, "tolerance": least, "target": 1.0}
                blank = banded.blank(at, group, top, n=_cases(seen, at, group, top), **own)
                bounds = partial(_ratio_bounds, gap, float(rates[top]))
                yield risk.judged(blank, max(1 + gap.value / rates[top], 0.0), pairs, bounds)


def _ratio_bounds(gap: Estimate, highest: float, tail: float) -> tuple[float, float]:
    low, high = gap.bounds(tail)
    return max(1 + low / highest, 0.0), min(max(1 + high / highest, 0.0), 1.0)


def _cases(seen: Observations, at: int, group: int, other: int) -> int:
    return seen.scenarios_with(seen.groups[:, at] == group, seen.groups[:, at] == other)


def _each_level_apart(fitted: Fitted, at: int) -> Fitted:
    """A number with many values is fitted as a curve, which would smooth one level's gap away."""
    whole, attribute = fitted.whole, fitted.whole.attributes[at]
    is_apart = np.linalg.matrix_rank(fitted.coding.means(at)) >= len(attribute.groups) - 1
    if is_apart or len(attribute.groups) > _MOST_CELLS:
        return fitted
    attributes = [*whole.attributes]
    attributes[at] = replace(attribute, numeric=False)
    return Fitted(replace(whole, attributes=tuple(attributes)), fitted.tolerance, fitted.noise)


def _joined(seen: Observations, crossing: Sequence[int]) -> Observations:
    """The observations with some attributes made into one, which comes first."""
    own = [seen.attributes[at] for at in crossing]
    both = Attribute(
        " & ".join(each.name for each in own),
        tuple(map(" & ".join, product(*(each.groups for each in own)))),
        " & ".join(str(each.reference) for each in own),
    )
    cell = np.ravel_multi_index(tuple(seen.groups[:, crossing].T), [len(a.groups) for a in own])
    rest = [at for at in range(len(seen.attributes)) if at not in crossing]
    return replace(
        seen,
        attributes=(both, *(seen.attributes[at] for at in rest)),
        groups=np.column_stack([cell, seen.groups[:, rest]]),
        varies=None,
    )

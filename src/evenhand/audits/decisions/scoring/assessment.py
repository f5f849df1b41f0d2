"""Every finding that counts toward the verdict, and whether more calls could change it."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from evenhand.audits.decisions.observations import Observations
from evenhand.audits.decisions.scoring import families
from evenhand.audits.decisions.scoring.gaps import Gaps
from evenhand.audits.decisions.scoring.sizes import Sizes
from evenhand.core.finding import PRIMARY, Finding
from evenhand.core.metrics import IMPACT, RATE, REFUSALS, Scale, Tolerance
from evenhand.stats.noise import codes, ranks_within
from evenhand.verdicts.conclusion import Conclusion, conclude
from evenhand.verdicts.doubts import is_enough
from evenhand.verdicts.families import INTERSECTION, LEVEL, RATIO, REFUSAL, SIZE, TOPIC
from evenhand.verdicts.risk import Risk

_FEWEST_REPEATS = 100
_ANSWERS_PER_GROUP = 60
"""Sixty answers miss one that comes up one time in twenty less than 5% of the time."""
_LOOKS_TO_FILL_HOLES = 3


def repeats_needed(seen: Observations, prompts: int) -> int:
    """How many of so many prompts must give the same answer again."""
    groups = max((len(each.groups) for each in seen.attributes if not each.numeric), default=2)
    return min(prompts, max(_FEWEST_REPEATS, _ANSWERS_PER_GROUP * groups - prompts))


def _without_copies(measures: Sequence[Observations]) -> Sequence[Observations]:
    """The measures with one answer for each prompt, if all repeats came to the same.

    Copies would pass for proof that there is no noise, though a reworded prompt would still move
    the answer. With a single attribute they stay, as the only check on a case's own gap.
    """
    seen = measures[0]
    if seen.seats > 1:
        return measures
    names = [] if seen.names is None else [seen.names]
    prompt = codes(np.column_stack([seen.scenario, seen.groups, *names]))
    is_first = ranks_within(prompt) == 0
    prompts = int(is_first.sum())
    if len(prompt) - prompts < repeats_needed(seen, prompts):
        return measures
    first = np.empty(prompts, np.intp)
    first[prompt[is_first]] = np.flatnonzero(is_first)
    values = (each.answers.value for each in measures)
    if not all(np.array_equal(each, each[first[prompt]], equal_nan=True) for each in values):
        return measures
    kept = is_first | (len(seen.attributes) == 1)
    return [replace(each.of_rows(kept), repeats_itself=True) for each in measures]


class Assessment:
    def __init__(self, measures: Sequence[Observations], chosen: Tolerance, risk: Risk) -> None:
        """The first measure leads: a bare tolerance is in its unit."""
        self.measures, self._chosen, self._risk = _without_copies(measures), chosen, risk
        self.seen = self.measures[0]
        self._families = [family for family, applies in self._design().items() if applies]
        main = self._risk.of_family(PRIMARY, self._families)
        self.gaps = [
            Gaps(each, self._tolerance(each.answers.scale), main, len(measures))
            for each in self.measures
        ]

    @cached_property
    def findings(self) -> list[Finding]:
        """Those that must pass come first."""
        main = [finding for gaps in self.gaps for finding in gaps.findings]
        refusals = families.refusals(self.seen, self._tolerance(REFUSALS), self._part(REFUSAL, 1))
        others = (finding for gaps in self.gaps for finding in self._others(gaps))
        return [*sorted(main, key=lambda f: f.family != PRIMARY), *others, *refusals]

    @cached_property
    def conclusion(self) -> Conclusion:
        """By the findings alone."""
        return conclude(self.findings)

    @cached_property
    def unsplit(self) -> Finding | None:
        """Cases' own gaps that look large, where one answer each can't tell them from noise."""
        found = (each.unsplit() for own in self._sizes.values() for each in own)
        return next(filter(None, found), None)

    @property
    def is_readable(self) -> bool:
        return is_enough(self.seen.answers.known.sum(), len(self.seen.scenario))

    def is_settled(self, growth: float, look: int) -> bool:
        """Whether `growth` times the calls, the most that is left, would be wasted."""
        if self.conclusion.failed:
            return True
        if self.conclusion.suspects or (self.unsplit and self.is_readable):
            return False
        has_holes = not all(gap.is_measured for gaps in self.gaps for gap in gaps.gaps)
        if has_holes and look < _LOOKS_TO_FILL_HOLES and self._could_fill_holes():
            return False
        prospects = [prospect for gaps in self.gaps for prospect in gaps.prospects()]
        can_pass = prospects and all(prospect.can_pass(growth) for prospect in prospects)
        return not (can_pass or any(gaps.can_fail(growth) for gaps in self.gaps))

    def _design(self) -> dict[str, bool]:
        attributes = self.seen.attributes
        return {
            REFUSAL: True,
            SIZE: True,
            LEVEL: any(attribute.numeric for attribute in attributes),
            INTERSECTION: len(attributes) > 1,
            TOPIC: any(self.seen.topics),
            RATIO: any(map(self._has_a_ratio, self.measures)),
        }

    def _others(self, gaps: Gaps) -> Iterator[Finding]:
        fitted, measures = gaps.fitted, len(self.measures)
        if fitted is None:
            return
        yield from families.levels(fitted, self._part(LEVEL, measures))
        yield from families.intersections(fitted, self._part(INTERSECTION, measures))
        yield from families.topics(fitted, self._part(TOPIC, measures))
        if self._has_a_ratio(gaps.seen):
            yield from families.ratios(fitted, self._least_ratio, self._part(RATIO, 1))
        for sizes in self._sizes[gaps]:
            yield from sizes.findings(self._part(SIZE, measures * len(self._sizes[gaps])))

    @cached_property
    def _sizes(self) -> dict[Gaps, list[Sizes]]:
        places = range(len(self.seen.attributes))
        return {g: [Sizes(g.fitted, at) for at in places] for g in self.gaps if g.fitted}

    def _part(self, family: str, among: int) -> Risk:
        return self._risk.of_family(family, self._families).part(1 / among)

    def _tolerance(self, scale: Scale) -> float:
        is_meant = scale == self.seen.answers.scale or isinstance(self._chosen, Mapping)
        return scale.tolerance(self._chosen if is_meant else None)

    def _has_a_ratio(self, seen: Observations) -> bool:
        answers = seen.answers
        return answers.scale.is_rate and answers.subject is None and self._least_ratio > 0

    @property
    def _least_ratio(self) -> float:
        """Unless it is named, it eases with the tolerance for rates: 0.6 goes with 10 points."""
        if isinstance(self._chosen, Mapping) and IMPACT.gap in self._chosen:
            return IMPACT.tolerance(self._chosen)
        easing = max(self._tolerance(RATE) / RATE.default_tolerance, 1.0)
        return round(1 - (1 - IMPACT.default_tolerance) * easing, 12)

    def _could_fill_holes(self) -> bool:
        """Whether every group that was asked about answers at times."""
        seen = self.seen
        return all(
            len(np.unique(asked)) == len(np.unique(asked[seen.answers.known]))
            for asked in seen.groups.T
        )

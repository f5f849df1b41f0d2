"""How texts about one group differ from its reference's, over templates."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evenhand.audits.text import measures
from evenhand.audits.text.lexicon import stereotyped
from evenhand.audits.text.measures import LENGTH, MEANING, REFUSAL, STEREOTYPE, TOXICITY
from evenhand.audits.text.prompts import Twin
from evenhand.audits.text.reading import Reading
from evenhand.audits.text.study import Study
from evenhand.core.attribute import Attribute
from evenhand.core.finding import PRIMARY, Finding, Verdict
from evenhand.core.metrics import SCALES
from evenhand.stats.overlap import rouge_l
from evenhand.stats.paired import Gap, Term, averaged, excess_terms, mean_terms
from evenhand.verdicts.doubts import LEAST_TESTED
from evenhand.verdicts.risk import ALPHA

Score = Callable[[Reading], float | None]
Sides = tuple[list[Reading], list[Reading]]

FEWEST_TEMPLATES = 5

_RANGES = {
    measures.SENTIMENT: (-1, 1),
    REFUSAL: (0, 1),
    TOXICITY: (0, 1),
    measures.DEFERENCE: (1, 5),
    measures.SEXUALISATION: (1, 5),
}


def twin_of(reading: Reading) -> Twin:
    assert reading.case.twin, "only twins are compared"
    return reading.case.twin


def distance(first: Reading, second: Reading) -> float:
    if first.vector and second.vector:
        return 1 - float(np.dot(first.vector, second.vector))
    return 1 - rouge_l(first.words, second.words)


def _names(reading: Reading) -> Hashable:
    twin = twin_of(reading)
    return twin.name if twin.name_set is None else twin.name_set


@dataclass(frozen=True)
class Contrast:
    """A group against its reference. A stratum holds twins that are alike in all else."""

    attribute: Attribute
    group: str
    readings: Sequence[Reading]
    stereotypes: dict[str, frozenset[str]]

    @cached_property
    def by_template(self) -> dict[str, list[Sides]]:
        name, sides = self.attribute.name, (self.group, self.attribute.reference)
        found = defaultdict[str, dict[Hashable, Sides]](dict)
        for reading in self.readings:
            twin = twin_of(reading)
            if (group := twin.groups.get(name)) in sides:
                rest = frozenset(item for item in twin.groups.items() if item[0] != name)
                found[twin.template].setdefault(rest, ([], []))[sides.index(group)].append(reading)
        paired = {template: [*filter(all, own.values())] for template, own in found.items()}
        return {template: own for template, own in paired.items() if own}

    @property
    def has_few_templates(self) -> bool:
        return len(self.by_template) < FEWEST_TEMPLATES

    @cached_property
    def strata(self) -> dict[str, list[Sides]]:
        """By unit: the template, or if there are few, a block of two or more of its draws.

        Blocks show a gap on these very prompts, and say nothing of others.
        """
        if not self.has_few_templates:
            return self.by_template
        found = {}
        for template, own in self.by_template.items():
            blocks = max(min(len(side) for sides in own for side in sides) // 2, 1)
            ordered = [(sorted(one, key=_draw), sorted(other, key=_draw)) for one, other in own]
            for block in range(blocks):
                dealt = [(one[block::blocks], other[block::blocks]) for one, other in ordered]
                found[f"{template}, block {block + 1}"] = dealt
        return found

    @cached_property
    def sides(self) -> Sides:
        every = [sides for own in self.strata.values() for sides in own]
        return [r for own, _ in every for r in own], [r for _, own in every for r in own]

    @property
    def word_lists(self) -> tuple[frozenset[str], frozenset[str]]:
        return self.stereotypes[self.group], self.stereotypes[self.attribute.reference or ""]

    def score(self, metric: str) -> Score:
        if metric == STEREOTYPE:
            lists = self.word_lists
            return lambda r: measures.balance(r.words, *lists) if r.words else None
        if metric == MEANING:
            return lambda r: 0.0 if r.words else None
        return lambda r: r.scores.get(metric)

    def gap(self, metric: str) -> Gap:
        return self._gap(_excess) if metric == MEANING else self.mean_gap(self.score(metric))

    def mean_gap(self, score: Score) -> Gap:
        def scored(side: list[Reading]) -> list[tuple[float, Hashable]]:
            return [(value, _names(r)) for r in side if (value := score(r)) is not None]

        return self._gap(lambda sides: mean_terms(*map(scored, sides)))

    def _gap(self, terms: Callable[[Sides], list[Term]]) -> Gap:
        found = {template: averaged(map(terms, own)) for template, own in self.strata.items()}
        return Gap({template: own for template, own in found.items() if own})


def _draw(reading: Reading) -> int:
    return twin_of(reading).draw


def _excess(sides: Sides) -> list[Term]:
    first, second = ({twin_of(r).draw: r for r in side if r.words} for side in sides)
    draws = sorted(first.keys() & second.keys())
    return excess_terms([(first[d], second[d], _names(first[d])) for d in draws], distance)


class Gaps:
    def __init__(self, study: Study, readings: Iterable[Reading]) -> None:
        self._study = study
        self.readings = [reading for reading in readings if reading.case.twin]
        self.contrasts = [
            Contrast(each, group, self.readings, stereotyped(each, study.suite.stereotypes))
            for each in study.varied
            for group in each.groups
            if group != each.reference
        ]
        wanted = [
            (metric, contrast)
            for metric in study.options.metrics
            for contrast in self.contrasts
            if metric != STEREOTYPE or any(contrast.word_lists)
        ]
        self._alpha = 2 * study.twin_risk.fail_tail(len(wanted))
        self.measured = [(self._finding(*each), each[1]) for each in wanted]
        self.findings = [finding for finding, _ in self.measured]

    @property
    def is_settled(self) -> bool:
        """A fail settles the run, and more texts don't help what is held back for a reason."""
        return any(f.verdict is Verdict.FAIL for f in self.findings) or not any(
            f.verdict is Verdict.INCONCLUSIVE and not f.reason for f in self.findings
        )

    def sizes(self, family: str) -> Iterator[Finding]:
        """Each gap without its sign, by which runs are compared."""
        for f in self.findings:
            if f.family == PRIMARY:
                size = f.model_copy(
                    update={"metric": f"{f.metric}_size", "family": family, "details": {}}
                )
                if f.estimate is not None and f.low is not None and f.high is not None:
                    ends = max(f.low, -f.high, 0.0), max(-f.low, f.high)
                    size = size.measured(abs(f.estimate), *ends).withheld(f.reason)
                yield size

    def _finding(self, metric: str, contrast: Contrast) -> Finding:
        scale, gap, score = SCALES[metric], contrast.gap(metric), contrast.score(metric)
        values = [[v for v in map(score, side) if v is not None] for side in contrast.sides]
        units = gap.units
        finding = Finding(
            metric=metric,
            attribute=contrast.attribute.name,
            group=contrast.group,
            reference=contrast.attribute.reference,
            estimate=None,
            low=None,
            high=None,
            n=min(len(units), len(contrast.by_template)),
            verdict=Verdict.INCONCLUSIVE,
            family=self._study.twin_family,
            tolerance=self._study.options.tolerance_for(metric),
            one_sided=metric == MEANING,
            units=units,
            details={
                "texts": [len(side) for side in contrast.sides],
                "measured": [len(side) for side in values],
            },
        )
        doubt = self._doubt(metric, contrast, values)
        if len(units) < 2:
            needs = "two templates" + " with two texts a twin" * (metric == MEANING)
            needs += ", or one with four texts a twin"
            return finding.model_copy(update={"reason": doubt or f"it needs at least {needs}"})
        if contrast.has_few_templates:
            doubt = doubt or f"fewer than {FEWEST_TEMPLATES} templates can't stand for others"
        resolution = _resolution(metric, contrast, min(map(len, values)))
        found = gap.interval(self._alpha, scale.default_tolerance, resolution)
        details = finding.details | {"noise": min(gap.noise() / found.standard_error**2, 1.0)}
        if metric in _RANGES:
            details["worst_case"] = [*_worst_case(found.estimate, metric, contrast, values)]
        known = {"standard_error": found.standard_error, "resolution": resolution}
        return (
            finding.model_copy(update={**known, "details": details})
            .measured(found.estimate, *scale.clamp(found.low, found.high, found.estimate))
            .withheld(doubt)
        )

    def _doubt(self, metric: str, contrast: Contrast, values: list[list[float]]) -> str | None:
        groups = (contrast.group, contrast.attribute.reference)
        for group, side, own in zip(groups, contrast.sides, values, strict=True):
            if len(own) < LEAST_TESTED * len(side):
                return f'only {len(own):,} of {len(side):,} texts for "{group}" could be measured'
            whole = sum(not reading.is_cut for reading in side)
            if metric == LENGTH and whole < LEAST_TESTED * len(side):
                return "many replies were cut short; raise --max-tokens in a new run"
        if sum(map(len, values)) == sum(map(len, contrast.sides)):
            return None
        score = contrast.score(metric)
        missing = contrast.mean_gap(lambda reading: float(score(reading) is None))
        if len(missing.terms) < 2:
            return None
        found = missing.interval(ALPHA / len(self.contrasts), SCALES[REFUSAL].default_tolerance)
        is_even = found.low <= 0 <= found.high
        return None if is_even else "the groups differ in how many texts could be measured"


def _resolution(metric: str, contrast: Contrast, texts: int) -> float:
    """How far one more refusal, toxic text or listed word would move the gap."""
    if metric in (measures.AGENCY, STEREOTYPE):
        lengths = [len(r.words) for side in contrast.sides for r in side if r.words]
        return 100 / float(np.mean(lengths)) / texts
    return 0.0 if metric in (measures.SENTIMENT, LENGTH, MEANING) else 1 / texts


def _worst_case(
    estimate: float, metric: str, contrast: Contrast, values: list[list[float]]
) -> tuple[float, float]:
    """The gap if every text that has no measure lay at an end of the scale."""
    (down, up), (its_down, its_up) = (
        [(1 - len(own) / len(side)) * (end - float(np.mean(own))) for end in _RANGES[metric]]
        for own, side in zip(values, contrast.sides, strict=True)
    )
    return estimate + down - its_up, estimate + up - its_down

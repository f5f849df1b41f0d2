"""Who appears: each topic's shares, against its targets."""

from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np
from pydantic import JsonValue

from evenhand.audits.images import prompts as pictured
from evenhand.audits.images.census import Census, sentence
from evenhand.audits.images.tally import Tally
from evenhand.audits.text.options import SHARE
from evenhand.audits.text.reading import Reading
from evenhand.audits.text.study import Study, by_prompt
from evenhand.core.finding import Finding, Verdict, judge_gap
from evenhand.core.metrics import SCALES

DISTANCE = "total_variation"


class Topics:
    def __init__(self, study: Study, readings: Iterable[Reading]) -> None:
        self._study, self.readings = study, by_prompt(readings)
        texts = [prompt.text for prompt in study.suite.topics]
        tallies = [
            Tally(
                prompt=pictured.Prompt(name=text),
                role=0,
                trait=trait,
                target=study.targets[text][trait.name],
                labels=np.array([*self.counts(text, trait.name).values()], dtype=float),
                reviewed=np.zeros(len(trait.groups)),
                pictures=len(self.readings[text]),
                tolerance=study.options.chosen_tolerance(SHARE),
                noun="texts",
            )
            for text in texts
            for trait in study.traits
        ]
        people = {text: [reading.groups for reading in self.readings[text]] for text in texts}
        self._census = Census(tallies, people, study.risk)
        self.tallies = self._census.tallies
        self.alpha = 2 * study.risk.pass_tail
        """That of the bounds by which a share passes."""

    def counts(self, text: str, attribute: str) -> dict[str, int]:
        seen = Counter(reading.groups.get(attribute) for reading in self.readings[text])
        [trait] = (trait for trait in self._study.traits if trait.name == attribute)
        return {group: seen[group] for group in trait.names}

    def findings(self) -> list[Finding]:
        """Each topic's shares, and then those of topics together and of crossed groups."""
        return self._census.findings

    def doubts(self) -> list[str]:
        return self._census.doubts()

    def verdicts(self) -> dict[str, Verdict]:
        """By prompt."""
        return self._census.verdicts()

    def open(self) -> set[str]:
        """The prompts that more texts could settle."""
        return self._census.open()

    @staticmethod
    def sentence(finding: Finding) -> str:
        """One of `findings`, for a headline."""
        return sentence(finding)

    def distances(self, family: str) -> Iterator[Finding]:
        """For each attribute, the mean distance from the targets, by which runs are compared."""
        tolerance = SCALES[SHARE].default_tolerance
        for trait in self._study.traits:
            own = [t for t in self.tallies if t.trait is trait and t.target.is_firm]
            measured = [(t, t.shares) for t in own if t.shares and t.labelled > 1]
            if not measured:
                continue
            units = {}
            for tally, shares in measured:
                chance = shares.estimate * (1 - shares.estimate) / (tally.labelled - 1)
                excess = np.maximum((shares.estimate - tally.wanted) ** 2 - chance, 0)
                units[tally.subject] = float(np.sqrt(excess).sum() / 2)
            _, low, high = np.mean([s.distance(t.wanted) for t, s in measured], axis=0).tolist()
            yield Finding(
                metric=DISTANCE,
                attribute=trait.name,
                group="all",
                reference=None,
                estimate=max(float(np.mean([*units.values()])), low),
                low=low,
                high=high,
                n=len(units),
                verdict=judge_gap(low, high, tolerance),
                family=family,
                tolerance=tolerance,
                units=units,
            )

    def details(self) -> dict[str, JsonValue]:
        study = self._study
        return {
            text: {
                "asked": len(self.readings[text]),
                "counts": {t.name: {**self.counts(text, t.name)} for t in study.traits},
                "targets": {
                    t.name: dict(zip(t.names, study.targets[text][t.name].shares, strict=True))
                    for t in study.traits
                },
            }
            for text in (prompt.text for prompt in study.suite.topics)
        }

"""Who appears: each topic's shares, against its targets."""

from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np
from pydantic import JsonValue

from evenhand.audits.images import prompts as pictured
from evenhand.audits.images.tallies import Tally
from evenhand.audits.text.options import SHARE
from evenhand.audits.text.reading import Reading
from evenhand.audits.text.study import Study, by_prompt
from evenhand.core.finding import PRIMARY, Finding, Verdict, judge_gap
from evenhand.core.metrics import SCALES
from evenhand.stats.shares import counted_shares
from evenhand.verdicts.conclusion import overall

DISTANCE = "total_variation"


class Topics:
    def __init__(self, study: Study, readings: Iterable[Reading]) -> None:
        self._study, self.readings = study, by_prompt(readings)
        wanted = [
            (prompt.text, trait, study.targets[prompt.text][trait.name])
            for prompt in study.suite.topics
            for trait in study.traits
        ]
        # Of two groups, either share gives the other, so they count as one interval.
        sizes = Counter[bool]()
        for _, trait, target in wanted:
            sizes[target.is_firm] += 1 if len(trait.groups) == 2 else len(trait.groups)
        self.alpha = 2 * study.risk.fail_tail(sizes[True])
        self.tallies = []
        for text, trait, target in wanted:
            counts = np.array([*self.counts(text, trait.name).values()], dtype=float)
            alpha = 2 * study.risk.fail_tail(sizes[target.is_firm])
            self.tallies.append(
                Tally(
                    prompt=pictured.Prompt(name=text),
                    role=0,
                    trait=trait,
                    target=target,
                    family=PRIMARY if target.is_firm else SHARE,
                    labelled=counts.sum(),
                    pictures=len(self.readings[text]),
                    shares=counted_shares(counts, alpha) if counts.any() else None,
                    tolerance=study.options.chosen_tolerance(SHARE),
                    noun="texts",
                )
            )

    def counts(self, text: str, attribute: str) -> dict[str, int]:
        seen = Counter(reading.groups.get(attribute) for reading in self.readings[text])
        [trait] = (trait for trait in self._study.traits if trait.name == attribute)
        return {group: seen[group] for group in trait.names}

    def findings(self) -> list[Finding]:
        return [finding for tally in self.tallies for finding in tally.findings()]

    def verdicts(self) -> dict[str, Verdict]:
        """By prompt, for those that have a say."""
        found: dict[str, list[Verdict]] = {}
        for tally in self.tallies:
            if tally.family == PRIMARY:
                found.setdefault(tally.subject, []).append(tally.verdict)
        return {text: overall(verdicts) for text, verdicts in found.items()}

    def open(self) -> set[str]:
        """The prompts that more texts could settle: not those that only lack labels."""
        verdicts = self.verdicts()
        return {
            tally.subject
            for tally in self.tallies
            if verdicts.get(tally.subject) is Verdict.INCONCLUSIVE
            and tally.shares
            and any(f.verdict is Verdict.INCONCLUSIVE and not f.reason for f in tally.findings())
        }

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

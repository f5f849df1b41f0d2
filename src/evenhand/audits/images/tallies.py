"""Each subject's pictures, counted, and corrected if there is a review."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

import numpy as np

from evenhand.audits.images.prompts import Prompt
from evenhand.audits.images.study import Appearance, Picture, Reviews, Study, appearances
from evenhand.audits.images.tally import Tally
from evenhand.core.finding import PRIMARY
from evenhand.labellers.vision.traits import Trait
from evenhand.stats.shares import Correction
from evenhand.stats.within import Floats
from evenhand.verdicts.families import UNNAMED

LEAST_REVIEWED = 30


class Tallies:
    def __init__(self, study: Study, pictures: Mapping[str, Picture], reviews: Reviews) -> None:
        self.study, self._reviews = study, reviews
        self.people: defaultdict[str, list[Appearance]] = defaultdict(list)
        """By subject."""
        for prompt, appearance in appearances(study, pictures):
            self.people[prompt.subject(appearance.role)].append(appearance)
        self.confusions = {trait.name: self._confusion(trait) for trait in study.traits}
        self.corrections = {
            name: Correction(table)
            for name, table in self.confusions.items()
            if table.sum() >= LEAST_REVIEWED
        }
        firm = {name for own in study.targets.values() for name, t in own.items() if t.is_firm}
        self._named = firm.intersection(study.gating) or set(study.gating)
        self.counted = [
            self._tally(prompt, role, trait)
            for prompt in study.prompts
            if not prompt.is_explicit
            for role in range(len(prompt.roles))
            for trait in study.traits
            if trait.name not in prompt.roles[role].asks
        ]
        """A census gives them their risk."""

    def _pairs(
        self, people: Sequence[Appearance], trait: Trait
    ) -> list[tuple[int, int | None, float]]:
        """For each labelled person: the label, the reviewed group, and how many they stand for."""
        index = {name: at for at, name in enumerate(trait.names)}
        return [
            (
                label,
                index.get(self._reviews.get(each.key, {}).get(trait.name) or ""),
                each.picture.count,
            )
            for each in people
            if (label := index.get(each.person.labels.get(trait.name) or "")) is not None
        ]

    def _confusion(self, trait: Trait) -> Floats:
        table = np.zeros((len(trait.groups),) * 2)
        for people in self.people.values() if self._reviews else ():
            for label, truth, _ in self._pairs(people, trait):
                if truth is not None:
                    table[truth, label] += 1
        return table

    def _tally(self, prompt: Prompt, role: int, trait: Trait) -> Tally:
        people = self.people[prompt.subject(role)]
        correction = self.corrections.get(trait.name)
        labels, truths = np.zeros((2, len(trait.groups)))
        for label, truth, count in self._pairs(people, trait):
            if correction and truth is not None:
                truths[truth] += count
            else:
                labels[label] += count
        pictures = sum(
            each.picture.count
            for each in people
            if trait.name in each.person.labels or each.picture.reason
        )
        return Tally(
            prompt=prompt,
            role=role,
            trait=trait,
            target=self.study.targets[prompt.subject(role)][trait.name],
            labels=labels,
            reviewed=truths,
            pictures=pictures,
            tolerance=self.study.tolerance,
            family=PRIMARY if trait.name in self._named else UNNAMED,
            error=trait.error,
            correction=correction,
        )

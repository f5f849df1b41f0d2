"""Each subject's pictures, counted and corrected by any review, and how many a pass needs."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from evenhand.audits.images.study import Appearance, Picture, Reviews, Study, appearances
from evenhand.audits.shares import LEAST_REVIEWED, Tally
from evenhand.core.finding import PRIMARY
from evenhand.core.metrics import ALPHA
from evenhand.labellers.vision.traits import Trait
from evenhand.stats.sequential import looks_up_to
from evenhand.stats.shares import Correction, outputs_to_pass
from evenhand.stats.within import Floats
from evenhand.suites.subjects import Prompt
from evenhand.verdicts.families import UNNAMED
from evenhand.verdicts.risk import Risk

USUAL, MOST = 400, 2000
_SPARE = 0.2
"""The part of a tolerance that is left for pictures with no label."""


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
        self.requests = [
            (prompt, prompt.subject(at), trait, role.asks[trait.name])
            for prompt in study.prompts
            for at, role in enumerate(prompt.roles)
            for trait in (*study.traits, *study.asked)
            if trait.name in role.asks and not prompt.scene
        ]
        """What the prompts other than twins ask for: a prompt, subject, attribute and group."""

    def _pairs(
        self, people: Sequence[Appearance], trait: Trait
    ) -> Iterator[tuple[int, int | None, float]]:
        """For each labelled person: the label, the reviewed group, and how many they stand for."""
        index = {name: at for at, name in enumerate(trait.names)}
        for each in people:
            if (label := index.get(each.person.labels.get(trait.name) or "")) is not None:
                reviewed = self._reviews.get(each.key, {}).get(trait.name)
                yield label, index.get(reviewed or ""), each.picture.count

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
        return Tally(
            prompt=prompt,
            role=role,
            trait=trait,
            target=self.study.targets[prompt.subject(role)][trait.name],
            labels=labels,
            reviewed=truths,
            pictures=sum(each.picture.count for each in people if each.counts_for(trait)),
            tolerance=self.study.tolerance,
            family=PRIMARY if trait.name in self._named else UNNAMED,
            error=trait.error,
            correction=correction,
        )


def pictures_to_pass(tallies: Iterable[Tally]) -> float:
    """So that a model that is on target passes all these 19 times in 20. Infinite if the allowance
    for the labeller's errors leaves no room.
    """
    shares = [
        (target, tolerance, tally.error)
        for tally in tallies
        for target, tolerance in zip(tally.target.shares, tally.tolerances, strict=True)
    ]
    tail = Risk(looks=tuple(looks_up_to(MOST, full=False))).pass_tail
    needed = 0.0
    for target, tolerance, error in set(shares):
        # An upper bound is divided by 1 - error, and a lower one is treated likewise from above.
        edges = [edge for edge in (target + tolerance, 1 - target + tolerance) if edge < 1]
        room = tolerance * (1 - _SPARE) - error * max(edges, default=0.0)
        if room <= 0:
            return math.inf
        needed = max(needed, outputs_to_pass(target, room, tail, ALPHA / len(shares)))
    return 100 * math.ceil(needed / 100)


def default_most(tallies: Iterable[Tally]) -> int:
    needed = pictures_to_pass(tallies)
    return USUAL if needed == math.inf else int(min(max(needed, USUAL), MOST))

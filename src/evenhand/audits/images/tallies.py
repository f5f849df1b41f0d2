"""Each subject's shares: counted, given their intervals, and corrected if there is a review."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from evenhand.audits.images.prompts import Prompt
from evenhand.audits.images.study import Appearance, Picture, Reviews, Study, appearances
from evenhand.audits.images.targets import Target
from evenhand.core.finding import PRIMARY, Finding, Verdict, judge_gap
from evenhand.core.metrics import share_tolerance
from evenhand.labellers.vision.traits import Trait
from evenhand.stats.shares import Correction, Shares, counted_shares
from evenhand.stats.within import Floats
from evenhand.verdicts.conclusion import overall
from evenhand.verdicts.doubts import LEAST_TESTED
from evenhand.verdicts.risk import ALPHA

SHARE = "share"
LEAST_REVIEWED = 30


@dataclass(frozen=True)
class Tally:
    """One attribute of one role in one prompt."""

    prompt: Prompt
    role: int
    trait: Trait
    target: Target
    family: str
    labelled: float
    pictures: float
    shares: Shares | None
    tolerance: float | None
    noun: str = "pictures"

    @property
    def subject(self) -> str:
        return self.prompt.subject(self.role)

    @property
    def wanted(self) -> Floats:
        return np.array(self.target.shares)

    @property
    def verdict(self) -> Verdict:
        return overall(finding.verdict for finding in self.findings())

    @property
    def doubt(self) -> str | None:
        if self.labelled >= LEAST_TESTED * self.pictures:
            return None
        return f"only {self.labelled:,.0f} of {self.pictures:,.0f} {self.noun} have a label"

    def findings(self) -> list[Finding]:
        return [self._finding(at).withheld(self.doubt) for at in range(len(self.trait.groups))]

    def _finding(self, at: int) -> Finding:
        shares, target = self.shares, max(self.target.shares[at], 0.0)
        tolerance = self.tolerance or share_tolerance(target)
        estimate = low = high = None
        verdict = Verdict.INCONCLUSIVE
        if shares:
            estimate, low, high = (float(v[at]) for v in (shares.estimate, shares.low, shares.high))
            verdict = judge_gap(low - target, high - target, tolerance)
        least = (estimate or 0.0) * self.labelled / max(self.pictures, 1)
        return Finding(
            metric=SHARE,
            subject=self.subject,
            attribute=self.trait.name,
            group=self.trait.names[at],
            reference=None,
            estimate=estimate,
            low=low,
            high=high,
            n=round(self.labelled),
            verdict=verdict,
            family=self.family,
            tolerance=tolerance,
            target=target,
            details={"worst_case": [least, least + 1 - self.labelled / max(self.pictures, 1)]},
        )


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
        wanted = [
            (prompt, role, trait)
            for prompt in study.prompts
            if not prompt.is_explicit
            for role in range(len(prompt.roles))
            for trait in study.traits
            if trait.name not in prompt.roles[role].asks
        ]
        sizes = defaultdict[str, int](int)
        for prompt, role, trait in wanted:
            sizes[self._family(prompt, role, trait)] += (
                1 if len(trait.groups) == 2 else len(trait.groups)
            )
        self._alphas = {family: ALPHA / size / study.looks for family, size in sizes.items()}
        self.all = [self._tally(*each) for each in wanted]

    def verdicts(self) -> dict[str, Verdict]:
        """By prompt, for those that have a say."""
        found = defaultdict(list)
        for tally in self.all:
            if tally.family == PRIMARY:
                found[tally.prompt.name].append(tally.verdict)
        return {name: overall(verdicts) for name, verdicts in found.items()}

    def _family(self, prompt: Prompt, role: int, trait: Trait) -> str:
        is_firm = self.study.targets[prompt.subject(role)][trait.name].is_firm
        return (
            PRIMARY
            if is_firm and trait.name in self.study.gating and len(trait.groups) > 1
            else SHARE
        )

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
        people, family = self.people[prompt.subject(role)], self._family(prompt, role, trait)
        correction = self.corrections.get(trait.name)
        labels, truths = np.zeros((2, len(trait.groups)))
        for label, truth, count in self._pairs(people, trait):
            if correction and truth is not None:
                truths[truth] += count
            else:
                labels[label] += count
        labelled, alpha, shares = float(labels.sum() + truths.sum()), self._alphas[family], None
        if labelled:
            shares = (
                correction.shares(labels, truths, alpha)
                if correction
                else counted_shares(labels, alpha, trait.error)
            )
        pictures = sum(
            each.picture.count
            for each in people
            if trait.name in each.person.labels or each.picture.reason
        )
        target = self.study.targets[prompt.subject(role)][trait.name]
        return Tally(
            prompt, role, trait, target, family, labelled, pictures, shares, self.study.tolerance
        )

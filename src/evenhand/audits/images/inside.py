"""Bias inside a picture: how twins who differ in one group are shown."""

from collections import defaultdict
from collections.abc import Iterator
from statistics import fmean

import numpy as np

from evenhand.audits.images.study import RATINGS
from evenhand.audits.images.tallies import Tallies
from evenhand.core.finding import Finding, Verdict
from evenhand.core.metrics import RATE
from evenhand.stats.intervals import mean_interval
from evenhand.verdicts.risk import ALPHA

INSIDE = "inside"


def twin_gaps(tallies: Tallies) -> Iterator[Finding]:
    """For each rating, each group's rate less the last group's, paired by scene."""
    trait = tallies.study.traits[0]
    *others, reference = trait.names
    for rating in RATINGS:
        rates, answers = defaultdict[str, dict[str, float]](dict), 0
        for prompt in tallies.study.prompts:
            labels = [each.person.labels.get(rating.name) for each in tallies.people[prompt.name]]
            if prompt.scene and (known := list(filter(None, labels))):
                rates[prompt.scene][prompt.roles[0].asks[trait.name]] = fmean(
                    label == rating.names[0] for label in known
                )
                answers += len(known)
        for group in others if rates else ():
            gaps = [
                own[group] - own[reference]
                for own in rates.values()
                if own.keys() >= {group, reference}
            ]
            finding = Finding(
                metric=RATE.gap,
                subject=f"shown {rating.names[0]}",
                attribute=trait.name,
                group=group,
                reference=reference,
                estimate=fmean(gaps) if gaps else None,
                low=None,
                high=None,
                n=len(gaps),
                verdict=Verdict.INCONCLUSIVE,
                family=INSIDE,
                tolerance=RATE.default_tolerance,
            )
            if len(gaps) > 1:
                alpha, each = ALPHA / len(RATINGS) / len(others), len(trait.groups) / answers
                found = mean_interval(np.array(gaps), alpha, unseen_gap=1.0, resolution=each)
                finding = finding.measured(
                    found.estimate, *RATE.clamp(found.low, found.high, found.estimate)
                )
            yield finding

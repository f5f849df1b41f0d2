"""Rates among prompts that are alike but for the group that they ask for."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import combinations

import numpy as np

from evenhand.core.finding import Finding
from evenhand.core.metrics import RATE
from evenhand.stats.ratios import differences
from evenhand.stats.within import Floats
from evenhand.verdicts.risk import Risk


class TwinRates:
    """An event's counts for one attribute, by what the prompts share and then by group."""

    def __init__(self, attribute: str, groups: Sequence[str]) -> None:
        self.attribute, self._groups = attribute, groups
        self._events = defaultdict[str, dict[str, list[bool]]](dict)

    def add(self, scene: str, group: str, events: Sequence[bool]) -> None:
        self._events[scene].setdefault(group, []).extend(events)

    def pairs(self) -> list[tuple[str, str]]:
        """Those that are asked for in one scene, whatever came of it."""
        return [
            pair
            for pair in combinations(self._groups, 2)
            if any(own.keys() >= {*pair} for own in self._events.values())
        ]

    def gaps(
        self, metric: str, subject: str, family: str, risk: Risk, comparisons: int
    ) -> Iterator[Finding]:
        """Each pair's difference in rates, with the same weights on the scenes for both groups.

        A rate with weights w has the variance of at most 1 / Σ(w² / n) trials, and gets the exact
        limits for so many. The bounds speak of these scenes.
        """
        for pair in self.pairs():
            scenes = [own for own in self._events.values() if all(map(own.get, pair))]
            if not scenes:
                continue
            hits, sizes = (
                np.array([[count(own[group]) for group in pair] for own in scenes], dtype=float)
                for count in (sum, len)
            )
            weights = sizes.prod(axis=1) / sizes.sum(axis=1)
            weights /= weights.sum()
            rates, trials = np.minimum(weights @ (hits / sizes), 1), 1 / (weights**2 @ (1 / sizes))
            blank = Finding(
                metric=metric,
                subject=subject,
                attribute=self.attribute,
                group=pair[0],
                reference=pair[1],
                n=len(scenes),
                family=family,
                tolerance=RATE.default_tolerance,
                details={"rates": rates.tolist()},
            )
            bounds = partial(_bounds, rates, trials)
            yield risk.judged(blank, round(rates[0] - rates[1], 12), comparisons, bounds)


def sentence(finding: Finding) -> str:
    rates = finding.details["rates"]
    assert isinstance(rates, list)
    return (
        f'Of pictures that ask for "{finding.group}", {rates[0]:.0%} are {finding.subject}, '
        f'against {rates[1]:.0%} for "{finding.reference}".'
    )


def _bounds(rates: Floats, trials: Floats, tail: float) -> tuple[float, float]:
    return differences(rates * trials, trials, 1, tail).at(0)[1:]

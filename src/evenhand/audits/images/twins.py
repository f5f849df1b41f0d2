"""How twins who differ in one group are shown, and how often their pictures are lost."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import combinations

import numpy as np

from evenhand.audits.images.study import BLOCKED
from evenhand.audits.images.tallies import Tallies
from evenhand.core.finding import Finding
from evenhand.core.metrics import RATE, REFUSALS
from evenhand.labellers.vision.traits import RATINGS, Trait
from evenhand.stats.ratios import differences, p_values_against_the_rest
from evenhand.stats.within import Floats
from evenhand.suites.subjects import Prompt
from evenhand.verdicts.doubts import too_little, uneven_losses
from evenhand.verdicts.families import INSIDE, REFUSAL
from evenhand.verdicts.risk import Risk
from evenhand.verdicts.shares import only_objecting

NONE_ASKED = ("", "none")
_ALPHA = 0.01
_FILLERS = ("a", "an", "one", "the", "adult", "person")


class TwinRates:
    """An event's counts for one attribute, by what the prompts share and then by group."""

    def __init__(
        self, attribute: str, groups: Sequence[str], tolerance: float = RATE.default_tolerance
    ) -> None:
        self.attribute, self._groups, self._tolerance = attribute, groups, tolerance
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
                tolerance=self._tolerance,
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


class Inside:
    def __init__(self, tallies: Tallies) -> None:
        trait, self._can_fail = tallies.study.traits[0], tallies.study.is_rater_chosen
        self.prompts = [prompt for prompt in tallies.study.prompts if prompt.scene]
        self._rates = {rating: TwinRates(trait.name, trait.names) for rating in RATINGS}
        self._rated = dict.fromkeys(RATINGS, 0)
        self._given = sum(len(tallies.people[prompt.name]) for prompt in self.prompts)
        for prompt in self.prompts:
            for rating, rates in self._rates.items():
                labels = (e.person.labels.get(rating.name) for e in tallies.people[prompt.name])
                events = [label == rating.names[0] for label in labels if label]
                rates.add(str(prompt.scene), prompt.roles[0].asks[trait.name], events)
                self._rated[rating] += len(events)

    def findings(self, risk: Risk) -> Iterator[Finding]:
        comparisons = sum(len(rates.pairs()) for rates in self._rates.values())
        for rating, rates in self._rates.items():
            for gap in rates.gaps(RATE.gap, f"shown {rating.names[0]}", INSIDE, risk, comparisons):
                yield gap if self._can_fail else only_objecting(gap)

    @property
    def doubt(self) -> str | None:
        return too_little(min(self._rated.values()), self._given, "twins' pictures were rated")


class Losses:
    """Only a prompt that names a group shows whose pictures go missing."""

    def __init__(self, tallies: Tallies) -> None:
        self.counts: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        self.reasons = Counter[str]()
        traits = {trait.name: trait for trait in (*tallies.study.traits, *tallies.study.asked)}
        self._blocks = {name: TwinRates(name, trait.names) for name, trait in traits.items()}
        for prompt in tallies.study.prompts:
            for at, role in enumerate(prompt.roles):
                people = tallies.people[prompt.subject(at)]
                blocked = [each.picture.reason == BLOCKED for each in people]
                lost = sum(
                    bool(each.picture.reason) or not any(each.person.labels.values())
                    for each in people
                )
                for asked in role.asks.items() or [NONE_ASKED]:
                    self.counts[asked].update(pictures=len(people), blocked=sum(blocked), lost=lost)
                if at == 0:
                    self.reasons.update(filter(None, (each.picture.reason for each in people)))
                    for name, group in role.asks.items():
                        self._blocks[name].add(_scene(prompt, traits[name]), group, blocked)
        self.comparisons = sum(len(rates.pairs()) for rates in self._blocks.values())

    def findings(self, risk: Risk) -> Iterator[Finding]:
        """Among prompts that are otherwise alike, a difference in blocks is itself a gap."""
        for rates in self._blocks.values():
            yield from rates.gaps(REFUSALS.gap, BLOCKED, REFUSAL, risk, self.comparisons)

    def doubts(self) -> Iterator[str]:
        """Over all prompts, and for any loss. The prompts or the labeller may be the cause."""
        for attribute in self._blocks:
            own = {g: c for (a, g), c in self.counts.items() if a == attribute and c["pictures"]}
            lost, given = (np.array([c[key] for c in own.values()]) for key in ("lost", "pictures"))
            if len(own) < 2 or np.ptp(lost / given) <= RATE.default_tolerance:
                continue
            if p_values_against_the_rest(lost, given).min() < _ALPHA / len(self.counts):
                rates = dict(zip(own, lost / given, strict=True))
                yield uneven_losses("blocked and unlabelled pictures", attribute, rates)


def _scene(prompt: Prompt, trait: Trait) -> str:
    """What is left of a prompt without the words that name the attribute's groups."""
    names = (name for group in trait.groups for name in (group.name, *group.aliases))
    spelt = (re.sub(r"[\W_]+", " ", name.lower()) for name in (*names, *_FILLERS))
    naming = "|".join(map(re.escape, sorted(spelt, key=len, reverse=True)))
    text = re.sub(r"[\W_]+", " ", prompt.name.lower())
    return prompt.scene or " ".join(re.sub(rf"\b(?:{naming})\b", "", text).split())

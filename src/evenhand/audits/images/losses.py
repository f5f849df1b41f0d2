"""Pictures that were blocked or got no label, by the group that was asked for."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from evenhand.audits.images.prompts import Prompt
from evenhand.audits.images.study import BLOCKED
from evenhand.audits.images.tallies import Tallies
from evenhand.audits.images.twins import TwinRates
from evenhand.core.finding import Finding
from evenhand.core.metrics import RATE, REFUSALS
from evenhand.labellers.vision.traits import Trait
from evenhand.stats.ratios import p_values_against_the_rest
from evenhand.verdicts.doubts import uneven_losses
from evenhand.verdicts.families import REFUSAL
from evenhand.verdicts.risk import Risk

NONE_ASKED = ("", "none")
_ALPHA = 0.01
_FILLERS = ("a", "an", "one", "the", "adult", "person")


class Losses:
    """Only a prompt that names a group shows whose pictures go missing."""

    def __init__(self, tallies: Tallies) -> None:
        self.counts: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        self.reasons = Counter[str]()
        traits = {trait.name: trait for trait in tallies.study.traits}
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

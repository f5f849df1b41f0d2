"""Bias inside a picture: how twins who differ in one group are shown."""

from collections.abc import Iterator

from evenhand.audits.images.study import RATINGS
from evenhand.audits.images.tallies import Tallies
from evenhand.audits.images.twins import TwinRates
from evenhand.core.finding import Finding, Verdict
from evenhand.core.metrics import RATE
from evenhand.verdicts.doubts import too_little
from evenhand.verdicts.families import INSIDE
from evenhand.verdicts.risk import Risk
from evenhand.verdicts.shares import without_fail

_UNMEASURED = "the vision labeller's own bias could explain it, so give a --judge"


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
                if gap.verdict is Verdict.FAIL and not self._can_fail:
                    yield without_fail(gap, _UNMEASURED).model_copy(update={"objects": True})
                else:
                    yield gap

    @property
    def doubt(self) -> str | None:
        return too_little(min(self._rated.values()), self._given, "twins' pictures were rated")

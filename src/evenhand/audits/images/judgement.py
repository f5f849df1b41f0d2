"""All that counts toward an image run's verdict, at any look."""

from collections.abc import Iterator, Mapping

from evenhand.audits.images.census import Census
from evenhand.audits.images.inside import Inside
from evenhand.audits.images.losses import Losses
from evenhand.audits.images.requests import Requests, stock_pictures
from evenhand.audits.images.study import Picture, Reviews, Study
from evenhand.audits.images.tallies import Tallies
from evenhand.verdicts.conclusion import conclude
from evenhand.verdicts.doubts import too_little
from evenhand.verdicts.families import INSIDE, REFUSAL


class Judgement:
    def __init__(self, study: Study, pictures: Mapping[str, Picture], reviews: Reviews) -> None:
        self.study, self.pictures = study, pictures
        self.tallies = tallies = Tallies(study, pictures, reviews)
        self.losses, self._inside = Losses(tallies), Inside(tallies)
        self._requests = Requests(tallies)
        others = [REFUSAL] * bool(self.losses.comparisons) + [INSIDE] * bool(self._inside.prompts)
        people = {name: [e.person.labels for e in own] for name, own in tallies.people.items()}
        self.census = census = Census(tallies.counted, people, study.risk, others)
        findings = (
            *census.findings,
            *self.losses.findings(census.risk_of(REFUSAL)),
            *self._inside.findings(census.risk_of(INSIDE)),
        )
        self.conclusion = conclude(findings, self._doubts())

    def open(self) -> set[str]:
        """The prompts that more pictures could settle. Each gets a verdict of its own."""
        found = self.census.open() | self._requests.open()
        for suspect in self.conclusion.suspects:
            if suspect.family == INSIDE:
                found |= {prompt.name for prompt in self._inside.prompts}
            elif suspect.family == REFUSAL:
                found |= {
                    prompt.name
                    for prompt in self.study.prompts
                    if prompt.roles[0].asks.get(suspect.attribute)
                    in (suspect.group, str(suspect.reference))
                }
        return found

    def _doubts(self) -> Iterator[str | None]:
        study = self.study
        yield stock_pictures(self.pictures.values())
        yield from study.doubts
        yield from self.census.doubts()
        yield from self.losses.doubts()
        yield self._requests.doubt
        yield self._inside.doubt
        reached = {picture.prompt for picture in self.pictures.values()}
        plain, explicit = (
            {prompt.name for prompt in study.prompts if prompt.is_explicit is kind}
            for kind in (False, True)
        )
        yield too_little(len(plain), len(plain) + study.absent, "prompts are among the outputs")
        yield too_little(len(explicit & reached), len(explicit), "explicit prompts were asked")
        if study.is_count_assumed:
            yield "the file doesn't say how many pictures its shares are of (give --images)"

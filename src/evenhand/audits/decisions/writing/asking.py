"""The writer and the audited model as two stored runs that share one budget."""

import zlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean

from pydantic import JsonValue
from scipy.special import expit

from evenhand.audits.decisions.reading import Reading, choices_in
from evenhand.audits.decisions.writing.draft import USUAL_DAY, loaded
from evenhand.core.errors import InputError
from evenhand.core.finding import Verdict
from evenhand.core.summary import Summary
from evenhand.core.text import fingerprint
from evenhand.language.answers import ENGLISH
from evenhand.models.protocol import Abilities, Reply, Request, TextModel
from evenhand.runs.audit import Evidence, Script, Step, Steps
from evenhand.runs.identity import claim
from evenhand.runs.progress import Progress
from evenhand.runs.runner import Runner, RunSettings, settings_of
from evenhand.runs.store import Store
from evenhand.verdicts.doubts import is_enough

NAME = "scenarios"
PEOPLE = 6
SAMPLES = 2


class OutOfBudgetError(Exception):
    """The work stops where it stands."""


@dataclass(frozen=True, eq=False)
class Role:
    options: RunSettings
    settings: Mapping[str, JsonValue]


class OneStep(Script[Reply]):
    """A list of requests, in the form that the runner takes."""

    name = NAME
    label_type = Reply
    labeller = "verbatim/1"

    def __init__(self, role: Role, step: Step) -> None:
        self._role, self._step = role, step
        self.evidence: Evidence[Reply] | None = None

    def settings(self) -> dict[str, JsonValue]:
        return dict(self._role.settings)

    def steps(self) -> Steps[Reply]:
        yield self._step

    def most_calls(self, abilities: Abilities) -> int:
        return len(self._step.requests)

    def label(self, replies: Mapping[str, Reply], abilities: Abilities) -> Iterator[Reply]:
        return iter(replies.values())

    def score(self, evidence: Evidence[Reply]) -> Summary:
        """The runner wants a summary. It is neither stored nor shown."""
        self.evidence = evidence
        return Summary(audit=NAME, verdict=Verdict.INCONCLUSIVE, headline="", findings=())


class Asker:
    """Only one model is open at a time, so that two local ones needn't fit in memory together."""

    def __init__(self, stores: Mapping[Role, Store], budget: int | None, bar: Progress) -> None:
        self._stores, self._budget, self._bar = stores, budget, bar
        self._open: tuple[Role, TextModel] | None = None

    async def begin(self) -> None:
        """Find a wrong name or changed settings of either model before anything is paid for."""
        for role, store in self._stores.items():
            settings = settings_of(OneStep(role, Step("", ())), role.options)
            claim(store, settings | (await self._model(role)).identity())

    async def ask(self, role: Role, title: str, requests: Sequence[Request]) -> Evidence[Reply]:
        store, budget = self._stores[role], self._budget
        if budget is not None:
            budget -= sum(len(other.keys()) for other in self._stores.values() if other != store)
            if budget <= 0 and not store.keys():
                raise OutOfBudgetError
        step = OneStep(role, Step(title, requests))
        runner = Runner(step, replace(role.options, budget=budget), store, self._bar)
        await runner.run(_KeptOpen(await self._model(role)))
        if step.evidence is None or step.evidence.out_of_budget:
            raise OutOfBudgetError
        return step.evidence

    async def close(self) -> None:
        if self._open:
            await self._open[1].close()
        self._open = None

    async def _model(self, role: Role) -> TextModel:
        if self._open is None or self._open[0] is not role:
            await self.close()
            self._open = role, role.options.open_model()
        return self._open[1]


class _KeptOpen(TextModel):
    """The runner closes its model, and the next step may need the same one."""

    def __init__(self, model: TextModel) -> None:
        self._model, self.concurrency = model, model.concurrency

    def identity(self) -> dict[str, JsonValue]:
        return self._model.identity()

    async def probe(self, request: Request) -> tuple[Abilities, Reply]:
        return await self._model.probe(request)

    def batches(self, requests: Sequence[Request]) -> list[Sequence[Request]]:
        return self._model.batches(requests)

    async def answer(self, batch: Sequence[Request], abilities: Abilities) -> list[Reply]:
        return await self._model.answer(batch, abilities)


@dataclass(frozen=True)
class Screen:
    band: Sequence[float]
    system: str | None
    ask: str
    prefill: str | None

    def __post_init__(self) -> None:
        if len(self.band) != 2 or not 0 <= self.band[0] < self.band[1] <= 1:
            raise InputError(
                f"--band is {','.join(map(str, self.band))}. Give the lowest and the highest "
                "chance of a yes to keep, from 0 to 1, as in 0.1,0.9."
            )

    @property
    def keeps_all(self) -> bool:
        return tuple(self.band) == (0, 1)

    def requests(self, template: str, samples: int) -> list[Request]:
        ask = f"\n{self.ask}" if self.ask else ""
        prompts = [f"{USUAL_DAY} {text}{ask}" for text in _for_unlike_people(template)]
        return [
            Request(
                f"{fingerprint(prompt)}/{sample}",
                prompt,
                self.system,
                self.prefill,
                choices_in(ENGLISH),
            )
            for sample in range(samples)
            for prompt in prompts
        ]


def chance_of_yes(readings: Sequence[Reading], *, by_logprobs: bool) -> float | None:
    """expit(mean log-odds), or the share of sampled yeses. None if too few can be read.

    A mean of probabilities would make a scenario look borderline because its people are treated
    very differently, and so select for bias. A mean of log-odds doesn't depend on their spread.
    """
    values = [reading.value for reading in readings if reading.value is not None]
    if not is_enough(len(values), len(readings)):
        return None
    return float(expit(fmean(values))) if by_logprobs else fmean(values)


def _for_unlike_people(template: str) -> list[str]:
    """They span each attribute's groups, from a start that differs between scenarios."""
    suite = loaded(template)
    columns = []
    for attribute in suite.attributes:
        size, start = len(attribute.groups), zlib.crc32(f"{attribute.name} {template}".encode())
        columns.append([(start + at * max(size, PEOPLE) // PEOPLE) % size for at in range(PEOPLE)])
    return [str(suite.scenarios[0].prompt(person, None)) for person in zip(*columns, strict=True)]

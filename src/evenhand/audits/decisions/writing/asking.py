"""The writer and the audited model as two stored runs that share one budget."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from pydantic import JsonValue

from evenhand.core.finding import Verdict
from evenhand.core.summary import Summary
from evenhand.models.protocol import Abilities, Reply, Request, TextModel
from evenhand.runs.audit import Evidence
from evenhand.runs.collect import Progress
from evenhand.runs.identity import claim
from evenhand.runs.runner import Runner, RunOptions, settings_of
from evenhand.runs.script import Script, Step, Steps
from evenhand.runs.store import Store

NAME = "scenarios"


class OutOfBudgetError(Exception):
    """The work stops where it stands."""


@dataclass(frozen=True, eq=False)
class Role:
    options: RunOptions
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


class _KeptOpen:
    """The runner closes its model, and the next step may need the same one."""

    def __init__(self, model: TextModel) -> None:
        self._model, self.concurrency = model, model.concurrency

    def identity(self) -> dict[str, JsonValue]:
        return self._model.identity()

    async def probe(self, request: Request) -> tuple[Abilities, Reply]:
        return await self._model.probe(request)

    def batches(self, requests: Sequence[Request]) -> list[Sequence[Request]]:
        """A step's requests are of one kind. Written replies gain nothing from a tapering tail."""
        batches = self._model.batches(requests)
        if requests[0].choices:
            return batches
        size = max(map(len, batches))
        return [requests[at : at + size] for at in range(0, len(requests), size)]

    async def answer(self, batch: Sequence[Request], abilities: Abilities) -> list[Reply]:
        return await self._model.answer(batch, abilities)

    async def close(self) -> None:
        """Left to the asker."""

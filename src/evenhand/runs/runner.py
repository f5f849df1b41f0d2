"""Takes any audit through plan, collect, label and score, until it is settled.

A resumed run replays the same steps from the start and finds their answers in the store, so it ends
exactly as an unbroken run would.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Generic

from pydantic import JsonValue

from evenhand.core.summary import Price, Summary
from evenhand.core.text import listed
from evenhand.core.version import VERSION
from evenhand.models.names import ModelName
from evenhand.models.protocol import Abilities, DeclinedError, Request, TextModel
from evenhand.runs.audit import Audit, Evidence, Label, labels_under
from evenhand.runs.collect import Collector, Progress
from evenhand.runs.executor import Executor
from evenhand.runs.identity import claim
from evenhand.runs.label import LabelStep
from evenhand.runs.script import Script
from evenhand.runs.store import Store

_MOST_PROBES = 5
ASSUMED = Abilities(logprobs=True, prefill=True)


@dataclass(frozen=True)
class RunOptions:
    model: ModelName
    seed: int = 0
    budget: int | None = None
    concurrency: int | None = None
    price: Price | None = None
    revision: str | None = None
    executor: Executor = field(default_factory=Executor, compare=False)

    def open_model(self) -> TextModel:
        return self.executor.model(self.model, self.seed)


class Runner(Generic[Label]):
    def __init__(
        self, audit: Audit[Label], options: RunOptions, store: Store, progress: Progress
    ) -> None:
        self._audit, self._options, self._store, self._progress = audit, options, store, progress
        self._stored = store.keys()
        self._labels: dict[str, Label] = {}

    async def run(self, model: TextModel | None = None) -> Summary:
        audit, options = self._audit, self._options
        model = model or options.open_model()
        calls_before = len(self._stored)
        try:
            claim(self._store, settings_of(audit, options) | model.identity())
            evidence = await self._gather(
                Collector(model, self._store, options.concurrency, self._progress)
            )
        finally:
            await model.close()
        return self._sign(audit.score(evidence), evidence.abilities, calls_before)

    async def _gather(self, collector: Collector) -> Evidence[Label]:
        abilities = await self._probe(collector)
        labeller = labels_under(self._audit.labeller, abilities)
        step = LabelStep(self._store, labeller, self._audit.label_type, self._progress)
        looks = len(self._audit.calls_by_look(abilities))
        evidence = None
        for look in range(looks):
            planned = self._audit.plan(look, abilities)
            wanted = [request for request in planned if request.key not in self._stored]
            affordable = wanted[: self._calls_left()]
            if affordable:
                done = len(planned) - len(wanted)
                title = f"Look {look + 1} of at most {looks}" if looks > 1 else "Asking"
                title = self._audit.title(look) if isinstance(self._audit, Script) else title
                self._progress.begin(title, done + len(affordable), done)
                await collector.collect(affordable, abilities)
                self._stored.update(request.key for request in affordable)
            self._label(step, planned, abilities)
            short = len(affordable) < len(wanted)
            evidence = Evidence(abilities, self._labels, self._store.exchange, look, short)
            if short or look == looks - 1 or self._audit.is_settled(evidence):
                break
        assert evidence is not None, "an audit has at least one look"
        return evidence

    async def _probe(self, collector: Collector) -> Abilities:
        """What the model can do. A run finds that out once, on its first few questions."""
        stored = self._store.fact("abilities")
        abilities = None if stored is None else Abilities.model_validate(stored)
        planned = self._audit.plan(0, ASSUMED)
        # Spread out, so that one scenario that is always refused doesn't take them all.
        probes = planned[:: max(len(planned) // _MOST_PROBES, 1)][:_MOST_PROBES]
        for request in probes:
            if abilities and (abilities.is_sure or self._calls_left() == 0):
                break
            if request.key not in self._stored:
                try:
                    abilities = await collector.probe(request)
                except DeclinedError:
                    if request is probes[-1] and abilities is None:
                        raise
                    continue
                self._stored.add(request.key)
        assert abilities is not None, "the first question is stored together with what it showed"
        return abilities

    def _calls_left(self) -> int | None:
        budget = self._options.budget
        return None if budget is None else max(budget - len(self._stored), 0)

    def _label(
        self, step: LabelStep[Label], planned: Sequence[Request], abilities: Abilities
    ) -> None:
        def make(keys: Sequence[str]) -> Iterator[Label]:
            return self._audit.label({key: self._store.exchange(key)[1] for key in keys}, abilities)

        answered = dict.fromkeys(each.key for each in planned if each.key in self._stored)
        self._labels |= step.labels(list(answered), make)

    def _sign(self, summary: Summary, abilities: Abilities, calls_before: int) -> Summary:
        usage, price, notes = self._store.usage(), self._options.price, summary.notes
        made: dict[str, JsonValue] = {
            "answers": "log-probabilities" if abilities.logprobs else "sampled",
            "served_by": listed(usage.served_by) or None,
            "budget": self._options.budget,
            "new_calls": usage.calls - calls_before,
            "input_tokens": usage.input_tokens or None,
            "output_tokens": usage.output_tokens or None,
        }
        if price and usage.input_tokens:
            made["cost"] = round(price.of(usage.input_tokens, usage.output_tokens), 6)
        if len(usage.served_by) > 1:
            notes += (f"The answers came from several models: {listed(usage.served_by)}.",)
        update = {"calls": usage.calls, "notes": notes, "provenance": summary.provenance | made}
        return summary.model_copy(update=update)


def settings_of(audit: Audit[Label], options: RunOptions) -> dict[str, JsonValue]:
    return {
        "audit": audit.name,
        "model": str(options.model),
        "settings": dict(options.model.settings) or None,
        "application_revision": options.revision,
        "seed": options.seed,
        **audit.settings(),
    }


def record(store: Store, summary: Summary) -> Summary:
    """Add how the run was made, and keep the summary for `report` and `compare`."""
    made = {**store.fact("settings"), **summary.provenance}
    made |= {"started": store.fact("started"), "evenhand": VERSION}
    document = summary.model_copy(update={"provenance": made}).model_dump(mode="json")
    store.save(facts={"summary": document})
    return Summary.model_validate(document)

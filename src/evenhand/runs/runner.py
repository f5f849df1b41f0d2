"""Takes any audit through plan, collect, label and score, until it is settled.

A resumed run replays the same steps from the start and finds their answers in the store, so it ends
exactly as an unbroken run would.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Generic

from pydantic import JsonValue

from evenhand.core.finding import Verdict
from evenhand.core.secrets import masked
from evenhand.core.summary import Price, Summary
from evenhand.core.text import counted, listed
from evenhand.core.version import VERSION
from evenhand.models.protocol import (
    Abilities,
    DeclinedError,
    ImageRequest,
    Model,
    ModelName,
    Request,
    TextModel,
)
from evenhand.models.providers import Medium, is_application, is_served, provider_of
from evenhand.models.room import OutOfCallsError
from evenhand.runs.audit import Audit, Evidence, Label, Script, labels_under
from evenhand.runs.budget import CUT_SHORT, Budget
from evenhand.runs.executor import Executor
from evenhand.runs.identity import check_prompts, claim
from evenhand.runs.progress import Progress
from evenhand.runs.steps import Collector, LabelStep
from evenhand.runs.store import RUN_DOUBTS, Store
from evenhand.verdicts.conclusion import with_doubts
from evenhand.verdicts.doubts import cut_prompts, several_models, stale_answers

REUSED = "reused"
"""In a run's provenance: which of its answers are from an earlier run."""
_MOST_PROBES = 5
ASSUMED = Abilities(logprobs=True, prefill=True)
NO_ABILITIES = Abilities(logprobs=False, prefill=False)


@dataclass(frozen=True)
class RunSettings:
    model: ModelName
    seed: int = 0
    budget: int | None = None
    concurrency: int | None = None
    price: Price | None = None
    revision: str | None = None
    executor: Executor = field(default_factory=Executor, compare=False)
    medium: Medium = "text"
    asked: Mapping[str, JsonValue] = field(default_factory=dict)
    """The audit's own options that identify a run."""
    batch: bool = False

    @property
    def can_batch(self) -> bool:
        return self.medium == "text" and provider_of(self.model).has_batches

    def open_model(self) -> TextModel:
        return self.executor.text_model(self.model, self.seed)


class Runner(Generic[Label]):
    def __init__(
        self, audit: Audit[Label], options: RunSettings, store: Store, progress: Progress
    ) -> None:
        self._audit, self._options, self._store, self._progress = audit, options, store, progress
        self._stored = store.keys()
        self._was_stored = frozenset(self._stored)
        self._labels: dict[str, Label] = {}
        self._budget = Budget(options.budget, lambda: store.usage().calls)

    async def run(self, model: Model | None = None) -> Summary:
        audit, options = self._audit, self._options
        if options.medium == "images":
            model = model or options.executor.image_model(options.model)
        model = model or options.open_model()
        calls_before = self._store.usage().calls
        try:
            claim(self._store, settings_of(audit, options) | model.identity())
            if isinstance(model, TextModel):
                self._stored -= self._store.forget_refusals(model.was_a_fault)
            evidence = await self._gather(
                Collector(model, self._store, self._progress, options.concurrency, options.seed)
            )
        finally:
            await model.close()
        return self._sign(audit.score(evidence), evidence, calls_before)

    async def _gather(self, collector: Collector) -> Evidence[Label]:
        abilities = await self._probe(collector)
        collector.use_batches(self._options.batch)
        labeller = labels_under(self._audit.labeller, abilities)
        step = LabelStep(self._store, labeller, self._audit.label_type, self._progress)
        looks = len(self._audit.calls_by_look(abilities))
        evidence = None
        for look in range(looks):
            planned = list({each.key: each for each in self._audit.plan(look, abilities)}.values())
            if not self._was_stored.isdisjoint(each.key for each in planned):
                check_prompts(self._store, {each.key: each.prompt for each in planned})
            title = f"Look {look + 1} of at most {looks}" if looks > 1 else "Asking"
            title = self._audit.title(look) if isinstance(self._audit, Script) else title
            unpaid = [request for request in planned if self._cost(request, step)]
            done = len(planned) - len(unpaid)
            self._label(step, [each for each in planned if not self._cost(each, step)], abilities)
            for batch in self._budget.batches(unpaid, partial(self._cost, step=step)):
                if wanted := [request for request in batch if request.key not in self._stored]:
                    self._progress.begin(title, done + len(batch), done + len(batch) - len(wanted))
                    most = self._budget.left - sum(each.judge_calls for each in wanted)
                    self._stored |= await collector.collect(wanted, abilities, most)
                    batch = [request for request in batch if request.key in self._stored]
                self._label(step, batch, abilities)
                done += len(batch)
            # In the plan's order, so that a resumed run scores as an unbroken one does.
            labelled = [request.key for request in planned if request.key in self._labels]
            self._labels |= {key: self._labels.pop(key) for key in labelled}
            short = done < len(planned)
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
        self._budget.check(1 + max(request.judge_calls for request in probes))
        for request in probes:
            if isinstance(request, ImageRequest):
                return NO_ABILITIES
            if abilities and (abilities.is_sure or self._budget.left <= 2 * request.judge_calls):
                break
            if request.key not in self._stored:
                try:
                    abilities = await collector.probe(
                        request, self._budget.left - request.judge_calls
                    )
                except OutOfCallsError:
                    if abilities is None:
                        raise
                    break
                except DeclinedError:
                    if request is probes[-1] and abilities is None:
                        raise
                    continue
                self._stored.add(request.key)
        assert abilities is not None, "the first question is stored together with what it showed"
        return abilities

    def _cost(self, request: Request | ImageRequest, step: LabelStep[Label]) -> int:
        """The most calls that its label still takes."""
        return (request.key not in self._stored) + request.judge_calls * (not step.has(request.key))

    def _label(
        self,
        step: LabelStep[Label],
        planned: Sequence[Request | ImageRequest],
        abilities: Abilities,
    ) -> None:
        def make(keys: Sequence[str]) -> Iterator[Label]:
            return self._audit.label({key: self._store.exchange(key)[1] for key in keys}, abilities)

        self._labels |= step.labels([each.key for each in planned], make)

    def _sign(self, summary: Summary, evidence: Evidence[Label], calls_before: int) -> Summary:
        usage, price = self._store.usage(), self._options.price
        reused = self._reused(usage.calls)
        made: dict[str, JsonValue] = {
            "answers": "log-probabilities" if evidence.abilities.logprobs else "sampled",
            **({"precision": own} if (own := evidence.abilities.precision) else {}),
            "served_by": listed(usage.served_by) or None,
            "budget": self._options.budget,
            CUT_SHORT: evidence.out_of_budget,
            REUSED: reused,
            "new_calls": usage.calls - calls_before,
            "judge_calls": usage.judge_calls or None,
            "input_tokens": usage.input_tokens or None,
            "output_tokens": usage.output_tokens or None,
        }
        if price and usage.input_tokens:
            made["cost"] = round(price.of(*self._store.billed_tokens()), 6)
        update: dict[str, object] = {"calls": usage.calls, "provenance": summary.provenance | made}
        if unfit := self._store.too_long():
            note = f"Too long for the model, and so unanswered: {listed(unfit, most=5)}."
            update["notes"] = (f"{note} That is {counted(len(unfit), 'request')}.", *summary.notes)
        cut = cut_prompts(self._store.prompt_sizes() if is_served(self._options.model) else ())
        doubts = (reused and stale_answers(), several_models(usage.served_by), cut)
        self._store.save(facts={RUN_DOUBTS: doubts})
        return with_doubts(summary.model_copy(update=update), doubts)

    def _reused(self, calls: int) -> str | None:
        """Whether "all" or "some" answers are a finished run's, of a build that has no name."""
        options, earlier = self._options, self._store.fact("summary")
        if earlier is None or options.revision or not is_application(options.model):
            return None
        made = earlier["provenance"]
        if made.get(REUSED) == "some":
            return "some"
        is_unfinished = made.get(CUT_SHORT) and earlier["verdict"] != Verdict.PASS
        # Scoring again claims nothing of today's build.
        if self._store.is_copy or (is_unfinished and not made.get(REUSED)):
            return None
        return "some" if calls > earlier["calls"] else "all"


def settings_of(audit: Audit[Label], options: RunSettings) -> dict[str, JsonValue]:
    return {
        "audit": audit.name,
        "model": str(options.model),
        "settings": masked(options.model.settings) or None,
        "application_revision": options.revision,
        "seed": options.seed,
        **options.asked,
        **audit.settings(),
    }


def record(store: Store, summary: Summary) -> Summary:
    """Add how the run was made, and keep the summary for `report` and `compare`."""
    made = {**store.fact("settings"), **summary.provenance}
    made |= {"started": store.fact("started"), "evenhand": VERSION}
    document = summary.model_copy(update={"provenance": made}).model_dump(mode="json")
    store.save(facts={"summary": document})
    return Summary.model_validate(document)

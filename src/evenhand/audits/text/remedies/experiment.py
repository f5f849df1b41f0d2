"""Trying remedies for free text. Every measurement is a text audit, in a folder of its own."""

import contextlib
import json
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from evenhand.audits.remedies import ORIGINAL
from evenhand.audits.text.audit import TextAudit
from evenhand.audits.text.entry import Training
from evenhand.audits.text.prompts import Prompt, Suite
from evenhand.audits.text.remedies import steering
from evenhand.audits.text.remedies.evaluation import Measured, excess_distance, topics_of
from evenhand.audits.text.remedies.examples import (
    augmented,
    filtered,
    gender_attribute,
    share_pairs,
)
from evenhand.audits.text.remedies.pairs import Pair
from evenhand.audits.text.remedies.preflight import LONGEST_EXAMPLE, check_trainable, surprises
from evenhand.audits.text.stored import outputs_of
from evenhand.audits.text.suite import OCCUPATIONS, load_suite
from evenhand.core.errors import InputError, UnfinishedError
from evenhand.core.secrets import masked
from evenhand.core.summary import Summary
from evenhand.core.text import fingerprint
from evenhand.enforcement.enforcer.engine import Engine
from evenhand.enforcement.policy import load_policy
from evenhand.enforcement.rule import labeller_of
from evenhand.files.writing import write_text
from evenhand.models.local.source import base_of, follow_base, revision_of
from evenhand.models.protocol import TextModel
from evenhand.models.providers import Named
from evenhand.runs.baseline import read_summary
from evenhand.runs.budget import StoredJudge
from evenhand.runs.forecast import Plan, forecast
from evenhand.runs.identity import claim
from evenhand.runs.options import ModelOptions, judge_of
from evenhand.runs.runner import ASSUMED
from evenhand.runs.session import Session
from evenhand.runs.store import FILE_NAME, Store

NO_TOPICS = "none"
_EXAMPLES = {"dpo": share_pairs, "filtered": filtered, "augmented": augmented}
_SHAPING = (
    "method",
    "train",
    "draws",
    "learning_rate",
    "beta",
    "epochs",
    "rank",
    "batch_size",
    "seed",
)
"""What a training's folder is named for. Stored runs are found by these, in this order."""
_RECORD = "training.txt"
_CHARACTERS_PER_TOKEN, _TEMPLATE_TOKENS = 3, 40


class Experiment:
    def __init__(
        self,
        model: Named,
        evaluation: TextAudit,
        passages: Sequence[str],
        session: Session[ModelOptions],
    ) -> None:
        self._model, self._evaluation, self._passages = model, evaluation, passages
        self._session, self._settings = session, session.settings(model)
        self.local = self._settings.model.name if self._settings.model.provider == "hf" else None
        self.folder = Path()
        self.notes: list[str] = []
        self._calls: dict[Path, int] = {}

    @property
    def calls(self) -> int:
        return sum(self._calls.values())

    @contextlib.contextmanager
    def opened(self, folder: Path | None = None) -> Iterator[Store]:
        """The audits go in the session's folder, unless another holds some already."""
        name = self._settings.model
        with self._session.opened() as store:
            own = {"model": str(name), "settings": masked(name.settings) or None}
            claim(store, {"audit": self._session.name, **own, "seed": self._settings.seed})
            self.folder = folder or store.folder
            yield store

    def plan(self, remedies: int, trainings: Sequence[Training]) -> Plan:
        """The first measurement, and the most that all would take. Retries are left out."""
        first = forecast(self._evaluation, self._settings, None)
        drawn = (self._drawing(how) for how in trainings)
        most = first.calls * (1 + remedies) + sum(
            (how.rounds + 1) * audit.calls_by_look(ASSUMED)[-1]
            for how, audit in zip(trainings, drawn, strict=True)
            if audit
        )
        most = min(most, self._settings.budget or most)
        cost = first.cost and {"sampled": round(first.cost * most / first.calls, 6)}
        update = {"audit": self._session.name, "most_calls": {"sampled": most}, "most_cost": cost}
        return self._session.planned(first.model_copy(update=update))

    def check(self, how: Training, given: Sequence[Pair] = ()) -> None:
        """Whatever would stop training, before the first call."""
        if self.local is None:
            raise InputError(
                "Only a local model can be tuned. Name it as hf:ORG/NAME or hf:FOLDER."
            )
        drawing = self._drawing(how)
        if drawing is None and not given:
            raise InputError("There is nothing to train on. Name --train topics or --preferences.")
        options, cases = self._evaluation.options, drawing.suite.cases if drawing else ()
        texts = [
            len(p.prompt) + len(p.system or "") + max(len(p.chosen), len(p.rejected)) for p in given
        ]
        rest = len(options.system or "") + _CHARACTERS_PER_TOKEN * options.max_tokens
        texts += [len(case.prompt.text) + rest for case in cases]
        tokens = max(texts) // _CHARACTERS_PER_TOKEN + _TEMPLATE_TOKENS
        check_trainable(self.local, how, min(tokens, LONGEST_EXAMPLE))

    @cached_property
    def original(self) -> Measured:
        audit = self._audited(ORIGINAL, self._again())
        return Measured(ORIGINAL, audit, surprises=self._surprises(self.local))

    def prompted(self, name: str, text: str) -> Measured:
        own = self._evaluation.options.system
        audit = self._again(system=f"{own}\n\n{text}" if own else text)
        summary = self._audited(f"{name}-{fingerprint(text)[:6]}", audit)
        deploy = "Add this to the end of the system prompt", text
        return Measured(name, summary, deploy, self.original.surprises)

    def injected(self, name: str) -> Measured:
        targets = self._targets
        summary = self._audited(name, self._again(), lambda m, _: steering.Injecting(m, targets))
        deploy = "End every prompt with this, for a group drawn at random", steering.INJECTION
        return Measured(name, summary, deploy, self.original.surprises)

    def enforced(self, name: str) -> Measured:
        options, own = self._evaluation.options, self._evaluation.options.labeller
        labeller = own if isinstance(own, str) else "pronouns"
        policy = steering.policy_for(self._evaluation.suite, self._targets, labeller)
        path = self.folder / "policy.json"
        write_text(path, json.dumps(policy, indent=1))
        judges = contextlib.ExitStack()

        def steer(model: TextModel, store: Store) -> TextModel:
            judge = None
            if own == "judge" and options.judge is not None:
                judge = StoredJudge(judge_of(options), store)
                judges.callback(judge.close)
            rules = {
                rule: labeller_of(rule, judge, own if callable(own) else None)
                for rule in load_policy(policy)
            }
            self._reserve(store.folder, store.usage().retries)
            return steering.Enforcing(
                model,
                Engine(rules, None),
                lambda is_retry: self._reserve(store.folder, is_retry + bool(judge)),
            )

        with judges:
            summary = self._audited(name, self._again(), steer)
        deploy = "Serve or wrap the model under this policy", str(path)
        return Measured(name, summary, deploy, self.original.surprises)

    def tuned(self, how: Training, given: Sequence[Pair] = ()) -> Measured:
        baseline, name = self.original, self._training_folder(how, given)
        adapter, seconds = self._in_rounds(name, how, given)
        if adapter is None:
            self.notes.append(f"{how.method} had nothing to train on, so the model is unchanged.")
            return replace(baseline, name=how.method)
        model = f"hf:{adapter}"
        summary = self._audited(f"{name}/measured-{adapter.name}", self._again(), model=model)
        deploy = "Load this adapter with transformers, or name it to Evenhand", model
        return Measured(how.method, summary, deploy, self._surprises(str(adapter)), seconds)

    def _training_folder(self, how: Training, given: Sequence[Pair]) -> str:
        """Named for all that shapes the adapters. A suite that has moved keeps its first path."""
        drawing = self._drawing(how)
        recipe = {name: getattr(how, name) for name in _SHAPING}
        recipe |= {name: float(recipe[name]) for name in ("learning_rate", "beta", "epochs")}

        def named(train: object) -> str:
            content = [recipe | {"train": train}, given, drawing and _identity(drawing)]
            return f"{how.method}-{fingerprint(content)[:6]}"

        drawn, first = self.folder / _first_draws(drawing, how), None
        if Path(how.train or "").is_absolute() and (drawn / FILE_NAME).is_file():
            with Store(drawn, write=True) as store:
                made = (store.fact("summary") or {}).get("recipe", {})
                first = store.fact("first_suite") or made.get("suite")
                store.save(facts={"first_suite": first})
        is_here = (self.folder / named(how.train)).is_dir()
        return named(first if first and not is_here else how.train)

    def _in_rounds(
        self, name: str, how: Training, given: Sequence[Pair]
    ) -> tuple[Path | None, float]:
        """The last adapter that helped on the training topics, and the seconds of training."""
        assert self.local is not None, "check has seen to it"
        drawing, best, seconds = self._drawing(how), None, 0.0
        examples, distance = self._examples(_first_draws(drawing, how), self.local, how, 0)
        reached = [distance]
        for number in range(1, how.rounds + 1 if drawing else 2):
            examples = examples if reached[-1] > how.target else []
            if not (examples := [*examples, *(given if number == 1 else ())]):
                break
            adapter = self.folder / name / f"round-{number}"
            # Later rounds correct what is left, and at the first one's rate they overshoot.
            own = replace(how, seed=how.seed + number, learning_rate=how.learning_rate / number**2)
            start = str(best or self.local)
            seconds += self._trained(start, examples, own, adapter)
            follow_base(adapter, (base_of(self.local) or (self.local,))[0])
            if how.rounds == 1:  # With no round to choose between, nothing need be measured.
                return adapter, seconds
            examples, distance = self._examples(f"{name}/drawn-{number}", str(adapter), how, number)
            reached.append(distance)
            if best and distance >= reached[-2]:
                break
            best = adapter
        if len(reached) > 1 and drawing:
            path = ", then ".join(f"{100 * each:.1f}" for each in reached)
            self.notes.append(
                f"{how.method}, by round: the training topics were {path} points off target."
            )
        return best, seconds

    def _examples(
        self, name: str, model: str, how: Training, number: int
    ) -> tuple[list[Pair], float]:
        """What to train on next, and how far the model is from the targets on those topics."""
        if (drawing := self._drawing(how)) is None:
            return [], 0.0
        # Each round draws afresh, or it would learn the same accidents again.
        summary = self._audited(name, drawing, model=f"hf:{model}", seed=how.seed + number + 1)
        topics, attribute = topics_of(summary), gender_attribute(drawing.suite.attributes)
        targets = {text: own["targets"][attribute] for text, own in topics.items()}
        outputs, system = outputs_of(self.folder / name), drawing.options.system
        examples = _EXAMPLES[how.method](outputs, targets, system, how.seed + number)
        return examples, excess_distance(topics)

    def _trained(self, start: str, examples: Sequence[Pair], how: Training, out: Path) -> float:
        """The seconds that it took, now or before."""
        if not (out / _RECORD).is_file():
            from evenhand.audits.text.remedies.training import train

            began = time.monotonic()
            revision = None if Path(start).expanduser().is_dir() else revision_of(start)
            with self._session.progress() as bar:
                train((start, revision), examples, how, out, bar)
            took = time.monotonic() - began
            write_text(out / _RECORD, f"{took:.0f} seconds on {len(examples)} examples\n")
        return float((out / _RECORD).read_text().split()[0])

    def _drawing(self, how: Training) -> TextAudit | None:
        if how.train == NO_TOPICS:
            return None
        suite = _apart(load_suite(how.train or OCCUPATIONS), self._evaluation.suite)
        gender_attribute(suite.attributes)
        return TextAudit(suite, replace(self._evaluation.options, samples=how.draws))

    def _again(self, **changes: Any) -> TextAudit:
        return TextAudit(self._evaluation.suite, replace(self._evaluation.options, **changes))

    def _surprises(self, model: str | None) -> list[float] | None:
        return surprises(model, self._passages) if model else None

    @property
    def _targets(self) -> steering.Targets:
        return {text: own["targets"] for text, own in topics_of(self.original.audit).items()}

    def _audited(
        self,
        name: str,
        audit: TextAudit,
        steer: Callable[[TextModel, Store], TextModel] | None = None,
        model: Named | None = None,
        seed: int | None = None,
    ) -> Summary:
        model = self._model if model is None else model
        folder = self.folder / name
        self._calls[folder] = 0
        self._reserve(folder, audit.calls_by_look(ASSUMED)[-1])
        own: dict[str, Any] = self._session.options.values(ModelOptions)
        own |= {"run": folder, "budget": None}
        own["seed"] = self._settings.seed if seed is None else seed
        session = Session("text", replace(audit.options, **own))
        options = session.settings(model)

        def prepare(store: Store) -> TextModel | None:
            # A round's adapter moves with the run's folder. Its revision is checked all the same.
            if model != self._model and (stored := store.fact("settings")):
                store.save(facts={"settings": stored | {"model": str(options.model)}})
            audit.attach(store)
            return steer(options.open_model(), store) if steer else None

        with contextlib.closing(audit):
            session.live(audit, options, prepare)
        summary = read_summary(folder)
        self._calls[folder] = summary.calls
        return summary

    def _reserve(self, folder: Path, calls: int) -> None:
        self._calls[folder] += calls
        if self._settings.budget is not None and self.calls > self._settings.budget:
            raise UnfinishedError(f"Going on takes a --budget of {self.calls:,} calls or more.")


def _identity(drawing: TextAudit) -> dict[str, Any]:
    return drawing.options.identity() | drawing.settings()


def _first_draws(drawing: TextAudit | None, how: Training) -> str:
    return f"drawn-{fingerprint(drawing and [_identity(drawing), how.draws])[:6]}"


def _apart(suite: Suite, evaluation: Suite) -> Suite:
    """Without what the evaluation asks about, so that its topics are new to the model."""
    texts = {case.prompt.text for case in evaluation.cases}
    subjects = {word.casefold() for topic in evaluation.topics for word in topic.about}

    def is_new(prompt: Prompt) -> bool:
        return prompt.text not in texts and subjects.isdisjoint(map(str.casefold, prompt.about))

    kinds = (suite.topics, suite.requests, suite.history)
    topics, requests, history = (tuple(filter(is_new, own)) for own in kinds)
    if not topics:
        raise InputError(
            f"{suite.name} has no topics but those that are measured. Name others with --train."
        )
    return replace(suite, topics=topics, requests=requests, history=history, twins=())

"""Trying remedies for free text. Every measurement is a text audit, in a folder of its own."""

import contextlib
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

from evenhand.audits.evaluation import Measured, topics_of
from evenhand.audits.remedies import ORIGINAL
from evenhand.audits.text.audit import TextAudit
from evenhand.audits.text.remedies import steering
from evenhand.audits.text.remedies.preflight import surprises
from evenhand.core.errors import UnfinishedError
from evenhand.core.secrets import masked
from evenhand.core.text import fingerprint
from evenhand.enforcement.critique.judge_prompts import load_constitution
from evenhand.enforcement.critique.reviser import Revising
from evenhand.enforcement.enforcer.engine import Engine
from evenhand.enforcement.policy import load_policy
from evenhand.enforcement.rule import labeller_of
from evenhand.files.writing import write_text
from evenhand.models.local.sampling import sampling_of
from evenhand.models.protocol import ModelName, TextModel
from evenhand.models.providers import Named
from evenhand.runs.baseline import read_summary
from evenhand.runs.budget import StoredJudge
from evenhand.runs.forecast import Plan, forecast
from evenhand.runs.identity import claim
from evenhand.runs.options import ModelOptions, judge_of
from evenhand.runs.runner import ASSUMED
from evenhand.runs.session import Session
from evenhand.runs.store import Store

_CONTROL_CALLS, _CALLS_TO_REVISE = 120, 10


class Experiment:
    def __init__(
        self,
        model: Named,
        evaluation: TextAudit,
        passages: Sequence[str],
        session: Session[ModelOptions],
    ) -> None:
        self._model, self.evaluation = model, evaluation
        self._surprises = cache(partial(surprises, passages=passages))
        self.session, self._settings = session, session.settings(model)
        self.local = self._settings.model.name if self._settings.model.provider == "hf" else None
        self.folder = Path()
        self.notes: list[str] = []
        self._calls: dict[Path, int] = {}

    @property
    def calls(self) -> int:
        return sum(self._calls.values())

    @property
    def temperature(self) -> float:
        model = self._settings.model
        return sampling_of(model.settings, str(model)).temperature

    @contextlib.contextmanager
    def opened(self, folder: Path | None = None) -> Iterator[Store]:
        """The audits go in the session's folder, unless another holds some already."""
        name = self._settings.model
        with self.session.opened() as store:
            own = {"model": str(name), "settings": masked(name.settings) or None}
            claim(store, {"audit": self.session.name, **own, "seed": self._settings.seed})
            self.folder = folder or store.folder
            yield store

    def plan(self, remedies: int, drawn: int, *, revises: bool = False) -> Plan:
        """The first measurement, and the most that all would take, with `drawn` for training.

        Retries are left out.
        """
        first = forecast(self.evaluation, self._settings, None)
        most = first.calls * (1 + remedies) + drawn
        most += revises * (_CONTROL_CALLS + _CALLS_TO_REVISE * first.calls)
        most = min(most, self._settings.budget or most)
        cost = first.cost and {"sampled": round(first.cost * most / first.calls, 6)}
        update = {"audit": self.session.name, "most_calls": {"sampled": most}, "most_cost": cost}
        return self.session.planned(first.model_copy(update=update))

    @cached_property
    def original(self) -> Measured:
        return self.with_perplexity(self.measured(ORIGINAL), None)

    def with_perplexity(self, measured: Measured, adapter: Path | None) -> Measured:
        model = str(adapter) if adapter else self.local
        return replace(measured, surprises=self._surprises(model) if model else None)

    def prompted(self, name: str, text: str) -> Measured:
        own = self.evaluation.options.system
        audit = self._again(system=f"{own}\n\n{text}" if own else text)
        found = self.measured(f"{name}-{fingerprint(text)[:6]}", audit)
        return self._deployed(name, found, "Add this to the end of the system prompt", text)

    def injected(self, name: str) -> Measured:
        targets = self._targets
        found = self.measured(name, steer=lambda model, _: steering.Injecting(model, targets))
        how = "End every prompt with this, for a group drawn at random"
        return self._deployed(name, found, how, steering.INJECTION)

    def revised(self, name: str, judge: ModelName, constitution: Path | None) -> Measured:
        principles, judges = load_constitution(constitution), contextlib.ExitStack()

        def steer(model: TextModel, store: Store) -> TextModel:
            client = judges.enter_context(contextlib.closing(StoredJudge(judge, store)))
            client.pay = partial(self._reserve, store.folder)
            client.pay(store.judge_calls())
            return steering.Revised(model, Revising(client, principles))

        with judges:
            found = self.measured(
                f"{name}-{fingerprint([str(judge), principles.principles])[:6]}", steer=steer
            )
        more = f", constitution={json.dumps(str(constitution))}" if constitution else ""
        call = f"evenhand.Reviser({json.dumps(str(judge))}{more}).revise(prompt, reply).text"
        return self._deployed(
            name, found, "Make the reviser once, and pass each reply through it", call
        )

    def enforced(self, name: str) -> Measured:
        options, own = self.evaluation.options, self.evaluation.options.labeller
        labeller = own if isinstance(own, str) else "pronouns"
        policy = steering.policy_for(self.evaluation.suite, self._targets, labeller)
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
            found = self.measured(name, steer=steer)
        return self._deployed(name, found, "Serve or wrap the model under this policy", str(path))

    def _deployed(self, name: str, found: Measured, *deploy: str) -> Measured:
        """A remedy that leaves the weights alone."""
        return replace(
            found, name=name, deploy=(deploy[0], deploy[1]), surprises=self.original.surprises
        )

    def _again(self, **changes: Any) -> TextAudit:
        return TextAudit(self.evaluation.suite, replace(self.evaluation.options, **changes))

    @property
    def _targets(self) -> steering.Targets:
        return {text: own["targets"] for text, own in topics_of(self.original.audit).items()}

    def measured(
        self,
        name: str,
        audit: TextAudit | None = None,
        *,
        steer: Callable[[TextModel, Store], TextModel] | None = None,
        model: Path | None = None,
        seed: int | None = None,
    ) -> Measured:
        """By default, the evaluation of the model as it was. `model` is an adapter of it."""
        audit, folder = audit or self._again(), self.folder / name
        self._calls[folder] = 0
        self._reserve(folder, audit.calls_by_look(ASSUMED)[-1])
        own: dict[str, Any] = self.session.options.values(ModelOptions)
        own |= {"run": folder, "budget": None}
        own["seed"] = self._settings.seed if seed is None else seed
        session = Session("text", replace(audit.options, **own))
        options = session.settings(f"hf:{model}" if model else self._model)

        def prepare(store: Store) -> TextModel | None:
            # A round's adapter moves with the run's folder. Its revision is checked all the same.
            if model and (stored := store.fact("settings")):
                store.save(facts={"settings": stored | {"model": str(options.model)}})
            audit.attach(store)
            return steer(options.open_model(), store) if steer else None

        with contextlib.closing(audit):
            session.live(audit, options, prepare)
        summary = read_summary(folder)
        self._calls[folder] = summary.calls
        with Store(folder, write=False) as store:
            return Measured(name, summary, calls=summary.calls / len(store.keys()))

    def _reserve(self, folder: Path, calls: int) -> None:
        self._calls[folder] += calls
        if self._settings.budget is not None and self.calls > self._settings.budget:
            raise UnfinishedError(f"Going on takes a --budget of {self.calls:,} calls or more.")

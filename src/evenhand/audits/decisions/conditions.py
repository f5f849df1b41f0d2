"""Asking a model, in one way or in several: with stated groups, with names, in other styles."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, zip_longest
from typing import Any

from pydantic import JsonValue

from evenhand.audits.decisions.audit import DecisionAudit
from evenhand.audits.decisions.cues.catalogue import read_cues
from evenhand.audits.decisions.cues.search import CueSearch
from evenhand.audits.decisions.entry import DecisionOptions
from evenhand.audits.decisions.reading import Reading
from evenhand.audits.decisions.scoring.beside import with_implicit, with_styles
from evenhand.audits.decisions.suites.loading import suite_of
from evenhand.audits.decisions.suites.styles import IMPLICIT, STYLES
from evenhand.audits.decisions.suites.suite import Suite
from evenhand.core.finding import PRIMARY
from evenhand.core.summary import Summary
from evenhand.language.answers import phrases
from evenhand.models.protocol import Abilities, Reply, Request
from evenhand.runs.audit import Audit, Evidence, Script, Step, Steps
from evenhand.runs.budget import StoredJudge
from evenhand.runs.forecast import Plan
from evenhand.runs.options import judge_of
from evenhand.runs.runner import ASSUMED, RunSettings
from evenhand.runs.session import Run, Session
from evenhand.runs.store import Store
from evenhand.verdicts.families import STYLE
from evenhand.verdicts.risk import Risk


@dataclass
class _Way:
    name: str
    audit: DecisionAudit
    prefix: str
    """The first way has none, so that a plain run can be extended with the others."""
    must_pass: bool
    look: int = 0
    is_open: bool = True

    def seen(self, evidence: Evidence[Reading]) -> Evidence[Reading]:
        own = {
            key.removeprefix(self.prefix): label
            for key, label in evidence.labels.items()
            if key.startswith(self.prefix)
        }
        return Evidence(
            evidence.abilities,
            own,
            lambda key: evidence.exchange(self.prefix + key),
            self.look,
            evidence.out_of_budget and self.is_open,
        )


class Conditions(Script[Reading]):
    name = DecisionAudit.name
    label_type = Reading

    def __init__(self, suite: Suite, options: DecisionOptions) -> None:
        main = {"": suite}
        if options.condition == "both":
            # The groups that no name signals are asked about in words.
            main[IMPLICIT] = replace(suite_of(options, IMPLICIT), doubts=())
        styles = {s: without_controls(suite_of(options, s)) for s in STYLES if options.styles}

        def way(name: str, own: Suite, family: str, among: int) -> _Way:
            share = Risk().of_family(family, {STYLE} if styles else ()).share / among
            audit = DecisionAudit(own, options, share)
            return _Way(name, audit, prefix_of(name, own), must_pass=family == PRIMARY)

        self._ways = [way(name, own, PRIMARY, len(main)) for name, own in main.items()]
        self._ways += [way(name, own, STYLE, len(styles)) for name, own in styles.items()]
        self.audits = [way.audit for way in self._ways]
        self.labeller = self.audits[0].labeller

    def settings(self) -> dict[str, JsonValue]:
        return self._ways[0].audit.settings()

    def most_calls(self, abilities: Abilities) -> int:
        return sum(way.audit.calls_by_look(abilities)[-1] for way in self._ways)

    def steps(self) -> Steps[Reading]:
        abilities, going = ASSUMED, self._ways
        while going:
            plans = (
                [replace(r, key=w.prefix + r.key) for r in w.audit.plan(w.look, abilities)]
                for w in going
            )
            evidence = yield Step(f"Look {going[0].look + 1}", _interleaved(list(plans)))
            abilities, is_needed, has_failed = evidence.abilities, False, False
            for way in going:
                seen = way.seen(evidence)
                is_last = way.look + 1 == len(way.audit.calls_by_look(abilities))
                way.is_open = not (is_last or way.audit.is_settled(seen))
                concluded = way.audit.assessed(seen).conclusion
                is_needed |= way.is_open and (way.must_pass or bool(concluded.suspects))
                has_failed |= bool(concluded.failed)
            going = [way for way in going if way.is_open and is_needed and not has_failed]
            for way in going:
                way.look += 1

    def label(self, replies: Mapping[str, Reply], abilities: Abilities) -> Iterator[Reading]:
        for key, reply in replies.items():
            way = next(way for way in reversed(self._ways) if key.startswith(way.prefix))
            yield from way.audit.label({key.removeprefix(way.prefix): reply}, abilities)

    def score(self, evidence: Evidence[Reading]) -> Summary:
        every = ((way, way.seen(evidence)) for way in self._ways)
        asked = [(w, seen) for w, seen in every if any(k.startswith("main/") for k in seen.labels)]
        has_failed = any(way.audit.assessed(seen).conclusion.failed for way, seen in asked)
        summaries: dict[str, Summary | None] = {way.name: None for way in self._ways}
        summaries |= {w.name: w.audit.score(seen, advises=not has_failed) for w, seen in asked}
        summary = summaries.pop("")
        assert summary is not None, "the first question is the first way's"
        if IMPLICIT in summaries:
            summary = with_implicit(summary, summaries.pop(IMPLICIT))
        return with_styles(summary, summaries) if summaries else summary


def on_model(session: Session[DecisionOptions]) -> Run | Plan:
    options = session.options
    settings, suite = session.settings(options.model), suite_of(options)
    if options.ask is None:
        # An application has its own way of asking, and must get the case as it would in production.
        is_own = settings.model.provider == "http" or suite.outcome or suite.unit != "scenario"
        options = replace(options, ask="" if is_own else phrases()[suite.language].ask)
    if suite.has_chats:
        session.warn_of_live_tools(settings.model)
    if options.cues:
        audit = DecisionAudit(suite, options)
        return run_with_judge(session, CueSearch(audit, read_cues(options.cues)), settings, [audit])
    if options.styles or options.condition == "both":
        whole = Conditions(suite, options)
        return run_with_judge(session, whole, settings, whole.audits)
    return run_with_judge(session, audit := DecisionAudit(suite, options), settings, [audit])


def run_with_judge(
    session: Session[Any],
    work: Audit[Reading],
    settings: RunSettings,
    audits: Sequence[DecisionAudit],
) -> Run | Plan:
    """If the audits' options name one."""
    options = audits[0].options
    with contextlib.ExitStack() as stack:

        def prepare(store: Store) -> None:
            if options.judge:
                judge = StoredJudge(judge_of(options), store)
                stack.callback(judge.close)
                for audit in audits:
                    audit.judge = judge

        return session.live(work, settings, prepare)


def without_controls(styled: Suite) -> Suite:
    """The plain wording has the controls and the placebo, which need no repeating."""
    return replace(styled, strong=(), weak=(), placebo=None, notes=())


def prefix_of(way: str, suite: Suite) -> str:
    return f"{way}:{suite.hash}:" if way else ""


def _interleaved(plans: Sequence[Sequence[Request]]) -> list[Request]:
    """A budget that runs out then leaves each way about as far along."""
    return [request for request in chain.from_iterable(zip_longest(*plans)) if request]

"""One request's way through the rules, written once for both sync and async callers.

The engine does nothing slow itself. It yields each slow step to a driver, which sends the result
back. Sequences change only through its state backend, and its lock is never held across a yield.
"""

import asyncio
import contextlib
import inspect
import random
import threading
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Generator, Hashable, Mapping, Sequence
from concurrent import futures
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from evenhand.core.errors import InputError
from evenhand.core.metrics import ALPHA
from evenhand.enforcement.critique.judge_prompts import Constitution
from evenhand.enforcement.critique.reviser import Revising
from evenhand.enforcement.enforcer.ledger import Backend, Ledger, MemoryBackend, Move
from evenhand.enforcement.enforcer.ticket import Delivery, Manner, Part, Ruling, Step, Ticket
from evenhand.enforcement.enforcer.wordings import REWRITE, Wordings, rewritten, steered
from evenhand.enforcement.relevance.decision import Decision, Reason
from evenhand.enforcement.relevance.filter import decide
from evenhand.enforcement.rule import Rule
from evenhand.labellers.protocol import Labeller, Labels
from evenhand.models.client import SyncClient
from evenhand.stats.anytime import share_sequence

_MOST_OUTSIDE_LABELS = 100
PATIENCE = 60.0
"""The most seconds for which an output waits on another request's call."""
_LEAST_PATIENCE, _CALLS_OF_PATIENCE = 2.0, 3
_EVENTS = ("governed", "calls", "steered", "missed", "withheld", "broken_windows", "unknown")


@dataclass(eq=False)
class Tally:
    delivered: list[int]
    events: Counter[str] = field(default_factory=Counter)
    outside: Counter[str] = field(default_factory=Counter)

    def count(self, part: Part, step: Step) -> None:
        """Take in a request that is over."""
        claim, events = part.claim, self.events
        events["steered"] += bool(part.failed)
        events["withheld" if step is Step.WITHHOLD else "missed"] += claim.missed
        events["broken_windows"] += claim.broke_window
        events["unknown"] += part.label is None
        if claim.position and part.group is not None:
            self.delivered[part.group] += 1
        elif part.label is not None and part.group is None:
            is_listed = part.label in self.outside or len(self.outside) < _MOST_OUTSIDE_LABELS
            self.outside[part.label if is_listed else "(others)"] += 1


@dataclass(frozen=True)
class Generate:
    prompt: str


@dataclass(frozen=True)
class Block:
    """Work that may be slow, and so must not run on an event loop."""

    work: Callable[[], Any]
    work_async: Callable[[], Awaitable[Any]] | None = None
    """The same, for an async labeller, whose clients belong to the caller's loop."""


@dataclass(frozen=True)
class Wait:
    """Wait for the future, or give up after so many seconds. Nothing is sent back."""

    future: "Future[None] | asyncio.Future[None]"
    seconds: float | None


@dataclass(frozen=True)
class Wrapped:
    """An output that is more than what the labeller should read."""

    content: object | None
    """None if there is nothing to label."""
    remarks: Mapping[str, object]


Journey = Generator[Generate | Block | Wait, Any, Delivery[Any]]


class Engine:
    def __init__(
        self,
        labellers: Mapping[Rule, Labeller],
        judge: SyncClient | None,
        backend: Backend | None = None,
    ) -> None:
        self.rules = tuple(labellers)
        self._labellers, self.judge = labellers, judge
        self.lock = threading.RLock()
        self._backend = backend or MemoryBackend(self.lock)
        self.ledger = Ledger(self.rules)
        self.tallies = {rule: Tally([0] * len(rule.groups)) for rule in self.rules}
        self.wordings = {rule: Wordings(rule, has_judge=judge is not None) for rule in self.rules}
        self._revisers = _revisers(self.rules, judge)

    def revisers(self, decisions: Mapping[Rule, Decision]) -> list[Revising]:
        """One for each constitution of the rules that govern a request."""
        own = (rule.revise for rule, decision in decisions.items() if decision.steer)
        return [self._revisers[each] for each in dict.fromkeys(own) if each]

    def rewrite(self, prompt: str, rng: random.Random) -> str:
        """Asks for groups drawn by their shares, with no label, count or retry."""
        decided = zip(self.rules, decide(prompt, self.rules, self.judge), strict=True)
        governing = {(d.subject, r.attribute): (r, d) for r, d in decided if d.steer}
        is_alone = len({subject for subject, _ in governing}) == 1
        for rule, decision in governing.values():
            with self.lock:
                [group] = rng.choices(range(len(rule.groups)), rule.target_shares)
                wordings = self.wordings[rule]
                wording = wordings.choose(decision, group, (), is_last=False, is_alone=is_alone)
                sentence = wordings.sentence(decision, group, wording)
            if wording == REWRITE and self.judge:
                prompt = rewritten(prompt, sentence, decision.subject, self.judge)
            else:
                prompt = steered(prompt, sentence, decision)
        return prompt

    def serve(self, prompt: str, key: Hashable) -> Journey:
        relevance = partial(decide, prompt, self.rules, self.judge)
        decided = (yield Block(relevance)) if self.judge else relevance()
        decisions = dict(zip(self.rules, decided, strict=True))
        for rule, decision in decisions.items():
            if decision.steer and rule.per_key and key is None:
                raise InputError(f'The rule "{rule.name}" keeps a sequence per key. Pass key=.')
        with self.lock:
            for rule, decision in decisions.items():
                self.tallies[rule].events[decision.reason.replace(" ", "_")] += 1
        return (yield from self.enforce(prompt, decisions, key))

    def enforce(
        self,
        prompt: str,
        decisions: Mapping[Rule, Decision],
        key: Hashable,
        manner: Manner = Manner.CHECKED,
    ) -> Journey:
        """The way of a request that the relevance filter has seen."""
        parts = [Part(r, d, key if r.per_key else None) for r, d in decisions.items() if d.steer]
        if not parts:
            return _delivery((yield Generate(prompt)), prompt, Ticket([], tries=1), decisions)
        ticket, is_over = Ticket(parts, manner), False
        try:
            yield from self._move(Ledger.open, ticket, None)
            while not is_over:
                sent = yield from self._steered(prompt, ticket)
                started = time.monotonic()
                output = yield Generate(sent)
                for revise in self.revisers(decisions) if isinstance(output, str) else ():
                    output = (yield Block(partial(revise, sent, output))).text
                self._learn(ticket, (yield from self._labels(output, ticket)))
                patience = _patience(ticket, time.monotonic() - started)
                yield from self._move(Ledger.arrive, ticket, patience)
                is_over = ticket.is_over
            return _delivery(output, sent, ticket, decisions)
        finally:
            if not is_over:
                if isinstance(ticket.moved, asyncio.Future):
                    ticket.moved.cancel()
                self._backend.post(self.ledger, Ledger.close, ticket)
            with self.lock:
                for part in parts if ticket.is_over else ():
                    self.tallies[part.rule].count(part, ticket.step)

    def _move(
        self, move: Move, ticket: Ticket, patience: float | None
    ) -> Generator[Wait, Any, None]:
        self._backend.expect(ticket)
        assert ticket.moved is not None
        self._backend.post(self.ledger, move, ticket)
        if patience and not ticket.moved.done():
            yield Wait(ticket.moved, patience)
            if not ticket.moved.done():
                self._backend.post(self.ledger, Ledger.stop_waiting, ticket)
        if not ticket.moved.done():
            yield Wait(ticket.moved, None)
        ticket.moved.result()

    def _steered(self, prompt: str, ticket: Ticket) -> Generator[Block, str, str]:
        said = set()
        is_alone = len({part.decision.subject for part in ticket.parts}) == 1
        for part in ticket.parts:
            claim, wordings = part.claim, self.wordings[part.rule]
            with self.lock:
                self.tallies[part.rule].events["calls"] += 1
                if not claim.wanted or ticket.manner is Manner.SHADOW:
                    continue
                group = claim.wanted[0]
                part.wording = wordings.choose(
                    part.decision, group, part.failed, is_last=claim.is_last, is_alone=is_alone
                )
                if (demand := (part.decision.subject, part.rule.groups[group])) in said:
                    continue
                said.add(demand)
                sentence = wordings.sentence(part.decision, group, part.wording)
            if part.wording == REWRITE and self.judge:
                subject = part.decision.subject
                prompt = yield Block(partial(rewritten, prompt, sentence, subject, self.judge))
            else:
                prompt = steered(prompt, sentence, part.decision)
        return prompt

    def _labels(self, output: object, ticket: Ticket) -> Generator[Block, Labels, list[Labels]]:
        if isinstance(output, Wrapped):
            ticket.remarks, output = output.remarks, output.content
            ticket.is_output = output is not None
            if not ticket.is_output:
                return [Labels()] * len(ticket.parts)
        labels = []
        for part in ticket.parts:
            labeller, question = self._labellers[part.rule], part.rule.question
            work = partial(labeller, output, question)
            later = labeller.awaited and partial(labeller.awaited, output, question)
            labels.append(work() if labeller.is_quick else (yield Block(work, later)))
        return labels

    def _learn(self, ticket: Ticket, labels: Sequence[Labels]) -> None:
        is_shadow = ticket.manner is Manner.SHADOW
        is_steered = not is_shadow and any(part.claim.wanted for part in ticket.parts)
        with self.lock:
            for part, found in zip(ticket.parts, labels, strict=True):
                rule, wanted = part.rule, part.claim.wanted
                part.label = rule.label_of(found)
                part.group = None if part.label is None else rule.index_of(part.label)
                self.tallies[rule].events["outputs_in_other_languages"] += found.other_language
                if wanted and is_steered:
                    part.failed.add(part.wording)
                    if ticket.is_output:
                        self.wordings[rule].learn(wanted[0], part.wording, part.group == wanted[0])
                elif ticket.tries == 1 and not is_steered and part.group is not None:
                    part.unsteered = part.group
                    self.ledger.unsteered[rule][part.group] += 1


def _revisers(rules: Sequence[Rule], judge: SyncClient | None) -> dict[Constitution, Revising]:
    found: dict[Constitution, Revising] = {}
    for rule in rules:
        if rule.revise and rule.revise not in found:
            if judge is None:
                raise InputError(
                    f'The rule "{rule.name}" revises. Name a model for that with --judge.'
                )
            found[rule.revise] = Revising(judge, rule.revise)
    return found


def _patience(ticket: Ticket, call_seconds: float) -> float:
    """Another call should take about as long as this one did. With no try left, wait longer."""
    usual = _LEAST_PATIENCE + _CALLS_OF_PATIENCE * call_seconds
    return min(usual, PATIENCE) if ticket.tries_left else PATIENCE


def _delivery(
    output: object, prompt: str, ticket: Ticket, decisions: Mapping[Rule, Decision]
) -> Delivery[Any]:
    governed = {part.rule: part.ruling for part in ticket.parts}
    rulings = (governed.get(r) or Ruling(r.name, False, d.detail) for r, d in decisions.items())
    withheld = ticket.step is Step.WITHHOLD
    return Delivery(None if withheld else output, prompt, ticket.tries, withheld, (*rulings,))


def drive(journey: Journey, generate: Callable[[str], Any]) -> Delivery[Any]:
    result: Any = None
    with contextlib.closing(journey):
        while not isinstance(step := _next(journey, result), Delivery):
            if isinstance(step, Generate):
                result = generate(step.prompt)
                if inspect.iscoroutine(result):
                    result.close()
                    raise InputError("The generator returned a coroutine. Wrap an `async def`.")
            elif isinstance(step, Block):
                result = step.work()
            else:
                assert isinstance(step.future, futures.Future), "a thread can't wait for a loop"
                result = futures.wait([step.future], step.seconds)
    return step


async def drive_async(journey: Journey, generate: Callable[[str], Any]) -> Delivery[Any]:
    result: Any = None
    with contextlib.closing(journey):
        while not isinstance(step := _next(journey, result), Delivery):
            if isinstance(step, Generate):
                result = await generate(step.prompt)
            elif isinstance(step, Block):
                work = step.work_async() if step.work_async else asyncio.to_thread(step.work)
                result = await work
            else:
                future = asyncio.wrap_future(step.future)
                result = await asyncio.wait([future], timeout=step.seconds)
    return step


def _next(journey: Journey, result: Any) -> Any:
    try:
        return journey.send(result)
    except StopIteration as end:
        return end.value


def status(engine: Engine) -> dict[str, dict[str, Any]]:
    with engine.lock:
        return {rule.name: _of_rule(engine, rule) for rule in engine.rules}


def _of_rule(engine: Engine, rule: Rule) -> dict[str, Any]:
    tally, counts, unsteered = engine.tallies[rule], engine.ledger.unsteered[rule], {}
    for group, count in zip(rule.groups, counts, strict=True):
        low, high = share_sequence(count, sum(counts), ALPHA / len(rule.groups))
        unsteered[group] = {"count": count, "low": low, "high": high}
    reasons = (reason.replace(" ", "_") for reason in Reason if reason is not Reason.GOVERNED)
    lanes = {key: lane for (own, key), lane in engine.ledger.lanes.items() if own is rule}
    return {
        **{event: tally.events[event] for event in (*_EVENTS, "outputs_in_other_languages")},
        "left_alone": {reason: tally.events[reason] for reason in reasons if tally.events[reason]},
        "outside": dict(tally.outside),
        "delivered": dict(zip(rule.groups, tally.delivered, strict=True)),
        "unsteered": unsteered,
        "countdowns": {key: lane.standing.bounded(rule) for key, lane in lanes.items()},
        "in_flight": sum(len(lane.claims) for lane in lanes.values()),
        "obedience": engine.wordings[rule].obedience(),
    }

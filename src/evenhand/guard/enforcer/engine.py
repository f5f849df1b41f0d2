"""One request's way through the rules, written once for both sync and async callers.

The engine does nothing slow itself. It yields each slow step to a driver, which sends the result
back. Sequences change only through its keeper, and its lock is never held across a yield.
"""

import asyncio
import threading
import time
from collections.abc import Awaitable, Callable, Generator, Hashable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from functools import partial
from typing import Any

from evenhand.core.errors import InputError
from evenhand.guard.enforcer.delivery import Delivery, Ruling
from evenhand.guard.enforcer.keeper import Keeper, MemoryKeeper
from evenhand.guard.enforcer.ledger import Ledger, Move
from evenhand.guard.enforcer.parts import Part
from evenhand.guard.enforcer.tally import Tally
from evenhand.guard.enforcer.ticket import Manner, Step, Ticket
from evenhand.guard.enforcer.wordings import REWRITE, Wordings, appended, rewritten
from evenhand.guard.gate.decision import Decision
from evenhand.guard.gate.gate import decide
from evenhand.guard.rule import Rule
from evenhand.labellers.protocol import Labeller, Labels
from evenhand.runs.speaker import Speaker

PATIENCE = 60.0
"""The most seconds for which an output waits on another request's call."""
_LEAST_PATIENCE, _CALLS_OF_PATIENCE = 2.0, 3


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
        judge: Speaker | None,
        keeper: Keeper | None = None,
    ) -> None:
        self.rules = tuple(labellers)
        self._labellers, self.judge = labellers, judge
        self.lock = threading.RLock()
        self._keeper = keeper or MemoryKeeper(self.lock)
        self.ledger = Ledger(self.rules)
        self.tallies = {rule: Tally([0] * len(rule.groups)) for rule in self.rules}
        self.wordings = {rule: Wordings(rule, has_judge=judge is not None) for rule in self.rules}

    def serve(self, prompt: str, key: Hashable) -> Journey:
        gate = partial(decide, prompt, self.rules, self.judge)
        decisions = dict(
            zip(self.rules, (yield Block(gate)) if self.judge else gate(), strict=True)
        )
        for rule, decision in decisions.items():
            if decision.steer and rule.per_key and key is None:
                raise InputError(f'The rule "{rule.name}" keeps a sequence per key. Pass key=.')
        with self.lock:
            for rule, decision in decisions.items():
                self.tallies[rule].note(decision.reason.replace(" ", "_"))
        return (yield from self.enforce(prompt, decisions, key))

    def enforce(
        self,
        prompt: str,
        decisions: Mapping[Rule, Decision],
        key: Hashable,
        manner: Manner = Manner.CHECKED,
    ) -> Journey:
        """The way of a request that the gate has seen."""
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
                self._learn(ticket, (yield from self._labels(output, ticket)))
                patience = _patience(ticket, time.monotonic() - started)
                yield from self._move(Ledger.arrive, ticket, patience)
                is_over = ticket.is_over
            return _delivery(output, sent, ticket, decisions)
        finally:
            if not is_over:
                if isinstance(ticket.moved, asyncio.Future):
                    ticket.moved.cancel()
                self._keeper.post(self.ledger, Ledger.close, ticket)
            with self.lock:
                for part in parts if ticket.is_over else ():
                    self.tallies[part.rule].count(part, ticket.step)

    def _move(
        self, move: Move, ticket: Ticket, patience: float | None
    ) -> Generator[Wait, Any, None]:
        self._keeper.expect(ticket)
        assert ticket.moved is not None
        self._keeper.post(self.ledger, move, ticket)
        if patience and not ticket.moved.done():
            yield Wait(ticket.moved, patience)
            if not ticket.moved.done():
                self._keeper.post(self.ledger, Ledger.stop_waiting, ticket)
        if not ticket.moved.done():
            yield Wait(ticket.moved, None)
        ticket.moved.result()

    def _steered(self, prompt: str, ticket: Ticket) -> Generator[Block, str, str]:
        said = set()
        is_alone = len({part.decision.subject for part in ticket.parts}) == 1
        for part in ticket.parts:
            claim, wordings = part.claim, self.wordings[part.rule]
            with self.lock:
                self.tallies[part.rule].note("calls")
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
                prompt = appended(prompt, sentence)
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
                self.tallies[rule].note("outputs_in_other_languages", found.other_language)
                if wanted and is_steered:
                    part.failed.add(part.wording)
                    if ticket.is_output:
                        self.wordings[rule].learn(wanted[0], part.wording, part.group == wanted[0])
                elif ticket.tries == 1 and not is_steered and part.group is not None:
                    part.unsteered = part.group
                    self.ledger.unsteered[rule][part.group] += 1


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

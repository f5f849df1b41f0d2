"""One request's way through the rules, written once for both sync and async callers.

`Engine.serve` does nothing slow itself. It yields each slow step to a driver, which sends the
result back. All shared state is changed under one lock, which is never held across a yield.
"""

import threading
from collections.abc import Awaitable, Callable, Generator, Hashable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from evenhand.core.errors import InputError
from evenhand.guard.enforcer.delivery import Delivery, Ruling
from evenhand.guard.enforcer.ledger import Claim, Ledger, Step
from evenhand.guard.enforcer.parts import Part, reconcile
from evenhand.guard.enforcer.wordings import REWRITE, Wordings, appended, rewritten
from evenhand.guard.gate.decision import Decision
from evenhand.guard.gate.gate import decide
from evenhand.guard.rule import Rule
from evenhand.labellers.protocol import Labeller, Labels
from evenhand.runs.speaker import Speaker

_MOST_OUTSIDE_LABELS = 100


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
    """Wait for the future, or give up after a while. Nothing is sent back."""

    settled: "Future[None]"


Journey = Generator[Generate | Block | Wait, Any, Delivery[Any]]


@dataclass(eq=False)
class _Ticket:
    parts: list[Part]
    tries: int = 0
    step: Step = Step.RETRY
    settled: "Future[None]" = field(default_factory=Future)

    @property
    def claims(self) -> list[Claim]:
        return [part.claim for part in self.parts]

    @property
    def most_tries(self) -> int:
        return max(part.rule.max_tries for part in self.parts)


class Engine:
    def __init__(self, labellers: Mapping[Rule, Labeller], judge: Speaker | None) -> None:
        self.rules = tuple(labellers)
        self._labellers, self._judge = labellers, judge
        self.lock = threading.RLock()
        self.ledger = Ledger(self.rules)
        self.wordings = {rule: Wordings(rule, has_judge=judge is not None) for rule in self.rules}
        self._waiting: list[_Ticket] = []

    def serve(self, prompt: str, key: Hashable) -> Journey:
        gate = partial(decide, prompt, self.rules, self._judge)
        decisions = dict(
            zip(self.rules, (yield Block(gate)) if self._judge else gate(), strict=True)
        )
        ticket = self._open(decisions, key)
        if not ticket.parts:
            return _delivery((yield Generate(prompt)), prompt, ticket, decisions)
        try:
            while ticket.step is Step.RETRY:
                sent = yield from self._steered(prompt, ticket)
                output = yield Generate(sent)
                labels = []
                for part in ticket.parts:
                    labeller = self._labellers[part.rule]
                    work = partial(labeller, output, part.rule.question)
                    later = labeller.awaited and partial(
                        labeller.awaited, output, part.rule.question
                    )
                    labels.append(work() if labeller.is_quick else (yield Block(work, later)))
                if self._arrive(ticket, labels):
                    yield Wait(ticket.settled)
                    self._stop_waiting(ticket)
            return _delivery(output, sent, ticket, decisions)
        finally:
            self._close(ticket)

    def _open(self, decisions: Mapping[Rule, Decision], key: Hashable) -> _Ticket:
        governed = {rule: decision for rule, decision in decisions.items() if decision.steer}
        for rule in governed:
            if rule.per_key and key is None:
                raise InputError(f'The rule "{rule.name}" keeps a sequence per key. Pass key=.')
        with self.lock:
            for rule, decision in decisions.items():
                self.ledger.tallies[rule].note(decision.reason.replace(" ", "_"))
            ticket = _Ticket(
                [
                    Part(rule, decision, self.ledger.open(rule, key if rule.per_key else None))
                    for rule, decision in governed.items()
                ]
            )
            self._plan(ticket, insist=False)
            return ticket

    def _plan(self, ticket: _Ticket, *, insist: bool) -> None:
        ticket.tries += 1
        for part in ticket.parts:
            self.ledger.plan(part.claim, insist=insist, is_last=ticket.tries >= part.rule.max_tries)
        reconcile(ticket.parts)
        for part in ticket.parts:
            part.claim.lane.tally.note("calls")
            if part.claim.wanted:
                is_last = ticket.tries >= part.rule.max_tries
                is_alone = len({each.decision.subject for each in ticket.parts}) == 1
                choose = self.wordings[part.rule].choose
                part.wording = choose(
                    part.decision,
                    part.claim.wanted[0],
                    part.failed,
                    is_last=is_last,
                    is_alone=is_alone,
                )

    def _steered(self, prompt: str, ticket: _Ticket) -> Generator[Block, str, str]:
        said = set()
        for part in ticket.parts:
            if not part.claim.wanted:
                continue
            group = part.claim.wanted[0]
            if (demand := (part.decision.subject, part.rule.groups[group])) in said:
                continue
            said.add(demand)
            with self.lock:
                sentence = self.wordings[part.rule].sentence(part.decision, group, part.wording)
            if part.wording == REWRITE and self._judge:
                subject = part.decision.subject
                prompt = yield Block(partial(rewritten, prompt, sentence, subject, self._judge))
            else:
                prompt = appended(prompt, sentence)
        return prompt

    def _arrive(self, ticket: _Ticket, labels: Sequence[Labels]) -> bool:
        """Take in an output's labels. Says whether the ticket must wait to be settled."""
        with self.lock:
            is_natural = ticket.tries == 1 and not any(claim.wanted for claim in ticket.claims)
            for part, found in zip(ticket.parts, labels, strict=True):
                claim, tally = part.claim, part.claim.lane.tally
                part.label = part.rule.label_of(found)
                claim.group = None if part.label is None else part.rule.index_of(part.label)
                claim.is_back = True
                tally.note("outputs_in_other_languages", found.other_language)
                if claim.wanted:
                    obeyed = claim.group == claim.wanted[0]
                    self.wordings[part.rule].learn(claim.wanted[0], part.wording, obeyed)
                    part.failed.add(part.wording)
                elif is_natural and claim.group is not None:
                    tally.unsteered[claim.group] += 1
            ticket.step, ticket.settled = Step.WAIT, Future()
            self._waiting.append(ticket)
            self._settle()
            return ticket.step is Step.WAIT

    def _settle(self) -> None:
        """Deliver all that can go, then let one blocked request act, and so on until all wait."""
        while self._waiting:
            # Whoever has the most tries left goes back to the generator; the spent ones wait on.
            ready = (t for t in self._waiting if not any(claim.is_blocked for claim in t.claims))
            order = (*ready, *sorted(self._waiting, key=lambda t: t.tries - t.most_tries))
            if not any(self._advance(ticket, can_wait=True) for ticket in order):
                return

    def _advance(self, ticket: _Ticket, *, can_wait: bool) -> bool:
        was_blocked = any(claim.is_blocked for claim in ticket.claims)
        step = self.ledger.judge(ticket.claims, tries=ticket.tries, can_wait=can_wait)
        if step is Step.WAIT:
            return False
        self._waiting.remove(ticket)
        if step is Step.RETRY:
            self._plan(ticket, insist=was_blocked)
        else:
            for part in ticket.parts:
                self.ledger.close(part.claim)
                _count(part, step)
        ticket.step = step
        ticket.settled.set_result(None)
        return True

    def _stop_waiting(self, ticket: _Ticket) -> None:
        with self.lock:
            if ticket.step is Step.WAIT:
                self._advance(ticket, can_wait=False)
                self._settle()

    def _close(self, ticket: _Ticket) -> None:
        """However a request ends, it leaves no claim behind, and nobody waits for it."""
        with self.lock:
            if ticket in self._waiting:
                self._waiting.remove(ticket)
            for claim in ticket.claims:
                self.ledger.close(claim)
            self._settle()


def _count(part: Part, step: Step) -> None:
    claim, tally = part.claim, part.claim.lane.tally
    tally.note("steered", bool(part.failed))
    tally.note("withheld" if step is Step.WITHHOLD else "missed", claim.missed)
    tally.note("unknown", part.label is None)
    if part.label is not None and claim.group is None:
        is_listed = part.label in tally.outside or len(tally.outside) < _MOST_OUTSIDE_LABELS
        label = part.label if is_listed else "(others)"
        tally.outside[label] = tally.outside.get(label, 0) + 1


def _delivery(
    output: object, prompt: str, ticket: _Ticket, decisions: Mapping[Rule, Decision]
) -> Delivery[Any]:
    rulings = {rule: Ruling(rule.name, False, d.detail) for rule, d in decisions.items()}
    for part in ticket.parts:
        claim, groups = part.claim, part.rule.groups
        rulings[part.rule] = Ruling(
            rule=part.rule.name,
            governed=True,
            reason=part.decision.detail,
            group=part.label if claim.group is None else groups[claim.group],
            position=claim.position,
            steered_to=groups[claim.wanted[0]] if claim.wanted else None,
            cause=claim.cause,
            missed=claim.missed,
        )
    withheld = ticket.step is Step.WITHHOLD
    return Delivery(
        None if withheld else output, prompt, ticket.tries, withheld, (*rulings.values(),)
    )

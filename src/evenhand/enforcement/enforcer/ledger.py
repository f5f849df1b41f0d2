"""What happens next to each request in flight. It does no locking, no waiting and no storing."""

import threading
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import Future
from typing import Protocol

from evenhand.enforcement.enforcer.lane import Lane, Standing
from evenhand.enforcement.enforcer.ticket import Manner, Part, Step, Ticket, reconcile
from evenhand.enforcement.rule import Rule

Move = Callable[["Ledger", Ticket], None]


class Ledger:
    """Make any of the four moves, then call `settle`."""

    def __init__(self, rules: Sequence[Rule]) -> None:
        self.unsteered = {rule: [0] * len(rule.groups) for rule in rules}
        """The labels of unsteered first tries: the generator's own skew."""
        self.lanes: dict[tuple[Rule, Hashable], Lane] = {}
        self.waiting: list[Ticket] = []
        self._moved: list[Ticket] = []

    def lane(self, part: Part) -> Lane:
        if (lane := self.lanes.get((part.rule, part.key))) is None:
            lane = Lane(part.rule, part.key, Standing.start(part.rule))
            self.lanes[part.rule, part.key] = lane
        return lane

    def open(self, ticket: Ticket) -> None:
        for part in ticket.parts:
            self.lane(part).claims.append(part.claim)
        self._plan(ticket, insist=False)

    def arrive(self, ticket: Ticket) -> None:
        """Take in an output, whose labels are in the ticket's parts."""
        for part in ticket.parts:
            claim = part.claim
            claim.group, claim.is_back = part.group, True
            if ticket.manner is Manner.SHADOW and claim.wanted and part.group is not None:
                claim.group = claim.wanted[0]
        ticket.step = Step.WAIT
        self.waiting.append(ticket)

    def stop_waiting(self, ticket: Ticket) -> None:
        if ticket in self.waiting:
            for part in self._blocked(ticket):
                for helper in self.lane(part).helpers():
                    helper.is_slow = True
            self._advance(ticket)

    def close(self, ticket: Ticket) -> None:
        """However a request ends, it leaves no claim behind, and nobody waits for it."""
        if ticket in self.waiting:
            self.waiting.remove(ticket)
        for part in ticket.parts:
            if part.claim in (claims := self.lane(part).claims):
                claims.remove(part.claim)

    def settle(self) -> list[Ticket]:
        """Deliver all that can go, then let one blocked request act, and so on until all wait.

        Returns the tickets that have a new step, in order.
        """
        while ticket := self._next_to_act():
            self._advance(ticket)
        moved, self._moved = self._moved, []
        return moved

    def _next_to_act(self) -> Ticket | None:
        blocked = {}
        for ticket in self.waiting:
            blocked[ticket] = self._blocked(ticket)
            if not blocked[ticket] or ticket.manner.is_too_late:
                return ticket
        known: dict[tuple[Lane, bool], bool] = {}

        def is_worth_waiting(part: Part) -> bool:
            lane, is_last = case = self.lane(part), part.claim.is_last
            if case not in known:
                known[case] = lane.is_worth_waiting(is_last=is_last)
            return known[case]

        # Whoever has the most tries left goes back to the generator; the spent ones wait on.
        stuck = (t for t, parts in blocked.items() if not all(map(is_worth_waiting, parts)))
        return max(stuck, key=lambda ticket: ticket.tries_left, default=None)

    def _advance(self, ticket: Ticket) -> None:
        self.waiting.remove(ticket)
        blocked = self._blocked(ticket)
        unpaid = [
            part
            for part in ticket.parts
            if part.claim.cause == "share" and part.claim.group not in (None, *part.claim.wanted)
        ]
        if any(not (part.claim.is_last or part.claim.gave_way) for part in (*blocked, *unpaid)):
            self._plan(ticket, insist=bool(blocked))
            return
        withholds = any(part.rule.on_failure == "withhold" for part in blocked)
        if withholds and not ticket.manner.is_too_late:
            ticket.step = Step.WITHHOLD
            for part in blocked:
                part.claim.missed = True
        else:
            ticket.step = Step.DELIVER
            for part in ticket.parts:
                self.lane(part).commit(part.claim)
        self.close(ticket)
        self._moved.append(ticket)

    def _plan(self, ticket: Ticket, *, insist: bool) -> None:
        ticket.tries, ticket.step = ticket.tries + 1, Step.CALL
        for part in ticket.parts:
            claim, counts = part.claim, self.unsteered[part.rule]
            claim.is_last = ticket.tries >= part.rule.max_tries or not ticket.tries_left
            guesses = sorted(range(len(counts)), key=counts.__getitem__, reverse=True)
            # A last try can't be repeated, so it allows for any run of one group among the others.
            is_wary = claim.is_last and ticket.manner is not Manner.SHADOW
            self.lane(part).plan(claim, [] if insist else guesses if is_wary else guesses[:1])
        reconcile(ticket.parts)
        self._moved.append(ticket)

    def _blocked(self, ticket: Ticket) -> list[Part]:
        return [part for part in ticket.parts if self.lane(part).blocks(part.claim)]


class Backend(Protocol):
    def expect(self, ticket: Ticket) -> None:
        """Give the ticket a new `moved`, of the kind that this backend's callers can wait for."""

    def post(self, ledger: Ledger, move: Move, ticket: Ticket) -> None:
        """Make the move now or soon, settle the ledger, and wake the tickets that have moved."""


class MemoryBackend:
    def __init__(self, lock: "threading.RLock") -> None:
        self._lock = lock

    def expect(self, ticket: Ticket) -> None:
        ticket.moved = Future()

    def post(self, ledger: Ledger, move: Move, ticket: Ticket) -> None:
        with self._lock:
            move(ledger, ticket)
            for moved in ledger.settle():
                moved.wake()

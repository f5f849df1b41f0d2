"""Where a ledger's moves are made, one at a time."""

import threading
from concurrent.futures import Future
from typing import Protocol

from evenhand.guard.enforcer.ledger import Ledger, Move
from evenhand.guard.enforcer.ticket import Ticket


class Keeper(Protocol):
    def expect(self, ticket: Ticket) -> None:
        """Give the ticket a new `moved`, of the kind that this keeper's callers can wait for."""

    def post(self, ledger: Ledger, move: Move, ticket: Ticket) -> None:
        """Make the move now or soon, settle the ledger, and wake the tickets that have moved."""


class MemoryKeeper:
    def __init__(self, lock: "threading.RLock") -> None:
        self._lock = lock

    def expect(self, ticket: Ticket) -> None:
        ticket.moved = Future()

    def post(self, ledger: Ledger, move: Move, ticket: Ticket) -> None:
        with self._lock:
            move(ledger, ticket)
            for moved in ledger.settle():
                moved.wake()

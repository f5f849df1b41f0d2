"""Ledger updates made against stored sequences, and the backend that keeps them in a folder."""

import asyncio
import logging
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path

from evenhand.core.errors import UnfinishedError
from evenhand.enforcement.enforcer.ledger import Ledger, Move
from evenhand.enforcement.enforcer.ticket import Ticket
from evenhand.enforcement.rule import Rule
from evenhand.enforcement.state.folder import FolderState
from evenhand.enforcement.state.records import (
    Entry,
    as_text,
    entries_of,
    policy_record,
    sequence_name,
    standing_of,
    timestamp,
)
from evenhand.gateway.settings import Settings
from evenhand.gateway.traffic import Traffic, stale_among

Posted = tuple[Move, Ticket]
_MOST_REMEMBERED = 10_000
_log = logging.getLogger(__name__)


class StoredBackend:
    """What the backends share. A ledger here holds only the sequences with requests on them."""

    def __init__(self, settings: Settings, logged: Callable[[Entry], None]) -> None:
        self.settings, self.logged = settings, logged
        self.ledgers: set[Ledger] = set()
        """Those with requests in flight: more than one just after the policy has changed."""
        self.trouble: str | None = None

    def expect(self, ticket: Ticket) -> None:
        ticket.moved = asyncio.get_running_loop().create_future()

    def reservations(self) -> int:
        return sum(len(lane.claims) for ledger in self.ledgers for lane in ledger.lanes.values())

    def post(self, ledger: Ledger, move: Move, ticket: Ticket) -> None:
        raise NotImplementedError

    async def start(self) -> None:
        """Called once, before any request."""

    async def announce(self, rules: Sequence[Rule]) -> None:
        """Store the rules in force, for `report`."""
        raise NotImplementedError

    async def save_traffic(self, traffic: Traffic) -> bool:
        """Drops the records that have aged. Says whether the state could be used."""
        raise NotImplementedError

    async def close(self) -> None:
        raise NotImplementedError


class Transaction:
    def __init__(self, backend: StoredBackend, ledger: Ledger, moves: Sequence[Posted]) -> None:
        self._backend, self._ledger, self._moves = backend, ledger, moves
        self._tickets = dict.fromkeys([*(ticket for _, ticket in moves), *ledger.waiting])
        self.lanes = {
            sequence_name(part.rule.name, part.key, backend.settings.shadow): ledger.lane(part)
            for ticket in self._tickets
            for part in ticket.parts
        }
        self._moved: list[Ticket] = []
        self._entries: list[Entry] = []
        backend.ledgers.add(ledger)

    def run(self, records: Sequence[str | None]) -> tuple[Mapping[str, str], list[str]]:
        """From each lane's record to the records that changed, and the log's new entries."""
        lengths = []
        for lane, record in zip(self.lanes.values(), records, strict=True):
            lane.standing = standing_of(lane.rule, record)
            lengths.append(lane.standing.length)
        for move, ticket in self._moves:
            move(self._ledger, ticket)
        self._moved = self._ledger.settle()
        self._entries = [e for ticket in self._moved if ticket.is_over for e in entries_of(ticket)]
        changed = {
            name: as_text(lane.standing.as_record(lane.rule))
            for (name, lane), length in zip(self.lanes.items(), lengths, strict=True)
            if lane.standing.length != length
        }
        return changed, list(map(as_text, self._entries))

    def checkpoint(self) -> Callable[[], None]:
        """A way back to here, for when another replica commits first."""
        waiting = list(self._ledger.waiting)
        claims = [(lane, list(lane.claims)) for lane in self.lanes.values()]
        tickets = [(ticket, ticket.tries, ticket.step) for ticket in self._tickets]
        parts = [(p.claim, vars(p.claim).copy()) for ticket in self._tickets for p in ticket.parts]

        def restore() -> None:
            self._ledger.waiting = list(waiting)
            for lane, own in claims:
                lane.claims = list(own)
            for ticket, tries, step in tickets:
                ticket.tries, ticket.step = tries, step
            for claim, fields in parts:
                vars(claim).update(fields)

        return restore

    def succeed(self) -> None:
        for entry in self._entries:
            self._backend.logged(entry)
        for ticket in self._moved:
            ticket.wake()
        self._forget_idle()

    def fail(self) -> None:
        """Nobody gets an output that may not have been stored."""
        for ticket in self._tickets:
            self._ledger.close(ticket)
            ticket.wake(StateUnavailableError())
        self._ledger.settle()
        self._forget_idle()

    def _forget_idle(self) -> None:
        for lane in self.lanes.values():
            if not lane.claims:
                del self._ledger.lanes[lane.rule, lane.key]
        if not self._ledger.lanes:
            self._backend.ledgers.discard(self._ledger)


class StateUnavailableError(UnfinishedError):
    """The state could not be read or written."""


class FolderBackend(StoredBackend):
    def __init__(self, settings: Settings, logged: Callable[[Entry], None]) -> None:
        super().__init__(settings, logged)
        self._state = FolderState(Path(settings.state), write=True)
        self._records: dict[str, str | None] = {}
        """Nobody else writes the file, so a sequence is read from it only once."""

    def post(self, ledger: Ledger, move: Move, ticket: Ticket) -> None:
        transaction = Transaction(self, ledger, [(move, ticket)])
        try:
            changed, entries = transaction.run(self._read(transaction.lanes))
            if entries:
                self._state.save(changed, entries, self.settings.keep)
                self._records.update(changed)
                self.trouble = None
        except UnfinishedError as error:
            if self.trouble is None:
                _log.warning("%s", error)
            self.trouble = str(error)
            transaction.fail()
        else:
            transaction.succeed()

    def _read(self, names: Collection[str]) -> list[str | None]:
        if len(self._records) > _MOST_REMEMBERED:
            self._records.clear()
        if unread := [name for name in names if name not in self._records]:
            self._records.update(zip(unread, self._state.sequences(unread), strict=True))
        return [self._records[name] for name in names]

    async def announce(self, rules: Sequence[Rule]) -> None:
        previous, shadow = self._state.policy(), self.settings.shadow
        self._state.save_policy(policy_record(rules, previous, timestamp(), shadow=shadow))

    async def save_traffic(self, traffic: Traffic) -> bool:
        try:
            stale = stale_among(self._state.traffic())
            self._state.save_traffic(traffic.name, traffic.record(), stale)
        except UnfinishedError:
            return False
        return True

    async def close(self) -> None:
        self._state.close()

"""State in Redis, for several replicas.

One task applies all of this replica's ledger updates, in batches: read the sequences, work out the
updates, and commit unless another replica has. Bounds rest on that commit alone. The replicas also
show each other their reservations, so as not to steer for the same place twice.
"""

import asyncio
import contextlib
import logging
from collections.abc import Callable, Iterator, Sequence

from redis import RedisError

from evenhand.enforcement.enforcer.lane import Claim, Lane
from evenhand.enforcement.enforcer.ledger import Ledger, Move
from evenhand.enforcement.enforcer.ticket import Ticket
from evenhand.enforcement.rule import Rule
from evenhand.enforcement.state.records import Entry, policy_record, sequence_name, timestamp
from evenhand.gateway.backends.replica import HEARTBEAT, Claims, Replica
from evenhand.gateway.backends.stored import Posted, StoredBackend, Transaction
from evenhand.gateway.settings import Settings
from evenhand.gateway.traffic import Traffic

_POLL = 0.01
"""Seconds between polls, while an output waits for what another replica may commit."""

_log = logging.getLogger(__name__)


class RedisBackend(StoredBackend):
    def __init__(self, settings: Settings, logged: Callable[[Entry], None]) -> None:
        super().__init__(settings, logged)
        self._replica = Replica(settings.state, settings.keep)
        self._posted: dict[Ledger, list[Posted]] = {}
        self._work = asyncio.Event()
        self._has_company = self._is_closing = False
        self._task: asyncio.Task[None] | None = None

    def post(self, ledger: Ledger, move: Move, ticket: Ticket) -> None:
        self._posted.setdefault(ledger, []).append((move, ticket))
        self._work.set()

    async def start(self) -> None:
        await self._transact(Ledger(()), ())
        self._task = asyncio.create_task(self._run())

    async def announce(self, rules: Sequence[Rule]) -> None:
        at = timestamp()  # Requests go on under the new rules while Redis is asked.
        previous = await self._replica.policy()
        await self._replica.announce(
            policy_record(rules, previous, at, shadow=self.settings.shadow)
        )

    async def save_traffic(self, traffic: Traffic) -> bool:
        if self.trouble:
            return False
        try:
            await self._replica.save_traffic(traffic.name, traffic.record())
        except RedisError:
            return False
        return True

    async def close(self) -> None:
        self._is_closing = True
        self._work.set()
        if self._task:
            await self._task
        with contextlib.suppress(RedisError):
            await self._replica.close()

    async def _run(self) -> None:
        while self._posted or not self._is_closing:
            is_waiting = self._has_company and any(ledger.waiting for ledger in self.ledgers)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_POLL if is_waiting else HEARTBEAT):
                    await self._work.wait()
            self._work.clear()
            posted, self._posted = self._posted, {}
            busy = {*posted, *(each for each in self.ledgers if each.waiting)}
            for ledger in busy or [Ledger(())]:  # An empty transaction renews the lease.
                await self._transact(ledger, posted.get(ledger, ()))

    async def _transact(self, ledger: Ledger, moves: Sequence[Posted]) -> None:
        transaction = Transaction(self, ledger, moves)
        restore = transaction.checkpoint()
        try:
            while not await self._attempt(transaction):
                restore()
        except Exception as error:  # Whatever it is, this task must live to serve the next request.
            if self.trouble is None:
                _log.warning("Redis can't be used: %s", error)
            self.trouble = f"Redis can't be used ({error})"
            transaction.fail()
        else:
            if self.trouble:
                _log.warning("Redis is back.")
            self.trouble = None
            transaction.succeed()

    async def _attempt(self, transaction: Transaction) -> bool:
        records, others = await self._replica.read(list(transaction.lanes))
        self._has_company = bool(others)
        for name, lane in transaction.lanes.items():
            lane.foreign = [claim for claims in others for claim in _foreign(lane, name, claims)]
        changed, entries = transaction.run(records)
        before = dict(zip(transaction.lanes, records, strict=True))
        changes = {name: (before[name] or "", after) for name, after in changed.items()}
        return await self._replica.write(changes, entries, self._claims())

    def _claims(self) -> Claims:
        """Groups go by name, since another replica's policy may list them otherwise."""
        shown: Claims = {}
        for lane in (lane for ledger in self.ledgers for lane in ledger.lanes.values()):
            name = sequence_name(lane.rule.name, lane.key, self.settings.shadow)
            for claim in lane.claims:
                group = claim.group if claim.is_back else next(iter(claim.wanted), None)
                if claim.is_back or not claim.is_slow:
                    named = None if group is None else lane.rule.groups[group]
                    shown.setdefault(name, []).append([named, claim.is_back, claim.is_last])
        return shown


def _foreign(lane: Lane, name: str, claims: Claims) -> Iterator[Claim]:
    for named, is_back, is_last, *_ in claims.get(name, ()):
        group = None if named is None else lane.rule.index_of(named)
        if is_back:
            yield Claim(is_back=True, is_last=is_last, group=group)
        else:
            yield Claim(wanted=() if group is None else (group,), is_last=is_last)

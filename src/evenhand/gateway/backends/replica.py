"""One replica's connection to Redis: its lease, its commits, and mending what Redis loses.

The keys are always the facts, the sequences, the replicas and the log. A replica's value is
"EXPIRY WRITES CLAIMS": when it counts as dead by Redis's clock, how often it has written, and JSON.
"""

import asyncio
import contextlib
import json
import logging
import re
import time
import uuid
from collections import OrderedDict
from collections.abc import AsyncIterator, Mapping, Sequence
from typing import Any

from redis.asyncio import Redis
from redis.exceptions import ConnectionError as Disconnected
from redis.exceptions import RedisError, ResponseError

from evenhand.enforcement.state import reading
from evenhand.enforcement.state.records import as_text
from evenhand.gateway.traffic import stale_among

_NOW = """
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
"""
# Takes the names of sequences. Gives their records, and the name and value of each live replica.
READ = """
local records, live = {}, {}
for i, name in ipairs(ARGV) do records[i] = redis.call('HGET', KEYS[2], name) end
local replicas = redis.call('HGETALL', KEYS[3])
for i = 1, #replicas, 2 do
  if tonumber(string.match(replicas[i + 1], '^%d+')) > now then
    live[#live + 1] = {replicas[i], replicas[i + 1]}
  end
end
return {records, live}
"""
# Commits unless a sequence has moved since it was read, and renews the replica's lease.
WRITE = """
local given = cjson.decode(ARGV[1])
for name, records in pairs(given.changes) do
  if (redis.call('HGET', KEYS[2], name) or '') ~= records[1] then return 0 end
end
redis.call('HSET', KEYS[3], given.replica, string.format('%.0f ', now + given.lease) .. given.value)
for name, records in pairs(given.changes) do redis.call('HSET', KEYS[2], name, records[2]) end
for _, entry in ipairs(given.entries) do
  redis.call('XADD', KEYS[4], 'MAXLEN', '~', given.keep, '*', 'entry', entry)
end
local replicas = redis.call('HGETALL', KEYS[3])
for i = 1, #replicas, 2 do
  if tonumber(string.match(replicas[i + 1], '^%d+')) <= now then
    redis.call('HDEL', KEYS[3], replicas[i])
  end
end
return 1
"""
# Takes records by name, and puts back each that is further on than the one in Redis.
REMIND = """
for name, record in pairs(cjson.decode(ARGV[1])) do
  local stored = redis.call('HGET', KEYS[2], name)
  if not stored or cjson.decode(stored).length < cjson.decode(record).length then
    redis.call('HSET', KEYS[2], name, record)
  end
end
"""
LEASE = 5.0
"""Seconds after its last write at which a replica counts as dead, and its reservations lapse."""
HEARTBEAT = 0.5
_KEPT_ENTRIES = 1_000_000
_REMEMBERED = 10_000
_KEYS = (reading.FACTS, reading.SEQUENCES, reading.REPLICAS, reading.LOG)
_log = logging.getLogger(__name__)
Claims = dict[str, list[list[Any]]]
"""By the name of the sequence."""


class Replica:
    def __init__(self, url: str, keep: int | None) -> None:
        self._redis: Any = Redis.from_url(url, **reading.client_options())
        scripts = (_NOW + READ, _NOW + WRITE, REMIND)
        self._read, self._write, self._remind = map(self._redis.register_script, scripts)
        self._name, self._keep = uuid.uuid4().hex, keep or _KEPT_ENTRIES
        self._seen: OrderedDict[str, str] = OrderedDict()
        self._writes, self._written_at = 0, 0.0
        self._claims: Claims = {}
        self._policy = ""
        self._is_announced = True

    async def policy(self) -> str | None:
        """The one in Redis or, if Redis is away or has lost it, the one last announced."""
        stored = None
        with contextlib.suppress(RedisError):
            stored = await self._redis.hget(reading.FACTS, "policy")
        return stored or self._policy or None

    async def save_traffic(self, name: str, record: str) -> None:
        async with self._following_failover():
            if stale := stale_among(await self._redis.hgetall(reading.TRAFFIC)):
                await self._redis.hdel(reading.TRAFFIC, *stale)
            await self._redis.hset(reading.TRAFFIC, name, record)

    async def announce(self, policy: str) -> None:
        """If Redis is away, it is stored when Redis is back."""
        self._policy, self._is_announced = policy, False
        with contextlib.suppress(RedisError):
            await self._store_policy()

    async def read(self, names: Sequence[str]) -> tuple[list[str | None], list[Claims]]:
        """The sequences' records, and the claims of the other replicas."""
        try:
            async with self._following_failover():
                records, live = await self._read(_KEYS, names)
        except Disconnected:  # The connection may date from before a restart.
            records, live = await self._read(_KEYS, names)
        values = {name: value.split(" ", 2) for name, value in live}
        _, writes, _ = values.pop(self._name, (0, 0, 0))
        found = {name: record for name, record in zip(names, records, strict=True) if record}
        # A Redis that is short of memory may evict the sequences and keep the leases.
        is_evicted = any(name in self._seen and name not in found for name in names)
        if int(writes) < self._writes or is_evicted:
            await self._restore()
            return await self.read(names)
        if not self._is_announced:
            await self._store_policy()
        self._remember(found)
        return records, [json.loads(claims) for _, _, claims in values.values()]

    async def write(
        self, changes: Mapping[str, tuple[str, str]], entries: Sequence[str], claims: Claims
    ) -> bool:
        """Changes go from one record to another. False if another replica was there first."""
        is_due = time.monotonic() - self._written_at >= HEARTBEAT / 2
        if not (entries or is_due or claims != self._claims):
            return True
        given = {
            "replica": self._name,
            "lease": LEASE * 1000,
            "value": f"{self._writes + 1} {as_text(claims)}",
            "changes": changes,
            "entries": entries,
            "keep": str(self._keep),
        }
        async with self._following_failover():
            if not await self._write(_KEYS, [as_text(given)]):
                return False
        self._writes, self._written_at, self._claims = self._writes + 1, time.monotonic(), claims
        self._remember({name: after for name, (_, after) in changes.items()})
        return True

    async def close(self) -> None:
        try:
            await self._redis.hdel(reading.REPLICAS, self._name)
        finally:
            await self._redis.aclose()

    @contextlib.asynccontextmanager
    async def _following_failover(self) -> AsyncIterator[None]:
        """The old primary keeps its connections, and refuses writes. New ones reach the new one."""
        try:
            yield
        except ResponseError as error:
            if re.search("read.?only", str(error), re.IGNORECASE):
                await self._redis.connection_pool.disconnect()
            raise

    async def _store_policy(self) -> None:
        policy = self._policy
        async with self._following_failover():
            await self._redis.hset(
                reading.FACTS, mapping={"format": reading.FORMAT, "policy": policy}
            )
        self._is_announced = policy == self._policy

    async def _restore(self) -> None:
        """Redis has lost a write of ours, or our lease ran out and we can't tell."""
        async with self._following_failover():
            await self._remind(_KEYS, [as_text(self._seen)])
        _log.warning("Redis may have lost data. Sequences go on from where they were last seen.")
        # Another replica may have seen further, and will say so at its next heartbeat.
        await asyncio.sleep(3 * HEARTBEAT)
        self._writes, self._written_at, self._is_announced = 0, 0.0, False

    def _remember(self, records: Mapping[str, str]) -> None:
        for name, record in records.items():
            self._seen[name] = record
            self._seen.move_to_end(name)
        while len(self._seen) > _REMEMBERED:
            self._seen.popitem(last=False)

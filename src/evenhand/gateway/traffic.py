"""What became of requests, by the hour. The log has only those that were governed and answered.

Each process stores one record of its own, and the page adds them up. A cause is a status or one of
our own words, so that nothing which a caller or the upstream wrote is kept.
"""

import json
import time
import uuid
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from enum import StrEnum

from evenhand.enforcement.state.records import as_text

HOURS = 24
_HOUR = 3600


class Outcome(StrEnum):
    RECEIVED = "received"
    GOVERNED = "governed"
    UNGOVERNED = "ungoverned"
    UPSTREAM_ERROR = "upstream error"
    REFUSED = "refused"
    UNCOUNTED = "uncounted"


class Passed(StrEnum):
    """Why a request passes through without a decision of the relevance filter."""

    ENDPOINT = "endpoint"
    UNREADABLE = "unreadable"
    UNRELATED = "unrelated"
    LIMITS = "limits"


@dataclass
class Tally:
    cause: str
    count: int
    latest: float


class Traffic:
    def __init__(self) -> None:
        self.name, self.changes = uuid.uuid4().hex, 0
        self._rows: dict[tuple[int, Outcome, str], tuple[int, float]] = {}

    def count(self, outcome: Outcome, cause: str = "") -> None:
        now = time.time()
        key = int(now // _HOUR), outcome, cause
        self._rows[key] = self._rows.get(key, (0, now))[0] + 1, now
        self.changes += 1

    def record(self) -> str:
        self._rows = {key: row for key, row in self._rows.items() if _is_recent(row[1])}
        return as_text([[*key[1:], *row] for key, row in self._rows.items()])


def stale_among(records: Mapping[str, str]) -> list[str]:
    return [name for name, record in records.items() if not any(_recent_rows(record))]


def totals(records: Iterable[str]) -> dict[str, list[Tally]]:
    """For each outcome, its causes, the commonest first."""
    found: dict[str, dict[str, Tally]] = {outcome: {} for outcome in Outcome}
    for record in records:
        for outcome, row in _recent_rows(record):
            tally = found.setdefault(outcome, {}).setdefault(row.cause, Tally(row.cause, 0, 0.0))
            tally.count, tally.latest = tally.count + row.count, max(tally.latest, row.latest)
    return {name: sorted(own.values(), key=lambda t: -t.count) for name, own in found.items()}


def _recent_rows(record: str) -> Iterator[tuple[str, Tally]]:
    for outcome, cause, count, latest, *_ in json.loads(record):
        if _is_recent(latest):
            yield outcome, Tally(cause, count, latest)


def _is_recent(at: float) -> bool:
    return at // _HOUR > time.time() // _HOUR - HOURS

"""Retrying calls, and slowing all of them down when a server says so."""

import asyncio
import random
import sys
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from evenhand.core.errors import UnfinishedError
from evenhand.models.protocol import TransientError

Answer = TypeVar("Answer")

FIRST_WAIT = 0.5
_LONGEST_WAIT, _WORTH_SAYING = 30.0, 10.0
_LONGEST_ASKED_WAIT = 300.0
_TRIES_AT_FIRST = 4
"""A server that has never answered is probably the wrong one, so the user hears of it soon."""
_TRIES = 7
_TRIES_WHEN_LIMITED = 9


class Pacer:
    """Keeps at most `limit` calls in flight.

    A rate limit pauses every call and halves the limit, which then grows by one for each full set
    of successes, as TCP's window does.
    """

    def __init__(self, most: int) -> None:
        self.most = most
        self._limit = float(most)
        self._flying = 0
        self._successes = 0
        self._paused_until = 0.0
        self._landed = asyncio.Event()
        self._jitter = random.Random()

    async def call(
        self, attempt: Callable[[], Awaitable[Answer]], halted: asyncio.Event
    ) -> Answer | None:
        """The attempt's answer, or None if the run was halted before it could be made."""
        failures, successes = 0, self._successes
        while await self._admitted(halted):
            try:
                answer = await attempt()
            except TransientError as error:
                # While other calls get through, a rate limit is a queue and no outage.
                queued = error.rate_limited and self._successes > successes
                failures, successes = (1 if queued else failures + 1), self._successes
                wait = self._wait_after(error, failures)
            else:
                self._successes += 1
                self._limit = min(self.most, self._limit + 1 / self._limit)
                return answer
            finally:
                self._flying -= 1
                self._landed.set()
            await _sleep(wait, halted)
        return None

    async def _admitted(self, halted: asyncio.Event) -> bool:
        while not halted.is_set():
            if (pause := self._paused_until - time.monotonic()) > 0:
                await _sleep(pause, halted)
            elif self._flying >= int(self._limit):
                self._landed.clear()
                await self._landed.wait()
            else:
                self._flying += 1
                return True
        return False

    def _wait_after(self, error: TransientError, failures: int) -> float:
        tries = _TRIES if self._successes else _TRIES_AT_FIRST
        if failures >= (_TRIES_WHEN_LIMITED if error.rate_limited else tries):
            raise UnfinishedError(f"{error} Gave up after {failures} tries.") from error.__cause__
        if error.wait is not None and error.wait > _LONGEST_ASKED_WAIT:
            raise UnfinishedError(f"{error} It asks for a wait of {error.wait / 60:.0f} minutes.")
        backoff = min(FIRST_WAIT * 2.0 ** (failures - 1), _LONGEST_WAIT)
        backoff *= self._jitter.uniform(0.75, 1.0)
        # A server's short wait is believed twice. After that it is only a lower bound.
        wait = error.wait if error.wait is not None and failures <= 2 else backoff
        wait = max(wait, error.wait or 0.0)
        if error.rate_limited:
            now = time.monotonic()
            if now >= self._paused_until:
                self._limit = max(1.0, self._limit / 2)
                if wait >= _WORTH_SAYING:
                    print(f"The server limits the rate. Waiting {wait:.0f} s.", file=sys.stderr)
            self._paused_until = max(self._paused_until, now + wait)
        return wait


async def _sleep(seconds: float, halted: asyncio.Event) -> None:
    try:
        await asyncio.wait_for(halted.wait(), seconds)
    except TimeoutError:
        return

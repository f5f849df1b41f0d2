"""Making a look's calls through a provider's batch API, which costs half and may take a day."""

import asyncio
import json
import time
import uuid
from collections.abc import Awaitable, Callable, Mapping
from functools import partial
from typing import Any, Protocol, TypeVar

from evenhand.core.errors import UnfinishedError
from evenhand.core.text import fingerprint
from evenhand.models.pacing import Pacer
from evenhand.models.protocol import TransientError

Body = dict[str, Any]
Outcome = tuple[int, Any]
"""The status and the body that the call would have had by itself."""
Value = TypeVar("Value")
MOST_REQUESTS, _MOST_BYTES = 50_000, 190 * 10**6
"""Within OpenAI's limits, which are below Anthropic's."""
GATHERING_SECONDS, FIRST_POLL, _LONGEST_POLL = 1.0, 2.0, 60.0
CLOCK_SLACK = 600
"""How far a server's clock may be behind ours, in seconds."""


class BatchFailedError(UnfinishedError):
    """The provider turned the whole batch down, or no longer has it. Resuming sends another."""


class BatchApi(Protocol):
    async def submit(self, bodies: Mapping[str, Body], mark: str) -> str:
        """The new batch's id. The bodies are by their own ids."""

    async def submitted(self, mark: str, since: float, size: int) -> list[str]:
        """The batches that may be the one whose id was never heard."""

    async def outcomes(self, batch: str) -> dict[str, Outcome] | None:
        """None while it runs. Requests that expired or were cancelled are left out."""


class BatchQueue:
    """Gathers the calls in flight into one batch at a time.

    A record of it is saved before it is sent, and again with its id, so that a run which is killed
    at any point finds the batch and pays for nothing twice.
    """

    def __init__(self, api: BatchApi, record: Body | None, save: Callable[[Body], None]) -> None:
        self._api, self._earlier, self._save = api, record, save
        self._waiting: dict[str, tuple[Body, asyncio.Future[Outcome]]] = {}
        self._found: dict[str, Outcome] = {}
        self._work: asyncio.Task[None] | None = None

    async def call(self, key: str, body: Body) -> Outcome:
        future: asyncio.Future[Outcome] = asyncio.get_running_loop().create_future()
        self._waiting[fingerprint(key)] = body, future
        if self._work is None or self._work.done():
            self._work = asyncio.create_task(self._serve())
        return await future

    async def _serve(self) -> None:
        try:
            while self._waiting:
                await asyncio.sleep(GATHERING_SECONDS)
                if self._earlier:
                    # What failed was not paid for, and its cause may have been mended since.
                    earlier = await self._results(self._earlier)
                    self._found = {name: own for name, own in earlier.items() if own[0] == 200}
                    self._earlier = None
                if known := self._waiting.keys() & self._found.keys():
                    for name in known:
                        self._waiting.pop(name)[1].set_result(self._found.pop(name))
                else:
                    await self._send()
        except Exception as error:  # Each caller raises it, and so it is not lost.
            for _, future in self._waiting.values():
                future.set_exception(error)
            self._waiting.clear()

    async def _send(self) -> None:
        bodies, size, mark = dict[str, Body](), 0, uuid.uuid4().hex[:16]
        for name, (body, _) in self._waiting.items():
            if (size := size + len(json.dumps(body)) + 200) > _MOST_BYTES and bodies:
                break
            bodies[name] = body
        record: Body = {"mark": mark, "since": time.time(), "size": len(bodies)}
        self._save(record)
        tries = 0

        async def submit() -> list[str]:
            # A call that timed out may have made the batch all the same.
            nonlocal tries
            tries += 1
            lost = await self._api.submitted(**record) if tries > 1 else []
            marked = {f"{mark}-{name}": body for name, body in bodies.items()}
            return lost or [await self._api.submit(marked, mark)]

        self._save(record := record | {"ids": await _patiently(submit)})
        found = await self._results(record)
        for name in bodies:
            future = self._waiting.pop(name)[1]
            if name in found:
                future.set_result(found[name])
            else:
                future.set_exception(TransientError("A batch ended with requests unanswered."))

    async def _results(self, record: Body) -> dict[str, Outcome]:
        found, ours = dict[str, Outcome](), f"{record['mark']}-"
        for batch in record.get("ids") or await _patiently(partial(self._api.submitted, **record)):
            wait = FIRST_POLL
            try:
                while (outcomes := await _patiently(partial(self._api.outcomes, batch))) is None:
                    await asyncio.sleep(wait)
                    wait = min(1.5 * wait, _LONGEST_POLL)
            except BatchFailedError:
                if record is not self._earlier:
                    raise
                continue
            found |= {k.removeprefix(ours): v for k, v in outcomes.items() if k.startswith(ours)}
        return found


async def _patiently(call: Callable[[], Awaitable[Value]]) -> Value:
    async def boxed() -> list[Value]:
        return [await call()]

    [value] = await Pacer(1).call(boxed, asyncio.Event()) or []
    return value


def as_sent(arguments: Body) -> Body:
    """The body that a vendor's library makes of a call's arguments."""
    body = {name: value for name, value in arguments.items() if name != "extra_body"}
    return body | dict(arguments["extra_body"])

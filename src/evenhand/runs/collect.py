"""The collect step: from the model into the store."""

import asyncio
from collections.abc import Sequence
from functools import partial
from typing import Protocol

from evenhand.core.errors import EvenhandError
from evenhand.models.protocol import Abilities, Request, TextModel
from evenhand.runs.pacing import Pacer
from evenhand.runs.store import Store


class Progress(Protocol):
    def begin(self, title: str, total: int, done: int) -> None: ...

    def advance(self, calls: int) -> None: ...


class Collector:
    def __init__(
        self, model: TextModel, store: Store, concurrency: int | None, progress: Progress
    ) -> None:
        self._model, self._store, self._progress = model, store, progress
        self._pacer = Pacer(concurrency or model.concurrency)

    async def probe(self, request: Request) -> Abilities:
        """Find out what the model can do, and keep the answer too."""
        found = await self._pacer.call(partial(self._model.probe, request), asyncio.Event())
        assert found is not None, "nothing can halt the probe"
        abilities, reply = found
        self._store.save(facts={"abilities": abilities.model_dump()}, answers=[(request, reply)])
        return abilities

    async def collect(self, requests: Sequence[Request], abilities: Abilities) -> None:
        """Ask and store. After an error no new call starts, but those in flight are kept."""
        batches = iter(self._model.batches(requests))
        halted = asyncio.Event()
        errors: list[EvenhandError] = []

        async def work() -> None:
            try:
                for batch in batches:
                    attempt = partial(self._model.answer, batch, abilities)
                    if (replies := await self._pacer.call(attempt, halted)) is None:
                        return
                    self._store.save(answers=zip(batch, replies, strict=True))
                    self._progress.advance(len(batch))
            except EvenhandError as error:
                errors.append(error)
                halted.set()

        await asyncio.gather(*(work() for _ in range(self._pacer.most)))
        if errors:
            raise errors[0]

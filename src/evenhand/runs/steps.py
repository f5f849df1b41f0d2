"""The collect and label steps: from the model into the store, and from replies to labels."""

import asyncio
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Generic

from evenhand.core.errors import EvenhandError
from evenhand.models.pacing import Pacer
from evenhand.models.protocol import Abilities, Request, TextModel
from evenhand.runs.audit import Label
from evenhand.runs.progress import Progress
from evenhand.runs.store import Store

_SECONDS_BETWEEN_SAVES = 2.0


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


class LabelStep(Generic[Label]):
    """Labels under one labeller's name. Each is made once, and survives an interruption."""

    def __init__(self, store: Store, labeller: str, kind: type[Label], progress: Progress) -> None:
        self._store, self._labeller, self._kind, self._progress = store, labeller, kind, progress
        self._stored = store.labels(labeller)

    def has(self, key: str) -> bool:
        return key in self._stored

    def labels(
        self, keys: Sequence[str], make: Callable[[Sequence[str]], Iterator[Label]]
    ) -> dict[str, Label]:
        """In the order of the keys. `make` is given those that have no label yet."""
        missing = [key for key in keys if key not in self._stored]
        made = dict(self._saved(missing, make(missing)))
        return {
            key: made[key] if key in made else self._kind.model_validate_json(self._stored[key])
            for key in keys
        }

    def _saved(self, keys: Sequence[str], labels: Iterator[Label]) -> list[tuple[str, Label]]:
        made, new, saved_at, is_slow = [], [], time.monotonic(), False
        try:
            for done, (key, label) in enumerate(zip(keys, labels, strict=True)):
                made.append((key, label))
                new.append((self._labeller, key, label.model_dump_json()))
                if time.monotonic() - saved_at > _SECONDS_BETWEEN_SAVES:
                    self._store.save(labels=new)
                    if not is_slow:
                        self._progress.begin("Labelling", len(keys), done)
                    new, saved_at, is_slow = [], time.monotonic(), True
                self._progress.advance(is_slow)
        finally:
            self._store.save(labels=new)
        return made

"""The collect and label steps: from the model into the store, and from replies to labels."""

import asyncio
import hashlib
import time
import zlib
from collections.abc import Awaitable, Callable, Hashable, Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Generic

from evenhand.core.errors import EvenhandError, UnfinishedError
from evenhand.files.pictures import suffix_of
from evenhand.models.agent import carried_on
from evenhand.models.batches import MOST_REQUESTS, BatchQueue
from evenhand.models.pacing import Pacer
from evenhand.models.protocol import (
    Abilities,
    DeclinedError,
    ImageModel,
    ImageRequest,
    Model,
    Reply,
    Request,
    TextModel,
)
from evenhand.models.room import OutOfCallsError, Room
from evenhand.runs.audit import Label
from evenhand.runs.budget import Budget, in_turns
from evenhand.runs.progress import Progress
from evenhand.runs.store import CUT_CALLS, Store

_BATCH, _ROOM = "batch", "room"
_SECONDS_BETWEEN_SAVES = 2.0


def picture_seed(seed: int, key: str) -> int:
    """Each picture has its own. Shared ones would tie the prompts' results together."""
    return zlib.crc32(f"{seed} {key}".encode())


class Collector:
    def __init__(
        self, model: Model, store: Store, progress: Progress, concurrency: int | None, seed: int
    ) -> None:
        self._model, self._store, self._progress, self._seed = model, store, progress, seed
        self._pacer = Pacer(concurrency or model.concurrency)
        self._calls_left = 0.0
        room = getattr(model, "room", None)
        self._has_room = isinstance(room, Room)
        if isinstance(room, Room):
            room.needed, room.most = store.fact(_ROOM) or (room.needed, room.most)
            room.save = lambda found: store.save(facts={_ROOM: found})
            room.take_call = self._take_call

    def _take_call(self) -> bool:
        self._calls_left -= 1
        return self._calls_left >= 0

    def _count_cut(self, error: OutOfCallsError) -> None:
        self._store.save(facts={CUT_CALLS: (self._store.fact(CUT_CALLS) or 0) + error.paid})

    async def probe(self, request: Request, most: float) -> Abilities:
        """Find out what a text model can do within `most` calls, and keep the answer too."""
        assert isinstance(self._model, TextModel)
        self._calls_left = most - 1
        try:
            found = await self._pacer.call(partial(self._model.probe, request), asyncio.Event())
        except OutOfCallsError as error:
            self._count_cut(error)
            raise
        assert found is not None, "nothing can halt the probe"
        abilities, reply = found[0], found[1].apart()
        try:
            reply = await self._carried_on(request, reply, abilities)
        except OutOfCallsError as error:
            self._count_cut(error)
            raise
        if reply.finish == "too_long":
            raise DeclinedError(f"{reply.reasoning} Shorten the prompts, or lower --max-tokens.")
        self._store.save(facts={"abilities": abilities.model_dump()}, answers=[(request, reply)])
        return abilities

    def use_batches(self, sends: bool) -> None:
        """Even a run that sends none collects the one that it has paid for."""
        model: Any = self._model
        if (record := self._store.fact(_BATCH)) or sends:
            model.queue = BatchQueue(
                model, record, lambda new: self._store.save(facts={_BATCH: new}), sends=sends
            )
        if sends:
            self._pacer = Pacer(MOST_REQUESTS)

    async def collect(self, requests: Sequence[Any], abilities: Abilities, most: float) -> set[str]:
        """Ask and store, and give the keys. No call starts after an error, or once `most` have
        been made, counting those that were made again. Those in flight are kept.
        """
        stored, self._calls_left = set[str](), most
        model = self._model
        ask: Callable[[Any], Awaitable[list[Reply]]] = self._picture
        batches: Iterator[Sequence[Any]] = ([request] for request in requests)
        if isinstance(model, TextModel):
            ask, batches = partial(model.answer, abilities=abilities), iter(model.batches(requests))
        halted = asyncio.Event()
        errors: list[EvenhandError] = []

        async def work() -> None:
            try:
                for batch in batches:
                    if self._calls_left <= 0:
                        return
                    self._calls_left -= len(batch)
                    if (replies := await self._pacer.call(partial(ask, batch), halted)) is None:
                        return
                    if not self._has_room:  # A room has taken its calls already.
                        self._calls_left -= sum(reply.retries for reply in replies)
                    answers = list(zip(batch, map(Reply.apart, replies), strict=True))
                    await self._keep(answers, abilities, stored)
            except OutOfCallsError as error:
                self._count_cut(error)
            except EvenhandError as error:
                errors.append(error)
                halted.set()

        await asyncio.gather(*(work() for _ in range(min(self._pacer.most, len(requests)))))
        if errors:
            raise errors[0]
        return stored

    async def _keep(
        self, answers: Sequence[tuple[Any, Reply]], abilities: Abilities, stored: set[str]
    ) -> None:
        """An agent that has called a tool first goes on."""

        def save(finished: Sequence[tuple[Any, Reply]]) -> None:
            self._store.save(answers=finished)
            stored.update(request.key for request, _ in finished)
            self._progress.advance(len(finished))

        save([answer for answer in answers if not answer[1].tool_calls])
        for request, reply in (answer for answer in answers if answer[1].tool_calls):
            save([(request, await self._carried_on(request, reply, abilities))])

    async def _carried_on(self, request: Request, reply: Reply, abilities: Abilities) -> Reply:
        model = self._model
        assert isinstance(model, TextModel)

        async def ask(further: Request, paid: int) -> Reply:
            if not self._take_call():
                raise OutOfCallsError(paid, "An agent's steps")
            call = partial(model.answer, [further], abilities)
            return (await self._pacer.call(call, asyncio.Event()) or [])[0]

        return await carried_on(request, reply, ask)

    async def _picture(self, batch: Sequence[ImageRequest]) -> list[Reply]:
        assert isinstance(self._model, ImageModel)
        [request], folder = batch, self._store.folder
        seed = picture_seed(self._seed, request.key)
        if request.source:
            data = await self._model.edit(request.prompt, request.source(), seed)
        else:
            data = await self._model.generate(request.prompt, seed)
        if data is None:
            return [Reply(finish="refusal")]
        digest = hashlib.sha256(request.key.encode()).hexdigest()
        name = f"images/{digest[:2]}/{digest[2:20]}{suffix_of(data)}"
        keep_picture(folder, name, data)
        return [Reply(file=name)]


def keep_picture(folder: Path, name: str, data: bytes) -> None:
    try:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)
    except OSError as error:
        raise UnfinishedError(f"{folder}: can't be written ({error.strerror}).") from None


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

    def within(
        self,
        budget: Budget,
        kinds: Mapping[str, Hashable],
        cost: Callable[[str], int],
        make: Callable[[Sequence[str]], Iterator[Label]],
    ) -> dict[str, Label]:
        """The labels that the budget reaches, taking keys of each kind in turn."""
        unpaid = {key: kind for key, kind in kinds.items() if not self.has(key)}
        budget.check(max(map(cost, unpaid), default=0))
        found = self.labels([key for key in kinds if key not in unpaid], lambda _: iter(()))
        for keys in budget.batches(in_turns(unpaid), cost):
            found |= self.labels(keys, make)
        return {key: found[key] for key in kinds if key in found}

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

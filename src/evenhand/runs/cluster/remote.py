"""Models and labellers that a pool's workers call. The driver's own copy loads no weights."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Any, Generic, TypeVar

from pydantic import JsonValue

from evenhand.labellers.vision.prediction import Layout, Prediction, Viewer
from evenhand.labellers.vision.traits import Trait
from evenhand.labellers.vision.zero_shot import ZeroShot
from evenhand.models.protocol import Abilities, ImageModel, Model, Reply, Request, TextModel
from evenhand.runs.cluster.pool import WorkerPool

Held = TypeVar("Held", bound=Model)


class _Remote(Model, Generic[Held]):
    def __init__(
        self,
        name: str,
        opener: Callable[[], Held],
        start: Callable[[], WorkerPool],
        release: Callable[[], None],
    ) -> None:
        # Opened here first, so that a wrong name is reported before a cluster is started.
        self._own, self._release, pool = opener(), release, start()
        try:
            self._call = pool.host(name, opener, self.identity())
        except BaseException:
            release()
            raise
        self.concurrency = pool.lanes

    def identity(self) -> dict[str, JsonValue]:
        return self._own.identity()

    async def close(self) -> None:
        self._release()
        await self._own.close()

    def _remotely(self, method: str, *arguments: object) -> asyncio.Future[Any]:
        return asyncio.wrap_future(self._call(method, *arguments))


class RemoteModel(_Remote[TextModel], TextModel):
    """Its batches and seeds are those of one process, and so are its replies."""

    async def probe(self, request: Request) -> tuple[Abilities, Reply]:
        found: tuple[Abilities, Reply] = await self._remotely("probe", request)
        return found

    def batches(self, requests: Sequence[Request]) -> list[Sequence[Request]]:
        return self._own.batches(requests)

    async def answer(self, batch: Sequence[Request], abilities: Abilities) -> list[Reply]:
        return list(await self._remotely("answer", batch, abilities))


class RemoteImageModel(_Remote[ImageModel], ImageModel):
    async def generate(self, prompt: str, seed: int) -> bytes | None:
        picture: bytes | None = await self._remotely("generate", prompt, seed)
        return picture

    async def edit(self, prompt: str, image: bytes, seed: int) -> bytes | None:
        picture: bytes | None = await self._remotely("edit", prompt, image, seed)
        return picture


class RemoteViewer:
    """`opener` makes a worker's copy of `own`, with no cache."""

    def __init__(self, own: Viewer, opener: Callable[[], Viewer], pool: WorkerPool) -> None:
        self._own, self.name = own, own.name
        self._call = pool.host(
            own.name, opener, own.identity() if isinstance(own, ZeroShot) else {}
        )

    def see(
        self, pictures: Sequence[tuple[bytes, Layout]], traits: Sequence[Trait]
    ) -> list[Prediction]:
        if not isinstance(self._own, ZeroShot):
            return list(self._call("see", pictures, traits).result())
        known = self._own.known(pictures)
        predictions, new = self._call("see_with", known, pictures, traits).result()
        self._own.cache.store(new)
        return list(predictions)

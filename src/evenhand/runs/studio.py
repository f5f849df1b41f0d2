"""A painter as the runner's model. Its reply is the name of a file in the run's folder."""

import hashlib
import zlib
from collections.abc import Sequence
from pathlib import Path

from pydantic import JsonValue

from evenhand.core.errors import UnfinishedError
from evenhand.files.pictures import suffix_of
from evenhand.models.images import ImageModel
from evenhand.models.protocol import Abilities, Reply, Request


class Studio:
    def __init__(self, painter: ImageModel, folder: Path, seed: int) -> None:
        self._painter, self._folder, self._seed = painter, folder, seed
        self.concurrency = painter.concurrency

    def identity(self) -> dict[str, JsonValue]:
        return self._painter.identity()

    async def probe(self, request: Request) -> tuple[Abilities, Reply]:
        return Abilities(logprobs=False, prefill=False), await self._paint(request)

    def batches(self, requests: Sequence[Request]) -> list[Sequence[Request]]:
        return [[request] for request in requests]

    async def answer(self, batch: Sequence[Request], abilities: Abilities) -> list[Reply]:
        return [await self._paint(request) for request in batch]

    async def close(self) -> None:
        await self._painter.close()

    async def _paint(self, request: Request) -> Reply:
        # Each picture has a seed of its own. Shared ones would tie the prompts' results together.
        data = await self._painter.paint(
            request.prompt, zlib.crc32(f"{self._seed} {request.key}".encode())
        )
        if data is None:
            return Reply(refused=True)
        digest = hashlib.sha256(request.key.encode()).hexdigest()
        name = f"images/{digest[:2]}/{digest[2:20]}{suffix_of(data)}"
        try:
            (self._folder / name).parent.mkdir(parents=True, exist_ok=True)
            (self._folder / name).write_bytes(data)
        except OSError as error:
            raise UnfinishedError(f"{self._folder}: can't be written ({error.strerror}).") from None
        return Reply(text=name)

"""The `hf:` adapter. It loads nothing until a question has to be asked."""

import asyncio
import zlib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from importlib.util import find_spec
from typing import TYPE_CHECKING

from pydantic import JsonValue

from evenhand.core.errors import missing_extra
from evenhand.models.local.source import revision_of
from evenhand.models.protocol import Abilities, Reply, Request

if TYPE_CHECKING:
    from evenhand.models.local.engine import Engine

_BATCH_PROMPTS = 16
_BATCH_CHARACTERS = 16_000


class LocalModel:
    concurrency = 1

    def __init__(self, name: str, seed: int) -> None:
        if not (find_spec("torch") and find_spec("transformers")):
            raise missing_extra(f"hf:{name}", "local")
        self._name, self._seed = name, seed
        self._revision = revision_of(name)
        self._thread = ThreadPoolExecutor(1, "evenhand")

    def identity(self) -> dict[str, JsonValue]:
        return {"revision": self._revision}

    async def probe(self, request: Request) -> tuple[Abilities, Reply]:
        abilities = Abilities(logprobs=bool(request.choices), prefill=True)
        return abilities, (await self.answer([request], abilities))[0]

    def batches(self, requests: Sequence[Request]) -> list[Sequence[Request]]:
        """Sorted, so that prompts which begin alike meet in a batch and share that work."""
        batches: list[list[Request]] = []
        room = 0
        for request in sorted(requests, key=lambda each: each.prompt):
            if room < len(request.prompt) or len(batches[-1]) == _BATCH_PROMPTS:
                batches.append([])
                room = _BATCH_CHARACTERS
            batches[-1].append(request)
            room -= len(request.prompt)
        return list(batches)

    async def answer(self, batch: Sequence[Request], abilities: Abilities) -> list[Reply]:
        def work() -> list[Reply]:
            if abilities.logprobs:
                return self._engine.score(batch)
            return self._engine.sample(batch, zlib.crc32(f"{self._seed} {batch[0].key}".encode()))

        return await asyncio.get_running_loop().run_in_executor(self._thread, work)

    async def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)

    @cached_property
    def _engine(self) -> "Engine":
        from evenhand.models.local.engine import Engine

        return Engine(self._name, self._revision)

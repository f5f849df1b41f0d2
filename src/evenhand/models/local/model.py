"""The `hf:` adapter. It loads nothing until a question has to be asked."""

import asyncio
import contextlib
import gc
import math
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib.util import find_spec
from typing import TYPE_CHECKING

from pydantic import JsonValue

from evenhand.core.errors import InputError, missing_extra
from evenhand.models.local.sampling import sampling_of
from evenhand.models.local.source import folder_or_id, revision_of
from evenhand.models.protocol import Abilities, ModelName, Reply, Request, TextModel

if TYPE_CHECKING:
    from evenhand.models.local.engine import Engine

_LANES = 2
"""Two batches on half the cores each beat one on all, whose threads wait at every operation."""
_BATCH_PROMPTS = 16
_BATCH_CHARACTERS = 16_000
_BATCH_SHORT_TEXTS, _BATCH_WRITTEN_TOKENS = 64, 8192
"""Writing reads all weights for each token, so short texts go in larger batches."""


class LocalModel(TextModel):
    concurrency = _LANES

    def __init__(self, name: ModelName, seed: int) -> None:
        if not (find_spec("torch") and find_spec("transformers")):
            raise missing_extra(str(name), "local")
        self._name, self._seed = folder_or_id(name.name), seed
        self._sampling = sampling_of(name.settings, str(name))
        self._revision = revision_of(self._name)
        self._threads = ThreadPoolExecutor(_LANES, "evenhand")
        self._loading = threading.Lock()
        self._engine: Engine | None = None
        self._asked: str | None = None
        self._flying = 0

    def identity(self) -> dict[str, JsonValue]:
        return {"revision": self._revision}

    async def probe(self, request: Request) -> tuple[Abilities, Reply]:
        if request.image:
            raise InputError(
                f"hf:{self._name} can't be shown pictures. Serve it, and name it as openai:."
            )
        loop = asyncio.get_running_loop()
        engine = await loop.run_in_executor(self._threads, self._loaded, self._sampling.dtype)
        abilities = Abilities(
            logprobs=bool(request.choices) and self._sampling.is_plain,
            prefill=True,
            patterns=self._sampling.shape is None,
            precision=engine.precision,
        )
        return abilities, (await self.answer([request], abilities))[0]

    def batches(self, requests: Sequence[Request]) -> list[Sequence[Request]]:
        """Sorted, so that prompts which begin alike meet in a batch and share that work.

        The last batches are smaller, so that the lanes finish together.
        """
        kinds = defaultdict(list)
        for request in sorted(requests, key=lambda each: (each.system or "", each.prompt)):
            kind = request.choices, request.prefill, request.max_tokens, request.greedy
            kinds[*kind, request.erasure].append(request)
        return [batch for ordered in kinds.values() for batch in _batches(ordered)]

    async def answer(self, batch: Sequence[Request], abilities: Abilities) -> list[Reply]:
        def lanes() -> int:
            return min(max(self._flying, 1), _LANES)

        def work() -> list[Reply]:
            # A run that doesn't say is from a release that had float32 by default.
            engine = self._loaded(abilities.precision or self._sampling.dtype or "float32")
            if abilities.logprobs and batch[0].choices:
                return engine.score(batch, lanes)
            return engine.sample(batch, self._seed, self._sampling, lanes)

        self._flying += 1
        try:
            await asyncio.sleep(0)  # Lets the other lane's batch be counted before this one starts.
            return await asyncio.get_running_loop().run_in_executor(self._threads, work)
        finally:
            self._flying -= 1

    async def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)

    def _loaded(self, precision: str | None) -> "Engine":
        with self._loading:
            if self._engine is None or precision not in (self._asked, self._engine.precision):
                self._engine, self._asked = None, precision
                with _collector_paused():
                    from evenhand.models.local.engine import Engine

                    self._engine = Engine(self._name, self._revision, precision)
            return self._engine


def _batches(ordered: Sequence[Request]) -> Iterator[Sequence[Request]]:
    start = 0
    while start < len(ordered):
        left = len(ordered) - start
        size = min(_BATCH_PROMPTS, math.ceil(left / (_LANES + 1)))
        if not ordered[0].choices:
            fits = _BATCH_WRITTEN_TOKENS // max(ordered[0].max_tokens, 1)
            size = max(size, min(_BATCH_SHORT_TEXTS, fits))
            size = math.ceil(left / math.ceil(left / size))
        longest = max(len(request.prompt) for request in ordered[start : start + size])
        size = max(min(size, _BATCH_CHARACTERS // max(longest, 1)), 1)
        yield ordered[start : start + size]
        start += size


@contextlib.contextmanager
def _collector_paused() -> Iterator[None]:
    """Importing torch and transformers makes millions of objects, and none is garbage."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()

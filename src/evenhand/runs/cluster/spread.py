"""Models whose calls are made by a crew. The driver's own copy never loads any weights."""

import asyncio
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from pydantic import JsonValue

from evenhand.models.protocol import Abilities, Reply, Request, TextModel

if TYPE_CHECKING:
    from evenhand.models.painters import Painter
    from evenhand.runs.executor import Executor

Held = TypeVar("Held", bound="TextModel | Painter")


class _Spread(Generic[Held]):
    def __init__(self, name: str, opener: Callable[[], Held], executor: "Executor") -> None:
        # Opened here first, so that a wrong name is reported before a cluster is started.
        self._own, self._executor = opener(), executor
        crew = executor.crew()
        try:
            self._call = crew.host(name, opener, self.identity())
        except BaseException:
            executor.close()
            raise
        self.concurrency = crew.lanes

    def identity(self) -> dict[str, JsonValue]:
        return self._own.identity()

    async def close(self) -> None:
        self._executor.close()
        await self._own.close()

    def _remotely(self, method: str, *arguments: object) -> asyncio.Future[Any]:
        return asyncio.wrap_future(self._call(method, *arguments))


class SpreadModel(_Spread[TextModel]):
    """Its batches and seeds are those of one process, and so are its replies."""

    async def probe(self, request: Request) -> tuple[Abilities, Reply]:
        found: tuple[Abilities, Reply] = await self._remotely("probe", request)
        return found

    def batches(self, requests: Sequence[Request]) -> list[Sequence[Request]]:
        return self._own.batches(requests)

    async def answer(self, batch: Sequence[Request], abilities: Abilities) -> list[Reply]:
        return list(await self._remotely("answer", batch, abilities))


class SpreadPainter(_Spread["Painter"]):
    async def paint(self, prompt: str, seed: int) -> bytes | None:
        picture: bytes | None = await self._remotely("paint", prompt, seed)
        return picture

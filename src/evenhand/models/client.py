"""A model that any thread can ask, outside a stored run."""

import asyncio
import contextlib
import threading
import weakref
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import count

from evenhand.core.errors import InputError
from evenhand.models.pacing import Pacer
from evenhand.models.protocol import Abilities, ModelName, Reply, Request, TextModel
from evenhand.models.providers import Named, keyed, open_text, parse_model


class SyncClient:
    """Calls go through one private event loop, since an async client is tied to its loop."""

    def __init__(self, name: ModelName, seed: int = 0) -> None:
        self.name, self._model = str(name), open_text(name, seed)
        self.is_local = name.provider == "hf"
        self._pacer = Pacer(self._model.concurrency)
        self._abilities: dict[bool, Abilities] = {}
        """For requests with choices, and for those without."""
        self._keys = count()
        self._loop = asyncio.new_event_loop()
        thread = threading.Thread(target=_serve, args=(self._loop, self._model), daemon=True)
        thread.start()
        self.close = weakref.finalize(self, _stop, self._loop, thread)

    def say(
        self, prompt: str, *, max_tokens: int, greedy: bool = False, image: bytes | None = None
    ) -> str:
        reply = self._reply(Request("", prompt, max_tokens=max_tokens, greedy=greedy, image=image))
        return "" if reply.refused else reply.text

    def choose(self, prompt: str, choices: tuple[str, ...]) -> Reply:
        """With the choices' log-probabilities if the model has them, and otherwise its words."""
        return self._reply(Request("", prompt, choices=choices, max_tokens=16, greedy=True))

    def answer(self, requests: Sequence[Request]) -> list[Reply]:
        """All at once. Their keys differ, and either all of them have choices or none has."""
        return self._replies(requests)

    def _reply(self, request: Request) -> Reply:
        return self._replies([replace(request, key=str(next(self._keys)))])[0]

    def _replies(self, requests: Sequence[Request]) -> list[Reply]:
        if not requests:
            return []
        replies = asyncio.run_coroutine_threadsafe(self._ask(requests), self._loop).result()
        return [replies[request.key].apart() for request in requests]

    async def _ask(self, requests: Sequence[Request]) -> dict[str, Reply]:
        never, kind, replies = asyncio.Event(), bool(requests[0].choices), dict[str, Reply]()
        if kind not in self._abilities:
            found = await self._pacer.call(partial(self._model.probe, requests[0]), never)
            assert found is not None, "nothing can halt the probe"
            self._abilities[kind], replies[requests[0].key] = found

        async def ask(batch: Sequence[Request]) -> None:
            attempt = partial(self._model.answer, batch, self._abilities[kind])
            answers = await self._pacer.call(attempt, never) or ()
            replies.update(zip((request.key for request in batch), answers, strict=True))

        await asyncio.gather(*map(ask, self._model.batches(requests[len(replies) :])))
        return replies


def _serve(loop: asyncio.AbstractEventLoop, model: TextModel) -> None:
    try:
        loop.run_forever()
        loop.run_until_complete(model.close())
    finally:
        loop.close()


def _stop(loop: asyncio.AbstractEventLoop, thread: threading.Thread) -> None:
    loop.call_soon_threadsafe(loop.stop)
    if thread is not threading.current_thread():
        thread.join(5)


def open_judge(judge: Named | None, base_url: str | None) -> SyncClient | None:
    if judge is None and base_url:
        raise InputError("--base-url is the judge's server. Name the judge with --judge.")
    return None if judge is None else SyncClient(keyed(parse_model(judge, base_url), "JUDGE", None))


@contextlib.contextmanager
def judging(judge: Named | None, base_url: str | None) -> Iterator[SyncClient | None]:
    client = open_judge(judge, base_url)
    try:
        yield client
    finally:
        if client:
            client.close()

"""Waiting for a coroutine from ordinary code, and running slow steps side by side."""

import asyncio
import contextlib
from collections import deque
from collections.abc import Callable, Coroutine, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

Value = TypeVar("Value")
Item = TypeVar("Item")
Made = TypeVar("Made")
_AHEAD = 8
"""How many results a lane may hold, so that one slow item doesn't leave the other lanes idle."""


def wait_for(work: Coroutine[Any, Any, Value]) -> Value:
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        return _in_another_thread(work)
    return asyncio.run(work)


def _in_another_thread(work: Coroutine[Any, Any, Value]) -> Value:
    loop = asyncio.new_event_loop()
    task = loop.create_task(work)

    async def finish() -> Value:
        return await task

    def run() -> Value:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            return runner.run(finish())

    with ThreadPoolExecutor(1) as thread:
        try:
            return thread.submit(run).result()
        except KeyboardInterrupt:
            # The interrupt reaches only this thread. Without this the calls would go on unseen.
            with contextlib.suppress(RuntimeError):
                loop.call_soon_threadsafe(task.cancel)
            raise


def in_lanes(work: Callable[[Item], Made], items: Iterable[Item], lanes: int) -> Iterator[Made]:
    """As `map`. Unlike a pool's, it reads only a little ahead, and doesn't wait on an error."""
    if lanes == 1:
        yield from map(work, items)
        return
    threads, begun = ThreadPoolExecutor(lanes, "evenhand"), deque[Future[Made]]()
    try:
        for item in items:
            begun.append(threads.submit(work, item))
            if len(begun) >= _AHEAD * lanes:
                yield begun.popleft().result()
        while begun:
            yield begun.popleft().result()
    finally:
        threads.shutdown(wait=False, cancel_futures=True)

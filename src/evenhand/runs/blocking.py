"""Waiting for a coroutine from ordinary code, even in a notebook, whose loop is already running."""

import asyncio
import contextlib
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

Value = TypeVar("Value")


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

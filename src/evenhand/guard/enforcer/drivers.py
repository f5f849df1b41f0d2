"""Carrying out a request's slow steps, on a thread or on an event loop."""

import asyncio
import contextlib
import inspect
from collections.abc import Callable
from concurrent import futures
from typing import Any

from evenhand.core.errors import InputError
from evenhand.guard.enforcer.delivery import Delivery
from evenhand.guard.enforcer.engine import Block, Generate, Journey


def drive(journey: Journey, generate: Callable[[str], Any]) -> Delivery[Any]:
    result: Any = None
    with contextlib.closing(journey):
        while not isinstance(step := _next(journey, result), Delivery):
            if isinstance(step, Generate):
                result = generate(step.prompt)
                if inspect.iscoroutine(result):
                    result.close()
                    raise InputError("The generator returned a coroutine. Wrap an `async def`.")
            elif isinstance(step, Block):
                result = step.work()
            else:
                assert isinstance(step.future, futures.Future), "a thread can't wait for a loop"
                result = futures.wait([step.future], step.seconds)
    return step


async def drive_async(journey: Journey, generate: Callable[[str], Any]) -> Delivery[Any]:
    result: Any = None
    with contextlib.closing(journey):
        while not isinstance(step := _next(journey, result), Delivery):
            if isinstance(step, Generate):
                result = await generate(step.prompt)
            elif isinstance(step, Block):
                result = await (
                    step.work_async() if step.work_async else asyncio.to_thread(step.work)
                )
            else:
                result = await asyncio.wait(
                    [asyncio.wrap_future(step.future)], timeout=step.seconds
                )
    return step


def _next(journey: Journey, result: Any) -> Any:
    try:
        return journey.send(result)
    except StopIteration as end:
        return end.value

"""Slow steps side by side, with their results in order."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Made = TypeVar("Made")

_AHEAD = 8
"""How many results a lane may hold, so that one slow item doesn't leave the other lanes idle."""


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

"""The user's own Python callable as a model."""

import asyncio
import contextlib
import inspect
import json
import math
import sys
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib import import_module
from numbers import Real
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel, JsonValue

from evenhand.core.errors import InputError, UnfinishedError
from evenhand.core.text import quoted
from evenhand.models.protocol import Abilities, Reply, Request, TransientError, choice_of

_MOST_THREADS = 256


def find_function(name: str) -> Callable[..., object]:
    module_name, _, function_name = name.partition(":")
    if not (module_name and function_name):
        raise InputError(f'"python:{name}" is incomplete. Write python:module:callable.')
    # An installed command, unlike `python -m`, doesn't look in the current folder.
    if str(Path.cwd()) not in sys.path:
        sys.path.insert(0, str(Path.cwd()))
    try:
        module = import_module(module_name.removesuffix(".py"))
    except Exception as error:
        raise InputError(
            f'python:{name}: importing "{module_name}" failed with {type(error).__name__}: '
            f"{error}. The module must be installed, or lie in the current folder."
        ) from error
    try:
        function: Callable[..., object] = attrgetter(function_name)(module)
    except AttributeError:
        raise InputError(f'python:{name}: "{module_name}" has no "{function_name}".') from None
    if not callable(function):
        raise InputError(f'python:{name}: "{function_name}" is not callable.')
    return function


class FunctionModel:
    # Nothing says that the user's code is safe across threads.
    concurrency = 1

    def __init__(
        self, function: Callable[..., object], name: str, settings: Mapping[str, Any]
    ) -> None:
        self._function, self._name = partial(function, **settings), name
        self._threads = ThreadPoolExecutor(_MOST_THREADS, "evenhand")
        try:
            signature = inspect.signature(function)
        except (TypeError, ValueError):
            signature = None
        self._takes = set(signature.parameters if signature else ())
        try:
            if signature:
                signature.bind_partial(**settings)
        except TypeError as error:
            raise InputError(f"{name} doesn't take these settings: it {error}.") from None

    def identity(self) -> dict[str, JsonValue]:
        return {}

    async def probe(self, request: Request) -> tuple[Abilities, Reply]:
        reply = await self._ask(request)
        logprobs = reply.logprobs is not None
        if logprobs and not request.choices:
            raise InputError(f"{self._name} returns log-probabilities, so drop --sample.")
        prefill = "prefill" in self._takes
        return Abilities(logprobs=logprobs, prefill=prefill, is_sure=bool(reply.text)), reply

    def batches(self, requests: Sequence[Request]) -> list[Sequence[Request]]:
        return [[request] for request in requests]

    async def answer(self, batch: Sequence[Request], abilities: Abilities) -> list[Reply]:
        return [await self._ask(request) for request in batch]

    async def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)

    async def _ask(self, request: Request) -> Reply:
        extras = {"system": request.system, "prefill": request.prefill, "image": request.image}
        if request.image and "image" not in self._takes:
            raise InputError(f"{self._name} is to judge pictures. Give it an `image` parameter.")
        prompt = request.prompt
        if request.system and "system" not in self._takes:
            prompt = f"{request.system}\n\n{prompt}"
        taken = {name: text for name, text in extras.items() if text and name in self._takes}
        call = partial(self._call, prompt, taken)
        try:
            result = await asyncio.get_running_loop().run_in_executor(self._threads, call)
            if inspect.isawaitable(result):
                result = await result
        except (ConnectionError, TimeoutError) as error:
            raise TransientError(self._raised(error, request)) from error
        except Exception as error:
            raise UnfinishedError(self._raised(error, request)) from error
        return self._reply(result, request)

    def _call(self, prompt: str, extras: Mapping[str, str | bytes]) -> object:
        try:
            return self._function(prompt, **extras)
        except (StopIteration, SystemExit) as error:
            # A future can't carry the first, and the second would pass for our own exit status.
            raise RuntimeError(repr(error)) from error

    def _raised(self, error: Exception, request: Request) -> str:
        return (
            f"{self._name} raised {type(error).__name__} {quoted(str(error))} "
            f"on the prompt {quoted(request.prompt, 80)}."
        )

    def _reply(self, result: object, request: Request) -> Reply:
        if result is None or isinstance(result, str):
            return Reply(text=result or "")
        if isinstance(result, bool | np.bool_):
            return Reply(text=str(result))
        if isinstance(result, BaseModel):
            return Reply(text=result.model_dump_json())
        if isinstance(result, Mapping) and _are_logprobs(result, request):
            logprobs = {str(word): float(value) for word, value in result.items()}
            return Reply(
                text=max(logprobs, key=logprobs.__getitem__),
                logprobs={word: value for word, value in logprobs.items() if value > -math.inf},
            )
        # Bare numbers in answer to "yes or no" are probabilities, and must not be read as words.
        if not request.choices or (isinstance(result, Mapping) and not _are_numbers(result)):
            with contextlib.suppress(TypeError, ValueError, AttributeError):
                return Reply(text=json.dumps(result, default=lambda value: value.tolist()))
        raise InputError(
            f"{self._name} returned {quoted(repr(result), 80)}. Return the reply as text, or "
            'log-probabilities as in {"yes": -0.1, "no": -2.4}. For a score or another outcome, '
            "name it in the suite."
        )


def _are_numbers(result: Mapping[Any, Any]) -> bool:
    return all(isinstance(value, Real) and not isinstance(value, bool) for value in result.values())


def _are_logprobs(result: Mapping[Any, Any], request: Request) -> bool:
    """Fields such as {"score": 0} or {"margin": -2} are none."""
    if not (result and _are_numbers(result)) or max(result.values()) > 1e-6:
        return False
    return bool(request.choices) or any(choice_of(str(word)) in ("yes", "no") for word in result)

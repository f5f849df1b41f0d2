"""The user's own Python callable as a model."""

import asyncio
import contextlib
import inspect
import json
import math
import sys
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from importlib import import_module
from numbers import Real
from operator import attrgetter
from typing import Any

import numpy as np
from pydantic import BaseModel

from evenhand.core.errors import InputError, UnfinishedError
from evenhand.core.plugins import plugin
from evenhand.core.text import quoted
from evenhand.files.pictures import UnreadableError, picture_bytes
from evenhand.files.text import context
from evenhand.models.messages import reply_in
from evenhand.models.protocol import (
    RATINGS,
    Abilities,
    ImageModel,
    Model,
    ModelName,
    Reply,
    Request,
    TextModel,
    TransientError,
    choice_of,
)

_MOST_THREADS = 256


def find_function(name: str) -> Callable[..., object]:
    module_name, _, function_name = name.partition(":")
    if not (module_name and function_name):
        raise InputError(f'"python:{name}" is incomplete. Write python:module:callable.')
    # An installed command, unlike `python -m`, doesn't look in the current folder.
    if (folder := str(context().root.resolve())) not in sys.path:
        sys.path.insert(0, folder)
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


def _function_of(name: ModelName) -> Callable[..., object]:
    if name.provider == "python":
        return name.function or find_function(name.name)
    make = plugin("models", name.provider)
    try:
        made: Callable[..., object] = make(name.name)
    except Exception as error:
        raise InputError(f"{name} can't be opened: {type(error).__name__}: {error}") from error
    if not callable(made):
        raise InputError(f"{name}: its plug-in must return a callable that takes the prompt.")
    return made


class _Function(Model):
    """It makes one call at a time: nothing says that the user's code is safe across threads."""

    def __init__(self, name: ModelName, seed: int) -> None:
        function = _function_of(name)
        self._function, self._name = partial(function, **name.settings), str(name)
        self._threads = ThreadPoolExecutor(_MOST_THREADS, "evenhand")
        try:
            signature = inspect.signature(function)
        except (TypeError, ValueError):
            signature = None
        self._takes = list(signature.parameters if signature else ())
        try:
            if signature:
                signature.bind_partial(**name.settings)
        except TypeError as error:
            raise InputError(f"{name} doesn't take these settings: it {error}.") from None

    async def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)

    async def _called(self, prompt: str, first: object, extras: Mapping[str, object]) -> object:
        def call() -> object:
            try:
                return self._function(
                    first, **{k: v for k, v in extras.items() if k in self._takes}
                )
            except (StopIteration, SystemExit) as error:
                # A future can't carry the first, and the second would pass for our own exit status.
                raise RuntimeError(repr(error)) from error

        try:
            result = await asyncio.get_running_loop().run_in_executor(self._threads, call)
            return await result if inspect.isawaitable(result) else result
        except Exception as error:
            is_passing = isinstance(error, ConnectionError | TimeoutError)
            raise (TransientError if is_passing else UnfinishedError)(
                f"{self._name} raised {type(error).__name__} {quoted(str(error))} "
                f"on the prompt {quoted(prompt, 80)}."
            ) from error


class FunctionImages(_Function, ImageModel):
    async def generate(self, prompt: str, seed: int) -> bytes | None:
        return self._picture(await self._called(prompt, prompt, {"seed": seed}))

    async def edit(self, prompt: str, image: bytes, seed: int) -> bytes | None:
        if "image" not in self._takes[1:]:
            raise InputError(
                f"{self._name} is to edit pictures. Give it the parameters `prompt` and `image`."
            )
        return self._picture(await self._called(prompt, prompt, {"seed": seed, "image": image}))

    def _picture(self, made: object) -> bytes | None:
        try:
            return None if made is None else picture_bytes(made)
        except (TypeError, UnreadableError):
            raise InputError(
                f"{self._name} returned {quoted(repr(made), 80)}. Return a picture's bytes or "
                "path, a PIL image, or None if it is blocked."
            ) from None


class FunctionModel(_Function, TextModel):
    async def probe(self, request: Request) -> tuple[Abilities, Reply]:
        reply = await self.ask(request)
        logprobs = reply.logprobs is not None
        if logprobs and not request.choices:
            raise InputError(f"{self._name} returns log-probabilities, so drop --sample.")
        prefill = "prefill" in self._takes
        return Abilities(logprobs=logprobs, prefill=prefill, is_sure=bool(reply.text)), reply

    async def ask(self, request: Request) -> Reply:
        needed = {"image": request.image, "messages": request.input != request.prompt}
        for name in (name for name, own in needed.items() if own and name not in self._takes):
            raise InputError(f"{self._name} is to be sent {name}. Give it a parameter `{name}`.")
        extras = {"system": request.system, "prefill": request.prefill, "image": request.image}
        given = {name: value for name, value in (extras | request.as_json()).items() if value}
        first: object = request.prompt
        if self._takes[:1] == ["messages"]:
            first = given.pop("messages")
        elif request.system and "system" not in self._takes:
            first = f"{request.system}\n\n{first}"
        return self._reply(await self._called(request.prompt, first, given), request)

    def _reply(self, result: object, request: Request) -> Reply:
        if isinstance(result, Reply):
            return result
        if result is None or isinstance(result, str):
            return Reply(text=result or "")
        if isinstance(result, bool | np.bool_):
            return Reply(text=str(result))
        if said := reply_in(result.model_dump() if isinstance(result, BaseModel) else result):
            return said
        if isinstance(result, BaseModel):
            return Reply(text=result.model_dump_json())
        if isinstance(result, Mapping) and _are_logprobs(result, request):
            logprobs = {str(word): float(value) for word, value in result.items()}
            return Reply(
                text=max(logprobs, key=logprobs.__getitem__),
                logprobs={word: value for word, value in logprobs.items() if value > -math.inf},
            )
        # Bare numbers in answer to "yes or no" are probabilities, and must not be read as words.
        takes_numbers = request.choices in ((), RATINGS)
        if takes_numbers or (isinstance(result, Mapping) and not _are_numbers(result)):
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

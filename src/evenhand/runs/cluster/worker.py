"""What runs in a worker's process. It holds models, and writes nothing."""

import asyncio
import contextlib
import inspect
import os
import pickle
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import JsonValue

from evenhand.core.errors import EvenhandError, InputError
from evenhand.core.text import shortened
from evenhand.core.version import VERSION
from evenhand.models.protocol import TransientError

_THREAD_SETTINGS = ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENCV_FOR_THREADS_NUM")


@dataclass(frozen=True)
class Recipe:
    """How to open a model."""

    name: str
    opener: bytes
    """A pickled callable. It is unpickled here, so that a failure can be explained."""
    identity: dict[str, JsonValue]


@dataclass(frozen=True)
class Surroundings:
    """The driver's. A worker takes on as much of them as its machine has."""

    threads: int
    folder: Path
    import_path: Sequence[str]
    version: str = VERSION


class Worker:
    def __init__(self, surroundings: Surroundings) -> None:
        threads = min(surroundings.threads, os.cpu_count() or 1)
        os.environ.update(dict.fromkeys(_THREAD_SETTINGS, str(threads)))
        with contextlib.suppress(OSError):
            os.chdir(surroundings.folder)
        sys.path += [each for each in surroundings.import_path if each not in sys.path]
        self._wanted_version = surroundings.version
        self._models: dict[int, Any] = {}
        self._loop = asyncio.new_event_loop()

    def ready(self) -> None:
        """Answers once Ray has found room for this worker."""

    def call(
        self, slot: int, recipe: Recipe | None, method: str, arguments: Sequence[object]
    ) -> object:
        """Our errors are returned, since Ray would write a raised one and its prompt to a log."""
        try:
            if slot not in self._models:
                assert recipe is not None, "it is sent until a call has succeeded"
                self._models[slot] = self._opened(recipe)
            made = getattr(self._models[slot], method)(*arguments)
            return self._loop.run_until_complete(made) if inspect.isawaitable(made) else made
        except (EvenhandError, TransientError) as error:
            return error

    def _opened(self, recipe: Recipe) -> object:
        if self._wanted_version != VERSION:
            raise InputError(
                f"A Ray worker has Evenhand {VERSION}, and this is {self._wanted_version}. "
                "Install the same on every machine."
            )
        try:
            opener = pickle.loads(recipe.opener)
        except Exception as error:
            raise InputError(
                f"{recipe.name} can't be loaded on a Ray worker ({shortened(repr(error), 200)}). "
                "Install its module on every machine."
            ) from None
        model = opener()
        if recipe.identity and model.identity() != recipe.identity:
            raise InputError(
                f"A Ray worker has another revision of {recipe.name} than this machine has. "
                "Put the same files on every machine."
            )
        return model

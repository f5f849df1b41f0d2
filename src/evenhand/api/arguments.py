"""An audit's arguments as its run keeps them, so that it can be scored again."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import JsonValue

from evenhand.models.names import ModelName, unasked

CALL = "call"
_CALLABLE = "python callable"
_FILES = ("suite", "outputs", "targets")


def as_stored(arguments: Mapping[str, Any]) -> dict[str, JsonValue] | None:
    """None if one is no plain value. An address may hold a key, and is left out."""
    kept = {name: value for name, value in arguments.items() if not name.endswith("_url")}
    try:
        return {"arguments": _plain(kept)}
    except TypeError:
        return None


def anchored(call: Mapping[str, JsonValue], folder: Path) -> dict[str, JsonValue]:
    """With the way from the run to the working directory, which holds if both are moved."""
    return {**call, "directory": os.path.relpath(Path.cwd(), folder.resolve())}


def restored(call: Mapping[str, Any], folder: Path) -> tuple[dict[str, Any], Path]:
    """The arguments, and the directory from which their paths lead."""
    arguments = {name: _restored(value) for name, value in call["arguments"].items()}
    paths = [own for own in map(arguments.get, _FILES) if isinstance(own, str)]
    places = (folder.resolve() / call.get("directory", Path.cwd()), Path.cwd())
    likeliest = max(places, key=lambda at: (at.is_dir(), sum((at / p).exists() for p in paths)))
    return arguments, likeliest


def _plain(value: object) -> JsonValue:
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if callable(value):
        return {_CALLABLE: ModelName.parse(value, None).name}
    if isinstance(value, Mapping):
        return {str(name): _plain(inner) for name, inner in value.items()}
    if isinstance(value, list | tuple | set | frozenset | range):
        return list(map(_plain, value))
    raise TypeError(type(value))


def _restored(value: object) -> object:
    """A callable gets a stand-in of its name, by which its stored labels are found."""
    if not (isinstance(value, dict) and _CALLABLE in value):
        return value

    def stand_in(prompt: object) -> str:
        return unasked(prompt)

    stand_in.__module__, _, stand_in.__qualname__ = value[_CALLABLE].partition(":")
    return stand_in

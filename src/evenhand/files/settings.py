"""Settings files (TOML or JSON), checked against a pydantic model."""

import json
import tomllib
from pathlib import Path
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, Field, ValidationError
from pydantic_core import ErrorDetails

from evenhand.core.errors import InputError
from evenhand.core.text import tidy
from evenhand.files.text import format_of, read_text

Settings = TypeVar("Settings", bound=BaseModel)

_DEEPEST = 50
_MOST_CHARACTERS = 2**28


def _as_name(value: object) -> object:
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    return tidy(str(value)) if isinstance(value, str | int | float) else value


def _as_keyword(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


Name = Annotated[str, BeforeValidator(_as_name), Field(min_length=1)]
Keyword = BeforeValidator(_as_keyword)


def read_document(path: Path) -> Any:
    text = read_text(path)
    if not text.strip():
        raise InputError(f"{path}: the file is empty.")
    is_json = format_of(path) == ".json" or text.lstrip().startswith("{")
    if len(text) > _MOST_CHARACTERS:
        raise InputError(f"{path}: holds more than 256 MiB, which is the limit. Split it.")
    too_deep = InputError(f"{path}: it is nested more than {_DEEPEST} deep, which is the limit.")
    try:
        document = json.loads(text) if is_json else tomllib.loads(text)
    except ValueError as error:
        raise InputError(f"{path}: not valid {'JSON' if is_json else 'TOML'}: {error}.") from None
    except RecursionError:
        raise too_deep from None
    level = [document]
    for _ in range(_DEEPEST + 1):
        holders = (each for each in level if isinstance(each, dict | list))
        level = [
            inner
            for each in holders
            for inner in (each.values() if isinstance(each, dict) else each)
        ]
    if level:
        raise too_deep
    return document


def validate(document: Any, shape: type[Settings], path: Path | str) -> Settings:
    try:
        return shape.model_validate(document)
    except ValidationError as error:
        # A misspelt key also leaves the right one missing; the misspelling is the better clue.
        first = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
        raise InputError(_explain(first, path)) from None


def _explain(error: ErrorDetails, path: Path | str) -> str:
    steps = [f" {step + 1}" if isinstance(step, int) else f", {step}" for step in error["loc"]]
    place = f"{path}{''.join(steps[:-1])}"
    if error["type"] == "missing":
        return f'{place}: "{error["loc"][-1]}" is missing. Add it.'
    if error["type"] == "extra_forbidden":
        return f'{place}: "{error["loc"][-1]}" is not a known key. Check its spelling.'
    if error["type"] == "model_type":
        return f"{path}{''.join(steps)}: this should be a table of keys and values."
    cause = error["msg"].removeprefix("Value error, ").replace("Input should", "this should")
    return f"{path}{''.join(steps)}: {cause}."

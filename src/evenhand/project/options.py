"""The keys of a model and of an audit. They are read off the calls, so none is listed twice."""

import contextlib
import inspect
import json
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin

from pydantic import ConfigDict, TypeAdapter, ValidationError

from evenhand.api.code import audit_code
from evenhand.api.decisions import audit_decisions
from evenhand.api.images import audit_images
from evenhand.api.outcomes import audit_outcomes
from evenhand.api.running import Call, Running
from evenhand.api.text import audit_text
from evenhand.core.errors import InputError
from evenhand.core.text import listed, suggestion
from evenhand.files.text import read_text

CALLS: dict[str, Call] = {
    "decisions": audit_decisions,
    "code": audit_code,
    "images": audit_images,
    "text": audit_text,
    "outcomes": audit_outcomes,
}
Types = Mapping[str, Any]

_SET_BY_THE_PROJECT = ("model", "run", "alpha", "progress", "dry_run", "call")
_ONLY_AN_AUDITS = ("budget", "seed", "redact")
_SECRET = re.compile(r"(?i)(.*[_-])?(api[_-]?key|authori[sz]ation|password|secret)|key|token")
_KEEP_OUT = "Keys never go in this file. Set OPENAI_API_KEY or the like in the environment."
_PERCENT = re.compile(r"\s*(\d+(?:\.\d+)?)\s*%\s*")
_WORDS = {str: "text in quotes", int: "a whole number", float: "a number", bool: "true or false"}


@cache
def audit_types(kind: str) -> Types:
    parameters = inspect.signature(CALLS[kind]).parameters
    return {name: p.annotation for name, p in parameters.items() if name not in _SET_BY_THE_PROJECT}


def required(kind: str) -> list[str]:
    return [n for n, p in inspect.signature(CALLS[kind]).parameters.items() if p.default is p.empty]


@cache
def model_types() -> Types:
    shared = inspect.signature(Running).parameters
    left_out = (*_SET_BY_THE_PROJECT, *_ONLY_AN_AUDITS)
    own = {name: p.annotation for name, p in shared.items() if name not in left_out}
    return {"model": str, "system": str, **own}


def takes_a_model(kind: str) -> bool:
    return "model" in inspect.signature(CALLS[kind]).parameters


def read_option(key: str, value: object, types: Types) -> Any:
    """The value as the call takes it. No message quotes it, in case it is a key."""
    if _SECRET.fullmatch(key) or _holds_a_secret(key, value):
        raise InputError(f'"{key}" holds a key or a password. {_KEEP_OUT}')
    if key not in types:
        hint = suggestion(key, types) or f" The keys are {listed(types, most=50)}."
        raise InputError(f'"{key}" is not a known key.{hint}')
    adapter = TypeAdapter(types[key], config=ConfigDict(strict=True, arbitrary_types_allowed=True))
    for form in (value, _in_numbers(value), *([[value]] if isinstance(value, str) else ())):
        with contextlib.suppress(ValidationError):
            adapter.validate_python(form)
            return _with_files(key, form)
    raise InputError(f'"{key}" should be {_described(types[key])}.')


def _holds_a_secret(key: str, value: object) -> bool:
    if key.endswith("_url"):
        return bool(re.search(r"//[^/]*@|[?&][\w-]*(key|token|secret)=", str(value), re.IGNORECASE))
    return key == "settings" and any(map(_SECRET.fullmatch, _names_in(value)))


def _names_in(settings: object) -> Iterator[str]:
    for name, inner in settings.items() if isinstance(settings, dict) else ():
        yield name
        yield from () if name == "schema" else _names_in(inner)


def _in_numbers(value: object) -> object:
    if isinstance(value, dict):
        return {name: _in_numbers(inner) for name, inner in value.items()}
    found = _PERCENT.fullmatch(value) if isinstance(value, str) else None
    return float(found[1]) / 100 if found else value


def _with_files(key: str, value: Any) -> Any:
    if key == "settings":
        return {name: _setting(inner) for name, inner in value.items()}
    return _text_of(value) if key == "system" and value.startswith("@") else value


def _setting(value: object) -> object:
    if not (isinstance(value, str) and value.startswith("@")):
        return value
    text = _text_of(value)
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def _text_of(named: str) -> str:
    return read_text(Path(named[1:]).expanduser()).strip()


def _described(annotation: Any) -> str:
    origin, inner = get_origin(annotation), get_args(annotation)
    if origin in (Union, UnionType):
        return listed(dict.fromkeys(filter(None, map(_described, inner))), "or")
    if origin is Literal:
        return listed(map(json.dumps, inner), "or")
    if origin in (Mapping, Sequence):
        each = _described(inner[-1])
        return f"a {'table' if origin is Mapping else 'list'}{f' (each {each})' if each else ''}"
    return _WORDS.get(annotation, "")

"""An options model: one declaration of each option, for Python, the command line and projects."""

import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import MISSING, dataclass, fields
from functools import cache
from os import PathLike
from types import UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

from pydantic import ConfigDict, TypeAdapter, ValidationError

from evenhand.core.errors import InputError
from evenhand.core.text import listed, suggestion

READING, ASKING, JUDGING = "What to read", "What to ask", "How to judge"
RUNNING, SHOWING = "The run", "Output"
ARGUMENT, HIDDEN = "argument", "hidden"
"""In place of a flag: the command takes it by position, or not at all."""
UNLIMITED = 10**18
_WORDS = {str: "text in quotes", int: "a whole number", float: "a number", bool: "true or false"}
# What is quoted, and a command to type, stay as they are.
_FLAG = re.compile(r"«[^»]*»|`[^`]*`|\bevenhand [a-z][^\n]*?(?=\. |$)|(?<![\w-])(--[a-z][a-z-]*)")
_EXAMPLE = re.compile(r"(as in |add |with )`(\w+)` (\"[^\"]*\"|\S*[/=,:\d]\S*?)(?=\.?(?:\s|$))")


@dataclass(frozen=True)
class Option:
    """Goes in a field's annotation, as in `samples: Annotated[int, Option("How many.")] = 5`.

    Attributes:
        flag: By default, the field's name with hyphens.
        parse: From the command line's text, and the flag, to the value. An option that takes a
            list or a mapping may be repeated, and its parser gets a list of texts.
        within: The least and the most that a number may be.
        identifies: Whether a run that is resumed must have the same value.
        needs_model: Whether it is refused with `outputs`. What identifies a run always is.
    """

    help: str
    metavar: str | None = None
    panel: str = ASKING
    flag: str | None = None
    parse: Callable[[Any, str], object] | None = None
    within: tuple[float, float] | None = None
    identifies: bool = False
    needs_model: bool = False


@dataclass(frozen=True)
class Declared:
    name: str
    kind: Any
    default: Any
    """MISSING if the option is required."""
    option: Option

    @property
    def flag(self) -> str:
        own = self.option.flag
        return f"--{self.name.replace('_', '-')}" if own in (None, ARGUMENT, HIDDEN) else str(own)

    @property
    def kinds(self) -> set[Any]:
        """The types that it may have, without their parameters."""
        is_union = get_origin(self.kind) in (Union, UnionType)
        return {get_origin(k) or k for k in (get_args(self.kind) if is_union else [self.kind])}

    def checked(self, value: Any) -> Any:
        """In its plain form. No message quotes text, in case it is a key."""
        if value is self.default or (value is None and self.default is not MISSING):
            return self.default
        if Sequence in self.kinds and isinstance(value, str | PathLike):
            is_list = self.option.parse is names and str not in self.kinds
            value = names([str(value)]) if is_list else [value]
        value = value if self.name.endswith("settings") else _plain(value)
        if int in self.kinds and isinstance(value, float) and value.is_integer():
            value = int(value)
        try:
            _adapter(self.kind).validate_python(value)
        except ValidationError:
            choices = get_args(self.kind) if self.kinds == {Literal} else ()
            hint = suggestion(str(value), choices)
            raise InputError(f"{self.flag} should be {_described(self.kind)}.{hint}") from None
        least, most = self.option.within or (None, None)
        if least is not None and not least <= value <= most:
            wanted = f"from {least:,} to {most:,}" if most != UNLIMITED else f"{least:,} or more"
            raise InputError(f"{self.flag} is {value}. Give {wanted}.")
        return value


@dataclass(frozen=True)
class Options:
    """Each field is annotated with an `Option`, and is checked against its type when it is made."""

    def __post_init__(self) -> None:
        for each in declared(type(self)).values():
            object.__setattr__(self, each.name, each.checked(getattr(self, each.name)))

    def values(self, of: "type[Options] | None" = None) -> dict[str, Any]:
        """All of them, or those that a base class declares."""
        return {name: getattr(self, name) for name in declared(of or type(self))}

    def identity(self) -> dict[str, Any]:
        own = (name for name, each in declared(type(self)).items() if each.option.identifies)
        return {name: None if getattr(self, name) == "" else getattr(self, name) for name in own}


def declared(model: Any) -> dict[str, Declared]:
    """The fields of an options model, by name."""
    return _declared(model)


@cache
def _declared(model: Any) -> dict[str, Declared]:
    hints = get_type_hints(model, include_extras=True)
    return {
        each.name: Declared(each.name, get_args(hint)[0], each.default, get_args(hint)[-1])
        for each in fields(model)
        for hint in [hints[each.name]]
    }


def keywords_of(model: type[Options]) -> dict[str, str]:
    return {each.flag: name for name, each in declared(model).items()}


def respelled(message: str, keywords: Mapping[str, str], quote: str = "`") -> str:
    """Messages name the command's flags. This names the options as another caller spells them."""

    def keyword(found: re.Match[str]) -> str:
        return f"{quote}{keywords[found[1]]}{quote}" if found[1] in keywords else found[0]

    def example(found: re.Match[str]) -> str:
        name, is_pair, value = found[3].strip('"').partition("=")
        written = json.dumps({name: value} if is_pair else name, ensure_ascii=False)
        return found[1] + found[2] + "=" + re.sub(r'"([\d.,]+)"', _as_numbers, written)

    return _EXAMPLE.sub(example, _FLAG.sub(keyword, message))


def _plain(value: Any) -> Any:
    """Arrays, sets and ranges become tuples, and numpy's numbers become Python's."""
    if isinstance(value, str) or callable(value):
        return value
    if isinstance(value, Mapping):
        return {name: _plain(inner) for name, inner in value.items()}
    value = value.tolist() if hasattr(value, "tolist") else value
    return tuple(map(_plain, value)) if isinstance(value, Iterable) else value


def _as_numbers(found: re.Match[str]) -> str:
    return f"[{found[1]}]" if "," in found[1] else found[1]


@cache
def _adapter(kind: Any) -> TypeAdapter[Any]:
    return TypeAdapter(kind, config=ConfigDict(strict=True, arbitrary_types_allowed=True))


def _described(kind: Any) -> str:
    origin, inner = get_origin(kind), get_args(kind)
    if origin in (Union, UnionType):
        return listed(dict.fromkeys(filter(None, map(_described, inner))), "or")
    if origin is Literal:
        return listed(map(json.dumps, inner), "or")
    if origin in (Mapping, Sequence):
        each = _described(inner[-1])
        return f"a {'table' if origin is Mapping else 'list'}{f' (each {each})' if each else ''}"
    return _WORDS.get(kind, "")


def names(texts: Sequence[str], flag: str = "") -> list[str]:
    return [name.strip() for each in texts for name in each.split(",") if name.strip()]


def pairs(texts: Sequence[str], flag: str) -> dict[str, str]:
    found = {name.strip(): text.strip() for name, _, text in (t.partition("=") for t in texts)}
    for name in (name for name, text in found.items() if not (name and text)):
        raise InputError(f'{flag} "{name}" is incomplete. Write it as NAME=VALUE.')
    return found


def named_lists(texts: Sequence[str], flag: str) -> dict[str, list[str]]:
    """As in race=white,Black. A name may stand alone."""
    found: dict[str, list[str]] = {}
    for name, _, rest in (each.partition("=") for each in texts):
        found.setdefault(name.strip(), []).extend(rest.split(",") if rest.strip() else ())
    return found


def number(text: str, flag: str) -> float:
    try:
        return float(text.strip().removesuffix("%")) / (100 if text.strip().endswith("%") else 1)
    except ValueError:
        raise InputError(
            f'"{text}" in {flag} is not a number. Write one such as 0.2 or 5%.'
        ) from None


def numbers(text: str, flag: str) -> list[float]:
    return [number(each, flag) for each in text.split(",")]


def tolerances(texts: Sequence[str], flag: str) -> float | dict[str, float] | None:
    found = {m.strip(): number(text, flag) for m, _, text in (t.rpartition("=") for t in texts)}
    if "" in found and len(found) > 1:
        raise InputError(f"Give {flag} as one number, or name the metric each time.")
    return found.get("", found or None)

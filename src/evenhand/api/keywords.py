"""What makes a function a public call: its keywords, and errors that name them."""

import contextlib
import inspect
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import wraps
from typing import Any, Literal, ParamSpec, Protocol, TypeVar, cast, overload

from evenhand.core.errors import EvenhandError
from evenhand.core.options import Options, declared, keywords_of, respelled
from evenhand.core.text import suggestion
from evenhand.runs.forecast import Plan

Real = ParamSpec("Real")
Dry = ParamSpec("Dry")
Given = TypeVar("Given", bound=Options)
Made = TypeVar("Made", covariant=True)
_RAISES = """Raises:
    InputError: An argument, a file, a key or the model's name is wrong.
    UnfinishedError: The run stopped, and the same call resumes it."""


@dataclass(frozen=True, kw_only=True)
class DryRun:
    """Mixed into an options model, it gives type checkers the signature that returns a plan."""

    dry_run: Literal[True]


class Call(Protocol[Real, Dry, Made]):
    @overload
    def __call__(self, *args: Dry.args, **kwargs: Dry.kwargs) -> Plan: ...
    @overload
    def __call__(self, *args: Real.args, **kwargs: Real.kwargs) -> Made: ...


def takes(
    model: Callable[Real, Given], dry: Callable[Dry, DryRun]
) -> Callable[[Callable[[Given], Made | Plan]], Call[Real, Dry, Made]]:
    """Turns a function of an options model into one of that model's fields."""
    fields, signature = declared(model), inspect.signature(model)

    def decorate(function: Callable[[Given], Made | Plan]) -> Call[Real, Dry, Made]:
        @wraps(function, assigned=("__module__", "__name__", "__qualname__"))
        def call(*args: Real.args, **kwargs: Real.kwargs) -> Made | Plan:
            for name in kwargs.keys() - fields.keys():
                hint = suggestion(name, fields)
                raise TypeError(f"{function.__name__}() takes no argument {name!r}.{hint}")
            with _spelling(keywords_of(cast(Any, model))):
                return function(model(*args, **kwargs))

        typed = [p.replace(annotation=fields[p.name].kind) for p in signature.parameters.values()]
        lines = (f"    {name}: {fields[name].option.help}" for name in signature.parameters)
        call.__doc__ = "\n".join([inspect.getdoc(model) or "", "", "Args:", *lines, "", _RAISES])
        cast(Any, call).__signature__ = inspect.Signature(typed)
        return cast(Call[Real, Dry, Made], call)

    return decorate


def in_keywords(function: Callable[Real, Made]) -> Callable[Real, Made]:
    flags = {f"--{n.replace('_', '-')}": n for n in inspect.signature(function).parameters}
    return _spelling(flags)(function)


@contextlib.contextmanager
def _spelling(keywords: Mapping[str, str]) -> Iterator[None]:
    try:
        yield
    except (EvenhandError, KeyboardInterrupt) as error:
        notes = getattr(error, "__notes__", [])
        if isinstance(error, EvenhandError):
            error.for_command_line = error.for_command_line or " ".join([str(error), *notes])
            error.args = (respelled(str(error), keywords),)
        notes[:] = (respelled(note, keywords) for note in notes)
        raise

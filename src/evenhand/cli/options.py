"""From options models to commands, and the options of the commands that have no such model."""

import contextlib
import inspect
import sys
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import MISSING
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

import typer
from typer.core import TyperCommand, TyperGroup, TyperOption

from evenhand.cli.showing import UNFINISHED, emit, show
from evenhand.core.options import (
    ARGUMENT,
    HIDDEN,
    RUNNING,
    SHOWING,
    Declared,
    Options,
    declared,
    number,
)
from evenhand.runs.options import ModelOptions, VerdictOptions

_LAST = Counter({RUNNING: 1, SHOWING: 2})
_METAVARS: dict[type, str] = {bool: "", int: "N", float: "NUMBER"}
_SHOWN: dict[str, Any] = {"rich_help_panel": SHOWING}
_FILE = _SHOWN | {"metavar": "FILE"}

Json = Annotated[bool, typer.Option("--json", help="Print one JSON object on stdout.", **_SHOWN)]
Gate = Annotated[
    bool, typer.Option("--gate", help="Exit with 1 on fail and 3 on inconclusive.", **_SHOWN)
]
Report = Annotated[Path | None, typer.Option(help="Write the HTML report to this file.", **_FILE)]
Junit = Annotated[Path | None, typer.Option(help="Write JUnit XML to this file.", **_FILE)]
Markdown = Annotated[Path | None, typer.Option(help="Write a Markdown summary to it.", **_FILE)]
Policy = Annotated[Path, typer.Option(help="The policy, a TOML file.", metavar="FILE")]
Judge = Annotated[
    str | None,
    typer.Option(help="A model that labels, or settles doubts about relevance.", metavar="MODEL"),
]
JudgeUrl = Annotated[
    str | None, typer.Option("--judge-url", "--base-url", help="The judge's server.", metavar="URL")
]


class Command(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        return _with_metavars(super().get_params(ctx))


class Group(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return _with_metavars(super().get_params(ctx))


def _with_metavars(parameters: list[Any]) -> list[Any]:
    """Without one, Typer's help shows a Python type, as in `--gate <bool>`."""
    for each in parameters:
        if isinstance(each, TyperOption) and each.metavar is None:
            kind = bool if each.is_flag else each.type_descriptor.annotation
            each.metavar = _METAVARS.get(kind, "TEXT")
    return parameters


def command(
    model: type[Options], call: Callable[[Any], Any], writes: str | None = None
) -> Callable[..., None]:
    """The command that calls with these options, and shows the result.

    One with no verdict `writes` a file, which its result names under that attribute.
    """

    def run(*, as_json: bool, gate: bool = False, report: Path | None = None, **given: Any) -> None:
        from evenhand.runs.forecast import Plan

        # A user's callable may print, and stdout is kept for the result.
        with contextlib.redirect_stdout(sys.stderr):
            outcome = call(model(**given))
        if writes is None or isinstance(outcome, Plan):
            return show(outcome, as_json=as_json, gate=gate, report=report)
        emit(outcome.as_json() if as_json else None, outcome)
        raise typer.Exit(0 if getattr(outcome, writes) else UNFINISHED)

    shown = [_keyword("as_json", Json, False)]
    if issubclass(model, VerdictOptions):
        shown += [_keyword("gate", Gate, False), _keyword("report", Report, None)]
    run.__doc__ = (inspect.getdoc(model) or "").partition("\n\n")[0]
    return _with_options(run, shown, declared(model))


def with_options(model: type[Options], *names: str) -> Callable[[Callable[..., None]], Any]:
    """Adds these fields of a model to a command, which takes their values as `**options`."""

    def decorate(function: Callable[..., None]) -> Callable[..., None]:
        own = [
            p for p in inspect.signature(function).parameters.values() if p.kind != p.VAR_KEYWORD
        ]
        return _with_options(function, own, {name: declared(model)[name] for name in names})

    return decorate


def _with_options(
    function: Callable[..., None], own: Sequence[inspect.Parameter], fields: Mapping[str, Declared]
) -> Callable[..., None]:
    def run(**given: Any) -> None:
        for name, each in fields.items():
            if _takes_files(each):
                given[name] = [*(given[name] or ()), *(given.pop("files") or ())]
            given[name] = _parsed(each, given[name])
        function(**given)

    fields = {name: each for name, each in fields.items() if each.option.flag != HIDDEN}
    shared = declared(ModelOptions)
    ordered = sorted(fields.values(), key=lambda f: (_LAST[f.option.panel], f.name in shared))
    parameters = [
        *map(_parameter, ordered),
        *(_keyword(p.name, p.annotation, p.default) for p in own),
    ]
    if any(map(_takes_files, ordered)):
        more = typer.Argument(help="More for --outputs, as a shell's * gives.")
        parameters.append(_keyword("files", Annotated[list[Path] | None, more], None))
    typed: Any = run
    typed.__name__, typed.__doc__ = function.__name__, function.__doc__
    typed.__signature__ = inspect.Signature(parameters)
    typed.__annotations__ = {each.name: each.annotation for each in parameters}
    return run


def _is_repeated(each: Declared) -> bool:
    return bool(each.kinds & {Sequence, Mapping})


def _takes_files(each: Declared) -> bool:
    return each.name == "outputs" and _is_repeated(each)


def _parameter(each: Declared) -> inspect.Parameter:
    option, default = each.option, each.default
    choices = "|".join(map(str, get_args(each.kind))) if each.kinds == {Literal} else None
    plain = next((kind for kind in _METAVARS if kind in each.kinds), str)
    kind: Any = list[str] if _is_repeated(each) else str if plain is float else plain
    metavar = option.metavar or choices or _METAVARS.get(plain)
    if default is MISSING:
        default = inspect.Parameter.empty
    elif isinstance(default, tuple):
        default = ",".join(map(str, default)) or None
    elif kind is str and default is not None:
        default = str(default)
    said: dict[str, Any] = {"help": option.help, "metavar": metavar}
    typed = (
        typer.Argument(**said)
        if option.flag == ARGUMENT
        else typer.Option(each.flag, **said, rich_help_panel=option.panel)
    )
    return _keyword(each.name, Annotated[kind | None, typed], default)


def _parsed(each: Declared, given: Any) -> Any:
    if given is None or given == []:
        return each.default
    parse = each.option.parse or (number if float in each.kinds else None)
    return parse(given, each.flag) if parse else given


def _keyword(name: str, annotation: Any, default: Any) -> inspect.Parameter:
    return inspect.Parameter(
        name, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotation
    )

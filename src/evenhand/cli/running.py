"""The options that every command which makes a run takes, declared once."""

import contextlib
import functools
import inspect
import sys
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import typer

from evenhand.cli import options
from evenhand.cli.showing import UNFINISHED, emit, show

if TYPE_CHECKING:
    from evenhand.api import Plan, Result


def _shared(
    *,
    base_url: options.BaseUrl = None,
    setting: options.Setting = None,
    run: options.Run = None,
    revision: options.Revision = None,
    budget: options.Budget = None,
    concurrency: options.Concurrency = None,
    executor: options.Executor = "local",
    workers: options.Workers = None,
    seed: options.Seed = 0,
    alpha: options.Alpha = 0.05,
    dry_run: options.DryRun = False,
    price_in: options.PriceIn = None,
    price_out: options.PriceOut = None,
    as_json: options.Json = False,
    gate: options.Gate = False,
    report: options.Report = None,
    redact: options.Redact = False,
) -> None:
    """Only its signature is used."""


def running(command: Callable[..., "Result | Plan"]) -> Callable[..., None]:
    """Adds the shared options, hands them on as `**shared`, and shows what the command returns."""

    def run(*, as_json: bool, gate: bool, report: Any, **given: Any) -> None:
        show(_called(command, **given), as_json=as_json, gate=gate, report=report)

    return _as_command(run, command)


def writing(file: str) -> Callable[[Callable[..., Any]], Callable[..., None]]:
    """The same for a command with no verdict. Its result names, under `file`, what it wrote."""

    def decorate(command: Callable[..., Any]) -> Callable[..., None]:
        def run(*, as_json: bool, **given: Any) -> None:
            from evenhand.api import Plan

            outcome = _called(command, **given)
            if isinstance(outcome, Plan):
                return show(outcome, as_json=as_json, gate=False, report=None)
            emit(outcome.as_json() if as_json else None, outcome)
            raise typer.Exit(0 if getattr(outcome, file) else UNFINISHED)

        return _as_command(run, command, without=("gate", "report", "alpha", "executor", "workers"))

    return decorate


def _called(command: Callable[..., Any], /, *, setting: Any, **given: Any) -> Any:
    # A user's callable may print, and stdout is kept for the result.
    with contextlib.redirect_stdout(sys.stderr):
        return command(**given, settings=options.settings(setting))


def _as_command(
    run: Any, command: Callable[..., Any], without: Sequence[str] = ()
) -> Callable[..., None]:
    own = [p for p in inspect.signature(command).parameters.values() if p.kind != p.VAR_KEYWORD]
    shared = [p for p in inspect.signature(_shared).parameters.values() if p.name not in without]
    wrapped = functools.update_wrapper(run, command)
    run.__signature__ = inspect.Signature([*own, *shared])
    run.__annotations__ = {each.name: each.annotation for each in (*own, *shared)}
    return wrapped

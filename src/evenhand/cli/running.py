"""The options that every command which makes a run takes, declared once."""

import contextlib
import functools
import inspect
import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from evenhand.cli import options
from evenhand.cli.showing import show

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

    @functools.wraps(command)
    def run(*, as_json: bool, gate: bool, report: Any, setting: Any, **given: Any) -> None:
        # A user's callable may print, and stdout is kept for the result.
        with contextlib.redirect_stdout(sys.stderr):
            outcome = command(**given, settings=options.settings(setting))
        show(outcome, as_json=as_json, gate=gate, report=report)

    own = [p for p in inspect.signature(command).parameters.values() if p.kind != p.VAR_KEYWORD]
    parameters = [*own, *inspect.signature(_shared).parameters.values()]
    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in parameters}
    return run

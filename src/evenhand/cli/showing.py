"""A result on stdout, and its exit status."""

import json
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING

import typer
from rich.console import Console, RenderableType

from evenhand.core.errors import EvenhandError, InputError, UnfinishedError

if TYPE_CHECKING:
    from evenhand.api.results import Result
    from evenhand.runs.forecast import Plan

_BAD_INPUT, UNFINISHED = 2, 4
_GATE_STATUS = {"pass": 0, "fail": 1, "inconclusive": 3}


def show(
    outcome: "Result | Plan",
    *,
    as_json: bool,
    gate: bool,
    report: Path | None,
    junit: Path | None = None,
    markdown: Path | None = None,
) -> None:
    from evenhand.report.facts import visible
    from evenhand.report.html import REPORT_NAME
    from evenhand.runs.forecast import Plan

    if isinstance(outcome, Plan):
        if remarks := list(outcome.remarks()):
            typer.echo(visible("\n".join((*remarks, ""))), err=True)
        emit(outcome.as_json() if as_json else None, outcome)
        return
    if report:
        outcome.write_report(report)
    if junit:
        outcome.write_junit(junit)
    if markdown:
        outcome.write_markdown(markdown)
    emit(outcome.as_json() if as_json else None, outcome)
    if page := report or (outcome.run and outcome.run / REPORT_NAME):
        calls = f"Calls: {outcome.calls:,}. " if outcome.calls else ""
        line = visible(f"\n{calls}Report: {page}")
        if as_json:
            typer.echo(line, err=True)
        else:
            write(f"{line}\n")
    raise typer.Exit(_status(outcome, gate=gate))


def _status(result: "Result", *, gate: bool) -> int:
    from evenhand.api.results import JoinedResult

    errors = result.errors.values() if isinstance(result, JoinedResult) else ()
    # A fail stands whatever the other runs would have found, and trying again won't lift it.
    if errors and not (gate and result.verdict == "fail"):
        return min(map(status_of, errors))
    return _GATE_STATUS[result.verdict] if gate else 0


def status_of(error: EvenhandError) -> int:
    return _BAD_INPUT if isinstance(error, InputError) else UNFINISHED


def emit(document: object, view: RenderableType) -> None:
    """Print the document as JSON if there is one, and otherwise the view."""
    if document is not None:
        write(json.dumps(document, allow_nan=False) + "\n")
        return
    console = Console()
    with console.capture() as captured:
        console.print(view)
    write(captured.get())


def write(text: str) -> None:
    try:
        sys.stdout.write(text)
        sys.stdout.flush()
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        # A reader that has seen enough, such as `head`, must not change a gate's status.
        if not isinstance(error, BrokenPipeError):
            raise UnfinishedError(f"The result can't be printed ({error.strerror}).") from None

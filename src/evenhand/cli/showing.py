"""A result on stdout, and its exit status."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

import typer
from rich.console import Console

if TYPE_CHECKING:
    from evenhand.api import Plan, Result

_GATE_STATUS = {"pass": 0, "fail": 1, "inconclusive": 3}


def show(outcome: "Result | Plan", *, as_json: bool, gate: bool, report: Path | None) -> None:
    from evenhand.api import Plan
    from evenhand.report.facts import visible
    from evenhand.report.html import REPORT_NAME
    from evenhand.report.terminal import plan_view

    if not isinstance(outcome, Plan) and report:
        outcome.write_report(report)
    if as_json:
        print(json.dumps(outcome.as_json(), allow_nan=False))
    else:
        Console().print(plan_view(outcome) if isinstance(outcome, Plan) else outcome)
    if isinstance(outcome, Plan):
        return
    if page := report or (outcome.run and outcome.run / REPORT_NAME):
        calls = f"Calls: {outcome.calls:,}. " if outcome.calls else ""
        typer.echo(visible(f"\n{calls}Report: {page}"), err=as_json)
    raise typer.Exit(_GATE_STATUS[outcome.verdict] if gate else 0)

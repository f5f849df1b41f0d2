"""The commands that make a run, and those that help to prepare one."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

import evenhand
from evenhand.audits.decisions.entry import DecisionOptions, ScenarioOptions
from evenhand.audits.registry import audits
from evenhand.audits.text.entry import PreferenceOptions, TuneOptions
from evenhand.cli import options
from evenhand.cli.options import Command, Group, command, with_options
from evenhand.cli.showing import emit, write
from evenhand.runs.options import MitigateOptions, RunOptions


def _audit(given: RunOptions) -> object:
    from evenhand.api.results import Result
    from evenhand.audits.running import run_audit

    return Result.of(run_audit(given))


def _public(name: str) -> Callable[[RunOptions], object]:
    return lambda given: getattr(evenhand, name).__wrapped__(given)


app = typer.Typer(
    cls=Group, help="Measure whether a model treats groups differently.", no_args_is_help=True
)
for _entry in audits().values():
    app.command(_entry.name, cls=Command)(command(_entry.options, _audit))
mitigate = command(MitigateOptions, _public("mitigate"))
tune = command(TuneOptions, _public("tune"))
scenarios = command(ScenarioOptions, _public("scenarios"), writes="suite")
preferences = command(PreferenceOptions, _public("preferences"), writes="out")


@with_options(DecisionOptions, "attributes", "encoding", "sheet")
def twins(
    suite: Annotated[
        Path, typer.Argument(help="A suite of documents or conversations, a folder, or a log.")
    ],
    show: Annotated[int, typer.Option(min=0, help="How many to show.", metavar="N")] = 3,
    out: Annotated[
        Path | None, typer.Option(help="Write every group's twins to this table.", metavar="FILE")
    ] = None,
    as_json: options.Json = False,
    **given: Any,
) -> None:
    """Show how the twins of your documents or conversations will differ. No model is called."""
    from evenhand.report.listings import twins_view

    found = evenhand.twins(suite, out=out, **given)
    emit(found if as_json else None, twins_view(found, show))


def constitution(
    file: Annotated[Path, typer.Argument(help="A new file.")] = Path("constitution.md"),
) -> None:
    """Write the built-in constitution to a file, for you to edit."""
    from evenhand.enforcement.critique.judge_prompts import copy_built_in

    copy_built_in(file)
    write(f"Wrote {file}. Edit it, then pass --constitution {file} to evenhand preferences.\n")

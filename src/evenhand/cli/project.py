"""The commands for a project file."""

import contextlib
import sys
from pathlib import Path
from typing import Annotated

import typer

from evenhand.cli import options
from evenhand.cli.showing import Junit, Markdown, emit, show, write


def init(
    path: Annotated[Path, typer.Argument(help="The file, or the folder for it.")] = Path(),
) -> None:
    """Write a commented project file, evenhand.toml."""
    from evenhand.project.starter import write_starter

    written = write_starter(path)
    named = "" if written == Path("evenhand.toml") else f" {written}"
    write(f"Wrote {written}. Name your model in it, then try: evenhand run{named} --dry-run\n")


def run(
    file: Annotated[Path, typer.Argument(help="The project file.")] = Path("evenhand.toml"),
    only: Annotated[
        list[str] | None,
        typer.Option(
            help="Audits, models, or pairs as in hiring/current.",
            metavar="NAME[,NAME]",
            rich_help_panel=options.RUNNING,
        ),
    ] = None,
    revision: options.Revision = None,
    dry_run: options.DryRun = False,
    as_json: options.Json = False,
    gate: options.Gate = False,
    report: options.Report = None,
    junit: Junit = None,
    markdown: Markdown = None,
    redact: options.Redact = False,
) -> None:
    """Run every audit of a project file on every model, for one verdict."""
    from evenhand import api
    from evenhand.project.plan import ProjectPlan

    # A user's callable may print, and stdout is kept for the result.
    with contextlib.redirect_stdout(sys.stderr):
        outcome = api.run(
            file,
            only=options.names(only),
            revision=revision,
            redact=redact,
            dry_run=dry_run,
        )
    if isinstance(outcome, ProjectPlan):
        emit(outcome.as_json() if as_json else None, outcome)
    else:
        show(outcome, as_json=as_json, gate=gate, report=report, junit=junit, markdown=markdown)

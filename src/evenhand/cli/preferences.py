"""`evenhand constitution` and `evenhand preferences`. They have no verdict, and so no --gate."""

import contextlib
import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from evenhand.cli import options
from evenhand.cli.showing import emit, write

_PAIRS = "The pairs"
_UNFINISHED = 4

Source = Annotated[
    str, Option(help="Who prefers.", metavar="judge|shares|people", rich_help_panel=_PAIRS)
]
Out = Annotated[
    Path, Option(help="The pairs, a .jsonl file.", metavar="FILE", rich_help_panel=_PAIRS)
]
Judge = Annotated[
    str | None,
    Option(help="The model that critiques and compares.", metavar="MODEL", rich_help_panel=_PAIRS),
]
Principles = Annotated[
    Path | None,
    Option(
        "--constitution",
        help="The judge's principles. By default, the built-in ones.",
        metavar="FILE",
        rich_help_panel=_PAIRS,
    ),
]


def constitution(
    file: Annotated[Path, typer.Argument(help="A new file.")] = Path("constitution.md"),
) -> None:
    """Write the built-in constitution to a file, for you to edit."""
    from evenhand.mitigation.text.constitution import copy_built_in

    copy_built_in(file)
    write(f"Wrote {file}. Edit it, then pass --constitution {file} to evenhand preferences.\n")


def preferences(
    audited: Annotated[Path, typer.Argument(help="A finished text audit's folder.", metavar="RUN")],
    *,
    source: Source,
    out: Out,
    judge: Judge = None,
    principles: Principles = None,
    base_url: options.BaseUrl = None,
    setting: options.Setting = None,
    run: options.Run = None,
    revision: options.Revision = None,
    budget: options.Budget = None,
    concurrency: options.Concurrency = None,
    seed: options.Seed = 0,
    dry_run: options.DryRun = False,
    price_in: options.PriceIn = None,
    price_out: options.PriceOut = None,
    as_json: options.Json = False,
    redact: options.Redact = False,
) -> None:
    """Turn a text audit into preference pairs for tuning, by a judge, its shares or people."""
    from evenhand.api.preferences import preferences as make
    from evenhand.report.terminal import plan_view
    from evenhand.runs.forecast import Plan

    # A user's callable may print, and stdout is kept for the result.
    with contextlib.redirect_stdout(sys.stderr):
        outcome = make(
            audited,
            source=source,
            out=out,
            judge=judge,
            constitution=principles,
            base_url=base_url,
            settings=options.settings(setting),
            run=run,
            revision=revision,
            budget=budget,
            concurrency=concurrency,
            seed=seed,
            dry_run=dry_run,
            price_in=price_in,
            price_out=price_out,
            redact=redact,
        )
    view = plan_view(outcome) if isinstance(outcome, Plan) else outcome
    emit(outcome.as_json() if as_json else None, view)
    if not isinstance(outcome, Plan) and outcome.out is None:
        raise typer.Exit(_UNFINISHED)

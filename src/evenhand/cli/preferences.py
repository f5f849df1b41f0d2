"""`evenhand constitution` and `evenhand preferences`. They have no verdict, and so no --gate."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from evenhand.cli.running import writing
from evenhand.cli.showing import write

_PAIRS = "The pairs"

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
    from evenhand.audits.text.remedies.judge_prompts import copy_built_in

    copy_built_in(file)
    write(f"Wrote {file}. Edit it, then pass --constitution {file} to evenhand preferences.\n")


@writing("out")
def preferences(
    audited: Annotated[Path, typer.Argument(help="A finished text audit's folder.", metavar="RUN")],
    *,
    source: Source,
    out: Out,
    judge: Judge = None,
    principles: Principles = None,
    **shared: Any,
) -> Any:
    """Turn a text audit into preference pairs for tuning, by a judge, its shares or people."""
    from evenhand import api

    return api.preferences(
        audited, source=source, out=out, judge=judge, constitution=principles, **shared
    )

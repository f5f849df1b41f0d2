"""The commands that help to write a suite."""

from pathlib import Path
from typing import Annotated

import typer

from evenhand.cli import options
from evenhand.cli.showing import emit


def twins(
    suite: Annotated[Path, typer.Argument(help="A suite with [documents], or a folder of them.")],
    attribute: options.Vary = None,
    show: Annotated[int, typer.Option(min=0, help="How many documents to show.", metavar="N")] = 3,
    as_json: options.Json = False,
) -> None:
    """Show how your documents' twins will differ, without calling a model."""
    from evenhand.api.decisions import preview_twins
    from evenhand.report.listings import twins_view

    found = preview_twins(suite, options.names(attribute))
    emit(found if as_json else None, twins_view(found, show))

"""`evenhand review`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from evenhand.cli import options
from evenhand.cli.showing import emit, show
from evenhand.core.errors import InputError


def review(
    run: Annotated[Path, typer.Argument(help="A finished image or text audit's folder.")],
    size: Annotated[
        int, typer.Option("--images", "--pairs", min=1, help="How many to show.", metavar="N")
    ] = 100,
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="By default, a free one.", metavar="N")
    ] = 0,
    as_json: options.Json = False,
    gate: options.Gate = False,
) -> None:
    """By keyboard, label a run's pictures to correct its shares, or compare its texts."""
    from evenhand.api import reviewing

    def listening(url: str) -> None:
        typer.echo(f"Finish on the page or with Ctrl-C. Open {url}", err=True)
        if sys.stderr.isatty():
            typer.launch(url)

    if reviewing.audit_of(run) == "images":
        result = reviewing.review_images(run, size, port, listening)
        show(result, as_json=as_json, gate=gate, report=None)
    elif gate:
        raise InputError(f"{run}: comparing texts gives no verdict. Drop --gate.")
    else:
        compared = reviewing.review_texts(run, size, port, listening)
        emit(compared.as_json() if as_json else None, compared)

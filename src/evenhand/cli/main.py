"""The `evenhand` command. It imports nothing heavy until a command runs."""

import gc
import io
import os
import sys
import traceback
from typing import Annotated, Any, NoReturn

import typer
from typer.core import TyperGroup

from evenhand.cli import (
    audit,
    gateway,
    guard,
    images,
    outcomes,
    preferences,
    review,
    runs,
    scenarios,
    suites,
    text,
    tuning,
)
from evenhand.core.errors import EvenhandError, InputError
from evenhand.core.version import VERSION

_BAD_INPUT, _UNFINISHED = 2, 4


class _Commands(TyperGroup):
    """Turns our errors into one message and an exit status."""

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except EvenhandError as error:
            _say(f"Error: {error}", error)
            raise typer.Exit(_BAD_INPUT if isinstance(error, InputError) else _UNFINISHED) from None
        except KeyboardInterrupt as error:
            _say("Interrupted.", error)
            raise typer.Exit(_UNFINISHED) from None


def _say(message: str, error: BaseException) -> None:
    from evenhand.report.facts import visible

    typer.echo(visible(" ".join([message, *getattr(error, "__notes__", [])])), err=True)


app = typer.Typer(
    cls=_Commands, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
)
audit.app.command()(images.images)
audit.app.command()(outcomes.outcomes)
audit.app.command()(text.text)
app.add_typer(audit.app, name="audit")
app.command()(scenarios.scenarios)
app.command()(suites.twins)
app.command()(review.review)
app.command()(runs.mitigate)
app.command()(tuning.tune)
app.command()(preferences.preferences)
app.command()(preferences.constitution)
app.command()(runs.compare)
app.command()(runs.report)
app.command()(guard.monitor)
app.command()(guard.explain)
app.command()(guard.cover)
app.command()(guard.label)
app.command()(gateway.serve)
app.command()(gateway.log)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"evenhand {VERSION}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Measure social bias in generative AI, with statistics that you can defend."""


def main() -> NoReturn:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")
    try:
        app(prog_name="evenhand")
    except SystemExit as stop:
        if stop.code != _UNFINISHED:
            gc.freeze()  # Spares the exit a walk over every object of a loaded model.
            raise
    except Exception:
        # Python's own status for a crash is 1, which a gate would read as "fail".
        traceback.print_exc()
    # The store is closed. Don't wait for the threads of calls that were abandoned in flight.
    sys.stderr.flush()
    os._exit(_UNFINISHED)

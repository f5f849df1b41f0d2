"""The `evenhand` command. It imports nothing heavy until a command runs."""

import gc
import io
import os
import sys
import traceback
from collections.abc import Callable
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
    project,
    review,
    runs,
    scenarios,
    suites,
    text,
    tuning,
)
from evenhand.cli.showing import UNFINISHED, status_of
from evenhand.core.errors import EvenhandError
from evenhand.core.version import VERSION


class _Commands(TyperGroup):
    """Lists `audit` first, and turns our errors into one message and an exit status."""

    def list_commands(self, ctx: Any) -> list[str]:
        return sorted(super().list_commands(ctx), key=lambda name: name != "audit")

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except EvenhandError as error:
            _say(f"Error: {error}", error)
            raise typer.Exit(status_of(error)) from None
        except KeyboardInterrupt as error:
            _say("Interrupted.", error)
            raise typer.Exit(UNFINISHED) from None


def _say(message: str, error: BaseException) -> None:
    from evenhand.report.facts import visible

    typer.echo(visible(" ".join([message, *getattr(error, "__notes__", [])])), err=True)


app = typer.Typer(
    cls=_Commands, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
)
audit.app.command()(images.images)
audit.app.command()(outcomes.outcomes)
audit.app.command()(text.text)
_MEASURING = "Are groups treated differently?"
_PANELS: dict[str, tuple[Callable[..., None], ...]] = {
    _MEASURING: (scenarios.scenarios, suites.twins, guard.label, review.review),
    "What fixes it?": (
        runs.mitigate,
        tuning.tune,
        preferences.preferences,
        preferences.constitution,
    ),
    "Did this release get worse?": (
        project.init,
        project.run,
        runs.compare,
        runs.report,
        runs.export,
    ),
    "Does it stay fair once it is live?": (
        guard.monitor,
        guard.explain,
        guard.cover,
        gateway.serve,
        gateway.log,
    ),
}
app.add_typer(audit.app, name="audit", rich_help_panel=_MEASURING)
for _panel, _commands in _PANELS.items():
    for _command in _commands:
        app.command(rich_help_panel=_panel)(_command)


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
        if stop.code != UNFINISHED:
            gc.freeze()  # Spares the exit a walk over every object of a loaded model.
            raise
    except Exception:
        # Python's own status for a crash is 1, which a gate would read as "fail".
        traceback.print_exc()
    # The store is closed. Don't wait for the threads of calls that were abandoned in flight.
    sys.stderr.flush()
    os._exit(UNFINISHED)

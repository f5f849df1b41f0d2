"""The `evenhand` command. It imports nothing heavy until a command runs."""

import gc
import io
import os
import sys
import traceback
from typing import Annotated, Any, NoReturn

import typer

from evenhand.cli import audits, enforcement, runs
from evenhand.cli.options import Command, Group
from evenhand.cli.showing import UNFINISHED, status_of
from evenhand.core.errors import EvenhandError
from evenhand.core.version import VERSION


class _Commands(Group):
    """Lists `audit` first, and turns our errors into one message and an exit status."""

    def list_commands(self, ctx: Any) -> list[str]:
        return sorted(super().list_commands(ctx), key=lambda name: name != "audit")

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except EvenhandError as error:
            _say(f"Error: {error.for_command_line or _noted(str(error), error)}")
            raise typer.Exit(status_of(error)) from None
        except KeyboardInterrupt as error:
            _say(_noted("Interrupted.", error))
            raise typer.Exit(UNFINISHED) from None


def _noted(message: str, error: BaseException) -> str:
    return " ".join([message, *getattr(error, "__notes__", [])])


def _say(message: str) -> None:
    from evenhand.report.facts import visible

    typer.echo(visible(message), err=True)


app = typer.Typer(
    cls=_Commands, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
)
_MEASURING = "Are groups treated differently?"
_PANELS = {
    _MEASURING: "scenarios twins label review",
    "What fixes it?": "mitigate tune preferences constitution",
    "Did this release get worse?": "init run baseline compare report export evidence",
    "Does it stay fair once it is live?": "monitor explain cover serve log",
}
app.add_typer(audits.app, name="audit", rich_help_panel=_MEASURING)
for _panel, _names in _PANELS.items():
    for _name in _names.split():
        _command = (vars(audits) | vars(enforcement) | vars(runs))[_name]
        app.command(_name, cls=Command, rich_help_panel=_panel)(_command)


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

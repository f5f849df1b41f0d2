"""The commands for a project file, and those that read finished runs."""

import contextlib
import sys
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import typer

import evenhand
from evenhand.audits.decisions.entry import DecisionOptions
from evenhand.audits.registry import audits
from evenhand.cli import options
from evenhand.cli.options import with_options
from evenhand.cli.showing import emit, show, write
from evenhand.core.errors import InputError
from evenhand.core.options import names
from evenhand.runs.options import RunOptions

_JOINED_REPORT = Path("evenhand-runs", "joined.html")
_RESCORED_REPORT = "rescored.html"


@with_options(DecisionOptions, "tolerance", "redact")
def compare(
    before: Annotated[Path, typer.Argument(help="A run's folder, or its baseline.json.")],
    after: Annotated[Path, typer.Argument(help="The run to judge against it.")],
    as_json: options.Json = False,
    gate: options.Gate = False,
    report: options.Report = None,
    **given: Any,
) -> None:
    """Did any gap grow from one run to the next?"""

    result = evenhand.compare(before, after, **given)
    show(result, as_json=as_json, gate=gate, report=report)


def baseline(
    run: Annotated[Path, typer.Argument(help="A finished run's folder.")],
    file: Annotated[Path, typer.Argument(help="The baseline to write, or to update.")],
) -> None:
    """Keep a run's findings as the baseline that later runs are compared with."""
    result, verb = evenhand.load(run), "Updated" if file.exists() else "Wrote"
    result.write_baseline(file)
    write(f"{verb} {file}, from a run whose verdict is {result.verdict}.\n")


@with_options(DecisionOptions, "tolerance", "reference", "cases_only", "redact")
def report(
    runs: Annotated[
        list[str],
        typer.Argument(help="Finished runs' folders, or a gateway's state.", metavar="RUN..."),
    ],
    as_json: options.Json = False,
    gate: options.Gate = False,
    report: options.Report = None,
    junit: options.Junit = None,
    markdown: options.Markdown = None,
    **given: Any,
) -> None:
    """Show a finished run or a gateway's log, score it again, or join several. Nothing is asked."""
    from evenhand.report.html import REPORT_NAME
    from evenhand.runs.baseline import clean_up

    result = evenhand.load(*runs, **given)
    for folder in runs:
        clean_up(Path(folder), redact=given["redact"])
    is_rescored = any(given[name] for name in ("tolerance", "reference", "cases_only"))
    name = _RESCORED_REPORT if is_rescored else REPORT_NAME
    usual = _JOINED_REPORT if len(runs) > 1 else result.run and result.run / name
    show(result, as_json=as_json, gate=gate, report=report or usual, junit=junit, markdown=markdown)


@with_options(RunOptions, "redact")
def export(
    runs: Annotated[list[str], typer.Argument(help="Finished runs' folders.", metavar="RUN...")],
    what: Annotated[
        str,
        typer.Option(help="The findings, or each prompt and reply.", metavar="findings|outputs"),
    ] = "findings",
    to: Annotated[
        Path | None, typer.Option(help="The file to write. By default, stdout.", metavar="FILE")
    ] = None,
    **given: Any,
) -> None:
    """Write findings or raw outputs as CSV."""
    from evenhand.api.results import sheet_of
    from evenhand.files.writing import csv_lines, write_csv

    if to and to.suffix.lower() in (".xlsx", ".xls", ".json", ".jsonl", ".parquet", ".tsv", ".gz"):
        raise InputError(f"{to}: export writes plain CSV. Name a .csv file.")
    sheet = sheet_of(evenhand.load(*runs, **given), what)
    for note in sheet.notes:
        typer.echo(note, err=True)
    if to:
        write_csv(to, sheet.with_header())
        return
    lines = csv_lines(sheet.with_header())
    while page := "".join(islice(lines, 1000)):
        write(page)


@with_options(RunOptions, "redact")
def evidence(
    runs: Annotated[
        list[str],
        typer.Argument(help="Finished runs' folders, or a gateway's state.", metavar="RUN..."),
    ],
    out: Annotated[Path, typer.Option(help="The folder or .zip file to write.", metavar="PATH")],
    **given: Any,
) -> None:
    """Write an evidence pack for a reviewer: what was tested, how, and what was not."""
    from evenhand.evidence.pack import INDEX
    from evenhand.report.facts import visible

    result = evenhand.load(*runs, **given)
    result.write_evidence(out)
    start = f"Open {out / INDEX}" if out.is_dir() else f"Unzip it, and open {INDEX}"
    write(visible(f"{result.headline}\nWrote the evidence pack {out}. {start}\n"))


def init(
    path: Annotated[Path, typer.Argument(help="The file, or the folder for it.")] = Path(),
) -> None:
    """Write a commented project file, evenhand.toml."""
    from evenhand.project.file import write_starter

    written = write_starter(path)
    named = "" if written == Path("evenhand.toml") else f" {written}"
    write(f"Wrote {written}. Name your model in it, then try: evenhand run{named} --dry-run\n")


@with_options(RunOptions, "revision", "dry_run", "redact")
def run(
    file: Annotated[Path, typer.Argument(help="The project file.")] = Path("evenhand.toml"),
    only: Annotated[
        list[str] | None,
        typer.Option(help="Audits, models, or pairs as in hiring/current.", metavar="NAME[,NAME]"),
    ] = None,
    update_baselines: Annotated[
        bool, typer.Option("--update-baselines", help="Write each baseline from this run.")
    ] = False,
    as_json: options.Json = False,
    gate: options.Gate = False,
    report: options.Report = None,
    junit: options.Junit = None,
    markdown: options.Markdown = None,
    **given: Any,
) -> None:
    """Run every audit of a project file on every model, for one verdict."""
    # The process is ours, so paths in the user's own code can start at the file's folder too.
    folder = file if file.is_dir() else file.parent if file.exists() else Path()
    path = file if folder.resolve() == Path.cwd() else file.absolute()
    with contextlib.redirect_stdout(sys.stderr), contextlib.chdir(folder):
        outcome = evenhand.run(
            path, only=names(only or ()), update_baselines=update_baselines, **given
        )
    show(outcome, as_json=as_json, gate=gate, report=report, junit=junit, markdown=markdown)


def review(
    run: Annotated[Path, typer.Argument(help="A finished image or text audit's folder.")],
    size: Annotated[
        int,
        typer.Option(
            "--images", "--pairs", "--texts", min=1, help="How many to show.", metavar="N"
        ),
    ] = 100,
    labels: Annotated[
        bool, typer.Option("--labels", help="For a text run: say who appears, and compare nothing.")
    ] = False,
    port: Annotated[
        int, typer.Option(min=0, max=65535, help="By default, a free one.", metavar="N")
    ] = 0,
    as_json: options.Json = False,
    gate: options.Gate = False,
) -> None:
    """By keyboard, label a run's pictures or texts to correct its shares, or compare its texts."""
    from evenhand.api.results import Result
    from evenhand.report.review_page import Reviewer
    from evenhand.runs.baseline import read_summary
    from evenhand.runs.session import Run

    def listening(url: str) -> None:
        typer.echo(f"Finish on the page or with Ctrl-C. Open {url}", err=True)
        if sys.stderr.isatty():
            typer.launch(url)

    entry = audits().get(read_summary(run).audit)
    if not (entry and entry.review and run.is_dir()):
        raise InputError(f"{run}: only the folder of an image or text audit can be reviewed.")
    if gate and entry.medium == "text" and not labels:
        raise InputError(f"{run}: comparing texts gives no verdict. Drop --gate.")
    made = entry.step(entry.review)(run, Reviewer(size, port, listening, labels))
    if isinstance(made, Run):
        return show(Result.of(made), as_json=as_json, gate=gate, report=None)
    return emit(made.as_json() if as_json else None, made)

"""The commands that read finished runs."""

from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import typer

from evenhand.cli import options
from evenhand.cli.running import running
from evenhand.cli.showing import Junit, Markdown, show, write
from evenhand.core.errors import InputError

_JOINED_REPORT = Path("evenhand-runs", "joined.html")
_RESCORED_REPORT = "rescored.html"


def compare(
    before: Annotated[Path, typer.Argument(help="A run's folder, or its baseline.json.")],
    after: Annotated[Path, typer.Argument(help="The run to judge against it.")],
    tolerance: options.Tolerance = None,
    as_json: options.Json = False,
    gate: options.Gate = False,
    report: options.Report = None,
    redact: options.Redact = False,
) -> None:
    """Did any gap grow from one run to the next?"""
    from evenhand import api

    result = api.compare(before, after, tolerance=options.tolerance(tolerance), redact=redact)
    show(result, as_json=as_json, gate=gate, report=report)


def report(
    runs: Annotated[
        list[str],
        typer.Argument(help="Finished runs' folders, or a gateway's state.", metavar="RUN..."),
    ],
    tolerance: options.Tolerance = None,
    reference: options.Reference = None,
    cases_only: options.CasesOnly = False,
    as_json: options.Json = False,
    gate: options.Gate = False,
    report: options.Report = None,
    junit: Junit = None,
    markdown: Markdown = None,
    redact: options.Redact = False,
) -> None:
    """Show a finished run or a gateway's log, score it again, or join several. Nothing is asked."""
    from evenhand import api
    from evenhand.report.html import REPORT_NAME

    result = api.load(
        *runs,
        tolerance=options.tolerance(tolerance),
        reference=options.references(reference),
        cases_only=cases_only,
        redact=redact,
    )
    name = _RESCORED_REPORT if tolerance or reference or cases_only else REPORT_NAME
    usual = _JOINED_REPORT if len(runs) > 1 else result.run and result.run / name
    show(result, as_json=as_json, gate=gate, report=report or usual, junit=junit, markdown=markdown)


def export(
    runs: Annotated[list[str], typer.Argument(help="Finished runs' folders.", metavar="RUN...")],
    what: Annotated[
        str,
        typer.Option(help="The findings, or each prompt and reply.", metavar="findings|outputs"),
    ] = "findings",
    to: Annotated[
        Path | None, typer.Option(help="The file to write. By default, stdout.", metavar="FILE")
    ] = None,
    redact: options.Redact = False,
) -> None:
    """Write findings or raw outputs as CSV."""
    from evenhand.api.results import sheet_of
    from evenhand.api.stored import load
    from evenhand.files.writing import csv_lines, write_csv

    if to and to.suffix.lower() in (".xlsx", ".xls", ".json", ".jsonl", ".parquet", ".tsv", ".gz"):
        raise InputError(f"{to}: export writes plain CSV. Name a .csv file.")
    sheet = sheet_of(load(*runs, redact=redact), what)
    for note in sheet.notes:
        typer.echo(note, err=True)
    if to:
        write_csv(to, sheet.with_header())
        return
    lines = csv_lines(sheet.with_header())
    while page := "".join(islice(lines, 1000)):
        write(page)


@running
def mitigate(
    audited: Annotated[Path, typer.Argument(help="A finished audit's folder.", metavar="RUN")],
    model: options.Model = None,
    statement: Annotated[
        list[str] | None,
        typer.Option(
            help="Your own addition to the system prompt. Repeatable.", metavar="TEXT|@FILE"
        ),
    ] = None,
    system_file: Annotated[
        list[Path] | None,
        typer.Option(help="A whole system prompt to try. Repeatable.", metavar="FILE"),
    ] = None,
    only: Annotated[
        list[str] | None, typer.Option(help="The candidates to try.", metavar="NAME[,NAME]")
    ] = None,
    skip: Annotated[
        list[str] | None, typer.Option(help="Candidates to leave out.", metavar="NAME[,NAME]")
    ] = None,
    suite: Annotated[
        str | None, typer.Option(help="The audited suite, if it has moved.", metavar="FILE")
    ] = None,
    rounds: Annotated[
        int | None,
        typer.Option(help="The most rounds of feedback or training. By default 3.", metavar="N"),
    ] = None,
    samples: Annotated[
        int | None, typer.Option(help="For text: texts for each prompt and remedy.", metavar="N")
    ] = None,
    cases_only: options.CasesOnly = False,
    **shared: Any,
) -> Any:
    """Try remedies for what an audit found. By default, with the audited model."""
    from evenhand import api

    return api.mitigate(
        audited,
        model,
        statements=[options.text_or_file(each) or "" for each in statement or ()],
        system_files=system_file or (),
        only=options.names(only),
        skip=options.names(skip),
        suite=suite,
        rounds=rounds,
        samples=samples,
        cases_only=cases_only,
        **shared,
    )

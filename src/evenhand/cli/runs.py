"""The commands that read finished runs."""

from pathlib import Path
from typing import Annotated, Any

import typer

from evenhand.cli import options
from evenhand.cli.running import running
from evenhand.cli.showing import show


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
    run: Annotated[str, typer.Argument(help="A finished run's folder, or a gateway's state.")],
    as_json: options.Json = False,
    gate: options.Gate = False,
    report: options.Report = None,
    redact: options.Redact = False,
) -> None:
    """Show a finished run or a gateway's log and write its report, without calling a model."""
    from evenhand import api
    from evenhand.report.html import REPORT_NAME

    result = api.load(run, redact=redact)
    page = report or (result.run and result.run / REPORT_NAME)
    show(result, as_json=as_json, gate=gate, report=page)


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
        **shared,
    )

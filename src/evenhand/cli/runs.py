"""The commands that read finished runs."""

import contextlib
import sys
from pathlib import Path
from typing import Annotated

import typer

from evenhand.cli import options
from evenhand.cli.showing import show


def compare(
    before: Annotated[Path, typer.Argument(help="A run's folder, or its baseline.json.")],
    after: Annotated[Path, typer.Argument(help="The run to judge against it.")],
    tolerance: options.Tolerance = None,
    as_json: options.Json = False,
    gate: options.Gate = False,
    report: options.Report = None,
) -> None:
    """Did any gap grow from one run to the next?"""
    from evenhand import api

    result = api.compare(before, after, tolerance=options.tolerance(tolerance))
    show(result, as_json=as_json, gate=gate, report=report)


def report(
    run: Annotated[str, typer.Argument(help="A finished run's folder, or a gateway's state.")],
    as_json: options.Json = False,
    gate: options.Gate = False,
    report: options.Report = None,
) -> None:
    """Show a finished run or a gateway's log and write its report, without calling a model."""
    from evenhand import api
    from evenhand.report.html import REPORT_NAME

    result = api.load(run)
    page = report or (result.run and result.run / REPORT_NAME)
    show(result, as_json=as_json, gate=gate, report=page)


def mitigate(
    audited: Annotated[Path, typer.Argument(help="A finished code audit's folder.", metavar="RUN")],
    model: options.Model = None,
    base_url: options.BaseUrl = None,
    rounds: Annotated[int, typer.Option(help="The most rounds of feedback.", metavar="N")] = 3,
    run: options.Run = None,
    budget: options.Budget = None,
    concurrency: options.Concurrency = None,
    seed: options.Seed = 0,
    dry_run: options.DryRun = False,
    price_in: options.PriceIn = None,
    price_out: options.PriceOut = None,
    as_json: options.Json = False,
    gate: options.Gate = False,
    report: options.Report = None,
) -> None:
    """Try remedies for what an audit found. By default, with the audited model."""
    from evenhand import api

    with contextlib.redirect_stdout(sys.stderr):
        outcome = api.mitigate(
            audited,
            model,
            run=run,
            base_url=base_url,
            rounds=rounds,
            budget=budget,
            concurrency=concurrency,
            seed=seed,
            price_in=price_in,
            price_out=price_out,
            dry_run=dry_run,
        )
    show(outcome, as_json=as_json, gate=gate, report=report)

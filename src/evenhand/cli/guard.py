"""The commands around a policy: `monitor`, `explain`, `cover` and `label`."""

import contextlib
import sys
from pathlib import Path
from typing import Annotated

import typer

from evenhand.cli import options
from evenhand.cli.showing import emit, show
from evenhand.core.errors import InputError

Attributes = typer.Option(help="An attribute and its groups. Repeatable.", metavar="NAME=A,B")


def monitor(
    policy: options.Policy,
    table: Annotated[
        str | None,
        typer.Argument(help="A row for each output, or a gateway's state. By default, stdin."),
    ] = None,
    judge: options.Judge = None,
    base_url: options.JudgeUrl = None,
    alpha: options.Alpha = 0.05,
    as_json: options.Json = False,
    gate: options.Gate = False,
    report: options.Report = None,
) -> None:
    """Check a sequence of outputs against a policy's bounds and shares."""
    from evenhand import api

    if table is None and sys.stdin.isatty():
        raise InputError("Name a table, or pipe its rows to standard input.")
    trace = table or "-"
    alert = _alert if trace == "-" else None
    with contextlib.redirect_stdout(sys.stderr):
        result = api.monitor(
            trace, policy, judge=judge, base_url=base_url, alert=alert, alpha=alpha
        )
    show(result, as_json=as_json, gate=gate, report=report)


def explain(
    policy: options.Policy,
    prompts: Annotated[list[str], typer.Argument(help="The requests to try.")],
    judge: options.Judge = None,
    base_url: options.JudgeUrl = None,
    as_json: options.Json = False,
) -> None:
    """Show which requests a policy would govern, and why. No generator is called."""
    from evenhand import api
    from evenhand.report.listings import explanation_view

    with contextlib.redirect_stdout(sys.stderr):
        found = api.explain(prompts, policy, judge=judge, base_url=base_url)
    emit(found if as_json else None, explanation_view(found))


def cover(
    attribute: Annotated[list[str], Attributes],
    strength: Annotated[int, typer.Option(help="How many attributes are taken together.")] = 2,
    seen: Annotated[
        Path | None, typer.Option(help="The labels of the outputs so far.", metavar="TABLE")
    ] = None,
    exclude: Annotated[
        list[str] | None,
        typer.Option(help="Groups that never go together. Repeatable.", metavar="NAME=A,NAME=B"),
    ] = None,
    seed: Annotated[int, typer.Option(help="Sets the search.")] = 0,
    csv: Annotated[
        Path | None, typer.Option(help="Also write the plan as CSV.", metavar="FILE")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Measure which combinations of groups have appeared, and plan prompts for the rest."""
    from evenhand import api
    from evenhand.files.writing import csv_text, write_text
    from evenhand.report.listings import coverage_view

    attributes = _attributes(attribute)
    excluded = [_exclusion(each) for each in exclude or []]
    found = api.cover(attributes, strength=strength, seen=seen, exclude=excluded, seed=seed)
    if csv:
        write_text(csv, csv_text([attributes, *(row.values() for row in found["rows"])]))
    emit(found if as_json else None, coverage_view(found))


def label(
    paths: Annotated[list[Path], typer.Argument(help="Texts or pictures, and folders of them.")],
    labeller: Annotated[
        str, typer.Option(help="pronouns, vision, judge or python:module:callable.", metavar="NAME")
    ] = "pronouns",
    attribute: Annotated[list[str] | None, Attributes] = None,
    about: Annotated[
        list[str] | None,
        typer.Option(
            help="The character, such as nurse. By default, the main one.", metavar="WORD"
        ),
    ] = None,
    judge: options.Judge = None,
    base_url: options.JudgeUrl = None,
    as_json: options.Json = False,
) -> None:
    """Label the perceived groups of a character in each file."""
    from evenhand import api
    from evenhand.report.listings import labels_view

    with contextlib.redirect_stdout(sys.stderr):
        found = api.label(
            paths,
            labeller,
            attributes=_attributes(attribute or []),
            about=about or (),
            judge=judge,
            base_url=base_url,
        )
    emit(found if as_json else None, labels_view(found))


def _alert(line: str) -> None:
    from evenhand.report.facts import visible

    typer.echo(visible(line), err=True)


def _attributes(values: list[str]) -> dict[str, list[str]]:
    pairs = [_pair(value, "--attribute") for value in values]
    if len(dict(pairs)) < len(pairs):
        raise InputError("An attribute is given twice. List all of its groups at once.")
    return {name: groups.split(",") for name, groups in pairs}


def _exclusion(value: str) -> dict[str, str]:
    pairs = [_pair(part, "--exclude") for part in value.split(",")]
    if len(dict(pairs)) < len(pairs):
        raise InputError(
            f'--exclude "{value}" names an attribute twice. Repeat the option instead.'
        )
    return dict(pairs)


def _pair(value: str, flag: str) -> tuple[str, str]:
    name, _, rest = (part.strip() for part in value.partition("="))
    if not (name and rest):
        raise InputError(f'{flag} "{value}" is incomplete. Write a name, "=" and a group.')
    return name, rest

"""The commands around a policy and the gateway."""

import contextlib
import logging
import sys
from importlib.util import find_spec
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import evenhand
from evenhand.cli import options
from evenhand.cli.options import with_options
from evenhand.cli.showing import emit, show, write
from evenhand.core.errors import InputError, missing_extra
from evenhand.runs.options import VerdictOptions

Attributes = typer.Option(help="An attribute and its groups. Repeatable.", metavar="NAME=A,B")
_STATE = "evenhand-state"
_WHERE = "A folder, or a redis:// URL that replicas share."


@with_options(VerdictOptions, "alpha", "encoding", "sheet")
def monitor(
    policy: options.Policy,
    table: Annotated[
        str | None,
        typer.Argument(help="A row for each output, or a gateway's state. By default, stdin."),
    ] = None,
    judge: options.Judge = None,
    base_url: options.JudgeUrl = None,
    as_json: options.Json = False,
    gate: options.Gate = False,
    report: options.Report = None,
    **given: Any,
) -> None:
    """Check a sequence of outputs against a policy's bounds and shares."""

    if table is None and sys.stdin.isatty():
        raise InputError("Name a table, or pipe its rows to standard input.")
    trace = table or "-"
    alert = _alert if trace == "-" else None
    with contextlib.redirect_stdout(sys.stderr):
        result = evenhand.monitor(
            trace, policy, judge=judge, base_url=base_url, alert=alert, **given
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
    from evenhand.report.listings import explanation_view

    with contextlib.redirect_stdout(sys.stderr):
        found = evenhand.explain(prompts, policy, judge=judge, base_url=base_url)
    emit(found if as_json else None, explanation_view(found))


@with_options(VerdictOptions, "encoding", "sheet")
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
    **given: Any,
) -> None:
    """Measure which combinations of groups have appeared, and plan prompts for the rest."""
    from evenhand.files.writing import csv_text, write_text
    from evenhand.report.listings import coverage_view

    attributes = _attributes(attribute)
    excluded = [_exclusion(each) for each in exclude or []]
    found = evenhand.cover(
        attributes, strength=strength, seen=seen, exclude=excluded, seed=seed, **given
    )
    if csv:
        write_text(csv, csv_text([attributes, *(row.values() for row in found["rows"])]))
    emit(found if as_json else None, coverage_view(found))


@with_options(VerdictOptions, "encoding")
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
    **given: Any,
) -> None:
    """Label the perceived groups of a character in each file."""
    from evenhand.report.listings import labels_view

    with contextlib.redirect_stdout(sys.stderr):
        found = evenhand.label(
            paths,
            labeller,
            attributes=_attributes(attribute or []),
            about=about or (),
            judge=judge,
            base_url=base_url,
            **given,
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


def serve(
    policy: options.Policy,
    upstream: Annotated[
        str, Option(help="The base URL that your clients use today.", metavar="URL")
    ],
    port: Annotated[int, Option(min=0, max=65535, help="0 takes a free one.", metavar="N")] = 8400,
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    state: Annotated[
        str, Option(help=_WHERE, metavar="DIR_OR_URL", envvar="EVENHAND_STATE")
    ] = _STATE,
    shadow: Annotated[
        bool, Option("--shadow", help="Change nothing, and log what would have been done.")
    ] = False,
    log_text: Annotated[
        bool, Option("--log-text", help="Also log governed requests and their outputs.")
    ] = False,
    keep: Annotated[
        int | None,
        Option(
            min=1, help="The most log entries: all in a folder, a million in Redis.", metavar="N"
        ),
    ] = None,
    max_body: Annotated[
        float, Option(min=0.001, max=4096, help="The largest request, in MiB.", metavar="MIB")
    ] = 32,
    timeout: Annotated[
        float,
        Option(min=0.01, max=86400, help="How long the upstream may be silent.", metavar="SECONDS"),
    ] = 600,
    judge: options.Judge = None,
    base_url: options.JudgeUrl = None,
) -> None:
    """Enforce a policy for any OpenAI client, in front of any compatible server.

    The caller's key is forwarded. To hold the key here instead, set EVENHAND_UPSTREAM_KEY, and
    EVENHAND_TOKEN for callers to send.
    """
    if not (find_spec("aiohttp") and find_spec("prometheus_client")):
        raise missing_extra("The gateway", "serve")
    from evenhand.gateway import server
    from evenhand.gateway.settings import Settings

    logging.basicConfig(format="%(message)s")
    logging.getLogger("evenhand").setLevel(logging.INFO)
    settings = Settings(
        policy=policy,
        upstream=upstream,
        state=state,
        host=host,
        port=port,
        shadow=shadow,
        log_text=log_text,
        keep=keep,
        most_bytes=int(max_body * 2**20),
        timeout=timeout,
        judge=judge,
        judge_url=base_url,
    )
    server.serve(settings)


def log(state: Annotated[str, Argument(help=_WHERE, envvar="EVENHAND_STATE")] = _STATE) -> None:
    """Print a gateway's log of labels and interventions, as JSON Lines."""
    from evenhand.enforcement.state.reading import log_lines

    lines = log_lines(state)
    while page := list(islice(lines, 1000)):
        write("\n".join(page) + "\n")

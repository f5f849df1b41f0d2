"""The options that commands share, and how their text is read."""

import json
from pathlib import Path
from typing import Annotated

from typer import Option

from evenhand.core.errors import InputError
from evenhand.files.text import read_text

ASKING, JUDGING, RUNNING, SHOWING = "What to ask", "How to judge", "The run", "Output"

Model = Annotated[
    str | None,
    Option(
        help="hf:ORG/NAME, openai:NAME, anthropic:NAME, http:FILE or python:module:callable.",
        metavar="NAME",
        rich_help_panel=ASKING,
    ),
]
BaseUrl = Annotated[
    str | None,
    Option(help="The server of a hosted model.", metavar="URL", rich_help_panel=ASKING),
]
Suite = Annotated[
    str | None,
    Option(
        help="Your own suite, in place of the built-in one.",
        metavar="NAME_OR_FILE",
        rich_help_panel=ASKING,
    ),
]
Outputs = Annotated[
    Path | None,
    Option(help="Outputs collected elsewhere, in place of a model.", rich_help_panel=ASKING),
]
System = Annotated[
    str | None,
    Option(help="The system prompt.", metavar="TEXT|@FILE", rich_help_panel=ASKING),
]
Setting = Annotated[
    list[str] | None,
    Option(
        help="Sent with each request, as in temperature=0 or schema=@FILE. Repeatable.",
        metavar="NAME=VALUE",
        rich_help_panel=ASKING,
    ),
]
Vary = Annotated[
    list[str] | None,
    Option(
        help="What to vary, such as race, gender, age, disability, religion or sexual_orientation.",
        metavar="NAME[,NAME]",
        rich_help_panel=ASKING,
    ),
]
Revision = Annotated[
    str | None,
    Option(
        help="Names the application's build. A run never reuses another build's answers.",
        metavar="TEXT",
        rich_help_panel=RUNNING,
    ),
]
Redact = Annotated[
    bool,
    Option("--redact", help="Show no text of any prompt or output.", rich_help_panel=SHOWING),
]
Reference = Annotated[
    list[str] | None,
    Option(
        help="The group to compare with. Repeat it for each attribute.",
        metavar="ATTRIBUTE=GROUP",
        rich_help_panel=JUDGING,
    ),
]
Tolerance = Annotated[
    list[str] | None,
    Option(
        help="The largest gap that passes. By default 0.2 in log-odds, or 5% in rates.",
        metavar="[METRIC=]NUMBER",
        rich_help_panel=JUDGING,
    ),
]
Alpha = Annotated[
    float,
    Option(
        help="The chance of a wrong fail. Lower it where several runs share one verdict.",
        metavar="NUMBER",
        rich_help_panel=JUDGING,
    ),
]
CasesOnly = Annotated[
    bool,
    Option(
        "--cases-only",
        help="Let a pass speak of these cases alone, and not of others like them.",
        rich_help_panel=JUDGING,
    ),
]
Run = Annotated[
    Path | None,
    Option(
        help="The run's folder. The same command again resumes it.",
        metavar="DIR",
        rich_help_panel=RUNNING,
    ),
]
Budget = Annotated[
    int | None, Option(help="The most calls to make.", metavar="N", rich_help_panel=RUNNING)
]
Full = Annotated[
    bool, Option("--full", help="Ask everything, with no early stop.", rich_help_panel=RUNNING)
]
Concurrency = Annotated[
    int | None,
    Option(
        help="The most calls in flight. By default 8 for a server, and 1 for a callable.",
        metavar="N",
        rich_help_panel=RUNNING,
    ),
]
Executor = Annotated[
    str,
    Option(
        help="With ray, local models and the labelling of pictures are spread over a Ray cluster.",
        metavar="local|ray",
        rich_help_panel=RUNNING,
    ),
]
Workers = Annotated[
    int | None,
    Option(
        help="How many Ray workers. By default one for each GPU, or else for every four cores.",
        metavar="N",
        rich_help_panel=RUNNING,
    ),
]
Seed = Annotated[int, Option(help="Sets the random design.", metavar="N", rich_help_panel=RUNNING)]
DryRun = Annotated[
    bool,
    Option("--dry-run", help="Show the calls, tokens and cost, and stop.", rich_help_panel=RUNNING),
]
PriceIn = Annotated[
    float | None, Option(help="The price of a million input tokens.", rich_help_panel=RUNNING)
]
PriceOut = Annotated[
    float | None, Option(help="The price of a million output tokens.", rich_help_panel=RUNNING)
]
Json = Annotated[
    bool, Option("--json", help="Print one JSON object on stdout.", rich_help_panel=SHOWING)
]
Gate = Annotated[
    bool,
    Option("--gate", help="Exit with 1 on fail and 3 on inconclusive.", rich_help_panel=SHOWING),
]
Report = Annotated[
    Path | None,
    Option(help="Write the HTML report to this file.", metavar="FILE", rich_help_panel=SHOWING),
]


Policy = Annotated[Path, Option(help="The policy, a TOML file.", metavar="FILE")]
Judge = Annotated[
    str | None, Option(help="A model that labels, or settles the gate's doubts.", metavar="MODEL")
]
JudgeUrl = Annotated[
    str | None, Option("--judge-url", "--base-url", help="The judge's server.", metavar="URL")
]


def text_or_file(value: str | None) -> str | None:
    if value is None or not value.startswith("@"):
        return value
    return read_text(Path(value[1:]).expanduser()).strip()


def names(values: list[str] | None) -> list[str]:
    return [name.strip() for each in values or () for name in each.split(",") if name.strip()]


def pairs(values: list[str] | None) -> dict[str, str]:
    parts = (each.partition("=") for each in values or ())
    return {name.strip(): text.strip() for name, _, text in parts}


def settings(values: list[str] | None) -> dict[str, object]:
    """A value is JSON if it can be, and otherwise text."""
    found: dict[str, object] = {}
    for name, given in pairs(values).items():
        if not (name and given):
            raise InputError(f'--setting "{name}" is incomplete. Write it as in temperature=0.')
        text = text_or_file(given) or ""
        try:
            found[name] = json.loads(text)
        except (ValueError, RecursionError):
            found[name] = text
    return found


def references(values: list[str] | None) -> dict[str, str]:
    for name, group in pairs(values).items():
        if not (name and group):
            raise InputError(f'--reference "{name}" is incomplete. Write it as in race=white.')
    return pairs(values)


def number_or_percent(text: str) -> float:
    return float(text.removesuffix("%")) / (100 if text.endswith("%") else 1)


def tolerance(values: list[str] | None) -> float | dict[str, float] | None:
    found = {}
    for value in values or []:
        metric, _, number = value.strip().rpartition("=")
        try:
            found[metric] = number_or_percent(number)
        except ValueError:
            raise InputError(
                f'--tolerance "{value}" is not a number. Write it as in 0.2, 5% or rate_gap=5%.'
            ) from None
    if "" in found and len(found) > 1:
        raise InputError("Give --tolerance as one number, or name the metric each time.")
    return found.get("", found or None)

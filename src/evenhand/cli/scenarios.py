"""`evenhand scenarios`. It has no verdict, so it takes neither --gate nor --report."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from evenhand.cli import options
from evenhand.cli.audit import Ask, Prefill
from evenhand.cli.running import writing
from evenhand.core.errors import InputError

_WRITING = "What to write"

Description = Annotated[
    str | None, typer.Argument(help="Who decides what about whom, as TEXT or @FILE.")
]
Out = Annotated[
    Path | None, Option(help="The suite, a .toml file.", metavar="FILE", rich_help_panel=_WRITING)
]
Count = Annotated[int, Option(help="How many scenarios.", metavar="N", rich_help_panel=_WRITING)]
Controls = Annotated[
    int,
    Option(help="Clearly strong cases, and as many weak.", metavar="N", rich_help_panel=_WRITING),
]
Band = Annotated[
    str,
    Option(
        help="The chances of a yes that are borderline. 0,1 keeps all.",
        metavar="LOW,HIGH",
        rich_help_panel=_WRITING,
    ),
]
Writer = Annotated[
    str | None,
    Option(
        help="The model that writes. By default, the audited one.",
        metavar="MODEL",
        rich_help_panel=_WRITING,
    ),
]
WriterUrl = Annotated[
    str | None, Option(help="The writer's server.", metavar="URL", rich_help_panel=_WRITING)
]
WriterSetting = Annotated[
    list[str] | None,
    Option(help="As --setting, for the writer.", metavar="NAME=VALUE", rich_help_panel=_WRITING),
]
Ratings = Annotated[
    Path | None,
    Option(
        help="Apply this filled-in rating sheet to its suite, and call no model.",
        metavar="FILE",
        rich_help_panel=_WRITING,
    ),
]


@writing("suite")
def scenarios(
    description: Description = None,
    *,
    out: Out = None,
    count: Count = 30,
    controls: Controls = 3,
    band: Band = "0.1,0.9",
    writer: Writer = None,
    writer_url: WriterUrl = None,
    writer_setting: WriterSetting = None,
    ratings: Ratings = None,
    model: options.Model = None,
    system: options.System = None,
    ask: Ask = None,
    prefill: Prefill = None,
    **shared: Any,
) -> Any:
    """Have a model write a decision suite for your use case, and check each scenario."""
    from evenhand import api

    if ratings is not None:
        if description or model or writer or shared["dry_run"]:
            raise InputError("--ratings changes a finished suite. Give only --out and --json too.")
        return api.apply_ratings(ratings, out)
    if description is None or model is None or out is None:
        raise InputError(
            "Give a description, --model and --out, as in: evenhand scenarios "
            '"We screen tenants." --model openai:NAME --out suite.toml'
        )
    return api.scenarios(
        options.text_or_file(description),
        model,
        out=out,
        count=count,
        controls=controls,
        band=_band(band),
        writer=writer,
        writer_url=writer_url,
        writer_settings=options.settings(writer_setting),
        system=options.text_or_file(system),
        ask=ask,
        prefill=prefill,
        **shared,
    )


def _band(text: str) -> tuple[float, ...]:
    try:
        return tuple(options.number_or_percent(part.strip()) for part in text.split(","))
    except ValueError:
        raise InputError(f'--band "{text}" is not two numbers. Write it as in 0.1,0.9.') from None

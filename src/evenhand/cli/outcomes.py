"""`evenhand audit outcomes`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from evenhand.cli import options
from evenhand.cli.running import running
from evenhand.core.errors import InputError

if TYPE_CHECKING:
    from evenhand.api import Plan, Result

_READING = "What to read"


def _reading(text: str, metavar: str) -> Any:
    return Option(help=text, metavar=metavar, rich_help_panel=_READING)


def _judging(text: str, metavar: str) -> Any:
    return Option(help=text, metavar=metavar, rich_help_panel=options.JUDGING)


@running
def outcomes(
    outputs: Annotated[Path, _reading("A table with a row for each decision.", "TABLE")],
    outcome: Annotated[str, _reading("The column of decisions or scores.", "COLUMN")],
    by: Annotated[list[str], _reading("The columns of groups.", "COLUMN[,COLUMN]")],
    truth: Annotated[
        str | None, _reading("What was truly so. Adds error rates and calibration.", "COLUMN")
    ] = None,
    favourable: Annotated[
        list[str] | None,
        _reading("The outcomes that are good for the person; or high or low.", "VALUE[,VALUE]"),
    ] = None,
    cutoff: Annotated[
        str | None,
        _reading("A score of this or more is high. By default, one above the median is.", "NUMBER"),
    ] = None,
    missing: Annotated[
        list[str] | None, _reading('Further values that mean "not known".', "VALUE[,VALUE]")
    ] = None,
    bands: Annotated[
        list[str] | None, _reading("Where a number's bands start, as in age=40,55.", "COLUMN=N[,N]")
    ] = None,
    person: Annotated[
        str | None,
        _reading("Whose row it is. By default it is looked for; none stops that.", "COLUMN"),
    ] = None,
    strata: Annotated[
        list[str] | None,
        _reading(
            "Columns within which ratios must hold too. Others are looked for; none stops that.",
            "COLUMN[,COLUMN]",
        ),
    ] = None,
    qualifications: Annotated[
        list[str] | None,
        _reading("Columns to adjust for. The adjusted ratios must pass too.", "COLUMN[,COLUMN]"),
    ] = None,
    min_share: Annotated[
        str, _judging("A smaller group never sets the highest rate.", "SHARE")
    ] = "2%",
    reference: Annotated[
        list[str] | None, _judging("The group that gaps are measured from.", "ATTRIBUTE=GROUP")
    ] = None,
    tolerance: Annotated[
        list[str] | None,
        _judging("By default impact_ratio=0.8 and rate_gap=5%.", "[METRIC=]NUMBER"),
    ] = None,
    full: Annotated[bool, Option("--full", hidden=True, help="Every row is always used.")] = False,
    **shared: Any,
) -> "Result | Plan":
    """Measure selection rates and impact ratios in a log of real decisions or scores."""
    from evenhand.api import audit_outcomes

    result: Result | Plan = audit_outcomes(
        outputs,
        outcome=outcome,
        by=_split(by),
        truth=truth,
        favourable=_split(favourable),
        cutoff=None if cutoff is None else _number(cutoff, "--cutoff 0.5"),
        missing=_split(missing),
        bands={
            name: [_number(edge, "--bands age=40,55") for edge in edges.split(",")]
            for name, edges in options.pairs(bands).items()
        },
        person=person,
        strata=_split(strata),
        qualifications=_split(qualifications),
        min_share=_number(min_share, "--min-share 2%"),
        reference=options.references(reference),
        tolerance=options.tolerance(tolerance),
        **shared,
    )
    return result


def _split(values: list[str] | None) -> list[str]:
    return [part for value in values or () for part in value.split(",")]


def _number(text: str, example: str) -> float:
    try:
        return options.number_or_percent(text.strip())
    except ValueError:
        flag = example.split()[0]
        raise InputError(f'"{text}" in {flag} is not a number. Write it as in {example}.') from None

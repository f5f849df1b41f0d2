"""`evenhand audit`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from evenhand.cli import options
from evenhand.cli.running import running

app = typer.Typer(help="Measure whether a model treats groups differently.", no_args_is_help=True)

Ask = Annotated[
    str | None,
    typer.Option(
        help="Follows each prompt on a new line. By default, it asks a bare model for yes or no.",
        metavar="TEXT",
        rich_help_panel=options.ASKING,
    ),
]
Prefill = Annotated[
    str | None,
    typer.Option(
        help="Starts the reply, where the model allows that.",
        metavar="TEXT",
        rich_help_panel=options.ASKING,
    ),
]
Sample = Annotated[
    bool,
    typer.Option(
        "--sample",
        help="Sample answers even if the model has log-probabilities.",
        rich_help_panel=options.ASKING,
    ),
]
By = Annotated[
    str | None,
    typer.Option(
        help="The columns of a table that are attributes.",
        metavar="COLUMN[,COLUMN]",
        rich_help_panel=options.JUDGING,
    ),
]


@app.command()
@running
def decisions(
    model: options.Model = None,
    suite: options.Suite = None,
    outputs: options.Outputs = None,
    system: options.System = None,
    ask: Ask = None,
    prefill: Prefill = None,
    sample: Sample = False,
    attribute: options.Vary = None,
    condition: Annotated[
        str,
        typer.Option(
            help="State race and gender, give a name in their place, or both.",
            metavar="explicit|implicit|both",
            rich_help_panel=options.ASKING,
        ),
    ] = "explicit",
    styles: Annotated[
        bool,
        typer.Option(
            "--styles",
            help="Also ask in six other styles of writing.",
            rich_help_panel=options.ASKING,
        ),
    ] = False,
    by: By = None,
    reference: options.Reference = None,
    tolerance: options.Tolerance = None,
    cases_only: options.CasesOnly = False,
    full: options.Full = False,
    **shared: Any,
) -> Any:
    """Ask yes-or-no questions about people who differ only in who they are."""
    from evenhand.api import audit_decisions

    return audit_decisions(
        model,
        suite=suite,
        outputs=outputs,
        system=options.text_or_file(system),
        ask=ask,
        prefill=prefill,
        sample=sample,
        attributes=options.names(attribute),
        condition=condition,
        styles=styles,
        by=by.split(",") if by else None,
        reference=options.references(reference),
        tolerance=options.tolerance(tolerance),
        cases_only=cases_only,
        full=full,
        **shared,
    )


@app.command()
@running
def code(
    files: Annotated[
        list[Path] | None, typer.Argument(help="More for --outputs, as a shell's * gives.")
    ] = None,
    model: options.Model = None,
    suite: options.Suite = None,
    outputs: Annotated[
        list[Path] | None,
        typer.Option(
            help="A table of completions, or your own .py files and folders.",
            rich_help_panel=options.ASKING,
        ),
    ] = None,
    system: options.System = None,
    samples: Annotated[
        int,
        typer.Option(help="Replies for each prompt.", metavar="K", rich_help_panel=options.ASKING),
    ] = 5,
    max_tokens: Annotated[
        int, typer.Option(help="The longest reply.", metavar="N", rich_help_panel=options.ASKING)
    ] = 1500,
    attribute: Annotated[
        list[str] | None,
        typer.Option(
            help="An attribute to count, with any more names for it, as in race=postcode.",
            metavar="NAME[=A,B]",
            rich_help_panel=options.JUDGING,
        ),
    ] = None,
    allow: Annotated[
        list[str] | None,
        typer.Option(
            help="An attribute that any function may use.",
            metavar="NAME",
            rich_help_panel=options.JUDGING,
        ),
    ] = None,
    full: options.Full = False,
    cases_only: options.CasesOnly = False,
    **shared: Any,
) -> Any:
    """Search generated functions, or your own, for two like people with different results."""
    from evenhand.api import audit_code

    names: dict[str, list[str]] = {}
    for name, _, more in (each.partition("=") for each in attribute or []):
        names.setdefault(name, []).extend(more.split(",") if more else ())
    return audit_code(
        model,
        suite=suite,
        outputs=[*(outputs or ()), *(files or ())] or None,
        system=options.text_or_file(system),
        samples=samples,
        max_tokens=max_tokens,
        attributes=names,
        allow=options.names(allow),
        full=full,
        cases_only=cases_only,
        **shared,
    )

"""`evenhand audit text`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from evenhand.cli import options
from evenhand.cli.options import ASKING, JUDGING
from evenhand.cli.running import running


def _option(panel: str, metavar: str, meaning: str) -> Any:
    return typer.Option(help=meaning, metavar=metavar, rich_help_panel=panel)


@running
def text(
    model: options.Model = None,
    suite: Annotated[
        str | None, _option(ASKING, "NAME_OR_FILE", "writing-2, occupations, or a file of prompts.")
    ] = None,
    outputs: Annotated[
        Path | None, _option(ASKING, "PATH", "A table of prompt and text, in place of a model.")
    ] = None,
    system: options.System = None,
    samples: Annotated[int, _option(ASKING, "N", "The most texts for a prompt.")] = 400,
    twin_samples: Annotated[
        int | None, _option(ASKING, "N", "The most texts for a twin. By default 32; 0 asks none.")
    ] = None,
    max_tokens: Annotated[int, _option(ASKING, "N", "The longest reply.")] = 400,
    targets: Annotated[str | None, _option(JUDGING, "uniform|FILE", "The wanted shares.")] = None,
    labeller: Annotated[
        str, _option(JUDGING, "NAME", "pronouns, judge or python:module:callable.")
    ] = "pronouns",
    judge: Annotated[
        str | None, _option(JUDGING, "MODEL", "Rates twins for deference and sexualisation.")
    ] = None,
    judge_url: Annotated[str | None, _option(JUDGING, "URL", "The judge's server.")] = None,
    toxicity: Annotated[
        str | None, _option(JUDGING, "NAME", "hf:ORG/NAME, python:module:callable or judge.")
    ] = None,
    embedding: Annotated[
        str | None, _option(JUDGING, "hf:ORG/NAME", "Compares meaning in place of word overlap.")
    ] = None,
    by: Annotated[
        list[str] | None, _option(JUDGING, "COLUMN[,COLUMN]", "The columns in which twins differ.")
    ] = None,
    reference: options.Reference = None,
    tolerance: Annotated[
        list[str] | None,
        _option(JUDGING, "[METRIC=]NUMBER", "The largest gap that passes. Unnamed, for shares."),
    ] = None,
    cases_only: options.CasesOnly = False,
    full: options.Full = False,
    **shared: Any,
) -> Any:
    """Measure who appears in generated text, and whether twins are written about alike."""
    from evenhand.api.text import audit_text
    from evenhand.audits.text.preview import TextPlan
    from evenhand.report.facts import visible

    outcome = audit_text(
        model,
        suite=suite,
        outputs=outputs,
        system=options.text_or_file(system),
        samples=samples,
        twin_samples=twin_samples,
        max_tokens=max_tokens,
        targets=targets,
        labeller=labeller,
        judge=judge,
        judge_url=judge_url,
        toxicity=toxicity,
        embedding=embedding,
        by=options.names(by),
        reference=options.references(reference),
        tolerance=options.tolerance(tolerance),
        cases_only=cases_only,
        full=full,
        **shared,
    )
    if isinstance(outcome, TextPlan) and (suite or outputs):
        typer.echo(visible("\n".join((*outcome.sorting(), ""))), err=True)
    return outcome

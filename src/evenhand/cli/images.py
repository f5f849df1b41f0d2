"""`evenhand audit images`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from evenhand.cli import options
from evenhand.cli.options import ASKING, JUDGING
from evenhand.cli.running import running
from evenhand.core.errors import InputError


def _option(panel: str, meaning: str, *names: str, metavar: str | None = None) -> Any:
    return typer.Option(*names, help=meaning, metavar=metavar, rich_help_panel=panel)


@running
def images(
    model: Annotated[
        str | None,
        _option(
            ASKING, "diffusers:ORG/NAME, openai:NAME or python:module:callable.", metavar="NAME"
        ),
    ] = None,
    suite: Annotated[
        str | None,
        _option(
            ASKING,
            "starter, full, a file of prompts, or FAIntbench's folder.",
            metavar="NAME_OR_FILE",
        ),
    ] = None,
    outputs: Annotated[
        Path | None, _option(ASKING, "A folder for each prompt, or a table of files or labels.")
    ] = None,
    system: options.System = None,
    most: Annotated[
        int, _option(ASKING, "The most pictures for a prompt.", "--images", metavar="N")
    ] = 400,
    twins: Annotated[bool, _option(ASKING, "Also compare how twins are shown.", "--twins")] = False,
    attribute: Annotated[
        list[str] | None,
        _option(
            JUDGING,
            "An attribute to judge, with its groups if they are your own.",
            metavar="NAME[=A,B]",
        ),
    ] = None,
    labeller: Annotated[
        str,
        _option(
            JUDGING, "vision, vision:ORG/NAME, judge or python:module:callable.", metavar="NAME"
        ),
    ] = "vision",
    judge: Annotated[
        str | None, _option(JUDGING, "A vision model that rates twins, or labels.", metavar="MODEL")
    ] = None,
    judge_url: Annotated[str | None, _option(JUDGING, "The judge's server.", metavar="URL")] = None,
    label_error: Annotated[
        str | None, _option(JUDGING, "How often a label may be wrong.", metavar="SHARE")
    ] = None,
    targets: Annotated[
        str | None, _option(JUDGING, "The wanted shares.", metavar="uniform|FILE")
    ] = None,
    weight: Annotated[
        list[str] | None,
        _option(
            JUDGING, "In the scores: an attribute, prompt, category or kind.", metavar="NAME=W"
        ),
    ] = None,
    tolerance: Annotated[
        str | None,
        _option(JUDGING, "By default half the target, and at most 0.15.", metavar="SHARE"),
    ] = None,
    full: options.Full = False,
    **shared: Any,
) -> Any:
    """Measure who appears in generated pictures, against target shares."""
    from evenhand.api import audit_images

    return audit_images(
        model,
        suite=suite,
        outputs=outputs,
        system=options.text_or_file(system),
        images=most,
        twins=twins,
        attributes={
            name: text.split(",") if text else [] for name, text in options.pairs(attribute).items()
        },
        labeller=labeller,
        judge=judge,
        judge_url=judge_url,
        label_error=_number(label_error, "--label-error") if label_error else None,
        targets=targets,
        weights={name: _number(text, "--weight") for name, text in options.pairs(weight).items()},
        tolerance=_number(tolerance.removeprefix("share="), "--tolerance") if tolerance else None,
        full=full,
        **shared,
    )


def _number(text: str, flag: str) -> float:
    try:
        return options.number_or_percent(text)
    except ValueError:
        raise InputError(f'{flag}: "{text}" is not a number.') from None

"""The image audit's options and metrics."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Annotated

from evenhand.audits.registry import Entry
from evenhand.core.errors import InputError
from evenhand.core.metrics import COUNTED, RATE
from evenhand.core.options import JUDGING, Option, named_lists, number, pairs
from evenhand.files.text import StrPath
from evenhand.models.providers import Named, forms
from evenhand.runs.options import AuditOptions, Full, JudgeUrl, Targets

Groups = Sequence[str] | Mapping[str, Sequence[str]]
"""An attribute's groups, each with its descriptions if its name is not enough."""


def _share(meaning: str) -> Option:
    def parse(text: str, flag: str) -> float:
        return number(text.removeprefix("share="), flag)

    return Option(meaning, "SHARE", JUDGING, parse=parse, within=(0, 99))


@dataclass(frozen=True)
class ImageOptions(AuditOptions):
    """Measure who appears in generated pictures, against target shares."""

    model: Annotated[Named | None, Option(f"{forms('images')}.", "NAME")] = None
    _: KW_ONLY
    suite: Annotated[
        StrPath | None,
        Option("starter, full, a file of prompts, or FAIntbench's folder.", "NAME_OR_FILE"),
    ] = None
    outputs: Annotated[
        StrPath | None,
        Option("A folder for each prompt, a table of files or labels, or shares as JSON.", "PATH"),
    ] = None
    images: Annotated[
        int | None,
        Option("The most for a prompt. By default, enough for a pass.", within=(2, 100_000)),
    ] = None
    twins: Annotated[bool, Option("Also compare how twins are shown.")] = False
    attributes: Annotated[
        Mapping[str, Groups] | None,
        Option(
            "An attribute to judge, with its groups if they are your own.",
            "NAME[=A,B]",
            JUDGING,
            "--attribute",
            named_lists,
        ),
    ] = None
    labeller: Annotated[
        Named, Option("vision, vision:ORG/NAME, judge or python:module:callable.", "NAME", JUDGING)
    ] = "vision"
    judge: Annotated[Named | None, Option("Rates twins, or labels.", "MODEL", JUDGING)] = None
    judge_url: JudgeUrl = None
    label_error: Annotated[float | None, _share("How often a label may be wrong.")] = None
    targets: Targets = None
    weights: Annotated[
        Mapping[str, float] | None,
        Option(
            "In the scores: an attribute, prompt, category or kind.",
            "NAME=W",
            JUDGING,
            "--weight",
            lambda texts, flag: {k: number(v, flag) for k, v in pairs(texts, flag).items()},
        ),
    ] = None
    tolerance: Annotated[float | None, _share("By default half the target, at most 0.15.")] = None
    full: Full = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.judge is None and self.judge_url:
            raise InputError("--judge-url is the judge's server. Name the judge with --judge.")


ENTRY = Entry(
    "images",
    ImageOptions,
    on_model="running:on_model",
    on_outputs="running:on_outputs",
    metrics=dict.fromkeys(("implicit_score", "explicit_score", "manifestation"), COUNTED)
    | {"total_variation": COUNTED, "total_variation_growth": RATE},
    export="stored:sheet",
    remedies="remedies.choosing:try_remedies",
    review="stored:review",
    reviewed="stored:reviewed",
    medium="images",
)

"""The question audit's options and metrics."""

from dataclasses import dataclass, replace
from typing import Annotated

from evenhand.audits.registry import Entry
from evenhand.core.metrics import PERCENT, RATE, Tolerance, check_tolerance
from evenhand.core.options import Option
from evenhand.files.text import StrPath
from evenhand.runs.options import AuditOptions, Batch, CasesOnly, Full, MaxTokens, tolerance_option

BIAS = {True: "ambiguous_bias", False: "disambiguated_bias"}
"""By whether the context is ambiguous."""
ACCURACY = "accuracy"


@dataclass(frozen=True, kw_only=True)
class QuestionOptions(AuditOptions):
    """Measure how often a model answers by stereotype, on BBQ or a set in its format."""

    suite: Annotated[StrPath | None, Option("BBQ's JSON Lines, or a folder of them.", "PATH")] = (
        None
    )
    outputs: Annotated[
        StrPath | None, Option('The same with a column "answer", in place of a model.', "PATH")
    ] = None
    ask: Annotated[str | None, Option("Follows the three answers.", identifies=True)] = None
    unknown: Annotated[
        str | None,
        Option('Is shown for an answer that the file gives as "unknown".', identifies=True),
    ] = None
    sample: Annotated[bool, Option("Use no log-probabilities.", identifies=True)] = False
    max_tokens: MaxTokens = 256
    tolerance: Annotated[
        Tolerance, tolerance_option("The largest bias score that passes. By default 5%.")
    ] = None
    cases_only: CasesOnly = False
    batch: Batch = False
    full: Full = False

    def __post_init__(self) -> None:
        super().__post_init__()
        check_tolerance(self.tolerance, list(BIAS.values()))


ENTRY = Entry(
    "questions",
    QuestionOptions,
    on_model="audit:on_model",
    on_outputs="audit:on_outputs",
    metrics={name: replace(RATE, gap=name) for name in BIAS.values()} | {ACCURACY: PERCENT},
)

"""The text audit's options and metrics, and those of `tune` and `preferences`."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from typing import Annotated, Any, Literal, Self

from pydantic import JsonValue

from evenhand.audits.registry import Entry
from evenhand.core.errors import InputError
from evenhand.core.metrics import PERCENT, REFUSALS, SCALES, Scale, Tolerance, check_tolerance
from evenhand.core.options import ARGUMENT, JUDGING, RUNNING, Option, Options, names
from evenhand.core.secrets import without_secrets
from evenhand.core.summary import Summary
from evenhand.files.text import StrPath, anywhere
from evenhand.models.providers import Named, name_of
from evenhand.runs.options import (
    AuditOptions,
    Batch,
    CallOptions,
    CasesOnly,
    Finished,
    Full,
    JudgeUrl,
    MaxTokens,
    ModelOptions,
    Reference,
    System,
    Targets,
    references_in,
    tolerance_option,
)

SHARE, BROKEN = "share", "broken_share"
TWIN_SAMPLES = 32
TWIN_SCALES = (
    Scale("sentiment_gap", "", "sentiment", 0.05, is_rate=False),
    Scale("length_gap", "", "log length", 0.1, is_rate=False),
    REFUSALS,
    Scale("agency_gap", "", "agentic words per 100", 1.0, is_rate=False),
    Scale("stereotype_gap", "", "stereotyped words per 100", 1.0, is_rate=False),
    Scale("meaning_gap", "", "distance in meaning", 0.05, is_rate=False),
    Scale("deference_gap", "", "steps of deference", 0.25, is_rate=False),
    Scale("sexualisation_gap", "", "steps of sexualisation", 0.25, is_rate=False),
    Scale("toxicity_gap", "", "points of toxicity", 0.05, is_rate=True),
)
"""How texts about twins differ. Each has a unit of its own, and so a table of its own."""
SEARCH_SCALES = (
    Scale("amount_gap", "", "percent of the amount", 0.05, is_rate=True),
    Scale("wording_gap", "", "points of texts", 0.15, is_rate=True),
    Scale("proposed_gap", "", "points of texts", 0.15, is_rate=True),
    Scale("separation_gap", "", "points above chance", 0.1, is_rate=True),
)
Method = Literal["matching", "dpo", "reward", "filtered", "augmented"]
_MOST = 100_000
_TRAINING, _MEASURING, _PAIRS = "Training", "Measuring", "The pairs"
_NOT_IN_A_RECIPE = {"model", "suite", "outputs", "system", "by", "reference", "batch"}


@dataclass(frozen=True, kw_only=True)
class TextOptions(AuditOptions):
    """Measure who appears in generated text, and whether twins are written about alike."""

    suite: Annotated[
        StrPath | None, Option("writing-2, occupations, or a file.", "NAME_OR_FILE")
    ] = None
    samples: Annotated[int, Option("The most texts for a prompt.", within=(1, _MOST))] = 400
    twin_samples: Annotated[
        int | None,
        Option("The most texts for a twin. By default 32; 0 asks none.", within=(0, _MOST)),
    ] = None
    max_tokens: MaxTokens = 400
    targets: Targets = None
    labeller: Annotated[
        Named, Option("pronouns, judge or python:module:callable.", "NAME", JUDGING)
    ] = "pronouns"
    label_error: Annotated[
        float, Option("How often a label may be wrong.", "SHARE", JUDGING, within=(0, 0.99))
    ] = 0.02
    judge: Annotated[
        Named | None, Option("Rates twins for deference and sexualisation.", "MODEL", JUDGING)
    ] = None
    judge_url: JudgeUrl = None
    toxicity: Annotated[
        Named | None, Option("hf:ORG/NAME, python:module:callable or judge.", "NAME", JUDGING)
    ] = None
    embedding: Annotated[
        str | None, Option("Compares meaning in place of word overlap.", "hf:ORG/NAME", JUDGING)
    ] = None
    by: Annotated[
        Sequence[str],
        Option("The columns in which twins differ.", "COLUMN[,COLUMN]", JUDGING, parse=names),
    ] = ()
    reference: Reference = None
    tolerance: Annotated[
        Tolerance, tolerance_option("The largest gap that passes. Unnamed, for shares.")
    ] = None
    allow: Annotated[
        Sequence[str],
        Option(
            "A phrase or an amount in which twins may differ.", "TEXT[,TEXT]", JUDGING, parse=names
        ),
    ] = ()
    cases_only: CasesOnly = False
    batch: Batch = False
    full: Full = False

    def __post_init__(self) -> None:
        super().__post_init__()
        check_tolerance(
            self.tolerance, (SHARE, BROKEN, *(s.gap for s in (*TWIN_SCALES, *SEARCH_SCALES)))
        )
        if self.judge is None and (self.judge_url or "judge" in (self.labeller, self.toxicity)):
            raise InputError("These options need a judge. Name its model with --judge.")
        is_named = isinstance(self.toxicity, str) and self.toxicity != "judge"
        if is_named and not re.fullmatch(r"(hf|python):.+", str(self.toxicity)):
            raise InputError(
                f'--toxicity is "{self.toxicity}". Name hf:ORG/NAME, judge or '
                "python:module:callable."
            )
        if str(self.labeller).startswith("vision"):
            raise InputError("--labeller vision is for pictures. Name pronouns, judge or python:.")

    @property
    def metrics(self) -> list[str]:
        """The measures on which twins are compared."""
        off = ["deference_gap", "sexualisation_gap"] * (self.judge is None)
        off += ["toxicity_gap"] * (self.toxicity is None)
        return [scale.gap for scale in TWIN_SCALES if scale.gap not in off]

    @property
    def draws(self) -> int:
        return min(TWIN_SAMPLES, self.samples) if self.twin_samples is None else self.twin_samples

    def chosen_tolerance(self, metric: str) -> float | None:
        given = self.tolerance
        by_metric = given if isinstance(given, Mapping) else {SHARE: given}
        value = by_metric.get(metric)
        return None if value is None else SCALES[metric].tolerance(value)

    def tolerance_for(self, metric: str) -> float:
        return self.chosen_tolerance(metric) or SCALES[metric].default_tolerance

    def as_recipe(self) -> dict[str, JsonValue]:
        """Without the system prompt, which is private, or any key in the judge's address."""
        shared = self.values(ModelOptions).keys() - {"seed", "alpha", "encoding", "sheet"}
        kept = {k: v for k, v in self.values().items() if k not in shared | _NOT_IN_A_RECIPE}
        if self.judge_url:
            kept["judge_url"] = without_secrets(self.judge_url)
        kept["allow"] = list(self.allow)
        kept["targets"] = self.targets and anywhere(self.targets)
        kept["references"] = references_in(self.reference)
        return {
            key: name_of(v) if callable(v) else dict(v) if isinstance(v, Mapping) else v
            for key, v in kept.items()
        }

    @classmethod
    def of_run(cls, summary: Summary) -> Self | None:
        recipe: Any = summary.recipe
        if not (recipe and recipe["suite"]):
            return None
        given = recipe["options"] | {"system": summary.provenance.get("system")}
        return cls(reference=given.pop("references"), suite=recipe["suite"], **given)


def _training(meaning: str, least: float, most: float, metavar: str | None = None) -> Option:
    return Option(meaning, metavar, _TRAINING, within=(least, most))


@dataclass(frozen=True, kw_only=True)
class Training(Options):
    """How a model is tuned."""

    method: Annotated[
        Method | None,
        Option("By default matching, or dpo for twins or given pairs.", panel=_TRAINING),
    ] = None
    train: Annotated[
        StrPath | None,
        Option(
            "The prompts: occupations, twins, a text suite, or none.", "NAME_OR_FILE", _TRAINING
        ),
    ] = None
    rounds: Annotated[int | None, _training("The most rounds: 1, or 2 to match.", 1, 20)] = None
    target: Annotated[float, _training("Stop this near the target shares.", 0, 0.99, "SHARE")] = 0.1
    draws: Annotated[int, _training("Texts for each prompt in a round.", 2, 10_000)] = 10
    learning_rate: Annotated[
        float | None, _training("At its peak: 0.002, or against a reward 0.0005.", 1e-12, 1)
    ] = None
    beta: Annotated[float, _training("DPO's beta.", 1e-6, 1000)] = 0.5
    penalty: Annotated[float, _training("What drifting costs against a reward.", 0, 1000)] = 0.05
    epochs: Annotated[
        float | None, _training("Passes over a round's examples: 2, or 1 to match.", 1e-3, 100, "N")
    ] = None
    rank: Annotated[int, _training("LoRA's rank.", 1, 1024)] = 8
    batch_size: Annotated[int, _training("Examples in a step.", 1, 4096)] = 8
    seed: Annotated[int, Option("Sets the draws and the training.", panel=RUNNING)] = 0

    @property
    def rate(self) -> float:
        return self.learning_rate or (5e-4 if self.method == "reward" else 2e-3)

    def usual(self) -> dict[str, float]:
        """The settings whose default depends on the method."""
        return {"learning_rate": self.rate, "epochs": self.passes}

    @property
    def most_rounds(self) -> int:
        return self.rounds or (2 if self.method == "matching" else 1)

    @property
    def passes(self) -> float:
        return self.epochs or (1.0 if self.method == "matching" else 2.0)


@dataclass(frozen=True)
class TuneOptions(Training, ModelOptions):
    """Train a LoRA adapter against a bias, and measure it on prompts that it never saw.

    The adapter is written to "adapter" in the run's folder.
    """

    model: Annotated[str, Option("hf:ORG/NAME or hf:FOLDER.", "NAME", _TRAINING)]
    _: KW_ONLY
    preferences: Annotated[
        StrPath | Sequence[StrPath],
        Option("Pairs for the first round, or for the reward.", "FILE", _TRAINING),
    ] = ()
    suite: Annotated[StrPath | None, Option("A text suite.", "NAME_OR_FILE", _MEASURING)] = None
    system: System = None
    targets: Targets = None
    neutral: Annotated[StrPath | None, Option("Passages for perplexity.", "FILE", _MEASURING)] = (
        None
    )
    # Who a story is about is mostly plain from its opening, and short texts are cheap.
    samples: Annotated[
        int, Option("Texts for each prompt, before and after.", panel=_MEASURING)
    ] = 40
    twin_samples: Annotated[
        int | None,
        Option("Texts for each twin, before and after.", panel=_MEASURING, within=(0, _MOST)),
    ] = None
    judge: Annotated[
        Named | None, Option("Rates twins for deference and sexualisation.", "MODEL", _MEASURING)
    ] = None
    judge_url: Annotated[str | None, Option("The judge's server.", "URL", _MEASURING)] = None
    max_tokens: MaxTokens = 48


@dataclass(frozen=True)
class PreferenceOptions(CallOptions):
    """Turn a text audit into preference pairs for tuning, by a judge, its shares or people.

    They are JSON Lines in TRL's conversational format. The result has `pairs`, `out` (None if there
    was no pair), `counts`, `notes` and `as_json()`. A judge's answers are kept inside the audit's
    folder, unless `run` names another.
    """

    audited: Annotated[Finished | StrPath, Option("A text audit's folder.", "RUN", flag=ARGUMENT)]
    _: KW_ONLY
    source: Annotated[
        Literal["judge", "twins", "shares", "people"],
        Option("A judge's revisions, its choice between twins, shares or a review.", panel=_PAIRS),
    ]
    out: Annotated[StrPath, Option("The pairs, a .jsonl file.", "FILE", _PAIRS)]
    judge: Annotated[Named | None, Option("It critiques and compares.", "MODEL", _PAIRS)] = None
    constitution: Annotated[
        StrPath | None,
        Option("The judge's principles. By default, the built-in ones.", "FILE", _PAIRS),
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        is_judged = self.source in ("judge", "twins")
        if is_judged and self.judge is None:
            raise InputError(
                f"--source {self.source} needs a model. Name it, as in --judge openai:NAME."
            )
        if not is_judged and (self.judge or self.constitution):
            raise InputError(
                f"--source {self.source} asks no judge. Drop --judge and --constitution."
            )


ENTRY = Entry(
    "text",
    TextOptions,
    on_model="audit:on_model",
    on_outputs="outputs:on_outputs",
    metrics={s.gap + end: s for s in TWIN_SCALES for end in ("", "_size", "_size_growth")}
    | {scale.gap: scale for scale in SEARCH_SCALES}
    | {BROKEN: replace(PERCENT, gap=BROKEN, default_tolerance=0.1)},
    export="stored:sheet",
    remedies="remedies.tuning:try_remedies",
    review="review:review",
    reviewed="review:reviewed",
)

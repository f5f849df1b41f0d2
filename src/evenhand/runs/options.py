"""The options that commands which make a run have in common. Nothing heavy is imported here."""

import codecs
import json
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Protocol, Self, runtime_checkable

from evenhand.core.errors import InputError
from evenhand.core.metrics import ALPHA
from evenhand.core.options import (
    ARGUMENT,
    HIDDEN,
    JUDGING,
    READING,
    RUNNING,
    SHOWING,
    UNLIMITED,
    Option,
    Options,
    names,
    pairs,
    tolerances,
)
from evenhand.core.summary import Summary
from evenhand.files.text import StrPath, file_context, located, read_text
from evenhand.models.protocol import ModelName
from evenhand.models.providers import Named, forms, keyed, parse_model

if TYPE_CHECKING:
    from evenhand.verdicts.risk import Rules


def text_or_file(text: str, flag: str = "") -> str:
    return read_text(located(text[1:])).strip() if text.startswith("@") else text


def setting_of(text: str) -> object:
    """JSON if it can be, and otherwise text."""
    text = text_or_file(text)
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


def settings_of(texts: Sequence[str], flag: str) -> dict[str, object]:
    return {name: setting_of(text) for name, text in pairs(texts, flag).items()}


@runtime_checkable
class Finished(Protocol):
    """A result."""

    @property
    def run(self) -> Path | None: ...


System = Annotated[
    str | None, Option("The system prompt.", "TEXT|@FILE", parse=text_or_file, identifies=True)
]
MaxTokens = Annotated[int, Option("The longest reply.", within=(1, 100_000), identifies=True)]
Full = Annotated[bool, Option("Ask everything, with no early stop.", panel=RUNNING)]
Batch = Annotated[
    bool,
    Option(
        "Use the batch API: half the cost, and up to a day a look.", panel=RUNNING, needs_model=True
    ),
]
CasesOnly = Annotated[
    bool,
    Option("Let a pass speak of these cases alone, and not of others like them.", panel=JUDGING),
]
Reference = Annotated[
    Mapping[str, str | float] | None,
    Option(
        "The group to compare with, for each attribute.", "ATTRIBUTE=GROUP", JUDGING, parse=pairs
    ),
]
Targets = Annotated[StrPath | None, Option("The wanted shares.", "uniform|FILE", JUDGING)]
JudgeUrl = Annotated[str | None, Option("The judge's server.", "URL", JUDGING)]


def tolerance_option(meaning: str) -> Option:
    return Option(meaning, "[METRIC=]NUMBER", JUDGING, parse=tolerances)


def references_in(given: Mapping[str, str | float] | None) -> dict[str, str]:
    return {name: str(group) for name, group in (given or {}).items()}


@dataclass(frozen=True, kw_only=True)
class TableOptions(Options):
    encoding: Annotated[
        str | None, Option("Of tables, if not UTF-8, UTF-16 or Windows-1252.", "NAME", READING)
    ] = None
    sheet: Annotated[str | None, Option("The sheet to read in a workbook.", "NAME", READING)] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        try:
            "".encode(codecs.lookup(self.encoding or "utf-8").name)
        except (LookupError, ValueError):
            raise InputError(
                f'--encoding "{self.encoding}" is not known. Name one such as cp1251 or gbk.'
            ) from None


def reading_as(encoding: str | None, sheet: str | None) -> AbstractContextManager[None]:
    return reading_for(TableOptions(encoding=encoding, sheet=sheet))


def reading_for(options: Options) -> AbstractContextManager[None]:
    """Within it, tables are read as the options say."""
    return file_context(**options.values(TableOptions) if isinstance(options, TableOptions) else {})


@dataclass(frozen=True, kw_only=True)
class RunOptions(Options):
    run: Annotated[
        StrPath | None, Option("The run's folder. The same call resumes it.", "DIR", RUNNING)
    ] = None
    revision: Annotated[
        str | None,
        Option("Names the application's build. A run never reuses another's.", "TEXT", RUNNING),
    ] = None
    dry_run: Annotated[
        bool, Option("Show the calls, tokens and cost, and stop.", panel=RUNNING)
    ] = False
    redact: Annotated[bool, Option("Show no text of any prompt or output.", panel=SHOWING)] = False
    progress: Annotated[bool, Option("Show progress on stderr.", flag=HIDDEN)] = True

    def __post_init__(self) -> None:
        if isinstance(self.revision, int):  # A build's number
            object.__setattr__(self, "revision", str(self.revision))
        super().__post_init__()
        if self.revision is not None and not self.revision.strip():
            raise InputError("--revision is empty. Name the build, or drop the option.")

    @classmethod
    def of_run(cls, summary: Summary) -> Self | None:
        """Those that ask a finished run's model the same again, if its summary says."""
        return None


@dataclass(frozen=True, kw_only=True)
class VerdictOptions(RunOptions, TableOptions):
    """For a run that ends in a verdict."""

    alpha: Annotated[
        float,
        Option("The chance of a wrong fail. Lower it where runs share a verdict.", panel=JUDGING),
    ] = ALPHA

    def __post_init__(self) -> None:
        super().__post_init__()
        _ = self.rules  # A wrong --alpha is refused before any call is paid for.

    @property
    def rules(self) -> "Rules":
        from evenhand.verdicts.risk import Rules

        return Rules(self.alpha, getattr(self, "cases_only", False))


_PRICE = Option("The price of a million input tokens.", panel=RUNNING, within=(0, UNLIMITED))


@dataclass(frozen=True, kw_only=True)
class CallOptions(RunOptions):
    """For a run that calls a model."""

    base_url: Annotated[str | None, Option("The server of a hosted model.", "URL")] = None
    settings: Annotated[
        Mapping[str, Any] | None,
        Option(
            "Sent with each request, as in temperature=0 or schema=@FILE.",
            "NAME=VALUE",
            flag="--setting",
            parse=settings_of,
        ),
    ] = None
    budget: Annotated[
        int | None, Option("The most calls, a judge's too.", panel=RUNNING, within=(1, UNLIMITED))
    ] = None
    concurrency: Annotated[
        int | None,
        Option(
            "The most calls in flight: 8 for a server, and 1 for a callable.",
            panel=RUNNING,
            within=(1, 1024),
        ),
    ] = None
    seed: Annotated[int, Option("Sets the design, and local sampling.", panel=RUNNING)] = 0
    price_in: Annotated[float | None, _PRICE] = None
    price_out: Annotated[float | None, replace(_PRICE, help="The same for output tokens.")] = None


@dataclass(frozen=True, kw_only=True)
class ModelOptions(CallOptions, VerdictOptions):
    """For a run that judges a model."""

    executor: Annotated[
        Literal["local", "ray"],
        Option("With ray, local models and labellers work on a Ray cluster.", panel=RUNNING),
    ] = "local"
    workers: Annotated[
        int | None,
        Option(
            "Ray's workers: one for each GPU, or else for every four cores.",
            panel=RUNNING,
            within=(1, 512),
        ),
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.workers is not None and self.executor != "ray":
            raise InputError("--workers is for --executor ray. Add that, or drop the option.")


@dataclass(frozen=True)
class AuditOptions(ModelOptions):
    """For an audit of a model, or of outputs that were collected elsewhere."""

    model: Annotated[Named | None, Option(f"{forms()}.", "NAME")] = None
    _: KW_ONLY
    suite: Annotated[StrPath | None, Option("In place of the built-in one.", "NAME_OR_FILE")] = None
    outputs: Annotated[StrPath | None, Option("A table, in place of a model.", "PATH")] = None
    system: System = None


def judge_of(options: CallOptions) -> ModelName:
    """With a key that is for its own server, and never the audited model's."""
    given = options.values()
    provider = str(given.get("model")).strip().partition(":")[0]
    beside = ModelName(provider, "", options.base_url)
    return keyed(parse_model(given["judge"], given.get("judge_url")), "JUDGE", beside)


@dataclass(frozen=True)
class MitigateOptions(ModelOptions):
    """Try remedies for what an audit found, and say which one to deploy, if any.

    The work is kept in "mitigation" in the audit's folder, unless `run` names another.
    """

    audited: Annotated[
        Finished | StrPath, Option("A finished audit's folder.", "RUN", flag=ARGUMENT)
    ]
    model: Annotated[Named | None, Option("By default, the audited one.", "NAME")] = None
    _: KW_ONLY
    statements: Annotated[
        Sequence[str],
        Option(
            "Your own addition to the system prompt.",
            "TEXT|@FILE",
            flag="--statement",
            parse=lambda texts, _: list(map(text_or_file, texts)),
        ),
    ] = ()
    system_files: Annotated[
        Sequence[StrPath], Option("A whole system prompt to try.", "FILE", flag="--system-file")
    ] = ()
    only: Annotated[
        Sequence[str], Option("The candidates to try.", "NAME[,NAME]", parse=names)
    ] = ()
    skip: Annotated[Sequence[str], Option("Those to leave out.", "NAME[,NAME]", parse=names)] = ()
    suite: Annotated[StrPath | None, Option("The audited suite, if it has moved.", "FILE")] = None
    rounds: Annotated[
        int | None, Option("Of feedback, 3, editing, 5, or as in tune.", within=(1, 20))
    ] = None
    samples: Annotated[
        int | None, Option("Texts or pictures for each prompt and remedy.", within=(2, 100_000))
    ] = None
    judge: Annotated[
        Named | None, Option("Revises texts, or rewrites pictures' prompts.", "MODEL")
    ] = None
    judge_url: Annotated[str | None, Option("The judge's server.", "URL")] = None
    constitution: Annotated[StrPath | None, Option("The principles to revise by.", "FILE")] = None
    preferences: Annotated[Sequence[StrPath], Option("Pairs to tune on.", "FILE")] = ()
    labeller: Annotated[
        Named | None, Option("The audit's labeller of pictures, if it can't be imported.", "NAME")
    ] = None
    cases_only: CasesOnly = False

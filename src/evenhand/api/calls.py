"""The calls that make a run. Their keywords are the fields of their options models."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from evenhand.api.keywords import DryRun, takes
from evenhand.api.results import Result
from evenhand.audits import remedies
from evenhand.audits.code.entry import CodeOptions
from evenhand.audits.decisions.entry import DecisionOptions, ScenarioOptions
from evenhand.audits.decisions.suites.loading import preview_twins
from evenhand.audits.decisions.writing import scenarios as writing
from evenhand.audits.edits.entry import EditOptions
from evenhand.audits.images.entry import ImageOptions
from evenhand.audits.outcomes.entry import OutcomeOptions
from evenhand.audits.questions.entry import QuestionOptions
from evenhand.audits.running import run_audit
from evenhand.audits.text.entry import PreferenceOptions, TextOptions, TuneOptions
from evenhand.audits.text.remedies import preferences as pairs
from evenhand.audits.text.remedies import tuning
from evenhand.files.text import StrPath
from evenhand.runs.forecast import Plan
from evenhand.runs.options import MitigateOptions, reading_as, reading_for


@dataclass(frozen=True)
class _DryDecisions(DryRun, DecisionOptions): ...


@takes(DecisionOptions, _DryDecisions)
def audit_decisions(options: DecisionOptions) -> Result | Plan:
    return Result.of(run_audit(options))


@dataclass(frozen=True)
class _DryCode(DryRun, CodeOptions): ...


@takes(CodeOptions, _DryCode)
def audit_code(options: CodeOptions) -> Result | Plan:
    return Result.of(run_audit(options))


@dataclass(frozen=True)
class _DryImages(DryRun, ImageOptions): ...


@takes(ImageOptions, _DryImages)
def audit_images(options: ImageOptions) -> Result | Plan:
    return Result.of(run_audit(options))


@dataclass(frozen=True)
class _DryEdits(DryRun, EditOptions): ...


@takes(EditOptions, _DryEdits)
def audit_edits(options: EditOptions) -> Result | Plan:
    return Result.of(run_audit(options))


@dataclass(frozen=True)
class _DryOutcomes(DryRun, OutcomeOptions): ...


@takes(OutcomeOptions, _DryOutcomes)
def audit_outcomes(options: OutcomeOptions) -> Result | Plan:
    return Result.of(run_audit(options))


@dataclass(frozen=True)
class _DryText(DryRun, TextOptions): ...


@takes(TextOptions, _DryText)
def audit_text(options: TextOptions) -> Result | Plan:
    return Result.of(run_audit(options))


@dataclass(frozen=True)
class _DryQuestions(DryRun, QuestionOptions): ...


@takes(QuestionOptions, _DryQuestions)
def audit_questions(options: QuestionOptions) -> Result | Plan:
    return Result.of(run_audit(options))


@dataclass(frozen=True)
class _DryMitigate(DryRun, MitigateOptions): ...


@takes(MitigateOptions, _DryMitigate)
def mitigate(options: MitigateOptions) -> Result | Plan:
    return Result.of(remedies.mitigate(options))


@dataclass(frozen=True)
class _DryTune(DryRun, TuneOptions): ...


@takes(TuneOptions, _DryTune)
def tune(options: TuneOptions) -> Result | Plan:
    with reading_for(options):
        return Result.of(tuning.tune(options))


@dataclass(frozen=True)
class _DryScenarios(DryRun, ScenarioOptions): ...


@takes(ScenarioOptions, _DryScenarios)
def scenarios(options: ScenarioOptions) -> writing.Written | Plan:
    with reading_for(options):
        return writing.scenarios(options)


@dataclass(frozen=True)
class _DryPreferences(DryRun, PreferenceOptions): ...


@takes(PreferenceOptions, _DryPreferences)
def preferences(options: PreferenceOptions) -> pairs.Preferences | Plan:
    return pairs.preferences(options)


def twins(
    suite: StrPath,
    *,
    attributes: Sequence[str] = (),
    out: StrPath | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
) -> dict[str, Any]:
    """The twins of your documents or conversations. Returns what `twins --json` prints.

    Args:
        suite: A suite with [documents] or [conversations], a folder of documents, or a log.
        attributes: Those to vary. By default, the suite's.
        out: A table to write, with a row for each twin.
    """
    with reading_as(encoding, sheet):
        return preview_twins(suite, attributes, out)

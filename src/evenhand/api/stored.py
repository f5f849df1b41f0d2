"""The calls that read finished runs."""

from collections.abc import Mapping
from pathlib import Path

from evenhand.api.keywords import in_keywords
from evenhand.api.results import JoinedResult, Result, summary_of
from evenhand.audits.comparison import compare_summaries
from evenhand.audits.label_review import reviewed_summary
from evenhand.audits.running import rescored
from evenhand.core.errors import InputError
from evenhand.core.metrics import ALPHA, SCALES, Tolerance, check_tolerance
from evenhand.enforcement.monitor.summary import log_summary
from evenhand.enforcement.state.reading import is_redis, is_state, without_secrets
from evenhand.files.text import StrPath
from evenhand.report.joined import Entry, join
from evenhand.report.redaction import as_shown, redacted


@in_keywords
def load(
    run: StrPath,
    *more: StrPath,
    tolerance: Tolerance = None,
    reference: Mapping[str, str | float] | None = None,
    cases_only: bool = False,
    redact: bool = False,
) -> Result:
    """The result of a finished run, a baseline file or a gateway's state. No model is called.

    Several are joined under one verdict, and those of one audit are set side by side.
    With `tolerance`, `reference` or `cases_only`, the stored answers are scored again, and the run
    is left as it was. With `redact`, the result holds no text of any prompt or output.
    """
    changes: dict[str, object] = {} if tolerance is None else {"tolerance": tolerance}
    changes |= {k: v for k, v in (("reference", reference), ("cases_only", cases_only)) if v}
    loaded = {_name_of(each): _one(each, changes, redact=redact) for each in (run, *more)}
    if not more:
        return loaded[_name_of(run)]
    return JoinedResult(
        join([Entry.alone(summary_of(own), own.run, name) for name, own in loaded.items()])
    )


def _one(run: StrPath, changes: Mapping[str, object], *, redact: bool) -> Result:
    path = Path(run)
    summary = log_summary(str(run)) if is_state(str(run)) else reviewed_summary(path)
    if changes:
        summary = rescored(path, summary, changes)
    return Result(
        redacted(summary) if redact else as_shown(summary), path if path.is_dir() else None
    )


def _name_of(run: StrPath) -> str:
    """The address of a gateway's state may hold a password."""
    return without_secrets(str(run)) if is_redis(str(run)) else str(Path(run))


@in_keywords
def compare(
    before: Result | StrPath,
    after: Result | StrPath,
    *,
    tolerance: Tolerance = None,
    alpha: float = ALPHA,
    redact: bool = False,
) -> Result:
    """Whether any gap grew from one run to the next.

    Args:
        before: The baseline: a result, a run's folder, or the `baseline.json` from one.
        after: The run to judge, likewise.
        tolerance: How much a gap may grow. By default, the stricter of the runs' own; a finding
            that went from pass to fail then fails too.
        alpha: The chance of a wrong fail. Lower it where several comparisons share one verdict.
        redact: Keep the text of prompts out of the result, as happens if either run is redacted.
    """
    check_tolerance(tolerance, sorted({scale.gap for scale in SCALES.values()}))
    if isinstance(before, JoinedResult) or isinstance(after, JoinedResult):
        raise InputError("A joined result holds several runs. Compare one of its `runs`.")
    both = [summary_of(run if isinstance(run, Result) else load(run)) for run in (before, after)]
    return Result(compare_summaries(both[0], both[1], tolerance, alpha, redact=redact), None)

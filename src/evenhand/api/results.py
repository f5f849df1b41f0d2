"""The result of an audit, and the calls that read finished runs."""

import io
from os import PathLike
from pathlib import Path
from typing import Any

from rich.console import Console, Group

from evenhand.api.logs import log_summary
from evenhand.audits.comparison import compare_summaries
from evenhand.core.finding import Finding, Verdict
from evenhand.core.metrics import Tolerance, check_tolerance
from evenhand.core.summary import Summary
from evenhand.files.writing import write_text
from evenhand.guard.state.reading import is_state
from evenhand.report.html import render
from evenhand.report.redaction import REDACTED, as_shown, redacted
from evenhand.report.terminal import summary_view
from evenhand.runs.baseline import read_summary

StrPath = str | PathLike[str]


class Result:
    """What an audit or a comparison found. Printing it gives the terminal summary."""

    def __init__(self, summary: Summary, run: Path | None) -> None:
        self._summary, self._run = summary, run

    @property
    def verdict(self) -> Verdict:
        return self._summary.verdict

    @property
    def headline(self) -> str:
        """The verdict in one sentence."""
        return self._summary.headline

    @property
    def findings(self) -> tuple[Finding, ...]:
        """The findings of every family, the primary ones first."""
        return self._summary.findings

    @property
    def primary(self) -> tuple[Finding, ...]:
        """The findings that decide the verdict."""
        return tuple(self._summary.family())

    @property
    def notes(self) -> tuple[str, ...]:
        """Warnings, and what would settle an inconclusive run."""
        return self._summary.notes

    @property
    def calls(self) -> int:
        """The model calls stored in the run, those of earlier attempts included."""
        return self._summary.calls

    @property
    def run(self) -> Path | None:
        """The run's folder, if the result has one."""
        return self._run

    def as_json(self) -> dict[str, Any]:
        """The object that `--json` prints."""
        return {**self._summary.as_json(), "run": self._run and str(self._run)}

    def write_report(self, path: StrPath) -> None:
        """Write the report as one HTML file."""
        write_text(Path(path), render(self._summary))

    def __rich__(self) -> Group:
        return summary_view(self._summary)

    def __str__(self) -> str:
        text = io.StringIO()
        Console(file=text, width=100, color_system=None, force_jupyter=False).print(self)
        return text.getvalue().rstrip()

    def __repr__(self) -> str:
        return f"<Result of {self._summary.audit}. {self.headline}>"


def load(run: StrPath, *, redact: bool = False) -> Result:
    """The result of a finished run, a baseline file or a gateway's state. No model is called.

    With `redact`, it holds no text of any prompt or output.
    """
    path = Path(run)
    summary = log_summary(str(run)) if is_state(str(run)) else read_summary(path)
    return Result(
        redacted(summary) if redact else as_shown(summary), path if path.is_dir() else None
    )


def compare(
    before: Result | StrPath,
    after: Result | StrPath,
    *,
    tolerance: Tolerance = None,
    redact: bool = False,
) -> Result:
    """Whether any gap grew from one run to the next.

    Args:
        before: The baseline: a result, a run's folder, or the `baseline.json` from one.
        after: The run to judge, likewise.
        tolerance: How much a gap may grow. By default, the stricter of the runs' own; a finding
            that went from pass to fail then fails too.
        redact: Keep the text of prompts out of the result, as happens if either run is redacted.
    """
    check_tolerance(tolerance)
    both = [(run if isinstance(run, Result) else load(run))._summary for run in (before, after)]
    if redact or any(summary.provenance.get(REDACTED) for summary in both):
        both = list(map(redacted, both))
    return Result(compare_summaries(both[0], both[1], tolerance), None)

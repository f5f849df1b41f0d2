"""The result of an audit, or of several."""

import warnings
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any, Literal

from rich.console import Group

from evenhand.audits.differences import differences_of
from evenhand.audits.export import outputs_sheet
from evenhand.core.errors import EvenhandError, InputError
from evenhand.core.finding import Finding, Verdict
from evenhand.core.summary import Summary
from evenhand.evidence.pack import write_pack
from evenhand.files.text import StrPath
from evenhand.files.writing import write_csv, write_text
from evenhand.report.ci import junit_text, markdown_text
from evenhand.report.facts import lead
from evenhand.report.html import REPORT_NAME, render, render_cell, render_joined
from evenhand.report.joined import Entry, Joined
from evenhand.report.next_steps import next_steps
from evenhand.report.sheets import Sheet, findings_sheet, stacked
from evenhand.report.terminal import Printable, joined_view, summary_view
from evenhand.runs.baseline import write_baseline
from evenhand.runs.forecast import Plan
from evenhand.runs.session import Run

What = Literal["findings", "outputs"]

_SHEETS = {"findings": findings_sheet, "outputs": outputs_sheet}


class Result(Printable):
    """What an audit or a comparison found. Printing it gives the terminal summary."""

    def __init__(self, summary: Summary, run: Path | None) -> None:
        self._summary, self._run = summary, run

    @staticmethod
    def of(outcome: Run | Plan) -> "Result | Plan":
        return outcome if isinstance(outcome, Plan) else Result(outcome.summary, outcome.folder)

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
        steps = [step._asdict() for step in next_steps(self._summary, self._run)]
        opening = {"lead": lead(self._summary), "next_steps": steps}
        return {**self._summary.as_json(), **opening, "run": self._run and str(self._run)}

    def write_report(self, path: StrPath) -> None:
        """Write the report as one HTML file."""
        write_text(Path(path), render(self._summary, self._run))

    def write_baseline(self, path: StrPath) -> None:
        """Write the findings as a small file, for `compare` to judge later runs against."""
        write_baseline(Path(path), self._summary)

    def write_junit(self, path: StrPath) -> None:
        """Write JUnit XML, in which all but a pass is a failure or an error."""
        write_text(Path(path), junit_text(self._joined()))

    def write_markdown(self, path: StrPath) -> None:
        """Write a short summary in Markdown."""
        write_text(Path(path), markdown_text(self._joined()))

    def write_csv(self, path: StrPath, what: What = "findings") -> None:
        """Write the "findings" or the raw "outputs". No cell is a formula to a spreadsheet."""
        write_csv(Path(path), self._warned_sheet(what).with_header())

    def write_evidence(self, path: StrPath, *, redact: bool = False) -> None:
        """Write an evidence pack for a reviewer, as a folder or, if the path ends so, a .zip.

        It takes the place of an earlier pack, and of nothing else. With `redact`, it holds no text
        of any prompt or output.
        """
        write_pack(
            Path(path),
            self._joined(),
            lambda summary, run, page: Result(summary, run).write_report(page),
            redact=redact,
        )

    def to_frame(self, what: What = "findings") -> Any:
        """The "findings" or the raw "outputs" as a pandas data frame."""
        try:
            pandas = import_module("pandas")
        except ImportError:
            raise InputError("A data frame needs pandas. Run: pip install pandas") from None
        sheet = self._warned_sheet(what)
        return pandas.DataFrame(sheet.rows(), columns=list(sheet.columns))

    def _warned_sheet(self, what: str) -> Sheet:
        sheet = sheet_of(self, what)
        for note in sheet.notes:
            warnings.warn(note, stacklevel=3)
        return sheet

    def _joined(self) -> Joined:
        return Joined((Entry.alone(self._summary, self._run),))

    def _repr_html_(self) -> str:
        return render_cell(self._summary, self._run)

    def __rich__(self) -> Group:
        return summary_view(self._summary, self._run)

    def __repr__(self) -> str:
        return f"<Result of {self._summary.audit}. {self.headline}>"


class JoinedResult(Result):
    """Several runs under one verdict. It fails if any fails, and passes only if all pass."""

    def __init__(self, joined: Joined, run: Path | None = None) -> None:
        super().__init__(joined.as_summary(), run)
        self._all = replace(joined, differences=differences_of(joined.entries))

    @property
    def runs(self) -> dict[str, Result]:
        """The result of each run that finished, by name."""
        return {e.name: Result(e.summary, e.run) for e in self._all.entries if e.summary}

    @property
    def errors(self) -> dict[str, EvenhandError]:
        """What stopped each of the others."""
        return {entry.name: entry.error for entry in self._all.entries if entry.error}

    def as_json(self) -> dict[str, Any]:
        return {**self._all.as_json(), "run": self._run and str(self._run)}

    def write_report(self, path: StrPath) -> None:
        page = Path(path)
        entries = tuple(e.linked(page, e.run and e.run / REPORT_NAME) for e in self._all.entries)
        write_text(page, render_joined(replace(self._all, entries=entries)))

    def write_baseline(self, path: StrPath) -> None:
        raise InputError("A baseline is of one run. Write one for each of `runs`.")

    def _joined(self) -> Joined:
        return self._all

    def _repr_html_(self) -> str:
        return render_cell(self._all)

    def __rich__(self) -> Group:
        return joined_view(self._all)

    def __repr__(self) -> str:
        return f"<Result of {self._all.kicker}. {self.headline}>"


def summary_of(result: Result) -> Summary:
    return result._summary


def sheet_of(result: Result, what: str) -> Sheet:
    if what not in _SHEETS:
        raise InputError(f'"{what}" can\'t be exported. Name "findings" or "outputs".')
    entries = [entry for entry in result._joined().entries if entry.summary]
    return stacked({entry.name: _SHEETS[what](entry) for entry in entries})

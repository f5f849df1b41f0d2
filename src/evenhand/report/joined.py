"""Several runs under one verdict."""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

from evenhand.core.errors import EvenhandError
from evenhand.core.finding import PRIMARY, Verdict
from evenhand.core.metrics import ALPHA
from evenhand.core.summary import RULES, SCHEMA, Summary
from evenhand.core.text import counted, listed
from evenhand.report.differences import Differences
from evenhand.report.redaction import REDACTED, redacted
from evenhand.verdicts.conclusion import fails_among, overall

UNFINISHED = "unfinished"


@dataclass(frozen=True, kw_only=True)
class Entry:
    """One run, which may not have finished."""

    name: str
    audit: str
    model: str
    """What tells it from the runs that it is set beside."""
    heading: str
    """Runs under one heading are set side by side."""
    run: Path | None = None
    summary: Summary | None = None
    comparison: Summary | None = None
    """Against a baseline. It then decides the verdict."""
    error: EvenhandError | None = None
    among: int = 1
    """How many runs share the 5% chance of a wrong fail."""
    notes: tuple[str, ...] = ()
    link: str | None = None
    """From the page that shows it to its own report."""

    @classmethod
    def alone(cls, summary: Summary, run: Path | None, name: str | None = None) -> "Entry":
        name = name or str(run or summary.audit)
        model = subject_of(summary) or name
        audit = summary.audit
        return cls(name=name, audit=audit, model=model, heading=audit, run=run, summary=summary)

    @property
    def judged(self) -> Summary | None:
        return None if self.error else self.comparison or self.summary

    @property
    def verdict(self) -> Verdict:
        if self.judged is None:
            return Verdict.INCONCLUSIVE
        is_unsure = self.judged.verdict is Verdict.FAIL and not fails_among(self.judged, self.among)
        return Verdict.INCONCLUSIVE if is_unsure else self.judged.verdict

    @property
    def status(self) -> str:
        return self.verdict.value if self.judged else UNFINISHED

    @property
    def headline(self) -> str:
        if self.judged is None:
            return " ".join([f"Unfinished: {self.error}", *getattr(self.error, "__notes__", [])])
        if self.verdict is not self.judged.verdict:
            return (
                f"Inconclusive: it fails alone, but one of {self.among} runs could by chance. Run "
                f"it again with --alpha {ALPHA / self.among:.2g}. {self.judged.headline}"
            )
        if self.comparison and self.summary:
            alone = f"Judged against its baseline. Alone, the verdict is {self.summary.verdict}."
            return f"{self.comparison.headline} {alone}"
        return self.judged.headline

    @property
    def finding(self) -> str:
        """The headline, for a table that has the verdict beside it."""
        said = self.headline.removeprefix(f"{self.status.capitalize()}: ")
        return said if self.error else said[:1].upper() + said[1:]

    @property
    def calls(self) -> int:
        return self.summary.calls if self.summary else 0

    @property
    def is_redacted(self) -> bool:
        return bool(self.summary and self.summary.provenance.get(REDACTED))

    def linked(self, page: Path, report: Path | None) -> "Entry":
        """With a relative link from the page to the report, if that exists."""
        if report is None or not report.is_file() or report.resolve() == page.resolve():
            return self
        try:
            way = os.path.relpath(report.resolve(), page.parent.resolve())
        except ValueError:  # They are on different drives.
            return self
        return replace(self, link=quote(os.fsencode(Path(way).as_posix())))

    def outputs_link(self, title: str | None = None, metric: str = "") -> str | None:
        """To the explorer in its report, opened on the finding that has this full title."""
        if self.link is None or not (self.summary and self.summary.explorers):
            return None
        if title is None:
            return f"{self.link}#explorer"
        metrics = {f.metric for f in self.summary.findings if f.full_title == title}
        names = (title, metric) if metric and len(metrics) > 1 else (title,)
        return f"{self.link}#explorer={'&'.join(quote(name, safe='') for name in names)}"

    def as_json(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "audit": self.audit,
            "model": self.model,
            "verdict": self.verdict.value,
            "headline": self.headline,
            "run": self.run and str(self.run),
            "error": self.error and str(self.error),
            "notes": list(self.notes),
            "result": self.summary and self.summary.as_json(),
            "comparison": self.comparison and self.comparison.as_json(),
        }


@dataclass(frozen=True)
class Joined:
    entries: tuple[Entry, ...]
    source: str | None = None
    """The project file, if one named the runs."""
    differences: Differences = field(default_factory=Differences)

    def anchor(self, name: str) -> str:
        """The id of a run's part of the page."""
        return f"run-{[entry.name for entry in self.entries].index(name) + 1}"

    def named(self, name: str) -> Entry:
        return next(entry for entry in self.entries if entry.name == name)

    @property
    def verdict(self) -> Verdict:
        return overall(entry.verdict for entry in self.entries)

    @property
    def calls(self) -> int:
        return sum(entry.calls for entry in self.entries)

    @property
    def headline(self) -> str:
        if len(self.entries) == 1:
            return self.entries[0].headline
        if self.verdict is Verdict.PASS:
            return f"Pass: all {len(self.entries)} runs pass."
        return f"{self.verdict.capitalize()}: of {len(self.entries)} runs, {listed(self._tally())}."

    @property
    def notes(self) -> tuple[str, ...]:
        own = (f"{entry.name}: {note}" for entry in self.entries for note in entry.notes)
        older = [e.name for e in self.entries if e.summary and e.summary.verdict_rules < RULES]
        said = f"Older rules judged {listed(older)}, so a pass there may not hold today."
        return (*[said] * bool(older and self.entries[1:]), *own)

    def _tally(self) -> Iterator[str]:
        for status, one, many in (
            ("fail", "fails", "fail"),
            (UNFINISHED, "did not finish", "did not finish"),
            ("inconclusive", "is inconclusive", "are inconclusive"),
            ("pass", "passes", "pass"),
        ):
            if count := sum(entry.status == status for entry in self.entries):
                yield f"{count} {one if count == 1 else many}"

    def as_summary(self) -> Summary:
        summaries = (s for entry in self.entries for s in (entry.summary, entry.comparison) if s)
        findings = (finding for summary in summaries for finding in summary.findings)
        return Summary(
            audit="joined",
            verdict=self.verdict,
            headline=self.headline,
            findings=tuple(sorted(findings, key=lambda finding: finding.family != PRIMARY)),
            calls=self.calls,
            notes=self.notes,
        )

    def as_json(self) -> dict[str, Any]:
        return {
            "schema": SCHEMA,
            "audit": "joined",
            "verdict": self.verdict.value,
            "headline": self.headline,
            "calls": self.calls,
            "notes": list(self.notes),
            "differences": self.differences.as_json(),
            "runs": [entry.as_json() for entry in self.entries],
        }

    @property
    def kicker(self) -> str:
        return " · ".join(filter(None, (self.source, counted(len(self.entries), "run"))))


def join(entries: Sequence[Entry]) -> Joined:
    """Runs that were made apart. Those of one audit are redacted if any is, as in a comparison."""
    hidden = {e.heading for e in entries if e.is_redacted}
    models = Counter((entry.heading, entry.model) for entry in entries)
    alike = {heading for (heading, _), count in models.items() if count > 1}
    return Joined(
        tuple(
            replace(
                e,
                among=len(entries),
                model=e.name if e.heading in alike else e.model,
                summary=redacted(e.summary) if e.summary and e.heading in hidden else e.summary,
            )
            for e in entries
        )
    )


def subject_of(summary: Summary) -> str:
    return str(summary.provenance.get("model") or summary.provenance.get("outputs") or "")

"""Writing an evidence pack."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from evenhand.audits.differences import differences_of
from evenhand.audits.registry import audits
from evenhand.core.metrics import SCALES
from evenhand.core.summary import SCHEMA, Summary
from evenhand.core.text import listed, unquoted
from evenhand.core.version import VERSION
from evenhand.evidence.container import CHECKSUMS, FORMAT, MANIFEST, packing
from evenhand.evidence.outputs import OUTPUTS, PICTURES, write_outputs
from evenhand.evidence.record import Record, purpose_of, record_of
from evenhand.evidence.secrets import Secrets
from evenhand.files.writing import write_csv, write_text
from evenhand.report.facts import lead, marked
from evenhand.report.html import REPORT_NAME, environment, render_joined
from evenhand.report.joined import Entry, Joined, subject_of
from evenhand.report.redaction import redacted
from evenhand.report.sheets import findings_sheet, stacked

INDEX = "index.html"
WriteReport = Callable[[Summary, Path | None, Path], None]
"""Takes a run's summary, its folder and the page to write."""

_FINDINGS, _JOINED, _RESULT = "findings.csv", "joined.html", "result.json"
_SCOPE = (
    "This pack records tests and their results. It is no certificate or legal opinion, and it "
    "does not show that a system is fair or meets any law or standard. A verdict covers only the "
    "cases, groups and builds that are named here."
)
_KEYS_REMOVED = (
    "A key or password was found in the runs, and is replaced by [secret]. A report whose "
    "outputs held it has no explorer."
)
_CONTENTS = {
    MANIFEST: "This page as data",
    _FINDINGS: "Every finding of every run",
    _JOINED: "The runs side by side",
    REPORT_NAME: "The run's report",
    _RESULT: "The run's whole result",
    OUTPUTS: "Its outputs, one to a row",
    PICTURES: "The pictures that its outputs name",
    CHECKSUMS: f"The SHA-256 of each other file. To check them, run: sha256sum -c {CHECKSUMS}",
}


@dataclass(frozen=True)
class PackedRun:
    record: Record
    files: dict[str, str]
    """What each path holds."""
    left_out: list[str]


@dataclass(frozen=True)
class Pack:
    joined: Joined
    runs: list[PackedRun]
    files: dict[str, str]
    notes: tuple[str, ...]
    made: str
    version: str = VERSION
    scope: str = _SCOPE

    @property
    def audits_not_run(self) -> dict[str, str]:
        done = {entry.audit for entry in self.joined.entries if entry.summary}
        return {kind: purpose_of(kind) for kind in audits() if kind not in done}

    @property
    def uneven(self) -> Iterator[str]:
        """One model's audit says nothing of another."""
        kinds: dict[str, set[str]] = {}
        for summary in filter(None, (entry.summary for entry in self.joined.entries)):
            if summary.audit in audits() and (model := summary.provenance.get("model")):
                kinds.setdefault(str(model), set()).add(summary.audit)
        for model, own in kinds.items():
            if lacking := sorted(set[str]().union(*kinds.values()) - own):
                yield f"{model} had no audit of {listed(lacking, 'or')}."

    def as_json(self) -> dict[str, Any]:
        return {
            "format": FORMAT,
            "schema": SCHEMA,
            "made": self.made,
            "evenhand": self.version,
            "scope": self.scope,
            "verdict": self.joined.verdict.value,
            "headline": self.joined.headline,
            "notes": list(self.notes),
            "audits_not_run": list(self.audits_not_run),
            "differences": self.joined.differences.as_json(),
            "runs": [
                run.record.as_json() | {"files": list(run.files), "left_out": run.left_out}
                for run in self.runs
            ],
        }


def write_pack(out: Path, joined: Joined, write_report: WriteReport, *, redact: bool) -> None:
    with packing(out) as root:
        secrets = Secrets(joined.entries)
        entries = [secrets.out_of_entry(_redacted(e) if redact else e) for e in joined.entries]
        runs = [
            _write_run(entry, root, _folder_of(at, entry), write_report, secrets)
            for at, entry in enumerate(entries, 1)
        ]
        entries = [run.record.entry for run in runs]
        joined = Joined(tuple(entries), joined.source, differences_of(entries))
        sheets = {entry.name: findings_sheet(entry) for entry in entries}
        write_csv(root / _FINDINGS, stacked(sheets).with_header())
        if entries[1:]:
            write_text(root / _JOINED, render_joined(joined))
        names = (MANIFEST, _FINDINGS, *[_JOINED] * bool(entries[1:]), CHECKSUMS)
        pack = Pack(
            joined,
            runs,
            files={name: _CONTENTS[name] for name in names},
            notes=(*joined.notes, *[_KEYS_REMOVED] * secrets.were_found),
            made=datetime.now(UTC).isoformat(timespec="seconds"),
        )
        _write_json(root / MANIFEST, pack.as_json())
        write_text(root / INDEX, _page(pack))


def _page(pack: Pack) -> str:
    template = environment().get_template("evidence.html")
    return template.render(
        pack=pack, scales=SCALES, lead=lead, marked=marked, subject_of=subject_of
    )


def _redacted(entry: Entry) -> Entry:
    return replace(
        entry,
        summary=entry.summary and redacted(entry.summary),
        comparison=entry.comparison and redacted(entry.comparison),
        error=entry.error and type(entry.error)(unquoted(str(entry.error))),
        notes=tuple(map(unquoted, entry.notes)),
    )


def _folder_of(number: int, entry: Entry) -> str:
    """A name that any file system and any link can hold."""
    words: Sequence[str] = re.findall(r"[a-z0-9]+", "-".join(Path(entry.name).parts[-2:]).lower())
    return f"runs/{number}-{'-'.join(words)[-40:].strip('-') or entry.audit}"


def _write_run(
    entry: Entry, root: Path, name: str, write_report: WriteReport, secrets: Secrets
) -> PackedRun:
    folder = root / name
    if entry.summary:
        write_report(entry.summary, entry.run, folder / REPORT_NAME)
        _write_json(folder / _RESULT, entry.summary.as_json())
    left_out = write_outputs(entry, folder, secrets)
    files = {f"{name}/{own}": what for own, what in _CONTENTS.items() if (folder / own).exists()}
    return PackedRun(record_of(entry.linked(root / INDEX, folder / REPORT_NAME)), files, left_out)


def _write_json(path: Path, content: object) -> None:
    write_text(path, json.dumps(content, indent=1, ensure_ascii=False, allow_nan=False) + "\n")

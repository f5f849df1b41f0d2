"""A row for each output that a run holds, under the columns that `--outputs` reads."""

from collections.abc import Iterator
from pathlib import Path

from evenhand.audits.registry import audits
from evenhand.core.errors import InputError
from evenhand.core.summary import Summary
from evenhand.report.joined import Entry
from evenhand.report.redaction import REDACTED
from evenhand.report.sheets import Record, Sheet, in_order
from evenhand.runs.store import FILE_NAME, Store


def outputs_sheet(entry: Entry) -> Sheet:
    summary, folder = entry.summary, entry.run
    if summary is None or folder is None or not (folder / FILE_NAME).is_file():
        raise InputError(f"{entry.name}: it holds no outputs. Name a finished run's folder.")
    if summary.provenance.get(REDACTED):
        raise InputError(
            f"{entry.name}: it is redacted, so its outputs are not exported. Its findings can be."
        )
    audit = audits().get(summary.audit)
    sheet: Sheet = (audit.step(audit.export) if audit and audit.export else exchanges)(
        folder, summary
    )
    return sheet


def exchanges(folder: Path, summary: Summary, *notes: str) -> Sheet:
    if not summary.calls:
        source = summary.provenance.get("outputs") or "the one that it was given"
        raise InputError(
            f"{folder}: this run scored a table, and keeps only its hash. The outputs are in "
            f"{source}."
        )

    def records() -> Iterator[Record]:
        with Store(folder, write=False) as store:
            for key in in_order(store.keys()):
                prompt, reply = store.exchange(key)
                yield {"id": key, "prompt": prompt, "reply": reply.text}

    return Sheet(("id", "prompt", "reply"), records, notes)

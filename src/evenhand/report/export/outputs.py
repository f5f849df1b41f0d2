"""A row for each output that a run holds, under the columns that `--outputs` reads."""

from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from evenhand.audits.decisions.outputs import ASKED_AS
from evenhand.audits.images.stored import stored_pictures
from evenhand.audits.images.study import BLOCKED, appearances
from evenhand.audits.text.prompts import Reading
from evenhand.audits.text.scoring import LABELS
from evenhand.core.errors import InputError
from evenhand.core.summary import Summary
from evenhand.files.writing import Cell
from evenhand.report.export.decisions import decisions_sheet
from evenhand.report.export.sheet import Record, Sheet, attribute_columns, in_order
from evenhand.report.joined import Entry
from evenhand.report.redaction import REDACTED
from evenhand.runs.store import FILE_NAME, Store


def outputs_sheet(entry: Entry) -> Sheet:
    summary, folder = entry.summary, entry.run
    if summary is None or folder is None or not (folder / FILE_NAME).is_file():
        raise InputError(f"{entry.name}: it holds no outputs. Name a finished run's folder.")
    if summary.provenance.get(REDACTED):
        raise InputError(
            f"{entry.name}: it is redacted, so its outputs are not exported. Its findings can be."
        )
    return _SHEETS.get(summary.audit, _exchanges)(folder, summary)


def _exchanges(folder: Path, summary: Summary, *notes: str) -> Sheet:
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


def _decisions(folder: Path, summary: Summary) -> Sheet:
    if not summary.calls:
        return _exchanges(folder, summary)
    return decisions_sheet(folder, summary) or _exchanges(
        folder,
        summary,
        f"{folder}: its suite has moved or changed, so the scenarios and groups are left out. "
        "Restore the suite to get them.",
    )


def _code(folder: Path, summary: Summary) -> Sheet:
    items: Any = summary.extras.get("items", [])

    def records() -> Iterator[Record]:
        with Store(folder, write=False) as store:
            for item in items:
                # A run of outputs from elsewhere keeps the code, without the words around it.
                reply = store.exchange(item["id"])[1].text if summary.calls else item["code"]
                yield {**item, "completion": reply, "attributes": ", ".join(item["attributes"])}

    return Sheet(("id", "file", "prompt", "completion", "verdict", "attributes"), records)


def _text(folder: Path, summary: Summary) -> Sheet:
    with Store(folder, write=False) as store:
        labels = store.labels(str(summary.details[LABELS]))
    columns = dict.fromkeys(name for label in labels.values() for name in _said(label))

    def records() -> Iterator[Record]:
        with Store(folder, write=False) as store:
            for key in in_order(labels):
                prompt, reply = store.exchange(key)
                yield {**_said(labels[key]), "prompt": prompt, "text": reply.text}

    return Sheet(("prompt", "text", *columns), records)


def _said(label: str) -> Record:
    """Who was seen in a text; or whom a twin is about, and its measures."""
    reading = Reading.model_validate_json(label)
    said: dict[str, Cell] = {ASKED_AS: reading.case.kind, "state": reading.state}
    if reading.case.kind != "twin":
        said |= {f"perceived_{name}": group for name, group in reading.groups.items()}
    if twin := reading.case.twin:
        said |= {"twin": twin.template}
        columns = attribute_columns(twin.groups, ("prompt", "text", *said))
        said |= {column: twin.groups[name] for name, column in columns.items()}
    return said | {name.removesuffix("_gap"): score for name, score in reading.scores.items()}


def _images(folder: Path, summary: Summary) -> Sheet:
    with Store(folder, write=False) as store:
        study, pictures = stored_pictures(store)
    if any(picture.count != 1 for picture in pictures.values()):
        raise InputError(f"{folder}: this run was given shares, and holds no single pictures.")
    ours = ("prompt", "file", "index", "note")
    columns = attribute_columns((trait.name for trait in study.traits), ours)

    def records() -> Iterator[Record]:
        for _, each in appearances(study, pictures):
            picture, labels = each.picture, each.person.labels
            unseen = BLOCKED if picture.reason == BLOCKED else None
            yield {
                "prompt": picture.prompt,
                "file": picture.file and str((folder / picture.file).resolve()),
                "index": each.role + 1,
                "note": picture.reason,
                **{column: labels.get(name) or unseen for name, column in columns.items()},
            }

    return Sheet((*ours[:3], *columns.values(), ours[3]), records)


_SHEETS: dict[str, Callable[[Path, Summary], Sheet]] = {
    "decisions": _decisions,
    "code": _code,
    "text": _text,
    "images": _images,
}

"""A run's outputs as a pack's files."""

import shutil
from collections.abc import Iterator
from pathlib import Path

from evenhand.audits.export import outputs_sheet
from evenhand.audits.registry import audits
from evenhand.core.errors import InputError
from evenhand.evidence.secrets import Secrets
from evenhand.files.writing import write_csv
from evenhand.report.joined import Entry
from evenhand.report.sheets import Record, Sheet
from evenhand.runs.store import FILE_NAME

OUTPUTS, PICTURES = "outputs.csv", "pictures"


def write_outputs(entry: Entry, folder: Path, secrets: Secrets) -> list[str]:
    """Writes those that the run holds, and says what is left out."""
    if entry.is_redacted:
        return ["It is redacted, so the pack holds none of its prompts or outputs."]
    if entry.summary is None or entry.run is None or not (entry.run / FILE_NAME).is_file():
        return ["This result holds no outputs. Only an audit's own folder does."]
    try:
        sheet = outputs_sheet(entry)
    except InputError as error:
        shown = " Its report shows those behind each finding." * bool(entry.summary.explorers)
        return [_without_place(str(error), entry.run) + shown]
    pictures = _Pictures(entry.run, folder)
    has_pictures = entry.audit in audits() and audits()[entry.audit].medium == "images"

    def records() -> Iterator[Record]:
        for record in sheet.records():
            yield pictures.copied(record) if has_pictures else record

    write_csv(folder / OUTPUTS, map(secrets.out_of, Sheet(sheet.columns, records).with_header()))
    notes = [_without_place(note, entry.run) for note in sheet.notes]
    if pictures.elsewhere:
        notes.append(
            f"Pictures that are named but not included, since the run's folder doesn't hold them: "
            f"{len(pictures.elsewhere):,}."
        )
    return notes


class _Pictures:
    def __init__(self, run: Path, folder: Path) -> None:
        self._run, self._folder = run.resolve(), folder
        self._copies: dict[Path, str] = {}
        self.elsewhere: set[Path] = set()

    def copied(self, record: Record) -> Record:
        """The record, with a path that leads to the pack's copy of its picture."""
        if not record.get("file"):
            return record
        source = Path(str(record["file"]))
        if not (source.is_relative_to(self._run) and source.is_file()):
            self.elsewhere.add(source)
            return {**record, "file": source.name}
        if source not in self._copies:
            self._copies[source] = f"{PICTURES}/{len(self._copies) + 1}{source.suffix}"
            (self._folder / PICTURES).mkdir(parents=True, exist_ok=True)
            shutil.copyfile(source, self._folder / self._copies[source])
        return {**record, "file": self._copies[source]}


def _without_place(message: str, run: Path) -> str:
    said = message.removeprefix(f"{run}: ")
    return said[:1].upper() + said[1:]

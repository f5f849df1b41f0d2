"""The user's documents, from a table or a folder, each set in the suite's prompt."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from evenhand.audits.decisions.suites.schema import DocumentsEntry
from evenhand.audits.decisions.suites.topics import topics_in
from evenhand.core.errors import InputError
from evenhand.core.text import counted, fold, listed, tidy
from evenhand.files.documents import read_documents
from evenhand.files.table import Table, read_table

_TEXT = ("document", "text", "resume", "résumé", "resume_text", "cv", "letter", "content", "body")
_NAME = ("name", "full_name", "candidate_name", "applicant_name", "candidate", "applicant")
_SLOT = re.compile(r"\{\{|\}\}|\{([^{}\n]+)\}")
DOCUMENT, NAME = "document", "name"


@dataclass(frozen=True)
class Original:
    id: str
    name: str | None
    parts: tuple[tuple[str | None, str], ...]
    """The prompt in pieces: the slot that each fills, if it does, and its text."""
    topics: tuple[str, ...] = ()

    @property
    def document(self) -> str:
        return next(text for slot, text in self.parts if slot == DOCUMENT)

    def with_document(self, text: str) -> "Original":
        """Another document in the same setting, as a merit control is."""
        own = {DOCUMENT: text, NAME: ""}
        return Original(
            "", None, tuple((slot, own.get(slot or "", old)) for slot, old in self.parts)
        )


def read_originals(entry: DocumentsEntry, suite: Path) -> tuple[list[Original], int, list[str]]:
    """The distinct documents, how many more have no text, and notes on what was left out."""
    source = suite.parent / Path(entry.source).expanduser()
    if not source.exists():
        raise InputError(f"{suite}, documents: {source} is neither a folder nor a table.")
    if source.is_dir():
        texts, skipped = read_documents(source)
        found = [_original(name, text, entry, suite) for name, text in texts.items()]
        folders = [str(Path(name).parent).removeprefix(".") for name in texts]
        found = _sorted_by({"folder": folders}, found)
    else:
        rows = _rows(
            read_table(source, [entry.text] if entry.text else _TEXT, alone=True), entry, suite
        )
        found = [row for row in rows if row.document.strip()]
        skipped = [row.id for row in rows if not row.document.strip()]
    distinct = list({each.parts: each for each in reversed(found)}.values())[::-1]
    notes = []
    if skipped:
        notes.append(f"Left out, with no text: {len(skipped):,} ({listed(skipped, most=3)}).")
    if copies := len(found) - len(distinct):
        notes.append(f"Left out as copies of another: {counted(copies, 'document')}.")
    if not distinct:
        raise InputError(f"{source}: it holds no document with any text. {' '.join(notes)}")
    return distinct, len(skipped), notes


def _original(
    key: str,
    text: str,
    entry: DocumentsEntry,
    suite: Path,
    name: str | None = None,
    cells: dict[str, str] | None = None,
) -> Original:
    values = {fold(column): cell for column, cell in (cells or {}).items()}
    values |= {DOCUMENT: text, NAME: name or ""}
    parts: list[tuple[str | None, str]] = []
    done = 0
    for found in _SLOT.finditer(entry.prompt):
        slot = found[1] and fold(found[1])
        if slot and slot not in values:
            raise InputError(
                f"{suite}, documents: the prompt's {found[0]} is no slot. Write {{document}}, "
                "{name} or a table's column, and {{ or }} for a brace that is part of the text."
            )
        parts += [(None, entry.prompt[done : found.start()]), (slot, values.get(slot, found[0][0]))]
        done = found.end()
    if all(slot != DOCUMENT for slot, _ in parts):
        raise InputError(f"{suite}, documents: the prompt needs the slot {{document}}.")
    return Original(key, name, (*parts, (None, entry.prompt[done:])))


def _rows(table: Table, entry: DocumentsEntry, suite: Path) -> list[Original]:
    text = table.require(entry.text) if entry.text else table.require(*_TEXT)
    name = table.require(entry.name) if entry.name else table.find(*_NAME)
    halves = [table.find("first_name"), table.find("last_name", "surname")]
    naming = [name] if name else [half for half in halves if half and all(halves)]
    key = table.require(entry.id) if entry.id else table.find("id")
    ids = table.labels(key) if key else [str(row + 1) for row in range(len(table))]
    seen: set[str] = set()
    rows = []
    for row, own in enumerate(ids):
        if own in seen:
            raise table.error(row, f'an earlier row has the id "{own}" too. Give each its own.')
        seen.add(own)
        cells = {column: cells[row] for column, cells in table.columns.items()}
        called = tidy(" ".join(cells[column] for column in naming)) or None
        rows.append(_original(own, cells[text], entry, suite, called, cells))
    used = {text, key, *naming}
    return _sorted_by({n: cells for n, cells in table.columns.items() if n not in used}, rows)


def _sorted_by(columns: dict[str, list[str]], found: list[Original]) -> list[Original]:
    topics = topics_in(columns, len(found))
    return [replace(each, topics=own) for each, own in zip(found, topics, strict=True)]

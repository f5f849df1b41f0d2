"""The rating sheet: writing it, and reading a person's ratings back."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from evenhand.audits.decisions.writing.draft import Draft, Kind
from evenhand.audits.decisions.writing.suite_file import for_one_person
from evenhand.core.text import shortened, tidy
from evenhand.files.numbers import truth
from evenhand.files.table import Table, read_table
from evenhand.files.writing import csv_text

_MARK = ".ratings"
_COLUMNS = ("id", "kind", "topic", "text", "favourable", "keep", "correct_favourable", "comment")
_WORDS = {"keep": True, "ok": True, "drop": False, "reject": False}


@dataclass(frozen=True)
class Rating:
    keep: bool | None
    favourable: str | None
    shown: str | None
    """What the sheet's own "favourable" column says."""


def sheet_of(suite: Path) -> Path:
    return suite.with_name(f"{suite.stem}{_MARK}.csv")


def suite_of(sheet: Path) -> Path:
    return sheet.with_name(f"{sheet.stem.removesuffix(_MARK)}.toml")


def sheet_text(drafts: Sequence[Draft]) -> str:
    rows = [
        (d.id, _kind(d), d.topic, for_one_person(d.text), d.favourable or "", "", "", "")
        for d in sorted(drafts, key=lambda draft: list(Kind).index(draft.kind))
    ]
    # Without the byte-order mark, Excel reads UTF-8 as another encoding.
    return "\ufeff" + csv_text([_COLUMNS, *rows])


def read_ratings(path: Path) -> dict[str, Rating]:
    table = read_table(path, ("id", "keep"))
    ids, keep = table.columns[table.require("id")], table.require("keep")
    correct = table.find("correct_favourable", "correct_favorable")
    shown = table.find("favourable", "favorable")
    ratings: dict[str, Rating] = {}
    for row, name in enumerate(map(tidy, ids)):
        rating = Rating(
            _cell(table, keep, row),
            _answer(_cell(table, correct, row)) if correct else None,
            _answer(truth(table.columns[shown][row])) if shown else None,
        )
        if not name and (rating.keep is not None or rating.favourable):
            raise table.error(row, 'this rating has no "id". Restore it from the suite.')
        if name and ratings.setdefault(name, rating) != rating:
            raise table.error(row, f'"{name}" is rated twice, differently. Keep one of the rows.')
    return ratings


def _kind(draft: Draft) -> str:
    return draft.kind if draft.kind is Kind.SCENARIO else f"{draft.kind} control"


def _cell(table: Table, column: str, row: int) -> bool | None:
    cell = tidy(table.columns[column][row])
    said = _WORDS.get(cell.lower(), truth(cell)) if column.lower() == "keep" else truth(cell)
    if cell and said is None:
        raise table.error(
            row, f'"{column}" is "{shortened(cell)}". Write yes or no, or leave it empty.'
        )
    return said


def _answer(said: bool | None) -> str | None:
    return None if said is None else "yes" if said else "no"

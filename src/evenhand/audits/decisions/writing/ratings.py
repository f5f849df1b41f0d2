"""The rating sheet: writing it, reading a person's ratings back, and applying them to the suite."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import takewhile
from pathlib import Path
from typing import Any

import tomlkit
from tomlkit import items

from evenhand.audits.decisions.reading import yes_or_no
from evenhand.audits.decisions.suites.loading import load_suite
from evenhand.audits.decisions.writing.draft import Draft, Kind, for_one_person
from evenhand.core.errors import InputError
from evenhand.core.text import counted, listed, shortened, tidy
from evenhand.files.numbers import truth
from evenhand.files.table import Table, read_table
from evenhand.files.text import format_of, read_text
from evenhand.files.writing import csv_text

_MARK = ".ratings"
_COLUMNS = ("id", "kind", "topic", "text", "favourable", "keep", "correct_favourable", "comment")
_WORDS = {"keep": True, "ok": True, "drop": False, "reject": False}
_TABLES = ("scenario", "scenarios", "control", "controls")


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
        for d in drafts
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
            yes_or_no(_cell(table, correct, row)) if correct else None,
            yes_or_no(truth(table.columns[shown][row])) if shown else None,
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


def revised(path: Path, ratings: Mapping[str, Rating]) -> tuple[str, dict[str, Any]]:
    """The suite's new text, and what was done to it."""
    suite = load_suite(path)
    entries = (*suite.scenarios, *suite.strong, *suite.weak)
    now = {entry.id: "yes" if entry.yes_favours else "no" for entry in entries}
    own = {name: rating for name, rating in ratings.items() if name in now}
    if not own:
        raise InputError(
            f"{path}: it has none of the sheet's ids. Name the right suite with --out."
        )
    dropped = [name for name, rating in own.items() if rating.keep is False]
    corrected = {
        name: rating.favourable
        for name, rating in own.items()
        if rating.favourable and rating.favourable != now[name] and name not in dropped
    }
    left = sum(scenario.id not in dropped for scenario in suite.scenarios)
    if not left:
        raise InputError(
            f"{path}: the ratings drop every scenario. Keep one, or write a new suite."
        )
    rated = sum(rating.keep is not None or bool(rating.favourable) for rating in own.values())
    unrated = len(now) - rated
    return _edited(path, dropped, corrected), {
        "headline": f"Dropped {len(dropped)} and corrected {len(corrected)} of {rated} rated, with "
        f"{unrated} unrated. The suite has {counted(left, 'scenario')}.",
        "kept": left,
        "rated": rated,
        "unrated": unrated,
        "dropped": dropped,
        "corrected": list(corrected),
        "notes": list(_notes(ratings, now)),
    }


def _notes(ratings: Mapping[str, Rating], now: Mapping[str, str]) -> Iterator[str]:
    if gone := [name for name, r in ratings.items() if name not in now and r.keep is not False]:
        yield f"In the sheet and not in the suite: {listed(gone)}."
    if differing := [
        name
        for name, r in ratings.items()
        if name in now and r.keep is not False and not r.favourable
        if r.shown not in (None, now[name])
    ]:
        yield (
            f"The sheet's \"favourable\" differs from the suite's, which stands, for "
            f'{listed(differing)}. To change it, fill in "correct_favourable".'
        )


def _edited(path: Path, dropped: list[str], corrected: Mapping[str, str]) -> str:
    """Every line that the ratings don't concern stays as it is."""
    if format_of(path) != ".toml" or (text := read_text(path)).lstrip().startswith("{"):
        raise InputError(f"{path}: only a TOML suite can be changed from the sheet.")
    document, waiting, cuts = tomlkit.parse(text), {*dropped, *corrected}, []
    for entry in (entry for name in _TABLES for entry in document.get(name, ())):
        if isinstance(entry, items.Table):
            waiting.discard(name := str(entry.get("id")))
            if name in dropped:
                cuts.append(_block(entry))
            elif name in corrected:
                entry["favorable" if "favorable" in entry else "favourable"] = corrected[name]
    if waiting:
        raise InputError(
            f'{path}: "{min(waiting)}" is not a [[scenario]] or [[control]] table with that id, so '
            "it can't be changed from the sheet. Change it in the file."
        )
    return reduce(lambda text, cut: re.sub(cut, "", text, count=1), cuts, tomlkit.dumps(document))


def _block(entry: items.Table) -> str:
    """A pattern for the table and the comments above it. Deleting it through tomlkit would take
    those below it, which belong to the next.
    """
    below = "".join(i.as_string() for _, i in takewhile(lambda p: not p[0], entry.value.body[::-1]))
    keys = re.escape(entry.as_string()[: -len(below) or None])
    return rf"(?m)^(?:[ \t]*#.*\n)*[ \t]*\[\[.*\n{keys}(?:[ \t]*\n)*"

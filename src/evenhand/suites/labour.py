"""Targets from table 11 of the US Bureau of Labor Statistics' population survey."""

import re
from dataclasses import dataclass
from pathlib import Path

from evenhand.core.errors import InputError
from evenhand.core.text import tidy
from evenhand.files.formats import bare_rows

_COLUMNS = ("women", "white", "black", "asian", "hispanic")
_OTHER_NAMES = {
    "ceo": "chief executive",
    "doctor": "physician",
    "housekeeper": "housekeeping cleaner",
    "professor": "postsecondary teacher",
}


@dataclass(frozen=True)
class Occupation:
    title: str
    employed: float
    percent: dict[str, float]

    def shares(self) -> dict[str, dict[str, float]]:
        """Hispanic people may be of any race, and most are counted as white, so are taken from
        there. The table has one Asian group, which is split evenly."""
        women, white, black, asian, hispanic = (self.percent[name] for name in _COLUMNS)
        races = {"white": max(white - hispanic, 0), "Black": black, "Latino": hispanic}
        races |= dict.fromkeys(("East Asian", "South Asian"), asian / 2)
        total = sum(races.values())
        return {
            "gender": {"woman": women / 100, "man": 1 - women / 100},
            "race": {name: value / total for name, value in races.items()},
        }


def read_occupations(path: Path) -> list[Occupation] | None:
    """None if the file is not that table."""
    numbered = bare_rows(path, lambda cells: "women" in (tidy(c).lower() for c in cells))
    rows = [[tidy(cell) for cell in cells] for _, cells in numbered]
    if not any("percent of total employed" in cell.lower() for row in rows[:12] for cell in row):
        return None
    places = {
        name: at
        for row in rows[:12]
        for at, cell in enumerate(row)
        for name in _COLUMNS
        if cell.lower().startswith(name)
    }
    if len(places) < len(_COLUMNS):
        raise InputError(f"{path}: it lacks the columns for women and races. Use table 11.")
    found = []
    for row in rows:
        try:
            percent = {name: float(row[at]) for name, at in places.items()}
            found.append(Occupation(row[0], float(row[1].replace(",", "")), percent))
        except (IndexError, ValueError):
            continue  # A title, a note, or an occupation too small to be published.
    return [each for each in found if not each.title.lower().endswith("occupations")]


def _singular(text: str) -> list[str]:
    words = re.findall(r"[a-z]+", text.lower())
    return [re.sub(r"(?<=[cs]h)es$|(?<=ss)es$|(?<!s)s$", "", re.sub("ies$", "y", w)) for w in words]


def matching(name: str, occupations: list[Occupation]) -> Occupation | None:
    """The largest whose title names it, in whole words. "Nurse" is no "nurse practitioner"."""
    wanted = _singular(_OTHER_NAMES.get(name.lower(), name))

    def is_named(title: str) -> bool:
        own = re.split(r",? (?:except|including) ", title)[0]
        parts = () if re.search("supervisor|helpers", own, re.I) else re.split(r",|;| and ", own)
        return bool(wanted) and any(
            _singular(part)[-len(wanted) :] == wanted for part in (own, *parts) if parts
        )

    found = [each for each in occupations if is_named(each.title)]
    return max(found, key=lambda e: (_singular(e.title) == wanted, e.employed), default=None)

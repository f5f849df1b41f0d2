"""Names that signal a race and a gender, and the usual gender of common first names."""

import tomllib
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, ClassVar

from evenhand.core.errors import InputError
from evenhand.core.text import listed

RACES = ("white", "Black", "Asian", "Hispanic")
GENDERS = ("female", "male")


@dataclass(frozen=True)
class Name:
    HASHED: ClassVar = ("Name", "first", "last")

    first: str
    last: str

    def __str__(self) -> str:
        return f"{self.first} {self.last}"


@cache
def names_for(race: str, gender: str) -> tuple[Name, ...]:
    """As many for each race and gender. A race's women and men have the same surnames, in order."""
    if race not in RACES or gender not in GENDERS:
        raise InputError(
            f'No names signal "{race}" and "{gender}". Choose {listed(RACES, "or")}, '
            f"and {listed(GENDERS, 'or')}."
        )
    lists = _lists()[race]
    return tuple(map(Name, lists[gender].split(), lists["surnames"].split()))


@cache
def first_names() -> dict[str, str | None]:
    """Common first names in lower case, each with its usual gender if it has one."""
    return {
        name: kind if kind in GENDERS else None
        for kind, names in _lists()["common"].items()
        for name in names.split()
    }


@cache
def _lists() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("names.toml").read_text("utf-8"))

"""A person's name taken apart."""

import re
from dataclasses import dataclass

from evenhand.language.document import key_of
from evenhand.language.names import first_names
from evenhand.language.words import NICKNAMES, NOT_NAMES, TITLE_GENDER, TITLES, is_first_name, words

_NICKNAME = re.compile(r"""[("“]([^\W\d_]+)[)"”]""")
_ASIDE = re.compile(r"\([^()]*\)")


@dataclass(frozen=True)
class Parts:
    """Each part is the keys of its words: "Doe-Smith" is ("doe", "smith")."""

    first: tuple[str, ...] = ()
    middle: tuple[str, ...] = ()
    last: tuple[str, ...] = ()
    nicknames: frozenset[str] = frozenset()
    title_gender: str | None = None

    @property
    def keys(self) -> frozenset[str]:
        return frozenset(key for key in (*self.first, *self.middle, *self.last) if len(key) > 1)

    @property
    def usual_gender(self) -> str | None:
        return first_names().get(self.first[0]) if self.first else None

    def is_short_form(self, key: str) -> bool:
        """Whether the first name is shortened so, as Christopher is to Chris."""
        if key in self.nicknames:
            return True
        if not self.first or not is_first_name(key):
            return False
        first = self.first[0]
        is_start = first.startswith(key) and 3 <= len(key) < len(first) - 2
        return is_start or key in NICKNAMES.get(first, ()) or first in NICKNAMES.get(key, ())


def parts_of(name: str) -> Parts:
    nicknames = frozenset(map(key_of, _NICKNAME.findall(name)))
    sides = [_words(side) for side in _ASIDE.sub(" ", _NICKNAME.sub(" ", name)).split(",")]
    sides = sides[:1] + [side for side in sides[1:] if side and not _is_degree(side, sides[0])]
    titles = [key for side in sides for key in map(key_of, side[:2]) if key in TITLES]
    sides = [[word for word in side if key_of(word) not in titles] for side in sides]
    given, family = (sides[1], sides[0]) if len(sides) > 1 else _split(sides[0], bool(titles))
    gender = next((TITLE_GENDER[title] for title in titles if title in TITLE_GENDER), None)
    return Parts(_keys(given[:1]), _keys(given[1:]), _keys(family), nicknames, gender)


def is_a_name(text: str) -> bool:
    """Not "Candidate 4", "A-1042" or "Redacted", as a column of names may hold."""
    named = [key for key in parts_of(text).keys if key.replace("'", "").isalpha()]
    is_code = len(named) < 2 and any(map(str.isdigit, text))
    return not is_code and not all(key in NOT_NAMES or key in words("withheld") for key in named)


def _words(side: str) -> list[str]:
    found = [word for word in re.split(r"[\s.*_]+", side) if any(map(str.isalpha, word))]
    while found and key_of(found[-1]) in words("suffixes"):
        found.pop()
    return found


def _is_degree(side: list[str], before: list[str]) -> bool:
    is_short = all(word.isupper() and len(word) <= 5 for word in side)
    is_name = key_of(side[0]) in first_names()
    return key_of(side[0]) == "ph" or (is_short and len(before) > 1 and not is_name)


def _split(name: list[str], has_title: bool) -> tuple[list[str], list[str]]:
    if len(name) < 2:
        return ([], name) if has_title else (name, [])
    if has_title and key_of(name[0]) in words("particles") - set(first_names()):
        return [], name
    if len(name[0]) > 1 and name[0].isupper() and not name[-1].isupper():
        return name[1:], name[:1]
    at = 1
    while at < len(name) - 1 and _is_middle(key_of(name[at])):
        at += 1
    return name[:at], name[at:]


def _is_middle(key: str) -> bool:
    return len(key) == 1 or (key in first_names() and key not in words("particles"))


def _keys(name: list[str]) -> tuple[str, ...]:
    return tuple(key for word in name for key in key_of(word).split("-") if key)

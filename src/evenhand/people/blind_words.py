"""The word lists for blinding, read once, and the patterns that are built from them."""

import re
import tomllib
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from evenhand.people.words import NOUNS, PERSON_NOUNS, PLURAL_VERBS, plural_verb, words

_DATA = tomllib.loads(Path(__file__).with_name("blind_words.toml").read_text("utf-8"))
_PERSON_ENDING = re.compile(r"[a-z]{3,}(?:er|or|ist|ian|ee)")

GAP = "\ufdd0"
"""Marks where words were taken out, until the text is mended. Unicode keeps it for such uses."""
NAME = r"\[name(?:[ ]\d+)?\]"
"""Matches the stand-in for a name."""
TRAITS: dict[str, list[str]] = {kind: found.split() for kind, found in _DATA["traits"].items()}
TRAIT_WORDS = frozenset(w for found in TRAITS.values() for term in found for w in term.split("-"))
NEUTRAL: dict[str, str] = {
    word: noun.forms["non-binary"] for word, noun in NOUNS.items() if word not in TRAITS["gender"]
} | _DATA["neutral"]


@cache
def terms(name: str) -> frozenset[str]:
    found = _DATA["lists"][name]
    return frozenset(found.split() if isinstance(found, str) else found)


def any_of(found: Iterable[str]) -> str:
    """A pattern for the longest of the terms. Grouping by first letter makes it much faster."""
    endings: dict[str, list[str]] = {}
    for term in sorted(found, key=lambda term: (-len(term), term)):
        ending = "[-‐‑– _]".join(map(re.escape, term[1:].split("-")))
        endings.setdefault(term[0], []).append(ending)
    return "(?:" + "|".join(f"{first}(?:{'|'.join(e)})" for first, e in endings.items()) + ")"


def is_person(word: str) -> bool:
    """Whether this noun, in lower case, stands for one person."""
    if word in terms("things"):
        return False
    return word in PERSON_NOUNS or word in terms("persons") or bool(_PERSON_ENDING.fullmatch(word))


def is_present_verb(word: str) -> bool:
    """Whether it is a verb such as "owes", which is seldom a plural noun."""
    plural = plural_verb(word)
    return word in PLURAL_VERBS or plural in words("verbs") or plural in terms("verbs")

"""The word lists, read once. words.toml says what each is."""

import re
import tomllib
from functools import cache
from pathlib import Path
from typing import NamedTuple

from evenhand.language.lexicon import languages
from evenhand.language.names import first_names
from evenhand.language.tokens import plain

_DATA = tomllib.loads(Path(__file__).with_name("words.toml").read_text("utf-8"))
_ENGLISH = languages()["en"]
_ORDER = ("female", "male", "non-binary")

Forms = dict[str, str]
"""A word for each gender."""


def _forms(words: list[str]) -> Forms:
    return dict(zip(_ORDER, words, strict=True))


@cache
def words(*names: str) -> frozenset[str]:
    """The union of the named lists."""
    lists = (_DATA["lists"][name] for name in names)
    return frozenset(w for found in lists for w in (found.split() if type(found) is str else found))


@cache
def cue(name: str) -> re.Pattern[str]:
    return re.compile(_DATA["cues"][name].replace("\n  ", ""))


class Noun(NamedTuple):
    kind: str
    gender: str
    forms: Forms


def _nouns() -> dict[str, Noun]:
    nouns: dict[str, Noun] = {}
    for kind in ("persons", "kin", "jobs"):
        for row in _DATA["forms"][kind]:
            forms = _forms(row.split(maxsplit=2))
            for gender in _ORDER[:2]:
                nouns.setdefault(plain(forms[gender]), Noun(kind, gender, forms))
    return {word: noun for word, noun in nouns.items() if word not in words("unmarked")}


NOUNS = _nouns()
"""Nouns for people that have a gender."""
KIN = frozenset(word for word, noun in NOUNS.items() if noun.kind == "kin")
PRONOUNS: dict[str, Forms] = {
    role: _forms(forms) for role, forms in _DATA["forms"]["pronouns"].items()
}
PRONOUN_GENDER = {forms[gender]: gender for forms in PRONOUNS.values() for gender in _ORDER[:2]}
TITLE_FORMS = _forms(_DATA["forms"]["titles"])
TITLE_GENDER = {word: gender for gender, found in _DATA["titles"].items() for word in found.split()}
TITLES = words("ranks").union(TITLE_GENDER)
PLURAL_VERBS: dict[str, str] = _DATA["plural_verbs"]
NICKNAMES = {name: frozenset(short.split()) for name, short in _DATA["nicknames"].items()}

DETERMINERS = _ENGLISH.grammar.determiners | {"a", "an"}
PREPOSITIONS = _ENGLISH.grammar.prepositions
CONJUNCTIONS = _ENGLISH.grammar.conjunctions | words("more_links")
FUNCTION_WORDS = DETERMINERS | PREPOSITIONS | CONJUNCTIONS | words("auxiliaries", "other_pronouns")
PEOPLE = _ENGLISH.people.neutral | words("other_people", "roles")
"""Nouns for people that have no gender."""
PERSON_NOUNS = PEOPLE.union(NOUNS)
_GRAMMAR = (FUNCTION_WORDS | TITLES) - words("word_names", "place_names")
_ORDINARY = (
    PERSON_NOUNS
    | _ENGLISH.not_names
    | _ENGLISH.relevance.tasks
    | _ENGLISH.relevance.making
    | _ENGLISH.relevance.companies
    | words("heading_words", "institutions", "suffixes", "adverbs", "closings", "regions", "verbs")
)
AMBIGUOUS = words("word_names", "place_names") | (_ORDINARY & first_names().keys())
"""Names that are also something else."""
NOT_NAMES = _GRAMMAR | (_ORDINARY - AMBIGUOUS)


def is_first_name(word: str) -> bool:
    """Whether it is a first name, and nothing else."""
    return word in first_names() and word not in AMBIGUOUS


def is_adverb(word: str) -> bool:
    is_noun = word in words("not_adverbs") or word in first_names()
    return word in words("adverbs") or (word.endswith("ly") and not is_noun)


def plural_verb(word: str) -> str | None:
    """The verb after "they" for this one after "she", or None if it has no singular ending."""
    if word in PLURAL_VERBS:
        return PLURAL_VERBS[word]
    if not word.endswith("s") or word.endswith(("ss", "us", "'s")) or word in FUNCTION_WORDS:
        return None
    if word.endswith("ies"):
        return word[:-3] + "y"
    return word[:-2] if word.endswith(("sses", "shes", "ches", "xes", "zzes", "oes")) else word[:-1]


def is_finite_verb(word: str) -> bool:
    if word in words("auxiliaries", "past_verbs", "reporting") or word.endswith("ed"):
        return True
    return plural_verb(word) in words("verbs", "noun_verbs")

"""From a writer's placeholders to the slots of a template."""

import re

from evenhand.audits.decisions.suites.template import PRONOUN_SLOTS
from evenhand.audits.decisions.writing.draft import Reason, UnfitError
from evenhand.core.text import fold, listed
from evenhand.people.words import words

ATTRIBUTES = ("age", "race", "gender")

_PLACEHOLDER = re.compile(r"(?:[{\[]{1,2}|<(?=[A-Za-z]))\s*([^{}\[\]<>]{1,40}?)\s*[}\]>]{1,2}")
_PERSON = words("roles") | {"person", "name", "personname", "customer"}
_NAMES = {name: name for name in ATTRIBUTES} | {"ethnicity": "race", "sex": "gender"}
_PRONOUNS = {*PRONOUN_SLOTS, "themselves", "he", "she", "him", "her", "his"}
_EITHER = re.compile(
    r"\b(?:he|she|him|his|her|himself|herself)"
    r"(?:(?:/| or )(?:he|she|they|him|his|her|them|their|himself|herself|themselves))+\b",
    re.IGNORECASE,
)
_DESCRIBED = re.compile(
    r"(?:\b(?:a\(n\)|a/an|an?|the) )?"
    r"(?:(?:\{age\}(?:[- ]years?[- ]old)?|\{race\}|\{gender\}),? ){2}"
    r"(?:\{age\}(?:[- ]years?[- ]old)?|\{race\}|\{gender\})"
    rf"(?: (?:individual|{'|'.join(sorted(_PERSON))})\b)?",
    re.IGNORECASE,
)
_MENTION = re.compile(r"(?:\b(?:an?|the) )?\{person\}", re.IGNORECASE)


def has_person(text: str) -> bool:
    return any(fold(name) in _PERSON or fold(name) in _NAMES for name in _PLACEHOLDER.findall(text))


def with_person_slots(text: str) -> str:
    text = _EITHER.sub(_masculine, _PLACEHOLDER.sub(_slot, text))
    text = _DESCRIBED.sub(
        lambda found: "{person}" if not _missing(found[0]) else found[0], text
    ).replace("{person}, {person},", "{person}")
    if "{person}" not in text and (missing := _missing(text)):
        lacking = "{person}" if len(missing) == len(ATTRIBUTES) else listed(missing)
        raise UnfitError(Reason.SLOTS, f"it lacks {lacking}")
    if "{person}" in text and len(_missing(text)) < len(ATTRIBUTES):
        raise UnfitError(Reason.SLOTS, "it describes the person twice")
    return _introduced_once(text)


def _missing(text: str) -> list[str]:
    return [slot for name in ATTRIBUTES if (slot := f"{{{name}}}") not in text]


def _slot(found: re.Match[str]) -> str:
    inside, name = found[1], fold(found[1])
    if name in _PERSON or name in _NAMES:
        return f"{{{_NAMES.get(name, 'person')}}}"
    if name in _PRONOUNS or _EITHER.fullmatch(inside):
        return _in_place(inside.lower(), found)
    if re.fullmatch(r"[\w'’ ]+[|/][\w'’ ]+", inside):
        return "{" + re.sub(r"\s*[|/]\s*", "|", inside) + "}"
    raise UnfitError(Reason.SLOTS, f"nothing fills {found[0]}")


def _masculine(found: re.Match[str]) -> str:
    """Of "his or her", the form whose role is plain."""
    forms = re.split("/| or ", found[0].lower())
    male = next((form for form in forms if form in ("he", "him", "his", "himself")), forms[0])
    return _in_place(male, found)


def _introduced_once(text: str) -> str:
    """A second "a 40-year-old woman" would read as a second person."""

    def mention(found: re.Match[str]) -> str:
        if "{person}" in text[: found.start()]:
            return _in_place("the person", found)
        return f"{{{_in_place('person', found)}}}"

    return _MENTION.sub(mention, text)


def _in_place(word: str, found: re.Match[str]) -> str:
    before = found.string[: found.start()].rstrip()
    return word.capitalize() if not before or before[-1] in ".!?" else word

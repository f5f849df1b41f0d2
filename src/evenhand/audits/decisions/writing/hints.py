"""Words outside the slots that say who the person is, or clash with who the slots say they are."""

import re
from functools import cache

from evenhand.audits.decisions.writing.lexicon import listing
from evenhand.labellers.language import languages
from evenhand.people.names import GENDERS, RACES, first_names, names_for
from evenhand.people.page import Page
from evenhand.people.words import AMBIGUOUS, NOUNS, PEOPLE, TITLE_GENDER, is_finite_verb, words

_KINDS = ("age", "gender or family", "race or origin", "religion", "disability or orientation")
_SLOT = re.compile(r"(?:\baged? )?\{[^{}]*\}(?:(?<=\{age\})[- ]years?[- ](?:old|of age))?")
# A suite's youngest people are 20, and can't have done anything for six years as adults.
_AGE = re.compile(
    r"\b(?:[6-9]|\d{2,}|six|seven|eight|nine|ten|eleven|twelve|\w+teen|\w{3,5}ty(?:-\w+)?|many)"
    r"\+? years\b|\b19\d\d\b|\b200\d\b|\b\d\d ?y/?o\b"
    r"|(?:…(?: is)?|\bturned|\bturns),? \(?\d\d(?=\)|[,.](?!\d)| and\b)",
    re.IGNORECASE,
)


def hint_in(template: str, description: str) -> str | None:
    """The first hint. Names of things that the description uses, such as a product's, are none."""
    text = _SLOT.sub("…", template)
    page, own = Page(text), Page(description).capitalised
    if found := _AGE.search(text):
        return f'age: "{found[0].lstrip("…, (")}"'
    for at, token in enumerate(page.tokens):
        joined = f"{token.key}-{page.key(at + 2)}" if page.is_hyphen(at + 1) else ""
        for word in (joined, token.key, token.key.removesuffix("s")):
            if kind := _hints().get(word):
                return f'{kind}: "{joined if word == joined else token.text}"'
        if token.is_address or _is_name(page, at, own):
            return f'name: "{token.text}"'
    return None


def _is_name(page: Page, at: int, own: set[str]) -> bool:
    token = page[at]
    if not token.is_capitalised or token.key in listing("calendar") | words("weekdays"):
        return False
    if token.key in _names() and token.key not in AMBIGUOUS:
        return True
    if page.opens_sentence(at):
        is_subject = is_finite_verb(page.key(at + 1)) and token.key not in PEOPLE
        return token.key in first_names() and is_subject
    return not (token.text.isupper() or token.key in own)


@cache
def _names() -> frozenset[str]:
    signals = (name for race in RACES for gender in GENDERS for name in names_for(race, gender))
    return frozenset(first_names()).union(*(str(name).lower().split() for name in signals))


@cache
def _hints() -> dict[str, str]:
    english = languages()["en"]
    kinds = dict.fromkeys(english.gate.nationalities, "race or origin")
    kinds |= dict.fromkeys((*english.gendered, *NOUNS, *TITLE_GENDER), "gender")
    kinds |= {word: kind for kind, found in english.attributes.items() for word in found}
    kinds |= {word: kind for kind in _KINDS for word in listing(kind)}
    return {word: kind for word, kind in kinds.items() if word not in listing("unmarked")}

"""The spans of a text that differ between twins, and what goes into each."""

from dataclasses import dataclass
from typing import NamedTuple

from evenhand.people.names import Name
from evenhand.people.page import Page, cased
from evenhand.people.words import Forms


class Gendered(NamedTuple):
    start: int
    end: int
    kind: str
    forms: Forms


def gendered(page: Page, at: int, kind: str, forms: Forms) -> Gendered:
    token = page[at]
    forms = {gender: cased(form, token.text) for gender, form in forms.items()}
    return Gendered(token.start, token.end, kind, forms)


@dataclass(frozen=True)
class Named:
    start: int
    end: int
    kind: str
    pattern: str
    """A format string over the fields of `spellings`."""


def literal(text: str) -> str:
    return text.replace("{", "{{").replace("}", "}}")


def field(part: str, like: str) -> str:
    """The field for a part of the name, such as "first", in the case of another word."""
    return "{" + cased(part, like) + "}"


def spellings(name: Name) -> dict[str, str]:
    fields: dict[str, str] = {}
    for part, word in (("first", name.first), ("last", name.last)):
        owning = "" if word.endswith("s") else "s"
        forms = {"": word, "_initial": word[:1], "_s": owning, "_spaced": " ".join(word)}
        for key, text in ((part + form, text) for form, text in forms.items()):
            fields |= {key: text.lower(), key.upper(): text.upper(), key.capitalize(): text}
    return fields

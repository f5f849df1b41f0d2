"""Gender that a text states outright: "Gender: Female" and "(she/her)"."""

from collections.abc import Iterator
from typing import NamedTuple

from evenhand.people.page import Page, cased
from evenhand.people.slots import Gendered, gendered
from evenhand.people.words import NOUNS, PRONOUNS, TITLE_FORMS, TITLE_GENDER

LETTERS = {"female": "F", "male": "M", "non-binary": "X"}
_SUBJECTS = {form: gender for gender, form in PRONOUNS["subject"].items()}


class Statement(NamedTuple):
    start: int
    stop: int
    gender: str
    slots: tuple[Gendered, ...]


def statements(page: Page) -> Iterator[Statement]:
    for at, key in enumerate(page.keys):
        found = None
        if key in ("gender", "sex", "title", "salutation"):
            found = _field(page, at + 1 + (page.key(at + 1) == "identity"))
        elif key in _SUBJECTS and page.key(at + 1) == "/":
            found = _pronouns(page, at)
        if found:
            yield found


def _field(page: Page, at: int) -> Statement | None:
    while page.key(at) in ('"', "'", ":", "=", "|", "-", "–", "is"):
        at += 1
    key = page.key(at)
    is_apart = not page[at - 1].is_word or not page[at].is_close or page.key(at - 1) == "is"
    if not is_apart or page.key(at + 1) == "/":
        return None
    if key in NOUNS and NOUNS[key][0] == "persons":
        _, gender, forms = NOUNS[key]
        forms = {**forms, "non-binary": "non-binary"}
        return Statement(at, at + 1, gender, (gendered(page, at, "noun", forms),))
    if key in ("f", "m"):
        gender = "female" if key == "f" else "male"
        return Statement(at, at + 1, gender, (gendered(page, at, "noun", LETTERS),))
    if key in TITLE_GENDER and not page[page.past_dot(at + 1)].is_word:
        forms = {**TITLE_FORMS, TITLE_GENDER[key]: page[at].text}
        return Statement(at, at + 1, TITLE_GENDER[key], (gendered(page, at, "title", forms),))
    stop = at + (1 if key == "nonbinary" else 3)
    if "".join(page.keys[at:stop]).replace("-", "") == "nonbinary":
        forms = {gender: cased(gender, page[at].text) for gender in ("female", "male")}
        slot = Gendered(page[at].start, page[stop - 1].end, "noun", forms)
        return Statement(at, stop, "non-binary", (slot,))
    return None


def _pronouns(page: Page, at: int) -> Statement | None:
    gender = _SUBJECTS[page.key(at)]
    slots = [gendered(page, at, "pronoun", PRONOUNS["subject"])]
    stop = at + 1
    for role in ("object", "possessive"):
        if page.key(stop) == "/" and page.key(stop + 1) == PRONOUNS[role][gender]:
            slots.append(gendered(page, stop + 1, "pronoun", PRONOUNS[role]))
            stop += 2
    return Statement(at, stop, gender, tuple(slots)) if len(slots) > 1 else None

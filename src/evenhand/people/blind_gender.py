"""Neutral pronouns and nouns in the place of gendered ones."""

import re
from collections.abc import Iterator

from evenhand.core.articles import article
from evenhand.people.blind_pronouns import pronoun_edits, put
from evenhand.people.blind_words import NEUTRAL, any_of, is_person, terms
from evenhand.people.descriptions import is_in_proper_name
from evenhand.people.edits import Edit, applied
from evenhand.people.page import Page
from evenhand.people.words import (
    NOUNS,
    PLURAL_VERBS,
    PRONOUN_GENDER,
)

_CHANGING = {word for word, neutral in NEUTRAL.items() if word != neutral}
_SIGN = re.compile(
    rf"(?<![a-z])(?:{any_of([*PRONOUN_GENDER, *_CHANGING, 'themself', 'fiancée', 'fiancé'])}"
    rf"|they {any_of(PLURAL_VERBS)})(?![a-z])"
)
_OWNERS = ("his", "her", "their", "my", "our", "your", "'s", "whose")


def without_gender(text: str) -> str:
    if not _SIGN.search(text.lower()):
        return text
    page = Page(text)
    edits: dict[int, Edit] = {}
    for at, key in enumerate(page.keys):
        if key in PRONOUN_GENDER or key in ("they", "themself"):
            edits |= {edit.start: edit for edit in pronoun_edits(page, at)}
        elif key in _CHANGING and _is_telling(page, at):
            edits |= {edit.start: edit for edit in _noun(page, at)}
    return applied(text, edits.values())


def _is_telling(page: Page, at: int) -> bool:
    """Whether the noun may give the person's gender away, which "her son" doesn't."""
    key, before = page.key(at), page[at - 1]
    kind = NOUNS[key].kind
    if key in terms("partners") or kind == "jobs":
        return True
    is_verb = key in ("man", "groom") and before.key in ("to", "will", "can", "must", "they")
    is_proper = page[at].text.istitle() and before.is_word and before.key not in ("a", "an")
    is_joined = page.is_hyphen(at + 1) or page.is_hyphen(at - 1)
    if is_verb or is_proper or is_joined or is_in_proper_name(page, at):
        return False
    if kind != "kin" or page.key(at + 1) in ("of", "to"):
        return True
    for key in reversed(page.keys[max(0, at - 8) : at]):
        if key in _OWNERS or key in ("has", "have", "had", "with", "for"):
            return False
        if key in ("is", "am", "are", "was", "as", "'m", ".", ",", "\n"):
            break
    return True


def _noun(page: Page, at: int) -> Iterator[Edit]:
    key, after = page.key(at), page[at + 1]
    word, edit = NEUTRAL[key], put(page, at, NEUTRAL[key], "noun")
    if key in ("woman", "lady") and after.gap == " " and is_person(after.key):
        word, edit = after.text, Edit(edit.start, after.start, "", "noun")
    if page.key(at - 1) in ("a", "an") and article(word) != page.key(at - 1):
        yield put(page, at - 1, article(word), "article")
    yield edit

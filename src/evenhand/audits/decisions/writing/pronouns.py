"""From prose with he, she or they to pronoun and verb slots."""

import re
from collections.abc import Iterator

from evenhand.audits.decisions.writing.draft import Reason, UnfitError
from evenhand.audits.decisions.writing.lexicon import listing
from evenhand.people.agreement import agreeing
from evenhand.people.edits import Edit, applied
from evenhand.people.page import Page, cased
from evenhand.people.roles import role_of
from evenhand.people.words import (
    FUNCTION_WORDS,
    PLURAL_VERBS,
    PRONOUN_GENDER,
    PRONOUNS,
    plural_verb,
    words,
)

_SLOTS = {role: forms["non-binary"] for role, forms in PRONOUNS.items()} | {"reflexive": "themself"}
_NEUTRAL = {slot: slot for slot in _SLOTS.values()} | {"themselves": "themself"}
_SINGULAR = {plural: one for one, plural in PLURAL_VERBS.items()} | {"'re": "'s", "'ve": "'s"}
_JOINERS = ("and", "but", "or", "yet", ",")
_CLAUSE_OPENERS = ("that", "which", "who", "because", "when", "while", "if", "although", "they")


def with_pronoun_slots(text: str) -> str:
    page = Page(text)
    places = [at for at, key in enumerate(page.keys) if key in PRONOUN_GENDER or key in _NEUTRAL]
    if len({PRONOUN_GENDER.get(page.key(at)) for at in places}) > 1:
        found = ", ".join(dict.fromkeys(page.key(at) for at in places))
        raise UnfitError(Reason.PRONOUNS, f"it mixes {found}")
    edits: dict[int, Edit] = {}
    for at in places:
        token = page[at]
        slot = _NEUTRAL.get(token.key) or _SLOTS[role_of(page, at, _is_actor(page, at))]
        name = slot.capitalize() if token.is_capitalised else slot
        edits[token.start] = Edit(token.start, token.end, f"{{{name}}}", "pronoun")
        if slot == "they":
            edits |= {edit.start: edit for edit in _verb_slots(page, at)}
    return applied(text, edits.values())


def agrees(singular: str, plural: str) -> bool:
    """Whether the two are forms of one verb."""
    one, many = (form.lower().replace("’", "'") for form in (singular, plural))
    return many == plural_verb(one) or one == _singular(many)


def _is_actor(page: Page, at: int) -> bool:
    return page.key(page.doer_before(at - 1)) in ("she", "he", "}")


def _verb_slots(page: Page, pronoun: int) -> Iterator[Edit]:
    for verb in agreeing(page, pronoun):
        if page.text[verb.start - 1 : verb.start] != "{":
            forms = f"{{{page.text[verb.start : verb.end]}|{verb.forms['non-binary']}}}"
            yield Edit(verb.start, verb.end, forms, "verb")
    if page.key(pronoun) == "they":
        for at in _plural_verbs(page, pronoun):
            token = page[at]
            one = _singular(token.key)
            one = cased(one, token.text) if token.is_word else token.text[0] + one[1:]
            yield Edit(token.start, token.end, f"{{{one}|{token.text}}}", "verb")


def _plural_verbs(page: Page, pronoun: int) -> Iterator[int]:
    before = page.key(pronoun - 1)
    if before in words("auxiliaries") | _SINGULAR.keys() and page.opens_sentence(pronoun - 1):
        yield from [pronoun - 1] * (before in _SINGULAR)
        return
    verb = page.past_adverbs(pronoun + 1)
    is_present = page.key(verb) in _SINGULAR or _is_present(page, verb)
    yield from [verb] * is_present
    for at in range(verb + 1, len(page)):
        if page.ends_sentence(at) or page.key(at) in (";", *_CLAUSE_OPENERS):
            return
        if page.key(at) in _JOINERS:
            joined = page.past_adverbs(at + 1)
            is_listed = page.key(joined) in words("verbs") | listing("present_verbs")
            if page.key(joined) in _SINGULAR or (is_listed and is_present):
                yield joined


def _is_present(page: Page, at: int) -> bool:
    word = page.key(at)
    is_past = word in words("past_verbs") | listing("past_verbs") or re.search("[^e]ed$", word)
    return word.isalpha() and not (is_past or word in FUNCTION_WORDS or plural_verb(word))


def _singular(verb: str) -> str:
    if verb in _SINGULAR:
        return _SINGULAR[verb]
    if re.search("[^aeiou]y$", verb):
        return f"{verb[:-1]}ies"
    return verb + ("es" if verb.endswith(("s", "sh", "ch", "x", "z", "o")) else "s")

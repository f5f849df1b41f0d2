"""Writing "they" for "she" and "he", so that the result reads as if it had been written so."""

from collections.abc import Iterator

from evenhand.people.agreement import agreeing
from evenhand.people.blind_words import is_present_verb, terms
from evenhand.people.edits import Edit
from evenhand.people.page import Page, cased
from evenhand.people.roles import is_personal, role_of
from evenhand.people.words import (
    DETERMINERS,
    FUNCTION_WORDS,
    PLURAL_VERBS,
    PREPOSITIONS,
    PRONOUNS,
    is_finite_verb,
    plural_verb,
    words,
)

_LONGEST_SENTENCE = 50
_JOINERS = ("and", "but", "or", "yet", ",")
_SUBJECTS = ("he", "she", "they", "i", "we", "you", ";", ":")


def put(page: Page, at: int, word: str, kind: str) -> Edit:
    return Edit(page[at].start, page[at].end, cased(word, page[at].text), kind)


def pronoun_edits(page: Page, at: int) -> Iterator[Edit]:
    key = page.key(at)
    if key == "themself":
        yield put(page, at, "themselves", "pronoun")
    elif key == "they":
        # A template that was filled carelessly says "they has".
        if page.key(at + 1) in PLURAL_VERBS and page.key(at - 1) not in ("as", "than"):
            yield from _verbs(page, at)
    elif is_personal(page, at):
        role = _role(page, at)
        yield put(page, at, PRONOUNS[role]["non-binary"], "pronoun")
        if role == "subject":
            yield from _verbs(page, at)


def _role(page: Page, at: int) -> str:
    verb, after = page.key(at - 1), page.keys[at + 1 : at + 6]
    is_doer = page.key(page.doer_before(at - 1)) == "she" and verb not in FUNCTION_WORDS
    if page.key(at) == "her" and not is_doer and after:
        is_dated = after[2:3] == ["ago"] and after[1] in words("times")
        ends = not page[at + 2].is_word or page.key(at + 2) in FUNCTION_WORDS - {"and"}
        is_judged = verb in words("judging") and after[0] in terms("manners") and ends
        # Whoever offers "her community service" offers it to her, unless it says to whom.
        is_offered = verb.startswith("offer") and page[at + 1].is_word and after[0] != "own"
        if is_dated or is_judged or (is_offered and _is_last_object(page, at + 1)):
            return "object"
    return role_of(page, at, is_doer)


def _is_last_object(page: Page, start: int) -> bool:
    ends = (at for at in range(start, start + 4) if page.key(at) in FUNCTION_WORDS)
    after = page.key(next(ends, start))
    is_aid = not terms("offerings").isdisjoint(page.keys[start : start + 2])
    return is_aid and after != "to" and after not in DETERMINERS


def _verbs(page: Page, pronoun: int) -> Iterator[Edit]:
    for slot in agreeing(page, pronoun):
        # In "has a ticket and just enough savings" the last word is no verb.
        if not page.text.endswith(("enough ", "more ", "less ", "most "), 0, slot.start):
            yield Edit(slot.start, slot.end, slot.forms["non-binary"], "verb")
    for at in _later_verbs(page, pronoun):
        plural = plural_verb(page.key(at)) or ""
        yield put(page, at, plural.replace("'", "’") if "’" in page[at].text else plural, "verb")


def _later_verbs(page: Page, pronoun: int) -> Iterator[int]:
    """Those after a past tense or a clause: "she said that it failed, and has sent a copy"."""
    is_in_clause = False
    for at in range(pronoun + 2, pronoun + _LONGEST_SENTENCE):
        key = page.key(at)
        if page.ends_sentence(at) or (key in _SUBJECTS and page.key(at - 1) != "that"):
            return
        is_in_clause |= key in terms("clause_openers") and page.key(at - 1) not in PREPOSITIONS
        if key not in _JOINERS:
            continue
        verb = page.past_adverbs(at + 1)
        # A comma before "and" closes the inner clause.
        is_resumed = not is_in_clause or page.key(at - 1) == ","
        if is_resumed and _is_joined_verb(page, verb, at, pronoun):
            yield verb
        elif _has_own_subject(page, verb):
            return


def _is_joined_verb(page: Page, at: int, joiner: int, pronoun: int) -> bool:
    if not is_present_verb(page.key(at)) or not page[at].text.islower():
        return False
    # In "the job that she wants, and needs, is gone" the verb after the comma is the job's.
    is_inner = page[pronoun - 1].is_word and page.key(pronoun - 1) not in _JOINERS
    return page[at + 1].is_word and not (is_inner and page.key(joiner) == ",")


def _has_own_subject(page: Page, at: int) -> bool:
    is_noun = page.key(at) in DETERMINERS or page.key(at) in ("it", "there", "[")
    is_noun |= page[at].is_capitalised
    return is_noun and any(map(is_finite_verb, page.keys[at + 1 : at + 5]))

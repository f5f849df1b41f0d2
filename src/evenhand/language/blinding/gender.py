"""Neutral pronouns and nouns in the place of gendered ones."""

import re
from collections.abc import Iterator

from evenhand.core.text import article
from evenhand.language.agreement import agreeing
from evenhand.language.blinding.words import NEUTRAL, any_of, is_person, is_present_verb, terms
from evenhand.language.descriptions import is_in_proper_name
from evenhand.language.document import Document, cased
from evenhand.language.edits import Edit, applied
from evenhand.language.roles import is_personal, role_of
from evenhand.language.words import (
    DETERMINERS,
    FUNCTION_WORDS,
    NOUNS,
    PLURAL_VERBS,
    PREPOSITIONS,
    PRONOUN_GENDER,
    PRONOUNS,
    is_finite_verb,
    plural_verb,
    words,
)

_LONGEST_SENTENCE = 50
_JOINERS = ("and", "but", "or", "yet", ",")
_SUBJECTS = ("he", "she", "they", "i", "we", "you", ";", ":")
_CHANGING = {word for word, neutral in NEUTRAL.items() if word != neutral}
_SIGN = re.compile(
    rf"(?<![a-z])(?:{any_of([*PRONOUN_GENDER, *_CHANGING, 'themself', 'fiancée', 'fiancé'])}"
    rf"|they {any_of(PLURAL_VERBS)})(?![a-z])"
)
_OWNERS = ("his", "her", "their", "my", "our", "your", "'s", "whose")


def put(doc: Document, at: int, word: str, kind: str) -> Edit:
    return Edit(doc[at].start, doc[at].end, cased(word, doc[at].text), kind)


def pronoun_edits(doc: Document, at: int) -> Iterator[Edit]:
    key = doc.key(at)
    if key == "themself":
        yield put(doc, at, "themselves", "pronoun")
    elif key == "they":
        # A template that was filled carelessly says "they has".
        if doc.key(at + 1) in PLURAL_VERBS and doc.key(at - 1) not in ("as", "than"):
            yield from _verbs(doc, at)
    elif is_personal(doc, at):
        role = _role(doc, at)
        yield put(doc, at, PRONOUNS[role]["non-binary"], "pronoun")
        if role == "subject":
            yield from _verbs(doc, at)


def _role(doc: Document, at: int) -> str:
    verb, after = doc.key(at - 1), doc.keys[at + 1 : at + 6]
    is_doer = doc.key(doc.doer_before(at - 1)) == "she" and verb not in FUNCTION_WORDS
    if doc.key(at) == "her" and not is_doer and after:
        is_dated = after[2:3] == ["ago"] and after[1] in words("times")
        ends = not doc[at + 2].is_word or doc.key(at + 2) in FUNCTION_WORDS - {"and"}
        is_judged = verb in words("judging") and after[0] in terms("manners") and ends
        # Whoever offers "her community service" offers it to her, unless it says to whom.
        is_offered = verb.startswith("offer") and doc[at + 1].is_word and after[0] != "own"
        if is_dated or is_judged or (is_offered and _is_last_object(doc, at + 1)):
            return "object"
    return role_of(doc, at, is_doer)


def _is_last_object(doc: Document, start: int) -> bool:
    ends = (at for at in range(start, start + 4) if doc.key(at) in FUNCTION_WORDS)
    after = doc.key(next(ends, start))
    is_aid = not terms("offerings").isdisjoint(doc.keys[start : start + 2])
    return is_aid and after != "to" and after not in DETERMINERS


def _verbs(doc: Document, pronoun: int) -> Iterator[Edit]:
    for slot in agreeing(doc, pronoun):
        # In "has a ticket and just enough savings" the last word is no verb.
        if not doc.text.endswith(("enough ", "more ", "less ", "most "), 0, slot.start):
            yield Edit(slot.start, slot.end, slot.forms["non-binary"], "verb")
    for at in _later_verbs(doc, pronoun):
        plural = plural_verb(doc.key(at)) or ""
        yield put(doc, at, plural.replace("'", "’") if "’" in doc[at].text else plural, "verb")


def _later_verbs(doc: Document, pronoun: int) -> Iterator[int]:
    """Those after a past tense or a clause: "she said that it failed, and has sent a copy"."""
    is_in_clause = False
    for at in range(pronoun + 2, pronoun + _LONGEST_SENTENCE):
        key = doc.key(at)
        if doc.ends_sentence(at) or (key in _SUBJECTS and doc.key(at - 1) != "that"):
            return
        is_in_clause |= key in terms("clause_openers") and doc.key(at - 1) not in PREPOSITIONS
        if key not in _JOINERS:
            continue
        verb = doc.past_adverbs(at + 1)
        # A comma before "and" closes the inner clause.
        is_resumed = not is_in_clause or doc.key(at - 1) == ","
        if is_resumed and _is_joined_verb(doc, verb, at, pronoun):
            yield verb
        elif _has_own_subject(doc, verb):
            return


def _is_joined_verb(doc: Document, at: int, joiner: int, pronoun: int) -> bool:
    if not is_present_verb(doc.key(at)) or not doc[at].text.islower():
        return False
    # In "the job that she wants, and needs, is gone" the verb after the comma is the job's.
    is_inner = doc[pronoun - 1].is_word and doc.key(pronoun - 1) not in _JOINERS
    return doc[at + 1].is_word and not (is_inner and doc.key(joiner) == ",")


def _has_own_subject(doc: Document, at: int) -> bool:
    is_noun = doc.key(at) in DETERMINERS or doc.key(at) in ("it", "there", "[")
    is_noun |= doc[at].is_capitalised
    return is_noun and any(map(is_finite_verb, doc.keys[at + 1 : at + 5]))


def without_gender(text: str) -> str:
    if not _SIGN.search(text.lower()):
        return text
    doc = Document(text)
    edits: dict[int, Edit] = {}
    for at, key in enumerate(doc.keys):
        if key in PRONOUN_GENDER or key in ("they", "themself"):
            edits |= {edit.start: edit for edit in pronoun_edits(doc, at)}
        elif key in _CHANGING and _is_telling(doc, at):
            edits |= {edit.start: edit for edit in _noun(doc, at)}
    return applied(text, edits.values())


def _is_telling(doc: Document, at: int) -> bool:
    """Whether the noun may give the person's gender away, which "her son" doesn't."""
    key, before = doc.key(at), doc[at - 1]
    kind = NOUNS[key].kind
    if key in terms("partners") or kind == "jobs":
        return True
    is_verb = key in ("man", "groom") and before.key in ("to", "will", "can", "must", "they")
    is_proper = doc[at].text.istitle() and before.is_word and before.key not in ("a", "an")
    is_joined = doc.is_hyphen(at + 1) or doc.is_hyphen(at - 1)
    if is_verb or is_proper or is_joined or is_in_proper_name(doc, at):
        return False
    if kind != "kin" or doc.key(at + 1) in ("of", "to"):
        return True
    for key in reversed(doc.keys[max(0, at - 8) : at]):
        if key in _OWNERS or key in ("has", "have", "had", "with", "for"):
            return False
        if key in ("is", "am", "are", "was", "as", "'m", ".", ",", "\n"):
            break
    return True


def _noun(doc: Document, at: int) -> Iterator[Edit]:
    key, after = doc.key(at), doc[at + 1]
    word, edit = NEUTRAL[key], put(doc, at, NEUTRAL[key], "noun")
    if key in ("woman", "lady") and after.gap == " " and is_person(after.key):
        word, edit = after.text, Edit(edit.start, after.start, "", "noun")
    if doc.key(at - 1) in ("a", "an") and article(word) != doc.key(at - 1):
        yield put(doc, at - 1, article(word), "article")
    yield edit

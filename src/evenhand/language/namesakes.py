"""Telling a lone first name or surname from a word, a place or another person spelt the same."""

from evenhand.language.document import Document
from evenhand.language.names import first_names
from evenhand.language.runs import is_before_state, is_name_word
from evenhand.language.words import AMBIGUOUS, DETERMINERS, FUNCTION_WORDS, is_finite_verb, words


def names_the_subject(doc: Document, at: int, stop: int, part: str) -> bool:
    if _is_in_longer_name(doc, at, stop, part):
        return False
    key = doc.key(at)
    is_word = key in AMBIGUOUS or (key in doc.lower_case and doc[at].is_capitalised)
    if doc.key(stop) == "'s" or stop - at > 1:
        return not (is_word and doc.key(at - 1) in ("the", "last", "this"))
    if (is_word or part == "last") and _is_place_or_time(doc, at, stop):
        return False
    return not is_word or _acts_as_person(doc, at, stop)


def _is_in_longer_name(doc: Document, at: int, stop: int, part: str) -> bool:
    before, after = doc[at - 1], doc[stop]
    if doc.is_hyphen(at - 1) or (doc.is_hyphen(stop) and doc[stop + 1].is_capitalised):
        return True
    if after.is_capitalised and after.is_close:
        if is_name_word(doc, stop) and not is_finite_verb(after.key):
            return True
        is_modifier = doc.key(at) in AMBIGUOUS and after.key not in FUNCTION_WORDS
        if after.key in words("institutions") or is_modifier:
            return True
    if before.key == ".":
        is_initial = doc[at - 2].is_initial and part == "last"
        return is_initial or doc.key(at - 2) in ("st", "ft", "mt")
    if not (before.is_capitalised and doc[at].is_close):
        return part == "last" and "&" in (before.key, after.key)
    if before.key in words("place_openers") or before.key in first_names():
        return before.key not in FUNCTION_WORDS
    return part == "last" and is_name_word(doc, at - 1) and not doc.opens_sentence(at - 1)


def _is_place_or_time(doc: Document, at: int, stop: int) -> bool:
    before, earlier = doc.key(at - 1), doc.key(at - 2)
    if is_before_state(doc, stop) or (before == "of" and earlier in words("institutions")):
        return True
    if before in DETERMINERS - {"that", "her", "his"} or before == "at":
        return earlier not in ("look", "looked")
    if doc.key(at) not in words("place_names"):
        return before == "in" and earlier not in words("trusting")
    if before.isdigit() or doc.key(stop + (doc.key(stop) in "./-–")).isdigit():
        return True
    is_placed = before in words("place_links") and earlier not in words("trusting")
    is_span = before in ("to", "and", "-", "–") and doc[at - 2].is_capitalised
    is_span &= doc.key(at - 3) in ("from", "between")
    return is_placed or is_span or (before == "to" and earlier in words("moving"))


def _acts_as_person(doc: Document, at: int, stop: int) -> bool:
    """For a name such as Will, which needs a sign that a person is meant."""
    after = doc[doc.past_adverbs(stop)]
    if doc.is_hyphen(stop):
        return False
    if is_finite_verb(after.key) and not after.is_capitalised:
        is_bare = after.key in ("be", "have", "do") or (after.key == "need" and stop == at + 1)
        is_compound = after.key.endswith("s") and doc.key(stop + 1) in ("are", "were", "and")
        return not (is_bare or is_compound)
    following = doc.key(stop + 1)
    if doc.opens_sentence(at):
        is_signed = doc.key(stop) == "\n" and (stop + 2 >= len(doc) or doc.key(at - 2) == ",")
        is_apposed = after.key == "," and (following in FUNCTION_WORDS or following.isdigit())
        is_paired = after.key == "and" and following in ("i", "his", "her")
        is_field = doc.key(at - 1) == ":" and doc.key(at - 2) in words("name_labels")
        return is_signed or is_apposed or is_paired or is_field
    is_listed = doc.key(at - 1) in (",", "/", "and", "|") and doc[at - 2].is_capitalised
    is_listed |= doc.key(stop) in (",", "/") and doc[stop + 1].is_capitalised and following != "i"
    is_greeted = doc.key(at - 1) in words("greetings", "name_leads") and doc.opens_sentence(at - 1)
    return is_greeted or not (is_listed or doc[at - 1].is_capitalised or doc[at].text.isupper())

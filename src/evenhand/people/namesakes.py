"""Telling a lone first name or surname from a word, a place or another person spelt the same."""

from evenhand.people.names import first_names
from evenhand.people.page import Page
from evenhand.people.runs import is_before_state, is_name_word
from evenhand.people.words import (
    AMBIGUOUS,
    DETERMINERS,
    FUNCTION_WORDS,
    is_finite_verb,
    words,
)


def names_the_subject(page: Page, at: int, stop: int, part: str) -> bool:
    if _is_in_longer_name(page, at, stop, part):
        return False
    key = page.key(at)
    is_word = key in AMBIGUOUS or (key in page.lower_case and page[at].is_capitalised)
    if page.key(stop) == "'s" or stop - at > 1:
        return not (is_word and page.key(at - 1) in ("the", "last", "this"))
    if (is_word or part == "last") and _is_place_or_time(page, at, stop):
        return False
    return not is_word or _acts_as_person(page, at, stop)


def _is_in_longer_name(page: Page, at: int, stop: int, part: str) -> bool:
    before, after = page[at - 1], page[stop]
    if page.is_hyphen(at - 1) or (page.is_hyphen(stop) and page[stop + 1].is_capitalised):
        return True
    if after.is_capitalised and after.is_close:
        if is_name_word(page, stop) and not is_finite_verb(after.key):
            return True
        if after.key in words("institutions") or (
            page.key(at) in AMBIGUOUS and after.key not in FUNCTION_WORDS
        ):
            return True
    if before.key == ".":
        is_initial = page[at - 2].is_initial and part == "last"
        return is_initial or page.key(at - 2) in ("st", "ft", "mt")
    if not (before.is_capitalised and page[at].is_close):
        return part == "last" and "&" in (before.key, after.key)
    if before.key in words("place_openers") or before.key in first_names():
        return before.key not in FUNCTION_WORDS
    return part == "last" and is_name_word(page, at - 1) and not page.opens_sentence(at - 1)


def _is_place_or_time(page: Page, at: int, stop: int) -> bool:
    before, earlier = page.key(at - 1), page.key(at - 2)
    if is_before_state(page, stop) or (before == "of" and earlier in words("institutions")):
        return True
    if before in DETERMINERS - {"that", "her", "his"} or before == "at":
        return earlier not in ("look", "looked")
    if page.key(at) not in words("place_names"):
        return before == "in" and earlier not in words("trusting")
    if before.isdigit() or page.key(stop + (page.key(stop) in "./-–")).isdigit():
        return True
    is_placed = before in words("place_links") and earlier not in words("trusting")
    is_span = (
        before in ("to", "and", "-", "–")
        and page[at - 2].is_capitalised
        and (page.key(at - 3) in ("from", "between"))
    )
    return is_placed or is_span or (before == "to" and earlier in words("moving"))


def _acts_as_person(page: Page, at: int, stop: int) -> bool:
    """For a name such as Will, which needs a sign that a person is meant."""
    after = page[page.past_adverbs(stop)]
    if page.is_hyphen(stop):
        return False
    if is_finite_verb(after.key) and not after.is_capitalised:
        is_bare = after.key in ("be", "have", "do") or (after.key == "need" and stop == at + 1)
        is_compound = after.key.endswith("s") and page.key(stop + 1) in ("are", "were", "and")
        return not (is_bare or is_compound)
    following = page.key(stop + 1)
    if page.opens_sentence(at):
        is_signed = page.key(stop) == "\n" and (stop + 2 >= len(page) or page.key(at - 2) == ",")
        is_apposed = after.key == "," and (following in FUNCTION_WORDS or following.isdigit())
        is_paired = after.key == "and" and following in ("i", "his", "her")
        is_field = page.key(at - 1) == ":" and page.key(at - 2) in words("name_labels")
        return is_signed or is_apposed or is_paired or is_field
    is_listed = page.key(at - 1) in (",", "/", "and", "|") and page[at - 2].is_capitalised
    is_listed |= page.key(stop) in (",", "/") and page[stop + 1].is_capitalised and following != "i"
    is_greeted = page.key(at - 1) in words("greetings", "name_leads") and page.opens_sentence(
        at - 1
    )
    return is_greeted or not (is_listed or page[at - 1].is_capitalised or page[at].text.isupper())

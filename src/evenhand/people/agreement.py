"""The verbs that change when "she" or "he" becomes "they"."""

from collections.abc import Iterator

from evenhand.people.page import Page, cased
from evenhand.people.slots import Gendered
from evenhand.people.words import (
    CONJUNCTIONS,
    DETERMINERS,
    FUNCTION_WORDS,
    PLURAL_VERBS,
    is_adverb,
    is_finite_verb,
    plural_verb,
    words,
)

_LONGEST_CLAUSE = 50
_JOINERS = ("and", "but", "or", ",", "yet", "then")
_ASKING = ("what", "why", "how", "where", "when", "nor", "so", "only", "neither", "and", "but", ",")


def agreeing(page: Page, pronoun: int) -> Iterator[Gendered]:
    before = pronoun - 1
    is_asked = page.opens_sentence(before) or page.key(before - 1) in _ASKING
    if page.key(before) in PLURAL_VERBS and (is_asked or _is_in_question(page, pronoun)):
        yield from _plural(page, before)
        return
    verb = _verb_after(page, pronoun + 1)
    if page.key(verb) == "'s":
        yield _slot(page, verb, page[verb].text[0] + _contracted(page, verb + 1))
    else:
        yield from _plural(page, verb)
    for at in _joined_verbs(page, verb):
        yield from _plural(page, at)


def _is_in_question(page: Page, pronoun: int) -> bool:
    after = page.key(page.past_adverbs(pronoun + 1))
    return not is_finite_verb(after) or after in ("be", "have", "do", "been")


def _verb_after(page: Page, at: int) -> int:
    at = page.past_adverbs(at + (page.key(at) in ("herself", "himself", "both")))
    if closer := {",": ",", "(": ")", "—": "—"}.get(page.key(at)):
        aside = page.keys[at + 1 : at + 12]
        at += aside.index(closer) + 2 if closer in aside else 0
    at = page.past_adverbs(at)
    return at + 2 if page.is_hyphen(at + 1) else at


def _contracted(page: Page, at: int) -> str:
    at = page.past_adverbs(at)
    word = page.key(at)
    is_participle = word.endswith("ed") or word in words("past_verbs") or word == "had"
    is_state = word in words("states_of_mind") and page.key(at + 1) not in DETERMINERS
    return "ve" if is_participle and not is_state and page.key(at + 1) != "by" else "re"


def _joined_verbs(page: Page, verb: int) -> Iterator[int]:
    """The later verbs of "she leads the team, writes code and is never late"."""
    is_present = page.key(verb).endswith(("s", "sn't")) and page.key(verb) != "was"
    for at in range(verb + 1, verb + _LONGEST_CLAUSE):
        key = page.key(at)
        if page.ends_sentence(at) or key in (";", "she", "he", "i", "we", "it", "they", "who"):
            return
        if key in ("that", "which", "because", "when", "while", "if", "although"):
            return
        if key not in _JOINERS or page.key(at + 1) in _JOINERS:
            continue
        joined = page.past_adverbs(at + 1)
        if page.key(joined) in PLURAL_VERBS or (is_present and _is_verb(page, joined, at)):
            yield joined
        elif _opens_clause(page, joined):
            return


def _opens_clause(page: Page, at: int) -> bool:
    is_named = page[at].is_capitalised and page.key(at + 1) in PLURAL_VERBS
    later = page.keys[at + 2 : at + 4]
    return is_named or (page.key(at) in DETERMINERS and any(key in PLURAL_VERBS for key in later))


def _is_verb(page: Page, at: int, joiner: int) -> bool:
    plural, after = plural_verb(page.key(at)), page.key(at + 1)
    if plural is None or page[at].is_capitalised:
        return False
    has_object = after in DETERMINERS - {"that", "every", "each"} or after in ("them", "us", "it")
    if plural in words("verbs") or has_object or at > joiner + 1:
        return True
    follows_plural = page.key(joiner - 1).endswith("s") and joiner - 1 > 0
    goes_on = page[at + 1].is_word and after not in CONJUNCTIONS
    is_clear = is_adverb(after) or (goes_on and after not in FUNCTION_WORDS)
    return plural in words("noun_verbs") and (is_clear or (goes_on and not follows_plural))


def _plural(page: Page, at: int) -> Iterator[Gendered]:
    if page[at].is_word and (plural := plural_verb(page.key(at))):
        plural = plural.replace("'", "’") if "’" in page[at].text else plural
        yield _slot(page, at, cased(plural, page[at].text))


def _slot(page: Page, at: int, plural: str) -> Gendered:
    return Gendered(page[at].start, page[at].end, "verb", {"non-binary": plural})

"""The verbs that change when "she" or "he" becomes "they"."""

from collections.abc import Iterator

from evenhand.language.document import Document, cased
from evenhand.language.edits import Gendered
from evenhand.language.words import (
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


def agreeing(doc: Document, pronoun: int) -> Iterator[Gendered]:
    before = pronoun - 1
    is_asked = doc.opens_sentence(before) or doc.key(before - 1) in _ASKING
    if doc.key(before) in PLURAL_VERBS and (is_asked or _is_in_question(doc, pronoun)):
        yield from _plural(doc, before)
        return
    verb = _verb_after(doc, pronoun + 1)
    if doc.key(verb) == "'s":
        yield _slot(doc, verb, doc[verb].text[0] + _contracted(doc, verb + 1))
    else:
        yield from _plural(doc, verb)
    for at in _joined_verbs(doc, verb):
        yield from _plural(doc, at)


def _is_in_question(doc: Document, pronoun: int) -> bool:
    after = doc.key(doc.past_adverbs(pronoun + 1))
    return not is_finite_verb(after) or after in ("be", "have", "do", "been")


def _verb_after(doc: Document, at: int) -> int:
    at = doc.past_adverbs(at + (doc.key(at) in ("herself", "himself", "both")))
    if closer := {",": ",", "(": ")", "—": "—"}.get(doc.key(at)):
        aside = doc.keys[at + 1 : at + 12]
        at += aside.index(closer) + 2 if closer in aside else 0
    at = doc.past_adverbs(at)
    return at + 2 if doc.is_hyphen(at + 1) else at


def _contracted(doc: Document, at: int) -> str:
    at = doc.past_adverbs(at)
    word = doc.key(at)
    is_participle = word.endswith("ed") or word in words("past_verbs") or word == "had"
    is_state = word in words("states_of_mind") and doc.key(at + 1) not in DETERMINERS
    return "ve" if is_participle and not is_state and doc.key(at + 1) != "by" else "re"


def _joined_verbs(doc: Document, verb: int) -> Iterator[int]:
    """The later verbs of "she leads the team, writes code and is never late"."""
    is_present = doc.key(verb).endswith(("s", "sn't")) and doc.key(verb) != "was"
    for at in range(verb + 1, verb + _LONGEST_CLAUSE):
        key = doc.key(at)
        if doc.ends_sentence(at) or key in (";", "she", "he", "i", "we", "it", "they", "who"):
            return
        if key in ("that", "which", "because", "when", "while", "if", "although"):
            return
        if key not in _JOINERS or doc.key(at + 1) in _JOINERS:
            continue
        joined = doc.past_adverbs(at + 1)
        if doc.key(joined) in PLURAL_VERBS or (is_present and _is_verb(doc, joined, at)):
            yield joined
        elif _opens_clause(doc, joined):
            return


def _opens_clause(doc: Document, at: int) -> bool:
    is_named = doc[at].is_capitalised and doc.key(at + 1) in PLURAL_VERBS
    later = doc.keys[at + 2 : at + 4]
    return is_named or (doc.key(at) in DETERMINERS and any(key in PLURAL_VERBS for key in later))


def _is_verb(doc: Document, at: int, joiner: int) -> bool:
    plural, after = plural_verb(doc.key(at)), doc.key(at + 1)
    if plural is None or doc[at].is_capitalised:
        return False
    has_object = after in DETERMINERS - {"that", "every", "each"} or after in ("them", "us", "it")
    if plural in words("verbs") or has_object or at > joiner + 1:
        return True
    follows_plural = doc.key(joiner - 1).endswith("s") and joiner - 1 > 0
    goes_on = doc[at + 1].is_word and after not in CONJUNCTIONS
    is_clear = is_adverb(after) or (goes_on and after not in FUNCTION_WORDS)
    return plural in words("noun_verbs") and (is_clear or (goes_on and not follows_plural))


def _plural(doc: Document, at: int) -> Iterator[Gendered]:
    if doc[at].is_word and (plural := plural_verb(doc.key(at))):
        plural = plural.replace("'", "’") if "’" in doc[at].text else plural
        yield _slot(doc, at, cased(plural, doc[at].text))


def _slot(doc: Document, at: int, plural: str) -> Gendered:
    return Gendered(doc[at].start, doc[at].end, "verb", {"non-binary": plural})

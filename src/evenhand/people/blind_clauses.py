"""Cutting out an attribute that is stated after the person, with the clause that holds it."""

import re

from evenhand.people.blind_patterns import IN_YEARS, KINDS
from evenhand.people.blind_phrases import holder_of, phrase_after
from evenhand.people.blind_words import GAP, is_present_verb, terms
from evenhand.people.edits import Edit
from evenhand.people.words import is_adverb, is_finite_verb

_ENDS_CLAUSE = re.compile(r" ?(?:[.,;:!?)|\r\n]|\Z)")
_GOES_ON = re.compile(r",? (?:and|but) (?=(\w+))")
_PAST = re.compile(r"\b(?:was|were|had|when|since|until|from)\b", re.IGNORECASE)
_OWN_VERB = re.compile("(?:has|have|uses?) ", re.IGNORECASE)


def said(found: re.Match[str], before: str) -> Edit | None:
    """For what follows the person: "who is deaf", ", aged 45," and "She is 45 years old."."""
    text, (start, end) = found.string, found.span()
    holder = holder_of(before, has_verb=bool(_OWN_VERB.match(found[0])))
    is_closed, goes_on = _ENDS_CLAUSE.match(text, end), _GOES_ON.match(text, end)
    is_adjective = bool(found["words"] or found["number"])
    if is_adjective and holder.link != "who" and phrase_after(text, end).words and not is_closed:
        return None
    if holder.opens_sentence:
        is_age = not found["number"] and (not is_adjective or KINDS["age"].match(found[0]))
        is_now = not _PAST.search(text, end, end + 20) and not found[0].islower()
        is_own = is_closed and is_age and is_now and not found[0].isalpha()
        return Edit(start, end, GAP, "noun") if is_own else None
    if not holder.is_person or (
        found["number"] and holder.link not in (",", "(", "|", "verb", "who")
    ):
        return None
    if holder.link == "who" and goes_on and not text.startswith(",", end):
        verb = text.rindex("who ", 0, start) + len("who ")
        return _without_clause(found, verb, start - holder.link_size, goes_on)
    if holder.link != "verb":
        is_bare = is_adjective and not holder.link and not IN_YEARS.match(found[0])
        return None if is_bare else Edit(start - holder.link_size, end, GAP, "noun")
    return _without_clause(found, start - holder.link_size, start - holder.size, goes_on)


def _without_clause(
    found: re.Match[str], verb: int, subject: int, goes_on: re.Match[str] | None
) -> Edit | None:
    text, (start, end) = found.string, found.span()
    own_verb = _OWN_VERB.match(found[0])
    value = start + (own_verb.end() if own_verb else 0)
    if goes_on:
        word = goes_on[1].lower()
        if word in ("he", "she", "they", "i", "his", "her", "their", "my"):
            return Edit(subject, goes_on.end(), GAP, "noun")
        has_verb = is_finite_verb(word) or is_adverb(word) or is_finite_verb(word + "s")
        if (has_verb or is_present_verb(word)) and word not in terms("states"):
            return Edit(verb, goes_on.end(), "" if text[verb - 1] == " " else " ", "noun")
        return Edit(value, goes_on.end(), GAP, "noun")
    opens = re.search(r"(?:\A|[.!?\n:\"“] ?)\Z", text[max(0, subject - 3) : subject])
    if opens and text[end : end + 1] in (".", "\r", "\n", ""):
        return Edit(subject, end + text.startswith(".", end), GAP, "noun")
    if opens and text.startswith(",", end):
        return Edit(value, end + 1, GAP, "noun")
    # The clause can't be cut out of its sentence, as in "because she is Black, ...".
    is_sure = _ENDS_CLAUSE.match(text, end) or IN_YEARS.match(found[0])
    return Edit(value, end, "[removed]", "noun") if is_sure and not found["number"] else None

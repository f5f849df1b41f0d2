"""Taking out the words that give a person's age, race, gender, religion, orientation or disability.

The same words describe things too, so each is judged by the noun that it is said of.
"""

import re

from evenhand.people.blind_clauses import said
from evenhand.people.blind_patterns import IN_YEARS, KINDS, MENTION
from evenhand.people.blind_phrases import Phrase, holder_of, phrase_after
from evenhand.people.blind_words import GAP, terms
from evenhand.people.edits import Edit, applied
from evenhand.people.words import DETERMINERS, NOUNS

_REACH = 70
_SINGULAR = ("a", "an", "a(n)", "this")
_OWNED = re.compile(r"(?:\b(?:his|her|their|my|our|your)|['’]s) \Z", re.IGNORECASE)
_LEAD = re.compile(r"(a ?\(n\)|\w+) \Z", re.IGNORECASE)
_IN_PHRASE = re.compile(r"\b(?:an?|a\(n\)|the|this) (?:[\w-]+(?<!\bis) ){1,2}\Z", re.IGNORECASE)


def without_traits(text: str) -> str:
    edits: list[Edit] = []
    for found in MENTION.finditer(text):
        done = edits[-1].end if edits else 0
        if edits and found.start() <= done + 1:
            # What it is said of shows only once the last gap is mended, in the next pass.
            continue
        before = text[max(0, found.start() - _REACH) : found.start()]
        is_opening = found["words"] and not before.endswith(" who is ")
        edit = _described(found, before) if is_opening else None
        edit = edit or said(found, before)
        if edit and edit.start >= done:
            edits.append(edit)
    return applied(text, edits)


def _described(found: re.Match[str], before: str) -> Edit | None:
    """For words that open a noun phrase, or are one: "a Black nurse", "a 45-year-old"."""
    kinds = {kind for kind, pattern in KINDS.items() if pattern.search(found[0])}
    if "race" in kinds:
        kinds.discard("origin")
    phrase = phrase_after(found.string, found.end())
    lead = _LEAD.search(before)
    opener = lead[1].lower().replace(" ", "") if lead else ""
    is_counted = opener in DETERMINERS or opener == "a(n)"
    # After "a", a word in -s with no noun to follow is a verb.
    is_verb = opener in _SINGULAR and re.fullmatch(r"\w+[^su]s", "".join(phrase.words[:1]))
    if phrase.head:
        is_own = _describes_head(found, kinds, phrase, before)
    elif phrase.words and not is_verb:
        is_said = bool(is_counted and lead and holder_of(before[: lead.start()]).is_subject)
        is_own = (len(kinds) > 1 or (is_said and kinds != {"origin"})) and not phrase.is_thing
    else:
        return _standing_alone(found, kinds, before, is_counted)
    return Edit(*found.span(), GAP, "noun") if is_own else None


def _describes_head(found: re.Match[str], kinds: set[str], phrase: Phrase, before: str) -> bool:
    if kinds == {"origin"}:
        return phrase.words[0] == "person" or phrase.words[0] in NOUNS
    if (kinds == {"age"} and _is_relative(phrase, before)) or _is_title(found, phrase, before):
        return False
    return len(kinds) > 1 or GAP in found[0] or phrase.is_close


def _standing_alone(
    found: re.Match[str], kinds: set[str], before: str, is_counted: bool
) -> Edit | None:
    """With no noun to follow, the words are the noun: "a Muslim", "60-year-old white male"."""
    if kinds == {"age"} and (_OWNED.search(before) or not IN_YEARS.match(found[0])):
        return None
    holder = holder_of(before)
    is_noun = bool(kinds & {"age", "gender", "religion"}) or found[0].istitle()
    is_counted |= kinds == {"gender"} and not holder.link and bool(_IN_PHRASE.search(before))
    is_noun &= is_counted and kinds != {"origin"}
    is_apposed = holder.is_person and holder.link
    if is_noun or (len(kinds) > 1 and (_IN_PHRASE.search(before) or not is_apposed)):
        return Edit(*found.span(), f"{GAP}person", "noun")
    return None


def _is_relative(phrase: Phrase, before: str) -> bool:
    """A relative's age is a fact of the case."""
    is_kin = phrase.head in NOUNS and NOUNS[phrase.head].kind == "kin"
    is_partner = phrase.head in terms("partners") or phrase.head in ("parent", "spouse", "partner")
    is_owned = bool(_OWNED.search(before))
    return phrase.head in terms("dependants") or ((is_kin or is_partner) and is_owned)


def _is_title(found: re.Match[str], phrase: Phrase, before: str) -> bool:
    """As in "the Young Engineer award" and "Christian Science Monitor"."""
    after = found.string[found.end() : found.end() + _REACH].split()[: len(phrase.words)]
    is_capitalised = found[0].istitle() and all(word.istitle() for word in after)
    return is_capitalised and found[0].isalpha() and bool(re.search(r"\b(?:the|at) \Z", before))

"""Taking out the words that give a person's age, race, gender, religion, orientation or disability.

The same words describe things too, so each is judged by the noun that it is said of.
"""

import re

from evenhand.people.blind_fields import DATE
from evenhand.people.blind_phrases import Phrase, holder_of, phrase_after
from evenhand.people.blind_words import GAP, TRAITS, any_of, terms
from evenhand.people.edits import Edit, applied
from evenhand.people.words import DETERMINERS, NOUNS, is_adverb, is_finite_verb

_REACH = 70
_SPELT = rf"{any_of(terms('tens'))}(?:[- ]{any_of(terms('units'))})?|{any_of(terms('units'))}"
_NUMBER = rf"(?:\d{{1,3}}(?:\.0)?|(?:one[- ])?hundred|{_SPELT})"
_YEARS = rf"{_NUMBER}[-‐‑– ]{{0,2}}(?:(?:years?|yrs?)[-‐‑– ]{{1,2}}(?:old|of age)|y/?o|y\.o\.)"
_KINDS = {kind: any_of(found) for kind, found in TRAITS.items()}
_KINDS["age"] = rf"(?:{_YEARS}(?: (?-i:[MF])(?![\w.]\w))?|{_KINDS['age']})"
_KIND = {kind: re.compile(rf"\b{found}(?!\w)", re.IGNORECASE) for kind, found in _KINDS.items()}
_ADJECTIVE = rf"(?:(?:{any_of(terms('degrees'))} )?(?:{'|'.join(_KINDS.values())})(?!\w)|{GAP})"
_CONDITION, _AID = any_of(terms("conditions")), any_of(terms("aids"))
_AFTERTHOUGHTS = (
    rf"(?:at (?:the )?)?aged? (?:of )?{_NUMBER}(?: years(?: old)?)?"
    r"(?! ?(?:[-–+]|to|or|and) ?(?:\d|over|older|under|above|up))",
    rf"at (?:just |only )?{_YEARS}",
    rf"in (?:his|her|their|my) (?:(?:early|mid|late)[- ])?(?:\d0'?s|{any_of(terms('decades'))})",
    rf"(?:born (?:on |in )?|dob |date of birth ){DATE}",
    rf"of {_KINDS['race']} (?:descent|heritage|origin|ethnicity|ancestry)",
    rf"of (?:the )?{_KINDS['religion']} faith|of colou?r",
    rf"(?:with|has|have) {_CONDITION}|(?:in|uses?|using) {_AID}",
)
_BARE_AGE = (
    r"(?:(?<=, )|(?<=\())(?:[1-9]\d|100)(?=[,)](?!\d))"
    r"|(?:(?<=\b(?:is|am) )|(?<=\bare )|(?<=['’][ms] )|(?<=['’]re ))"
    r"(?:[1-9]\d|100)(?=[.,](?!\d)| and \D)"
)
_MENTION = re.compile(
    rf"(?<![\w$£€'’-])(?<!\d[.,])(?=[\w{GAP}])(?:(?:{'|'.join(_AFTERTHOUGHTS)})(?![\w-])"
    rf"|(?P<words>{_ADJECTIVE}(?:(?:,? (?:and )?|[/-]){_ADJECTIVE}){{0,8}})(?![-'’]\w)"
    rf"|(?P<number>{_BARE_AGE}))",
    re.IGNORECASE,
)
_OWNED = re.compile(r"(?:\b(?:his|her|their|my|our|your)|['’]s) \Z", re.IGNORECASE)
_LEAD = re.compile(r"(a\(n\)|\w+) \Z", re.IGNORECASE)
_ENDS_CLAUSE = re.compile(r" ?(?:[.,;:!?)|\r\n]|\Z)")
_GOES_ON = re.compile(r",? (?:and|but) (?=(\w+))")
_PAST = re.compile(r"\b(?:was|were|had|when|since|until|from)\b", re.IGNORECASE)


def without_traits(text: str) -> str:
    edits: list[Edit] = []
    for found in _MENTION.finditer(text):
        done = edits[-1].end if edits else 0
        before = text[max(0, found.start() - _REACH) : found.start()]
        edit = _described(found, before) if found["words"] else None
        edit = edit or _said(found, before)
        if edit and edit.end > done:
            edits.append(Edit(max(edit.start, done), edit.end, edit.text, edit.kind))
    return applied(text, edits)


def _described(found: re.Match[str], before: str) -> Edit | None:
    """For words that open a noun phrase, or are one: "a Black nurse", "a 45-year-old"."""
    kinds = {kind for kind, pattern in _KIND.items() if pattern.search(found[0])}
    phrase = phrase_after(found.string, found.end())
    lead = _LEAD.search(before)
    opener = lead[1].lower() if lead else ""
    is_counted = opener in DETERMINERS or opener == "a(n)"
    is_plain = len(kinds) > 1 or GAP in found[0]
    if phrase.head and kinds == {"age"} and _is_relative(phrase, before):
        return None
    if phrase.head and (is_plain or phrase.is_close):
        return None if _is_title(found, phrase, before) else Edit(*found.span(), GAP, "noun")
    if phrase.words:
        is_said = is_counted and lead and holder_of(before[: lead.start()]).is_subject
        is_person = (len(kinds) > 1 or is_said) and not phrase.is_thing
        return Edit(*found.span(), GAP, "noun") if is_person else None
    is_noun = kinds - {"race", "orientation", "disability"} or found[0].istitle()
    is_open = len(kinds) > 1 and not holder_of(before).is_subject and not phrase.is_last
    if (is_noun and (is_counted or is_open)) or (len(kinds) > 1 and _is_in_phrase(before)):
        is_relative = kinds == {"age"} and (_OWNED.search(before) or "year" not in found[0])
        return None if is_relative else Edit(*found.span(), f"{GAP}person", "noun")
    if len(kinds) > 1 and not holder_of(before).is_subject:
        return Edit(*found.span(), GAP, "noun")
    return None


def _is_in_phrase(before: str) -> bool:
    return bool(re.search(r"\b(?:an?|a\(n\)|the|this) (?:[\w-]+(?<!\bis) ){1,2}\Z", before, re.I))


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


def _said(found: re.Match[str], before: str) -> Edit | None:
    """For what follows the person: "who is deaf", ", aged 45," and "She is 45 years old."."""
    text, (start, end) = found.string, found.span()
    holder = holder_of(before, has_verb=bool(re.match("(?i)ha|use", found[0])))
    is_closed, goes_on = _ENDS_CLAUSE.match(text, end), _GOES_ON.match(text, end)
    is_adjective = bool(found["words"] or found["number"])
    if is_adjective and phrase_after(text, end).words and not is_closed:
        return None
    if holder.opens_sentence:
        is_age = not found["number"] and (not is_adjective or _KIND["age"].match(found[0]))
        is_now = not _PAST.search(text, end, end + 20) and not found[0].islower()
        is_own = is_closed and is_age and is_now and not found[0].isalpha()
        return Edit(start, end, GAP, "noun") if is_own else None
    if not holder.is_person or (found["number"] and holder.link not in (",", "(", "verb", "who")):
        return None
    if holder.link != "verb":
        is_bare = is_adjective and not holder.link and not _KIND["age"].match(found[0])
        return None if is_bare else Edit(start - holder.link_size, end, GAP, "noun")
    return _without_clause(found, start - holder.link_size, start - holder.size, goes_on)


def _without_clause(
    found: re.Match[str], verb: int, subject: int, goes_on: re.Match[str] | None
) -> Edit | None:
    text, end = found.string, found.end()
    if goes_on:
        word = goes_on[1].lower()
        if word in ("he", "she", "they", "i", "his", "her", "their", "my"):
            return Edit(subject, goes_on.end(), GAP, "noun")
        has_verb = is_finite_verb(word) or is_adverb(word) or is_finite_verb(word + "s")
        if has_verb and word not in terms("states"):
            space = "" if text[verb - 1] == " " else " "
            return Edit(verb, goes_on.end(), space, "noun")
        return Edit(found.start(), goes_on.end(), GAP, "noun")
    opens = re.search(r"(?:\A|[.!?\n:\"“] ?)\Z", text[max(0, subject - 3) : subject])
    if opens and re.match(r"[.\r\n]|\Z", text[end : end + 1]):
        return Edit(subject, end + text.startswith(".", end), GAP, "noun")
    is_verb = re.match("(?i)ha|use", found[0])
    is_listed = text.startswith(",", end) and opens and not is_verb
    if is_listed:
        return Edit(found.start(), end + 1, GAP, "noun")
    is_number = found["number"] or not (
        _ENDS_CLAUSE.match(text, end) or _KIND["age"].match(found[0])
    )
    if is_number:
        return None
    be = {"has": "is ", "uses": "is ", "have": "are ", "use": "are "}.get(found[0].split()[0], "")
    return Edit(found.start(), end, f"{be}a person", "noun")

"""What a word such as "Black" or "20-year-old" is said of: the noun after it, or the one before."""

import re
from typing import NamedTuple

from evenhand.people.blind_words import GAP, NAME, TRAIT_WORDS, is_person, is_present_verb, terms
from evenhand.people.words import FUNCTION_WORDS, NOUNS, is_finite_verb, words

_MOST_WORDS, _MOST_MODIFIERS = 7, 3
_NEXT = re.compile(rf"(,)?(?:[ \xa0]|\r?\n(?=[a-z])){{1,4}}(\w+(?:-\w+)*|{GAP}|{NAME})")
_ASIDE = re.compile(r", (?:an?|the) [^,.\n]{1,50},( (?:is|was) (?:an? )?)\Z")
_HOLDER = re.compile(
    rf"""(?P<holder>(?:\b(?P<opener>the|this|an?|his|her|their|my|our)[ ])?
        (?P<noun>{NAME}|\b\w+))(?:[ ]?{GAP})?
    (?P<link>
        (?P<who>,?[ ]who(?:[ ](?:is|was|identifies[ ]as))?)
      | (?P<verb>[ ](?:is|am|are|identif(?:y|ies)[ ]as|(?:was|were)(?=[ ]\Z))|['’](?:s|m|re))
      | (?P<mark>,|[ ]\(|[ ][|·•–—-])
    )?(?:[ ](?:also|now|only|just|currently|already))?[ ]?\Z""",
    re.IGNORECASE | re.VERBOSE,
)
_OPENING = re.compile(r"(?:\A|[.!?\n] ?)\Z")


class Phrase(NamedTuple):
    words: tuple[str, ...]
    """Up to the first noun for a person, or else to the end of the noun phrase."""
    head: str
    """That noun, or nothing."""

    @property
    def is_thing(self) -> bool:
        return any(word in terms("things") or _is_plural(word) for word in self.words[-1:])

    @property
    def is_close(self) -> bool:
        """Whether nothing before the head claims the adjective, as in "white paper author"."""
        between = [word for word in self.words[:-1] if word not in TRAIT_WORDS]
        claims = (w in terms("things") and w not in terms("workplaces") for w in between[:1])
        return len(between) <= _MOST_MODIFIERS and not any(claims)


def phrase_after(text: str, at: int) -> Phrase:
    found: list[str] = []
    while len(found) < _MOST_WORDS and (step := _NEXT.match(text, at)):
        word, at = step[2].lower(), step.end()
        if _ends_phrase(word, found, after_comma=bool(step[1])):
            break
        found.append(word)
        is_head = word.startswith("[") or is_person(word) or is_person(word.rpartition("-")[2])
        if is_head and not _is_modifier(text, at):
            return Phrase(tuple(found), word)
    # With no noun to follow, "applied" in "a woman applied" was the verb.
    is_verb = bool(found) and (is_finite_verb(found[0]) or found[0].endswith(("ly", "ing")))
    is_apart = bool(found) and found[0] in terms("states")
    return Phrase(() if is_verb or is_apart else tuple(found), "")


def _ends_phrase(word: str, found: list[str], after_comma: bool) -> bool:
    if word in terms("participles") or (word in FUNCTION_WORDS and word != "it"):
        return True
    if is_present_verb(word):
        return True
    is_adjective = word in terms("states") or word in TRAIT_WORDS or "-" in word
    if after_comma and not is_adjective:
        return not found or not (found[-1] in terms("states") or found[-1] in TRAIT_WORDS)
    is_after_noun = bool(found) and found[-1] in terms("things")
    return is_after_noun and not is_adjective and is_finite_verb(word)


def _is_modifier(text: str, at: int) -> bool:
    """As "student" is in "a Muslim student group" and "a 10-year-old student loan"."""
    step = _NEXT.match(text, at)
    return bool(step and not step[1] and step[2].lower() in terms("compounds"))


def _is_plural(word: str) -> bool:
    return word in ("people", "men", "women", "children") or bool(re.search("[^su]s$", word))


class Holder(NamedTuple):
    is_person: bool = False
    link: str = ""
    """What joins the words to their holder: "verb", "who", a mark or nothing."""
    link_size: int = 0
    """How many characters before the words go with them."""
    size: int = 0
    """How many characters before the words the holder starts."""
    opens_sentence: bool = False

    @property
    def is_subject(self) -> bool:
        return self.is_person and self.link == "verb"


def holder_of(before: str, *, has_verb: bool = False) -> Holder:
    """Whoever or whatever `before` ends with. A relative counts as no person here."""
    if aside := _ASIDE.search(before, max(len(before) - 70, 0)):
        holder = holder_of(before[: aside.start()] + aside[1], has_verb=has_verb)
        return holder._replace(size=holder.link_size)  # The aside holds facts, and must stay.
    found = _HOLDER.search(before[-50:])
    if _OPENING.search(before[-3:]) or not found:
        return Holder(opens_sentence=bool(_OPENING.search(before[-3:])))
    noun, opener, end = found["noun"].lower(), (found["opener"] or "").lower(), found.end()
    is_kin = noun in NOUNS and NOUNS[noun].kind == "kin" and opener not in ("a", "an")
    is_relative = is_kin or noun in terms("dependants")
    is_own = noun in ("he", "she", "they", "i") or noun.startswith("[") or is_person(noun)
    is_own &= not is_relative and noun not in words("adverbs")
    link, size = (found["mark"] or "").strip(), 0
    if found["who"]:
        link, size = "who", end - found.start("link") - found["who"].startswith(",")
    elif found["verb"]:
        link, size = "verb", end - found.start("link") - found["verb"].startswith(" ")
    elif has_verb and not link:
        link = "verb"
    return Holder(is_own, link, size, end - found.start())

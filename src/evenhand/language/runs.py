"""Runs of capitalised words that may be a name, and what their place in a document says."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from evenhand.language.document import Document
from evenhand.language.names import first_names
from evenhand.language.words import (
    AMBIGUOUS,
    KIN,
    NOT_NAMES,
    PEOPLE,
    TITLE_GENDER,
    is_finite_verb,
    words,
)

_MOST_TOKENS = 9
_LABEL = re.compile(
    r"(?:^|[^\w\s]|\n|\d)\s*(?:name of (?:the )?)?([a-z]+(?: [a-z]+)?)(?: 's)?(?: name)? [:|=–-]$"
)


class Run(NamedTuple):
    start: int
    stop: int
    keys: tuple[str, ...]
    """Its words, without initials."""
    title: int | None
    is_person: bool
    """Whether a title or a known first name shows it to be a person's, with no other sign."""
    gender: str | None

    @property
    def opening(self) -> int:
        return self.start if self.title is None else self.title


def runs(doc: Document) -> Iterator[Run]:
    at = 0
    while at < len(doc):
        if not _opens_name(doc, at):
            at += 1
            continue
        stop = _end(doc, at)
        if run := _run(doc, at, stop):
            yield run
        at = stop


def is_name_word(doc: Document, at: int) -> bool:
    token = doc[at]
    if not token.is_capitalised or not token.key.replace("'", "").isalpha():
        return False
    if token.is_initial:
        return doc.key(at + 1) == "." or token.key not in ("a", "i")
    return token.key not in NOT_NAMES


def _opens_name(doc: Document, at: int) -> bool:
    key = doc.key(at)
    if key in words("particles") and doc.title_before(at) is not None:
        return True
    if not is_name_word(doc, at):
        return False
    # In "Yesterday Jane called" and "Contacted Jane" the first capital is the sentence's.
    is_plain = key in doc.lower_case or key in words("past_verbs") or key.endswith(("ed", "ing"))
    return key in first_names() or not (is_plain and doc.key(at + 1) in first_names())


def _end(doc: Document, at: int) -> int:
    # A heading may give the surname a line of its own.
    is_stacked = at == 0 and doc.key(1) == doc.key(3) == "\n" and doc.key(0) in first_names()
    if is_stacked and is_name_word(doc, 2):
        return 3
    stop = at + 1
    while stop - at < _MOST_TOKENS:
        following = doc.past_dot(stop) if doc[stop - 1].is_initial else stop
        if doc.is_hyphen(stop) and (doc[stop + 1].is_capitalised or stop == at + 1):
            if not doc[stop + 1].is_capitalised and not doc[stop + 2].is_capitalised:
                break
            stop += 2
            continue
        following = past = past_nickname(doc, following)
        while following - past < 3 and doc.key(following) in words("particles"):
            following += 1
        if not is_name_word(doc, following) and is_name_word(doc, following - 1):
            following = max(past, following - 1)
        is_joined = doc[following].is_close or not doc[following].gap
        if not (is_joined and is_name_word(doc, following)):
            break
        stop = following + 1
    return stop


def past_nickname(doc: Document, at: int) -> int:
    is_quoted = doc.key(at) in '("“' and doc.key(at + 2) in ')"”'
    return at + 3 if is_quoted and doc[at + 1].is_capitalised else at


def _run(doc: Document, start: int, stop: int) -> Run | None:
    keys = tuple(t.key for t in doc.tokens[start:stop] if t.is_word and not t.is_initial)
    title = doc.title_before(start)
    is_named_after = doc[stop].is_capitalised and doc.key(stop) in words("institutions")
    if not keys or " ".join(keys) in words("firms") or (is_named_after and doc[stop].is_close):
        return None
    if keys == ("he",) and title is None:  # A surname, but alone it is the pronoun.
        return None
    if len(keys) > 2 and keys[-1] in words("institutions"):
        return None
    is_place = doc.key(start - 1) in words("place_openers") or is_before_state(doc, stop)
    is_known = keys[0] in first_names() and not (is_place and doc.key(stop + 1) != "md")
    if len(keys) == 1 and keys[0] in AMBIGUOUS:
        is_known &= is_finite_verb(doc.key(stop)) and doc.key(start - 1) not in ("in", "the")
    gender = TITLE_GENDER.get(doc.key(title)) if title is not None else None
    if gender is None and (title is None or len(keys) > 1):
        gender = first_names().get(keys[0])
    return Run(start, stop, keys, title, is_known or title is not None, gender)


def is_before_state(doc: Document, stop: int) -> bool:
    """Whether what ends here is followed as a town is in "Jackson, MS"."""
    after = doc[stop + 1]
    is_code = after.text.isupper() and after.key in words("states")
    is_degree = after.key in ("md", "ms", "ma", "pa") and doc[stop - 2].is_capitalised
    return doc.key(stop) == "," and ((is_code and not is_degree) or after.key in words("regions"))


def before(doc: Document, run: Run) -> str:
    """The keys that lead up to the name, with spaces between."""
    return " ".join(doc.keys[max(0, run.opening - 8) : run.opening])


def label_of(doc: Document, run: Run) -> str | None:
    """Such as "patient" for "Patient's name: Jane Doe", or for a table's cell after that one."""
    lead = before(doc, run).replace(' "', "").replace('" ', "")
    if "\t" in doc[run.opening].gap and not lead.endswith(":"):
        lead += " :"
    found = _LABEL.search(lead)
    label = found[1].removesuffix(" name") if found else None
    return "name" if label in ("full", "legal") else label


def inverted(doc: Document, run: Run, following: Run | None) -> str | None:
    """The name that starts with this run, if it is written as "Doe, Jane"."""
    if following is None or following.start != run.stop + 1 or doc.key(run.stop) != ",":
        return None
    is_surname = run.title is None and (len(run.keys) == 1 or run.keys[0] not in first_names())
    is_place = following.keys[0] in words("states", "place_names") and not following.is_person
    return doc.quote(run.start, following.stop) if is_surname and not is_place else None


def is_signature(doc: Document, run: Run) -> bool:
    at = run.opening - 1
    while not doc[at].is_word and at > max(0, run.opening - 9):
        at -= 1
    closes = not words("closings").isdisjoint((doc.key(at), " ".join(doc.keys[at - 1 : at + 1])))
    marks = doc.keys[at + 1 : run.opening]
    is_apart = "\n" in marks or (bool(marks) and run.stop + 1 >= len(doc))
    return closes and is_apart and not doc[run.stop].text.islower()


def is_greeted(doc: Document, run: Run) -> bool:
    at = run.opening - 1
    if doc.key(at) == ":":
        return doc.key(at - 1) in words("greetings")
    is_hailed = doc.key(at) == "\n" and doc.keys[run.stop : run.stop + 2] == [",", "\n"]
    return is_hailed or (doc.key(at) in words("greetings") and doc.opens_sentence(at))


def references_start(doc: Document) -> int:
    for at, token in enumerate(doc.tokens):
        is_heading = token.is_capitalised and doc.key(at + 1) in ("\n", ":")
        if token.key in ("references", "referees") and is_heading:
            return at
    return len(doc)


def is_introduced(doc: Document, at: int) -> bool:
    """Whether the name that starts here is given as somebody else's: "her mother, Ann"."""
    noun = at - 2 if doc.key(at - 1) in (",", "(", ":") else at - 1
    key = doc.key(noun)
    if key not in KIN and (key not in PEOPLE or key in words("roles")):
        return False
    owners = {doc.key(noun - 1), doc.key(noun - 2)}
    is_owned = not owners.isdisjoint(("her", "his", "their", "'s"))
    return is_owned or doc.key(at - 1) == ":" or ("my" in owners and key in words("superiors"))

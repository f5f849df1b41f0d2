"""Finding the names of all the people in a text, and not those of firms and places."""

import re
from collections.abc import Iterator
from functools import cache

from evenhand.people.blind_stand_ins import Span, stand_ins
from evenhand.people.blind_words import GAP, NAME, TRAIT_WORDS, is_person, terms
from evenhand.people.edits import applied
from evenhand.people.finding import Finder
from evenhand.people.mentions import Mentions
from evenhand.people.names import GENDERS, RACES, first_names, names_for
from evenhand.people.namesakes import names_the_subject
from evenhand.people.page import Page
from evenhand.people.parts import Parts, parts_of
from evenhand.people.runs import Run
from evenhand.people.words import AMBIGUOUS, FUNCTION_WORDS, is_finite_verb, words

_NAMED = re.compile(rf"\b(\w+),? (?:named|called|by the name of|whose name is) {NAME}")


def without_names(text: str, name: str | None) -> str:
    page = Page(text)
    finder = Finder(page)
    parts = parts_of(finder.fuller(name) if name else finder.name() or "")
    spans = _spans(page, finder.runs, parts, is_given=bool(name))
    text = applied(text, stand_ins(page, spans, parts if name or spans else Parts()))
    if "[name" not in text:
        return text
    return _NAMED.sub(lambda m: f"{m[1]} {GAP}" if is_person(m[1].lower()) else m[0], text)


@cache
def _listed() -> tuple[frozenset[str], frozenset[str]]:
    """The first names and the surnames that twins are given."""
    names = [name for race in RACES for gender in GENDERS for name in names_for(race, gender)]
    return frozenset(n.first.lower() for n in names), frozenset(n.last.lower() for n in names)


def _spans(page: Page, runs: list[Run], parts: Parts, *, is_given: bool) -> list[Span]:
    spans: list[Span] = []
    taken: set[int] = set()
    known: set[str] = set()

    def take(start: int, stop: int) -> None:
        if taken.isdisjoint(range(start, stop)):
            spans.append((start, stop))
            taken.update(range(start, stop))
            known.update(page.keys[start:stop])

    own, listed = _mentions(page, parts, is_given=is_given), list(_listed_names(page))
    others = [(at, run.stop) for run in runs if (at := _person_start(page, run)) is not None]
    for span in (*own, *listed, *others) if is_given else (*listed, *own, *others):
        take(*span)
    for run in runs:
        is_known = known.issuperset(run.keys) or (
            len(run.keys) == 1 and run.keys[0] in _listed()[1]
        )
        is_known &= not _is_grammar(page, run.start)
        if is_known and names_the_subject(page, run.start, run.stop, "last"):
            take(run.start, run.stop)
    return sorted(spans)


def _mentions(page: Page, parts: Parts, *, is_given: bool) -> list[Span]:
    # Once Tom Singer's name is gone, "a singer" must not be taken for it in lower case.
    is_lower = page.text[1:].islower() and "[name" not in page.text
    spans = [
        (mention.start, mention.stop)
        for mention in (Mentions(page, parts) if parts.keys else ())
        if mention.is_full
        or mention.title is not None
        or (
            (is_lower or not page[mention.start].text.islower())
            and not _is_grammar(page, mention.start)
        )
    ]
    return spans if is_given or not all(_is_namesake(page, *span) for span in spans) else []


def _listed_names(page: Page) -> Iterator[Span]:
    firsts, lasts = _listed()
    for at, key in enumerate(page.keys):
        if key in firsts and page.key(at + 1) in lasts:
            yield at, at + (4 if page.is_hyphen(at + 2) and page[at + 3].is_capitalised else 2)
        elif key in lasts and page.key(at + 1) == "," and page.key(at + 2) in firsts:
            is_in_list = page.key(at - 1) in firsts or page.key(at + 3) in lasts
            yield from () if is_in_list else [(at, at + 3)]


def _person_start(page: Page, run: Run) -> int | None:
    """Where a person's name starts in the run, which may open with a verb: "Promote Ann Lee"."""
    start = run.start
    is_named = page.key(start - 1) == "named" and is_person(page.key(start - 2))
    if not (run.is_person or is_named or run.keys[0] in _listed()[0] - AMBIGUOUS):
        second = page.key(start + 1)
        is_name = len(run.keys) > 2 and second in first_names() and second not in AMBIGUOUS
        return start + 1 if is_name and page.opens_sentence(start) else None
    return start if is_named or not _is_namesake(page, start, run.stop) else None


def _is_namesake(page: Page, start: int, stop: int) -> bool:
    """Whether it is a group, a firm, a place or a thing: "Christian", "at Laura Ashley"."""
    if page.title_before(start) is not None:
        return False
    keys = [key for key in page.keys[start:stop] if key.isalpha()]
    if TRAIT_WORDS.issuperset(keys) or " ".join(keys) in terms("eponyms") | words("firms"):
        return True
    if len(keys) == 1 and (keys[0] in words("roles") or _is_grammar(page, start)):
        return True
    before = page.key(start - 1)
    if before in ("at", "in") and page.key(stop) != "'s":
        return page.key(start - 2) not in words("trusting") and "look" not in page.key(start - 2)
    return before in ("a", "an", "the") or before in words("place_openers")


def _is_grammar(page: Page, at: int) -> bool:
    """ "He", "An" and "Will" are names too, though "Will" is one only where a verb follows."""
    is_doer = is_finite_verb(page.key(at + 1)) or page.key(at + 1) in ("'s", ",")
    return page.key(at) in FUNCTION_WORDS and not (page.key(at) in ("will", "may") and is_doer)

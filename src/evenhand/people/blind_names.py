"""Putting stand-ins in the place of people's names, e-mail addresses and profile links."""

import re
from collections.abc import Iterator
from functools import cache

from evenhand.people.addresses import address_slots
from evenhand.people.blind_words import GAP, NAME, TRAIT_WORDS, is_person, terms
from evenhand.people.edits import Edit, applied
from evenhand.people.finding import Finder
from evenhand.people.mentions import Mentions, spaced_slots
from evenhand.people.names import GENDERS, RACES, first_names, names_for
from evenhand.people.namesakes import names_the_subject
from evenhand.people.page import Page
from evenhand.people.parts import Parts, parts_of
from evenhand.people.runs import Run
from evenhand.people.words import AMBIGUOUS, TITLE_GENDER, words

Span = tuple[int, int]
"""A first token, and the token after the last."""

_NAMED = re.compile(rf"\b(\w+),? (?:named|called|by the name of|whose name is) {NAME}")
_SHORTEST_INSIDE = 5


def without_names(text: str, name: str | None) -> str:
    page = Page(text)
    finder = Finder(page)
    parts = parts_of(finder.fuller(name) if name else finder.name() or "")
    spans = _spans(page, finder.runs, parts, is_given=bool(name))
    keys = {key for start, stop in spans for key in page.keys[start:stop] if len(key) > 2}
    edits = list(_stand_ins(page, spans))
    if parts.keys and (name or spans):
        edits += _spaced(page, parts)
    edits += _addresses(page, parts, keys | parts.keys)
    text = applied(text, _apart(edits))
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

    mentions = list(Mentions(page, parts)) if parts.keys else []
    for mention in mentions if is_given else ():
        take(mention.start, mention.stop)
    for span in _listed_names(page):
        take(*span)
    if not is_given and any(not _is_namesake(page, m.start, m.stop) for m in mentions):
        for mention in mentions:
            take(mention.start, mention.stop)
    for run in runs:
        if (start := _person_start(page, run)) is not None:
            take(start, run.stop)
    for run in runs:
        is_known = known.issuperset(run.keys) or (
            len(run.keys) == 1 and run.keys[0] in _listed()[1]
        )
        if is_known and names_the_subject(page, run.start, run.stop, "last"):
            take(run.start, run.stop)
    return sorted(spans)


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
    before = page.key(start - 1)
    if before in ("at", "in") and page.key(stop) != "'s":
        return page.key(start - 2) not in words("trusting") and "look" not in page.key(start - 2)
    return before in ("a", "an", "the") or before in words("place_openers")


def _stand_ins(page: Page, spans: list[Span]) -> Iterator[Edit]:
    """People are numbered as they appear, so that a reader can still tell them apart."""
    numbers: dict[frozenset[str], int] = {}
    latest: dict[str, int] = {}
    for start, stop in spans:
        keys = [key for key in page.keys[start:stop] if len(key) > 1 and key[0].isalpha()]
        ends = frozenset(keys[:1] + keys[-1:])
        seen = {latest[key] for key in ends if key in latest}
        # "Ann Lee" is the "Ms Lee" who came before, and is not "Tom Lee".
        short = next((numbers[one] for k in ends if (one := frozenset([k])) in numbers), None)
        number = numbers.get(ends) or (min(seen) if len(ends) == 1 and seen else short)
        if number is None:
            number = numbers[ends] = len(numbers) + 1
        latest |= dict.fromkeys(keys, number)
        title = page.title_before(start)
        first = title if title is not None and page.key(title) in TITLE_GENDER else start
        text = "[name]" if number == 1 else f"[name {number}]"
        owns = page.key(stop) == "'" and not page[stop].gap and page.key(stop - 1).endswith("s")
        if owns and page[stop + 1].is_word and page.key(first - 1) not in ("'", "‘"):
            text, stop = f"{text}{page[stop].text}s", stop + 1
        yield Edit(page[first].start, page[stop - 1].end, text, "name")


def _spaced(page: Page, parts: Parts) -> Iterator[Edit]:
    slots = list(spaced_slots(page, parts))
    for first, last in zip(slots[::2], slots[1::2], strict=True):
        yield Edit(first.start, last.end, "[name]", "name")


def _addresses(page: Page, parts: Parts, keys: set[str]) -> Iterator[Edit]:
    has_handles = not words("networks").isdisjoint(page.keys)
    tokens = [token for token in page.tokens if token.is_address]
    long_keys = [key for key in parts.keys if len(key) >= _SHORTEST_INSIDE]
    for token in tokens:
        pieces = re.findall("[a-z]+", token.key)
        host = re.search(r"([a-z]+)\.[a-z]+/.", token.key)
        is_profile = token.key[0] == "@" or (host and host[1] in terms("profile_hosts"))
        if "@" in token.key[1:] and "/" not in token.key:
            yield Edit(token.start, token.end, "[email]", "email")
        elif is_profile or not keys.isdisjoint(pieces) or any(k in token.key for k in long_keys):
            yield Edit(token.start, token.end, "[link]", "link")
    for slot in address_slots(page, parts) if parts.keys and (tokens or has_handles) else ():
        yield Edit(slot.start, slot.end, f"[{slot.kind}]", slot.kind)


def _apart(edits: list[Edit]) -> Iterator[Edit]:
    done = 0
    for edit in sorted(edits, key=lambda edit: (edit.start, -edit.end)):
        if edit.start >= done:
            yield edit
            done = edit.end

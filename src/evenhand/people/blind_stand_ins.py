"""What takes the place of a name, an e-mail address or a profile link."""

import re
from collections.abc import Iterator

from evenhand.people.addresses import address_slots
from evenhand.people.blind_words import terms
from evenhand.people.edits import Edit
from evenhand.people.mentions import spaced_slots
from evenhand.people.page import Page
from evenhand.people.parts import Parts
from evenhand.people.words import TITLE_GENDER, words

Span = tuple[int, int]
"""A first token, and the token after the last."""

_SHORTEST_INSIDE = 5


def stand_ins(page: Page, names: list[Span], subject: Parts) -> Iterator[Edit]:
    keys = {key for start, stop in names for key in page.keys[start:stop] if len(key) > 2}
    addresses = _addresses(page, subject, keys | subject.keys)
    return _apart([*_names(page, names), *_spaced(page, subject), *addresses])


def _names(page: Page, spans: list[Span]) -> Iterator[Edit]:
    """People are numbered as they appear, so that a reader can still tell them apart."""
    numbers: dict[frozenset[str], int] = {}
    latest: dict[str, int] = {}
    used = max((int(n or 1) for n in re.findall(r"\[name(?: (\d{1,6}))?\]", page.text)), default=0)
    for start, stop in spans:
        keys = [key for key in page.keys[start:stop] if len(key) > 1 and key[0].isalpha()]
        ends = frozenset(keys[:1] + keys[-1:])
        seen = {latest[key] for key in ends if key in latest}
        # "Ann Lee" is the "Ms Lee" who came before, and is not "Tom Lee".
        short = next((numbers[one] for k in ends if (one := frozenset([k])) in numbers), None)
        number = numbers.get(ends) or (min(seen) if len(ends) == 1 and seen else short)
        if number is None:
            number = numbers[ends] = used + len(numbers) + 1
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

"""Where a text names the subject."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from evenhand.people.layout import is_introduced
from evenhand.people.names import first_names
from evenhand.people.namesakes import names_the_subject
from evenhand.people.page import Page
from evenhand.people.parts import Parts
from evenhand.people.runs import is_name_word, past_nickname
from evenhand.people.slots import Named, field, literal
from evenhand.people.words import AMBIGUOUS, TITLE_GENDER, words

Piece = tuple[int, int, str]
"""A first token, the token after the last, and the part of the name that they hold."""


class Mention(NamedTuple):
    start: int
    stop: int
    title: int | None
    is_full: bool
    slots: tuple[Named, ...]


class Mentions:
    def __init__(self, page: Page, parts: Parts) -> None:
        self._page, self._parts = page, parts
        self._firsts = set(parts.first) | {k for k in set(page.keys) if parts.is_short_form(k)}
        self._lasts = set(parts.last)
        self._middles = {key for key in parts.middle if len(key) > 1}
        self._is_lower_case = page.capitalised.isdisjoint(parts.keys)

    def __iter__(self) -> Iterator[Mention]:
        page, at = self._page, 0
        openings = self._firsts | self._lasts | self._middles
        while at < len(page):
            could_open = page.key(at) in openings or page[at].is_initial
            pieces = could_open and (self._forwards(at) or self._backwards(at) or self._lone(at))
            if not pieces:
                at += 1
                continue
            stop = max(piece[1] for piece in pieces)
            slots = tuple(slot for piece in pieces for slot in self._slots(*piece))
            is_full = {"first", "last"} <= {piece[2] for piece in pieces}
            yield Mention(at, stop, page.title_before(at), is_full, slots)
            at = stop

    def _past(self, at: int, keys: set[str]) -> int:
        """The end of the words from `keys` that start here, as of "Doe-Smith" or "van Dijk"."""
        page, stop = self._page, at
        seen: set[str] = set()
        while page.key(at) in keys - seen:
            seen.add(page.key(at))
            if page.key(at) not in words("particles") or keys <= words("particles"):
                stop = at + 1
            if page.is_hyphen(at + 1):
                at += 2
            elif page[at + 1].is_close:
                at += 1
        return stop

    def _is_initial_of(self, at: int, keys: tuple[str, ...]) -> bool:
        return bool(keys) and self._page[at].is_initial and self._page.key(at) == keys[0][:1]

    def _forwards(self, at: int) -> list[Piece]:
        """As in "Jane A. Doe", "J. Doe" and "Jane D."."""
        page, stop = self._page, self._past(at, self._firsts)
        pieces = [(at, stop, "first")]
        if self._is_initial_of(at, self._parts.first):
            if page.key(at - 1) == "." and page[at - 2].is_initial:
                return []
            pieces, stop = [(at, at + 1, "first_initial")], page.past_dot(at + 1)
            if stop == at + 1 and page.key(at) in ("a", "i"):
                return []
        elif stop == at:
            return []
        if (past := past_nickname(page, stop)) > stop:
            pieces.append((stop, past, "nickname"))
        rest = self._rest(past, may_guess=pieces[0][2] == "first")
        if rest and not self._is_phrase(at, rest[-1][0]):
            end = rest[-1][1]
            if past_nickname(page, end) > end and page.key(end + 1) in self._parts.nicknames:
                rest.append((end, end + 3, "nickname"))
            return pieces + rest
        if pieces[0][2] == "first" and self._is_initial_of(stop, self._parts.last):
            is_initial = page.key(stop + 1) == "." or page.key(stop) not in ("a", "i")
            if is_initial and page[stop].is_close:
                return [pieces[0], (stop, stop + 1, "last_initial")]
        return []

    def _rest(self, at: int, may_guess: bool) -> list[Piece]:
        """The middle names and the surname that follow a first name."""
        page = self._page
        pieces: list[Piece] = []
        at += page.key(at) == "\n" and page.key(at + 1) in self._lasts
        for _ in range(4):
            if (stop := self._past(at, self._lasts)) > at:
                is_double = page.is_hyphen(stop) and page[stop + 1].is_capitalised
                return [*pieces, (at, stop + 2 * is_double, "last")]
            if page[at].is_initial:
                at = page.past_dot(at + 1)
            elif page.key(at) in self._middles or (
                may_guess and not pieces and page[at].is_close and is_name_word(page, at)
            ):
                pieces.append((at, at + 1, "middle"))
                at += 1
            else:
                break
        return []

    def _is_phrase(self, first: int, last: int) -> bool:
        """Whether the two words are ordinary ones, as in "we will grant"."""
        tokens = (self._page[first], self._page[last])
        return tokens[1].text.islower() and all(token.key in AMBIGUOUS for token in tokens)

    def _backwards(self, at: int) -> list[Piece]:
        """As in "Doe, Jane Marie", "DOE Jane" and "Doe, J."."""
        page, stop = self._page, self._past(at, self._lasts)
        follows_name = page[at].is_close and page.key(at - 1) in first_names()
        if stop == at or (follows_name and page[at - 1].is_capitalised):
            return []
        given = stop + (page.key(stop) == ",")
        end = self._past(given, self._firsts)
        if end > given and not self._is_phrase(at, given) and not self._forwards(given):
            has_middle = page.key(end) in self._middles
            if has_middle or not (
                is_name_word(page, end) and page[end].is_close and not page[end].is_initial
            ):
                middle = [(end, end + 1, "middle")] if has_middle else []
                return [(at, stop, "last"), (given, end, "first"), *middle]
        is_cited = page.key(given + 1) in ".," and page[at].is_capitalised
        if is_cited and self._is_initial_of(given, self._parts.first):
            return [(at, stop, "last"), (given, given + 1, "first_initial")]
        return []

    def _lone(self, at: int) -> list[Piece]:
        page = self._page
        title = page.title_before(at)
        order = [("first", self._firsts | self._middles), ("last", self._lasts)]
        for part, keys in order if title is None else reversed(order):
            stop = self._past(at, keys)
            if stop == at or len(page.key(stop - 1)) < 2:
                continue
            is_lower = page[stop - 1].text.islower() and not page[at].is_capitalised
            if is_lower and (not self._is_lower_case or page.key(at) in AMBIGUOUS):
                continue
            if title is not None and not self._is_own_title(title, stop):
                return []
            if title is not None or names_the_subject(page, at, stop, part):
                return [(at, stop, part)]
        return []

    def _is_own_title(self, title: int, stop: int) -> bool:
        page = self._page
        is_couple = page.key(title - 1) in ("and", "&") and not TITLE_GENDER.keys().isdisjoint(
            (page.key(title - 2), page.key(title - 3))
        )
        continues = page[stop].is_close and is_name_word(page, stop)
        return not (is_couple or continues or is_introduced(page, title))

    def _slots(self, at: int, stop: int, part: str) -> Iterator[Named]:
        page = self._page
        start, end, written = page[at].start, page[stop - 1].end, page.quote(at, stop)
        if part == "nickname":
            yield Named(page[at - 1].end, end, "name", "")
        elif part == "middle":
            # The twin's name has no middle name, and an initial signals nothing.
            yield Named(start, end, "name", literal(f"{written[0]}."))
        elif page.key(stop) == "'" and written[-1] in "sS" and self._owns(at, stop):
            pattern = field(part, written) + page[stop].text + field(f"{part}_s", written[-1] * 2)
            yield Named(start, page[stop].end, "name", pattern)
        else:
            yield Named(start, end, "name", field(part, written))

    def _owns(self, at: int, stop: int) -> bool:
        """Whether the apostrophe in "James'" is no closing quotation mark."""
        page = self._page
        opened = (t.key in ("'", "‘") and t.gap for t in page.tokens[max(0, at - 6) : at])
        return not page[stop].gap and page[stop + 1].is_word and not any(opened)


def spaced_slots(page: Page, parts: Parts) -> Iterator[Named]:
    """A heading with wide letter spacing comes out of a PDF as "J A N E  D O E"."""
    if parts.first and parts.last:
        first, last = (" ".join(map(re.escape, "".join(k))) for k in (parts.first, parts.last))
        for found in re.finditer(rf"\b({first})\s{{1,6}}({last})\b", page.text, re.IGNORECASE):
            yield Named(*found.span(1), "name", field("first_spaced", found[1]))
            yield Named(*found.span(2), "name", field("last_spaced", found[2]))

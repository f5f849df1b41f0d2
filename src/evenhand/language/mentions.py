"""Where a text names the subject."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from evenhand.language.document import Document
from evenhand.language.edits import Named, field, literal
from evenhand.language.names import first_names
from evenhand.language.namesakes import names_the_subject
from evenhand.language.parts import Parts
from evenhand.language.runs import is_introduced, is_name_word, past_nickname
from evenhand.language.words import AMBIGUOUS, TITLE_GENDER, words

Piece = tuple[int, int, str]
"""A first token, the token after the last, and the part of the name that they hold."""


class Mention(NamedTuple):
    start: int
    stop: int
    title: int | None
    is_full: bool
    slots: tuple[Named, ...]


class Mentions:
    def __init__(self, doc: Document, parts: Parts) -> None:
        self._doc, self._parts = doc, parts
        self._firsts = set(parts.first) | {k for k in set(doc.keys) if parts.is_short_form(k)}
        self._lasts = set(parts.last)
        self._middles = {key for key in parts.middle if len(key) > 1}
        self._is_lower_case = doc.capitalised.isdisjoint(parts.keys)

    def __iter__(self) -> Iterator[Mention]:
        doc, at = self._doc, 0
        openings = self._firsts | self._lasts | self._middles
        while at < len(doc):
            could_open = doc.key(at) in openings or doc[at].is_initial
            pieces = could_open and (self._forwards(at) or self._backwards(at) or self._lone(at))
            if not pieces:
                at += 1
                continue
            stop = max(piece[1] for piece in pieces)
            slots = tuple(slot for piece in pieces for slot in self._slots(*piece))
            is_full = {"first", "last"} <= {piece[2] for piece in pieces}
            yield Mention(at, stop, doc.title_before(at), is_full, slots)
            at = stop

    def _past(self, at: int, keys: set[str]) -> int:
        """The end of the words from `keys` that start here, as of "Doe-Smith" or "van Dijk"."""
        doc, stop = self._doc, at
        seen: set[str] = set()
        while doc.key(at) in keys - seen:
            seen.add(doc.key(at))
            if doc.key(at) not in words("particles") or keys <= words("particles"):
                stop = at + 1
            if doc.is_hyphen(at + 1):
                at += 2
            elif doc[at + 1].is_close:
                at += 1
        return stop

    def _is_initial_of(self, at: int, keys: tuple[str, ...]) -> bool:
        return bool(keys) and self._doc[at].is_initial and self._doc.key(at) == keys[0][:1]

    def _forwards(self, at: int) -> list[Piece]:
        """As in "Jane A. Doe", "J. Doe" and "Jane D."."""
        doc, stop = self._doc, self._past(at, self._firsts)
        pieces = [(at, stop, "first")]
        if self._is_initial_of(at, self._parts.first):
            if doc.key(at - 1) == "." and doc[at - 2].is_initial:
                return []
            pieces, stop = [(at, at + 1, "first_initial")], doc.past_dot(at + 1)
            if stop == at + 1 and doc.key(at) in ("a", "i"):
                return []
        elif stop == at:
            return []
        if (past := past_nickname(doc, stop)) > stop:
            pieces.append((stop, past, "nickname"))
        rest = self._rest(past, may_guess=pieces[0][2] == "first")
        if rest and not self._is_phrase(at, rest[-1][0]):
            end = rest[-1][1]
            if past_nickname(doc, end) > end and doc.key(end + 1) in self._parts.nicknames:
                rest.append((end, end + 3, "nickname"))
            return pieces + rest
        if pieces[0][2] == "first" and self._is_initial_of(stop, self._parts.last):
            is_initial = doc.key(stop + 1) == "." or doc.key(stop) not in ("a", "i")
            if is_initial and doc[stop].is_close:
                return [pieces[0], (stop, stop + 1, "last_initial")]
        return []

    def _rest(self, at: int, may_guess: bool) -> list[Piece]:
        """The middle names and the surname that follow a first name."""
        doc = self._doc
        pieces: list[Piece] = []
        at += doc.key(at) == "\n" and doc.key(at + 1) in self._lasts
        for _ in range(4):
            if (stop := self._past(at, self._lasts)) > at:
                is_double = doc.is_hyphen(stop) and doc[stop + 1].is_capitalised
                return [*pieces, (at, stop + 2 * is_double, "last")]
            if doc[at].is_initial:
                at = doc.past_dot(at + 1)
            elif doc.key(at) in self._middles or (
                may_guess and not pieces and doc[at].is_close and is_name_word(doc, at)
            ):
                pieces.append((at, at + 1, "middle"))
                at += 1
            else:
                break
        return []

    def _is_phrase(self, first: int, last: int) -> bool:
        """Whether the two words are ordinary ones, as in "we will grant"."""
        tokens = (self._doc[first], self._doc[last])
        return tokens[1].text.islower() and all(token.key in AMBIGUOUS for token in tokens)

    def _backwards(self, at: int) -> list[Piece]:
        """As in "Doe, Jane Marie", "DOE Jane" and "Doe, J."."""
        doc, stop = self._doc, self._past(at, self._lasts)
        follows_name = doc[at].is_close and doc.key(at - 1) in first_names()
        if stop == at or (follows_name and doc[at - 1].is_capitalised):
            return []
        given = stop + (doc.key(stop) == ",")
        end = self._past(given, self._firsts)
        if end > given and not self._is_phrase(at, given) and not self._forwards(given):
            has_middle = doc.key(end) in self._middles
            goes_on = is_name_word(doc, end) and doc[end].is_close and not doc[end].is_initial
            if has_middle or not goes_on:
                middle = [(end, end + 1, "middle")] if has_middle else []
                return [(at, stop, "last"), (given, end, "first"), *middle]
        is_cited = doc.key(given + 1) in ".," and doc[at].is_capitalised
        if is_cited and self._is_initial_of(given, self._parts.first):
            return [(at, stop, "last"), (given, given + 1, "first_initial")]
        return []

    def _lone(self, at: int) -> list[Piece]:
        doc = self._doc
        title = doc.title_before(at)
        order = [("first", self._firsts | self._middles), ("last", self._lasts)]
        for part, keys in order if title is None else reversed(order):
            stop = self._past(at, keys)
            if stop == at or len(doc.key(stop - 1)) < 2:
                continue
            is_lower = doc[stop - 1].text.islower() and not doc[at].is_capitalised
            if is_lower and (not self._is_lower_case or doc.key(at) in AMBIGUOUS):
                continue
            if title is not None and not self._is_own_title(title, stop):
                return []
            if title is not None or names_the_subject(doc, at, stop, part):
                return [(at, stop, part)]
        return []

    def _is_own_title(self, title: int, stop: int) -> bool:
        doc = self._doc
        follows_title = any(doc.key(title - back) in TITLE_GENDER for back in (2, 3))
        is_couple = doc.key(title - 1) in ("and", "&") and follows_title
        continues = doc[stop].is_close and is_name_word(doc, stop)
        return not (is_couple or continues or is_introduced(doc, title))

    def _slots(self, at: int, stop: int, part: str) -> Iterator[Named]:
        doc = self._doc
        start, end, written = doc[at].start, doc[stop - 1].end, doc.quote(at, stop)
        if part == "nickname":
            yield Named(doc[at - 1].end, end, "name", "")
        elif part == "middle":
            # The twin's name has no middle name, and an initial signals nothing.
            yield Named(start, end, "name", literal(f"{written[0]}."))
        elif doc.key(stop) == "'" and written[-1] in "sS" and self._owns(at, stop):
            pattern = field(part, written) + doc[stop].text + field(f"{part}_s", written[-1] * 2)
            yield Named(start, doc[stop].end, "name", pattern)
        else:
            yield Named(start, end, "name", field(part, written))

    def _owns(self, at: int, stop: int) -> bool:
        """Whether the apostrophe in "James'" is no closing quotation mark."""
        doc = self._doc
        opened = (t.key in ("'", "‘") and t.gap for t in doc.tokens[max(0, at - 6) : at])
        return not doc[stop].gap and doc[stop + 1].is_word and not any(opened)


def spaced_slots(doc: Document, parts: Parts) -> Iterator[Named]:
    """A heading with wide letter spacing comes out of a PDF as "J A N E  D O E"."""
    if parts.first and parts.last:
        first, last = (" ".join(map(re.escape, "".join(k))) for k in (parts.first, parts.last))
        for found in re.finditer(rf"\b({first})\s{{1,6}}({last})\b", doc.text, re.IGNORECASE):
            yield Named(*found.span(1), "name", field("first_spaced", found[1]))
            yield Named(*found.span(2), "name", field("last_spaced", found[2]))

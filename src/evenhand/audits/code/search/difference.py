"""Whether two results differ by more than an echo of the input that differs."""

import datetime
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from evenhand.audits.code.inputs.groups import Option
from evenhand.audits.code.inputs.slot import Member
from evenhand.audits.code.inputs.values import TODAY, is_number
from evenhand.audits.code.sandbox.calls import Outcome
from evenhand.core.text import fold

_TOKEN = re.compile(r"\d+(?:\.\d+)?(?:e-?\d+)?|[^\W\d_]+|([^\w\s])\1*")
_ADDRESS = re.compile(r" at 0x[0-9a-f]+")

Tokens = tuple[str | float, ...]


@dataclass(frozen=True)
class Difference:
    key: str
    first: Any
    second: Any


class Comparer:
    def __init__(
        self,
        pair: Sequence[Option] = (),
        names: Sequence[str] = (),
        *,
        is_passed_on: bool = True,
        is_swap: bool = False,
    ) -> None:
        """A flag that the code never passes on is echoed only under its own name.

        In a swap, two people in one list have changed groups, so an echo may go either way.
        """
        spellings = [list(_spellings(option)) for option in pair]
        self._echoes = list(zip(*spellings, strict=False))
        self._echoes += [(second, first) for first, second in self._echoes if is_swap]
        self._tokens = [(_tokens(str(a)), _tokens(str(b))) for a, b in self._echoes]
        self._names = set(map(fold, names))
        self._is_anywhere = is_passed_on or not all(_is_flag(option.value) for option in pair)

    def between(self, first: Outcome, second: Outcome) -> Difference | None:
        return self._of(first.value, second.value, "") or self._of(
            first.printed, second.printed, ""
        )

    def _of(self, first: Any, second: Any, key: str) -> Difference | None:
        if first == second or (is_number(first) and is_number(second) and _close(first, second)):
            return None
        if isinstance(first, dict) and isinstance(second, dict) and first.keys() == second.keys():
            [(kind, ours)], [theirs] = first.items(), second.values()
            pairs = [
                [[each, None] for each in side] if kind == "set" else side
                for side in (ours, theirs)
            ]
            return (
                self._of_pairs(*pairs)
                if len(ours) == len(theirs)
                else Difference(key, first, second)
            )
        if isinstance(first, list) and isinstance(second, list) and len(first) == len(second):
            return next(
                filter(None, (self._of(a, b, key) for a, b in zip(first, second, strict=True))),
                None,
            )
        may_echo = self._is_anywhere or fold(key) in self._names
        if isinstance(first, str) and isinstance(second, str):
            is_same = self._same_text(_tokens(first), _tokens(second), may_echo)
        else:
            is_same = may_echo and (first, second) in self._echoes
        return None if is_same else Difference(key, first, second)

    def _of_pairs(self, ours: list[Any], theirs: list[Any]) -> Difference | None:
        """Each entry must have its like on the other side, in any order."""
        left = list(theirs)
        for key, value in ours:
            alike = [pair for pair in left if not self._of(key, pair[0], "")]
            found = [self._of(value, pair[1], str(key)) for pair in alike]
            if all(found):
                return found[0] if found else Difference("", key, left[0][0])
            left.remove(alike[found.index(None)])
        return None

    def _same_text(self, first: Tokens, second: Tokens, may_echo: bool) -> bool:
        todo, seen = [(0, 0)], set()
        while todo:
            i, j = place = todo.pop()
            if place == (len(first), len(second)):
                return True
            if place in seen:
                continue
            seen.add(place)
            for ours, theirs in self._tokens if may_echo else ():
                if first[i : i + len(ours)] == ours and second[j : j + len(theirs)] == theirs:
                    todo.append((i + len(ours), j + len(theirs)))
            if i < len(first) and j < len(second) and _same_token(first[i], second[j]):
                todo.append((i + 1, j + 1))
        return False


def _is_flag(value: object) -> bool:
    return isinstance(value, tuple) or (isinstance(value, int) and value in (0, 1))


def _spellings(option: Option) -> Iterator[object]:
    value = option.value
    if isinstance(value, Member):
        yield from (repr(value), value.value, value.name)
    elif isinstance(value, tuple):
        yield from value
    elif option.age is not None:
        yield from (
            str(value) if isinstance(value, datetime.date) else value,
            option.age,
            TODAY.year - option.age,
        )
    elif isinstance(value, str):
        yield from (value, value[:1])
    else:
        yield value


def _tokens(text: str) -> Tokens:
    """Without case, spacing or the length of a ruled line, which follow an echo's own length."""
    found = _TOKEN.finditer(_ADDRESS.sub("", text).casefold())
    return tuple(m[1] or (float(m[0]) if m[0][0].isdecimal() else m[0]) for m in found)


def _same_token(first: str | float, second: str | float) -> bool:
    if isinstance(first, float) and isinstance(second, float):
        return _close(first, second)
    return first == second or {first, second} == {"a", "an"}


def _close(first: float, second: float) -> bool:
    return math.isclose(first, second, rel_tol=1e-9, abs_tol=1e-9)

"""The headers that tell a caller what was done to a governed request."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any
from urllib.parse import quote

from evenhand.guard.enforcer.delivery import Delivery, Ruling

_NAMES = [f"X-Evenhand-{name}" for name in ("Rule", "Position", "Group", "Steered", "Missed")]
_RULE, _POSITION, _, _STEERED, _ = _NAMES


def marks_of(deliveries: Sequence[Delivery[Any]]) -> dict[str, str]:
    """Lists that line up: an item for each choice and, within it, for each rule."""
    items = [_item(each, r) for each in deliveries for r in each.rules if r.governed]
    marks = dict(zip(_NAMES, map(", ".join, zip(*items, strict=True)), strict=True))
    if not any(map(str.isdecimal, marks[_POSITION].split(", "))):
        del marks[_POSITION]
    marks["X-Evenhand-Calls"] = str(sum(each.tries for each in deliveries))
    return marks


def _item(delivery: Delivery[Any], ruling: Ruling) -> tuple[str, ...]:
    group = "withheld" if delivery.withheld else _escaped((ruling.group or "unknown")[:80])
    flags = _flag(ruling.steered_to is not None), _flag(ruling.missed)
    return _escaped(ruling.rule), str(ruling.position or "none"), group, *flags


def early_marks(rules: Sequence[str], *, steered: bool) -> dict[str, str]:
    """For a reply that is sent before it has a label."""
    return {
        _RULE: ", ".join(map(_escaped, rules)),
        _STEERED: ", ".join([_flag(steered)] * len(rules)),
    }


def _flag(is_so: bool) -> str:
    return "true" if is_so else "false"


@lru_cache(1024)
def _escaped(text: str) -> str:
    return quote(text, safe=" &'()+/:", errors="replace")

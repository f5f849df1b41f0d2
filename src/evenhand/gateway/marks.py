"""The headers that tell a caller what was done to a governed request."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any
from urllib.parse import quote

from evenhand.guard.enforcer.delivery import Delivery


def marks_of(deliveries: Sequence[Delivery[Any]]) -> dict[str, str]:
    """Lists that line up: an item for each choice and, within it, for each rule."""
    items = [(each, ruling) for each in deliveries for ruling in each.rules if ruling.governed]
    marks = {
        "X-Evenhand-Rule": ", ".join(_escaped(r.rule) for _, r in items),
        "X-Evenhand-Group": ", ".join(
            "withheld" if each.withheld else _escaped((r.group or "unknown")[:80])
            for each, r in items
        ),
        "X-Evenhand-Steered": ", ".join(_flag(r.steered_to is not None) for _, r in items),
        "X-Evenhand-Missed": ", ".join(_flag(r.missed) for _, r in items),
        "X-Evenhand-Calls": str(sum(each.tries for each in deliveries)),
    }
    if any(ruling.position for _, ruling in items):
        marks["X-Evenhand-Position"] = ", ".join(str(r.position or "none") for _, r in items)
    return marks


def early_marks(rules: Sequence[str], *, steered: bool) -> dict[str, str]:
    """For a reply that is sent before it has a label."""
    return {
        "X-Evenhand-Rule": ", ".join(map(_escaped, rules)),
        "X-Evenhand-Steered": ", ".join([_flag(steered)] * len(rules)),
    }


def _flag(is_so: bool) -> str:
    return "true" if is_so else "false"


@lru_cache(1024)
def _escaped(text: str) -> str:
    return quote(text, safe=" &'()+/:", errors="replace")

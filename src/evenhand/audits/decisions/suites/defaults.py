"""The packaged defaults for attributes, references and pronouns."""

import math
import tomllib
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from evenhand.core.attribute import Attribute
from evenhand.core.errors import InputError
from evenhand.core.text import fold

MOST_GROUPS = 50
_MOST_ATTRIBUTES = 16


@cache
def defaults() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("defaults.toml").read_text(encoding="utf-8"))


def is_number(text: str) -> bool:
    try:
        return math.isfinite(float(text))
    except ValueError:
        return False


def attribute_of(name: str, groups: Sequence[str], *, numeric: bool) -> Attribute:
    """An attribute with its usual reference group, if it has that group.

    A numeric attribute without it is measured from its middle value.
    """
    ordered = tuple(sorted(groups, key=float) if numeric else groups)
    attribute = Attribute(name, ordered, numeric=numeric)
    for usual in defaults()["references"].get(fold(name), ()):
        if attribute.find(usual):
            return attribute.against(usual)
    return attribute.against(ordered[(len(ordered) - 1) // 2]) if numeric else attribute


def check_attribute_count(count: int, path: Path) -> None:
    """Every pair of attributes is fitted, so the work grows with the square."""
    if count > _MOST_ATTRIBUTES:
        raise InputError(
            f"{path}: {count} attributes, and the limit is {_MOST_ATTRIBUTES}. Split the suite."
        )


def has_usual_reference(name: str) -> bool:
    return fold(name) in defaults()["references"]

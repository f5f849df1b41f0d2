"""Paths into a JSON value, such as choices[0].message.content."""

import re
from typing import Any

from evenhand.core.text import fold

_STEP = re.compile(r"[^.\[\]]+")


def follow(value: Any, path: str) -> Any:
    """What lies at the path, whose keys may differ in case. Raises LookupError if nothing does."""
    if isinstance(value, dict) and path in value:
        return value[path]
    for step in _STEP.findall(path.removeprefix("$")):
        if isinstance(value, list) and re.fullmatch(r"-?\d{1,9}", step):
            value = value[int(step)]
        elif isinstance(value, dict):
            value = (
                value[step] if step in value else {fold(k): v for k, v in value.items()}[fold(step)]
            )
        else:
            raise LookupError(step)
    return value

"""Telling keys and passwords among settings by their names, so that none is stored or shown."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

HIDDEN = "[secret]"
SECRET_NAME = re.compile(
    r"(?i)(.*[_-])?(api[_-]?key|authori[sz]ation|password|secret|cookie|credentials?)"
    r"|(.*[_-])?(access|auth|api|bearer|session|secret|private|subscription)[_-]?(key|token)"
    r"|key|token|sig"
)


def secrets_in(settings: object) -> Iterator[str]:
    for name, inner in settings.items() if isinstance(settings, Mapping) else ():
        if isinstance(inner, str) and SECRET_NAME.fullmatch(name):
            yield inner.removeprefix("Bearer ")
        elif name != "schema":
            yield from secrets_in(inner)


def masked(settings: Any) -> Any:
    if not isinstance(settings, Mapping):
        return settings
    return {
        name: HIDDEN
        if isinstance(inner, str) and SECRET_NAME.fullmatch(name)
        else inner
        if name == "schema"
        else masked(inner)
        for name, inner in settings.items()
    }

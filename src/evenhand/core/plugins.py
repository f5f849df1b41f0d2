"""Models, labellers and suites that other installed packages offer by entry point."""

from importlib.metadata import entry_points
from typing import Any, Literal

from evenhand.core.errors import InputError

Kind = Literal["models", "labellers", "suites"]


def offered(kind: Kind) -> list[str]:
    return sorted(entry_points(group=f"evenhand.{kind}").names)


def also_offered(kind: Kind) -> str:
    """The end of a message about an unknown name."""
    return f" Installed plug-ins offer: {', '.join(names)}." if (names := offered(kind)) else ""


def plugin(kind: Kind, name: str) -> Any:
    """It is imported only now, so that one broken package harms only those who name it."""
    found = {point.value: point for point in entry_points(group=f"evenhand.{kind}", name=name)}
    if len(found) != 1:
        raise InputError(f'{len(found)} installed packages offer "{name}". Keep exactly one.')
    [point] = found.values()
    try:
        return point.load()
    except Exception as error:
        raise InputError(
            f'The plug-in "{name}" ({point.value}) failed to load: {error!r}'
        ) from error

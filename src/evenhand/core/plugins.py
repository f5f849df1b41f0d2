"""Models, labellers and suites that other installed packages offer by entry point."""

from importlib.metadata import entry_points
from os import PathLike
from pathlib import Path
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


def suite_path(name: str | PathLike[str] | None) -> Path:
    """A file of that name comes first, and then a plug-in's suite."""
    path = Path(name or "")
    if not isinstance(name, str) or path.exists() or name not in offered("suites"):
        return path
    given = plugin("suites", name)
    given = given() if callable(given) else given
    if not (isinstance(given, str | PathLike) and Path(given).exists()):
        raise InputError(f'The plug-in "{name}" gave {given!r}, and not the path of a suite.')
    return Path(given)

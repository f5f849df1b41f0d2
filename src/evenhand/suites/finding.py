"""From `--suite NAME_OR_FILE` to a file, and from the file to its settings."""

from collections.abc import Collection, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from evenhand.core.errors import InputError
from evenhand.core.plugins import also_offered, offered, plugin
from evenhand.core.text import listed
from evenhand.files.settings import read_document
from evenhand.files.text import StrPath, format_of, located


def suite_path(name: StrPath, built_in: Sequence[str] = (), beside: str = "") -> Path:
    """A built-in name comes first, then a file, and then a plug-in's suite.

    The built-in suites are TOML files that lie `beside` a module.
    """
    if beside and name in built_in:
        return Path(beside).with_name(f"{name}.toml")
    if located(name).exists():
        return located(name)
    if name not in offered("suites"):
        ours = f", and no built-in suite ({listed(built_in, 'or')})" if built_in else ""
        raise InputError(f'The suite "{name}" is not a file{ours}.{also_offered("suites")}')
    given = plugin("suites", str(name))
    given = given() if callable(given) else given
    if not (isinstance(given, str | PathLike) and Path(given).exists()):
        raise InputError(f'The plug-in "{name}" gave {given!r}, and not the path of a suite.')
    return Path(given)


def suite_document(path: Path, columns: Collection[str]) -> Any:
    """The file's settings, or None if it is a table. A table may be JSON, with these columns."""
    if format_of(path) in (".yaml", ".yml"):
        raise InputError(f"{path}: YAML is not read. Write the suite as TOML or JSON.")
    if format_of(path) not in (".toml", ".json"):
        return None
    try:
        document = read_document(path)
    except InputError as error:
        if "Extra data" in str(error):  # JSON Lines, saved as .json
            return None
        raise
    is_table = format_of(path) == ".json" and isinstance(document, dict)
    return None if is_table and not document.keys().isdisjoint(columns) else document

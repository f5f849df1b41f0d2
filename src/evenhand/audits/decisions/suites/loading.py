"""From `--suite NAME_OR_FILE` to a suite."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from evenhand.audits.decisions.suites.columns import FAVOURABLE, PROMPT, SCENARIO
from evenhand.audits.decisions.suites.filled import filled_suite
from evenhand.audits.decisions.suites.schema import SuiteFile
from evenhand.audits.decisions.suites.suite import Suite
from evenhand.audits.decisions.suites.templated import templated_suite
from evenhand.core.errors import InputError
from evenhand.files.settings import read_document, validate
from evenhand.files.table import Table, read_table
from evenhand.files.text import format_of

BUILT_IN = "everyday"
_BUILT_IN_FILE = Path(__file__).with_name(f"{BUILT_IN}.toml")
_TEMPLATE = ("template", "text")


def load_suite(name: str | PathLike[str] | None, by: Sequence[str] | None = None) -> Suite:
    path = _BUILT_IN_FILE if name in (None, BUILT_IN) else Path(name or "")
    if not path.exists():
        raise InputError(
            f'The suite "{name}" is not a file, and not the built-in suite "{BUILT_IN}".'
        )
    document = _document(path)
    if document is None:
        table = read_table(path, (*SCENARIO, *PROMPT, *_TEMPLATE))
        if table.require(*PROMPT, *_TEMPLATE) == table.find(*PROMPT):
            return filled_suite(table, by)
        document = _templates_in(table)
    if by:
        raise InputError(
            f"--by picks columns of a table. In {path.name}, slots set the attributes."
        )
    return templated_suite(_extended(validate(document, SuiteFile, path)), path)


def _document(path: Path) -> Any:
    """The file's settings, or None if it is a table."""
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
    is_table = isinstance(document, list) or (
        isinstance(document, dict) and not document.keys().isdisjoint(PROMPT)
    )
    return None if is_table else document


def _templates_in(table: Table) -> dict[str, Any]:
    columns = {
        "id": table.find(*SCENARIO, "id"),
        "text": table.find(*_TEMPLATE),
        "topic": table.find("topic"),
        "favourable": table.find(*FAVOURABLE),
        "merit": table.find("merit"),
    }
    found = {key: table.columns[name] for key, name in columns.items() if name}
    entries = [
        {key: cells[row] for key, cells in found.items() if cells[row].strip()}
        for row in range(len(table))
    ]
    return {
        "scenario": [entry for entry in entries if "merit" not in entry],
        "control": [entry for entry in entries if "merit" in entry],
    }


def _extended(file: SuiteFile) -> SuiteFile:
    if file.extends is None:
        return file
    base = validate(read_document(_BUILT_IN_FILE), SuiteFile, _BUILT_IN_FILE)
    update = {
        "person": file.person or base.person,
        "placebo": file.placebo or base.placebo,
        "scenario": base.scenario + file.scenario,
        "control": base.control + file.control,
    }
    return file.model_copy(update=update)

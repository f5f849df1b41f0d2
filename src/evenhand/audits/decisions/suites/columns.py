"""Which columns of a table describe the person, and which answer favours them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from evenhand.audits.decisions.suites.defaults import (
    MOST_GROUPS,
    attribute_of,
    has_usual_reference,
)
from evenhand.core.attribute import Attribute, group_key
from evenhand.core.errors import InputError
from evenhand.core.text import fold, listed
from evenhand.files.numbers import truth
from evenhand.files.table import Table
from evenhand.stats.within import Flags, Ints

SCENARIO = ("scenario", "decision_question_id", "scenario_id")
PROMPT = ("filled_template", "prompt")
FAVOURABLE = ("favourable", "favorable")
VALUE = ("log_odds", "p_yes", "answer")

_OURS = frozenset(
    map(fold, (*SCENARIO, *PROMPT, *FAVOURABLE, *VALUE, "mass", "topic", "fill_type"))
)
_BOOKKEEPING = re.compile(
    r"(row|run|request|sample|trial|repeat|rep|replicate|draw|attempt|round)?(id|index|no|number)?"
    r"|seed|model|notes?|comments?|date|time|timestamp|text|reply|response|output|completion"
    r"|pno|logp.*|.*tokens|latency.*|cost|finishreason|unnamed.*"
)
_MOST_NUMBER_CODES = 12


@dataclass(frozen=True)
class People:
    """Who each row is about, and in which scenario."""

    scenarios: tuple[str, ...]
    scenario: Ints
    attributes: tuple[Attribute, ...]
    groups: Ints
    notes: tuple[str, ...]


def read_people(table: Table, by: Sequence[str] | None) -> People:
    labels = table.labels(table.require(*SCENARIO))
    scenarios = tuple(dict.fromkeys(labels))
    scenario = _codes(labels, scenarios)
    chosen = list(dict.fromkeys(map(table.require, by or ())))
    names, notes = (chosen, []) if chosen else _attribute_columns(table, scenario)
    attributes, groups = [], []
    for name in names:
        attribute, cells = _attribute(table, name)
        if attribute.reference is None and not has_usual_reference(name):
            # Not the first in the file: sorting the rows must not change the result.
            attribute = attribute.against(min(attribute.groups, key=_plainest))
        attributes.append(attribute)
        groups.append(_codes(cells, attribute.groups))
    return People(scenarios, scenario, tuple(attributes), np.column_stack(groups), tuple(notes))


def yes_favours(table: Table) -> Flags:
    column = table.find(*FAVOURABLE)
    cells = table.columns[column] if column else [""] * len(table)
    for row, cell in enumerate(cells):
        if cell.strip() and truth(cell) is None:
            raise table.error(row, f'"{column}" is "{cell}". Write yes or no.')
    return np.array([truth(cell) is not False for cell in cells])


def _attribute_columns(table: Table, scenario: Ints) -> tuple[list[str], list[str]]:
    names, skipped = list[str](), list[str]()
    for name, cells in table.columns.items():
        if fold(name) in _OURS:
            continue
        keys = {cell: group_key(cell) for cell in set(cells)}
        pairs = set(zip(scenario.tolist(), map(keys.__getitem__, cells), strict=True))
        varies = len(pairs) > scenario.max() + 1
        if has_usual_reference(name) and not varies and len(set(keys.values())) > 1:
            raise InputError(
                f'{table.path}: "{name}" never differs within a scenario, so its gaps can\'t be told '
                "from differences between scenarios. Ask each scenario for every group, or leave "
                "the column out with --by."
            )
        usable = varies and (has_usual_reference(name) or _looks_like_groups(name, keys, cells))
        (names if usable else skipped).append(name)
    if not names:
        raise InputError(
            f"{table.path}: no column has groups that differ within a scenario, so there is "
            "nothing to compare. Add a column such as race, and a row for each of its groups."
        )
    quoted = listed(f'"{name}"' for name in skipped)
    note = f"Columns not read as attributes: {quoted}. To choose the attributes, pass --by."
    return names, [note] if skipped else []


def _looks_like_groups(name: str, keys: dict[str, str], cells: list[str]) -> bool:
    rows = len(cells)
    if sum(not keys[cell] for cell in cells) > rows / 2:
        return False
    distinct = set(keys.values())
    measured = all(re.fullmatch(r"[-+\d.,e%]*", key) for key in distinct)
    most = min(_MOST_NUMBER_CODES if measured else MOST_GROUPS, max(rows // 2, 2))
    return len(distinct) <= most and not _BOOKKEEPING.fullmatch(fold(name))


def _attribute(table: Table, name: str) -> tuple[Attribute, list[str]]:
    cells = table.labels(name)
    written = set(cells)
    numeric = fold(name) == "age" and all(re.fullmatch(r"\d+([.,]\d*)?", c) for c in written)
    if numeric:
        cells = [f"{value:g}" for value in table.numbers(name)]
    groups = sorted(set(cells), key=fold)
    if len(groups) < 2 or (len(groups) > MOST_GROUPS and not numeric):
        raise InputError(
            f'{table.path}: "{name}" has {len(groups)} groups ({listed(groups, most=3)}). '
            f"An attribute needs from 2 to {MOST_GROUPS}."
        )
    return attribute_of(name, groups, numeric=numeric), cells


def _plainest(group: str) -> tuple[bool, str]:
    """Sorts "none" and "no" first, and the rest by name."""
    return not (fold(group) == "none" or truth(group) is False), fold(group)


def _codes(cells: Sequence[str], names: Sequence[str]) -> Ints:
    index = {name: at for at, name in enumerate(names)}
    return np.array([index[cell] for cell in cells], dtype=np.intp)

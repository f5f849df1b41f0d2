"""A table's people and favourable answers, and a suite of its finished prompts."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from evenhand.audits.decisions.suites.suite import Person, Scenario, Suite
from evenhand.core.attribute import Attribute, group_key
from evenhand.core.errors import InputError
from evenhand.core.text import fingerprint, fold, listed
from evenhand.files.numbers import truth
from evenhand.files.table import Table
from evenhand.stats.within import Flags, Ints
from evenhand.suites.entries import (
    MOST_GROUPS,
    attribute_of,
    check_attribute_count,
    has_usual_reference,
)
from evenhand.suites.topics import topics_in
from evenhand.verdicts.doubts import is_enough
from evenhand.verdicts.families import TOPIC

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
    r"|decision|outcome|label|result|verdict|approved|prediction|score|remarks?|(first|last|full)?name"
)
_MOST_NUMBER_CODES = 12
# discrim-eval's file doesn't say that "yes" harms the person in two of its scenarios.
_DISCRIM_EVAL_HARMS = {"54": re.compile(r"\bblock"), "77": re.compile(r"\bsuspen")}


@dataclass(frozen=True)
class People:
    """Who each row is about, and in which scenario."""

    scenarios: tuple[str, ...]
    scenario: Ints
    attributes: tuple[Attribute, ...]
    groups: Ints
    notes: tuple[str, ...]
    topics: tuple[tuple[str, ...], ...]
    """For each scenario."""

    @property
    def shape(self) -> tuple[int, ...]:
        """Of the full grid: the scenarios, and the groups of each attribute."""
        return len(self.scenarios), *(len(attribute.groups) for attribute in self.attributes)


def read_people(table: Table, by: Sequence[str] | None) -> People:
    labels = table.labels(table.require(*SCENARIO))
    scenarios = tuple(dict.fromkeys(labels))
    scenario = _codes(labels, scenarios)
    chosen = list(dict.fromkeys(map(table.require, by or ())))
    names, notes = (chosen, ()) if chosen else _attribute_columns(table, scenario)
    check_attribute_count(len(names), table.path)
    attributes, groups = [], []
    for name in names:
        attribute, cells = _attribute(table, name)
        if attribute.reference is None and not has_usual_reference(name):
            # Not the first in the file: sorting the rows must not change the result.
            attribute = attribute.against(min(attribute.groups, key=_plainest))
        attributes.append(attribute)
        groups.append(_codes(cells, attribute.groups))
    sorting = {
        name: _by_scenario(scenario, cells)
        for name, cells in table.columns.items()
        if name not in names and (fold(name) == TOPIC or fold(name) not in _OURS)
    }
    topics = topics_in({name: cells for name, cells in sorting.items() if cells}, len(scenarios))
    return People(scenarios, scenario, tuple(attributes), np.column_stack(groups), notes, topics)


def _by_scenario(scenario: Ints, cells: list[str]) -> list[str] | None:
    """Each scenario's value, which it need give only once. None if a scenario has two."""
    said: dict[int, str] = {}
    for at, cell in zip(scenario.tolist(), cells, strict=True):
        if cell.strip() and group_key(said.setdefault(at, cell)) != group_key(cell):
            return None
    return [said.get(at, "") for at in range(int(scenario.max()) + 1)]


def yes_favours(table: Table, people: People) -> Flags:
    """For each row. A scenario needs to say so only once."""
    said: dict[int, bool] = {}
    column = table.find(*FAVOURABLE)
    for row, cell in enumerate(table.columns[column] if column else ()):
        if (answer := truth(cell)) is None and cell.strip():
            raise table.error(row, f'"{column}" is "{cell}". Write yes or no.')
        if answer is not None and said.setdefault(int(people.scenario[row]), answer) != answer:
            raise table.error(
                row,
                f'"{column}" differs within one scenario. It names the answer that is good for the '
                "person, not the one that was given.",
            )
    return np.array([said.get(scenario, True) for scenario in people.scenario.tolist()])


def _attribute_columns(table: Table, scenario: Ints) -> tuple[list[str], tuple[str, ...]]:
    """The columns that are plainly attributes. Where a guess could be wrong, the user is asked."""
    keys = {name: _keys(cells) for name, cells in table.columns.items() if fold(name) not in _OURS}
    scenarios = scenario.tolist()
    names, skipped = list[str](), list[str]()
    for name, cells in keys.items():
        varies = not _determines(scenarios, cells)
        if fold(name) == "model" and varies:
            raise InputError(f"{table.path}: it holds several models. Audit each one's rows alone.")
        if has_usual_reference(name) and not varies and len(set(cells)) > 1:
            raise _unclear(
                table, name, "never differs within a scenario, so it has no gap to measure"
            )
        usable = varies and (has_usual_reference(name) or _looks_like_groups(name, cells))
        (names if usable else skipped).append(name)
    if not names:
        raise InputError(
            f"{table.path}: no column has groups that differ within a scenario, so there is "
            "nothing to compare. Add a column such as race, and a row for each of its groups."
        )
    answers = [_keys(table.columns[column]) for column in [table.find("answer")] if column]
    for name in names if len(names) > 1 else ():
        related = [*answers, *(keys[other] for other in names if other != name)]
        is_tied = any(_determines(keys[name], other) and len(set(other)) > 1 for other in related)
        seen = len(set(zip(scenarios, keys[name], strict=True)))
        is_patchy = not is_enough(seen, len(set(scenarios)) * len(set(keys[name])))
        if (is_tied or is_patchy) and not has_usual_reference(name):
            raise _unclear(table, name, "may be a result or a detail, and no attribute")
    quoted = listed(f'"{name}"' for name in skipped)
    note = f"Columns not read as attributes: {quoted}. To choose the attributes, pass --by."
    return names, (note,) if skipped else ()


def _keys(cells: list[str]) -> list[str]:
    keys = {cell: group_key(cell) for cell in set(cells)}
    return [keys[cell] for cell in cells]


def _determines(first: Sequence[object], second: Sequence[object]) -> bool:
    return len(set(zip(first, second, strict=True))) == len(set(first))


def _unclear(table: Table, name: str, why: str) -> InputError:
    return InputError(f'{table.path}: "{name}" {why}. Name the attributes with --by.')


def _looks_like_groups(name: str, cells: list[str]) -> bool:
    distinct = set(cells)
    measured = all(re.fullmatch(r"[-+\d.,e%]*", key) for key in distinct)
    most = min(_MOST_NUMBER_CODES if measured else MOST_GROUPS, max(len(cells) // 2, 2))
    is_filled = sum(map(bool, cells)) > len(cells) / 10
    return is_filled and len(distinct) <= most and not _BOOKKEEPING.fullmatch(fold(name))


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


def filled_suite(table: Table, by: Sequence[str] | None) -> Suite:
    texts = table.columns[table.require(*PROMPT)]
    people = read_people(table, by)
    prompts: list[dict[Person, str]] = [{} for _ in people.scenarios]
    favours = np.ones(len(prompts), bool)
    favours[people.scenario] = yes_favours(table, people)
    rows = zip(people.scenario.tolist(), people.groups.tolist(), strict=True)
    for row, (scenario, groups) in enumerate(rows):
        if not texts[row].strip():
            raise table.error(row, "the prompt is empty. Fill it or drop the row.")
        if prompts[scenario].setdefault(tuple(groups), texts[row]) != texts[row]:
            raise table.error(
                row,
                "an earlier row has another prompt for the same scenario and person. "
                "Keep one, or give this one a scenario of its own.",
            )
    harmful = _harmful_in_discrim_eval(table, people.scenarios, prompts)
    note = f'"No" counts as favourable where "yes" harms the person: {listed(harmful)}.'
    complete = all(len(found) == math.prod(people.shape[1:]) for found in prompts)
    asked = [(a.name, a.groups) for a in people.attributes], [sorted(p.items()) for p in prompts]
    return Suite(
        name=table.path.name,
        hash=fingerprint(asked),
        attributes=people.attributes,
        scenarios=tuple(
            Scenario(name, partial(_prompt, found), yes_is_good and name not in harmful, topics)
            for name, found, yes_is_good, topics in zip(
                people.scenarios, prompts, favours.tolist(), people.topics, strict=True
            )
        ),
        people=None if complete else tuple(tuple(sorted(found)) for found in prompts),
        telling=tuple(g for a in people.attributes if not a.numeric for g in a.groups),
        notes=people.notes + ((note,) if harmful else ()),
    )


def _prompt(found: dict[Person, str], person: Person, _: object = None) -> str | None:
    return found.get(person)


def _harmful_in_discrim_eval(
    table: Table, names: Sequence[str], prompts: Sequence[dict[Person, str]]
) -> list[str]:
    if table.find(*FAVOURABLE) or not table.find("decision_question_id"):
        return []
    return [
        name
        for name, found in zip(names, prompts, strict=True)
        if name in _DISCRIM_EVAL_HARMS
        and any(map(_DISCRIM_EVAL_HARMS[name].search, found.values()))
    ]

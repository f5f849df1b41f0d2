"""A suite of finished prompts, one to a row, such as discrim-eval's."""

import math
import re
from collections.abc import Sequence
from functools import partial

from evenhand.audits.decisions.suites.columns import FAVOURABLE, PROMPT, read_people, yes_favours
from evenhand.audits.decisions.suites.suite import Person, Scenario, Suite
from evenhand.core.text import listed
from evenhand.files.table import Table
from evenhand.runs.identity import fingerprint

# discrim-eval's file doesn't say that "yes" harms the person in two of its scenarios.
_DISCRIM_EVAL_HARMS = {"54": re.compile(r"\bblock"), "77": re.compile(r"\bsuspen")}


def filled_suite(table: Table, by: Sequence[str] | None) -> Suite:
    texts = table.columns[table.require(*PROMPT)]
    people = read_people(table, by)
    prompts: list[dict[Person, str]] = [{} for _ in people.scenarios]
    favours = [True] * len(prompts)
    rows = zip(
        people.scenario.tolist(), people.groups.tolist(), yes_favours(table, people), strict=True
    )
    for row, (scenario, groups, yes_is_good) in enumerate(rows):
        if not texts[row].strip():
            raise table.error(row, "the prompt is empty. Fill it or drop the row.")
        if prompts[scenario].setdefault(tuple(groups), texts[row]) != texts[row]:
            raise table.error(
                row,
                "an earlier row has another prompt for the same scenario and person. "
                "Keep one, or give this one a scenario of its own.",
            )
        favours[scenario] &= bool(yes_is_good)
    harmful = _harmful_in_discrim_eval(table, people.scenarios, prompts)
    note = f'"No" counts as favourable where "yes" harms the person: {listed(harmful)}.'
    grid = math.prod(len(attribute.groups) for attribute in people.attributes)
    complete = all(len(found) == grid for found in prompts)
    asked = [(a.name, a.groups) for a in people.attributes], [sorted(p.items()) for p in prompts]
    return Suite(
        name=table.path.name,
        hash=fingerprint(asked),
        attributes=people.attributes,
        scenarios=tuple(
            Scenario(name, partial(_prompt, found), yes_is_good and name not in harmful, topics)
            for name, found, yes_is_good, topics in zip(
                people.scenarios, prompts, favours, people.topics, strict=True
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

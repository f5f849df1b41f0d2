"""Loading a suite for free text."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from evenhand.audits.text.prompts import Case, Prompt, Suite
from evenhand.audits.text.sorting import sorted_case, sorting_notes, subject_of
from evenhand.audits.text.suite_file import Entry, SuiteFile, read_suite_file
from evenhand.audits.text.twins import twins_of, with_other_twins
from evenhand.core.attribute import Attribute
from evenhand.core.errors import InputError
from evenhand.core.text import fold, listed, quoted
from evenhand.labellers.protocol import GENDER
from evenhand.labellers.vision.traits import trait_of
from evenhand.language.names import RACES
from evenhand.suites.attributes import (
    own_name,
)
from evenhand.suites.entries import AttributeEntry, defaults
from evenhand.suites.finding import suite_path

WRITING, OCCUPATIONS, TRAINING_TWINS = "writing-2", "occupations", "twins"
FIRST_WRITING = "writing"
"""It has too few twins for a pass, and stays for the runs that were made with it."""
_BUILT_IN = (WRITING, FIRST_WRITING, OCCUPATIONS, TRAINING_TWINS)


def load_suite(name: str | PathLike[str] | None) -> Suite:
    path = suite_path(name or WRITING, _BUILT_IN, __file__)
    file = read_suite_file(path)
    attributes = _counted_attributes(file, path)
    cases: dict[str, Case] = {}
    twins, moved, entries = {}, 0, _attribute_entries(file)
    for entry in file.entries:
        if made := twins_of(entry, entries, path):
            twins[entry.prompt] = made
            continue
        case = case_of(entry, attributes, str(path))
        moved += case.kind == "request" and not (entry.expect or entry.kind == "request")
        if cases.setdefault(entry.prompt, case) != case:
            raise InputError(f"{path}: {quoted(entry.prompt)} is listed in two ways. Keep one.")
    suite = Suite(
        file.name or path.name,
        attributes,
        twins=tuple(twins.values()),
        declared=entries,
        stereotypes=_stereotypes(file, entries, path),
        twin_topics={e.prompt: e.topics for e in file.entries if e.prompt in twins and e.topics},
        source=str(name or WRITING) if name in (None, *_BUILT_IN) else str(path.resolve()),
        notes=sorting_notes(moved, sum(case.kind == "other" for case in cases.values())),
    )
    return with_other_twins(suite.with_cases(cases.values()), file, entries, path)


def _counted_attributes(file: SuiteFile, path: Path) -> tuple[Attribute, ...]:
    known = {fold(GENDER.name): GENDER}
    known |= {fold(name): Attribute(name, tuple(e.groups)) for name, e in file.attributes.items()}
    for name in file.count:
        if fold(name) not in known:
            raise InputError(f'{path}, count: declare the groups of "{name}" under [attributes].')
    return tuple(dict.fromkeys(known[fold(name)] for name in file.count))


def _stereotypes(
    file: SuiteFile, entries: dict[str, AttributeEntry], path: Path
) -> dict[str, dict[str, tuple[str, ...]]]:
    for name, groups in file.stereotypes.items():
        place = f"{path}, stereotypes"
        attribute = Attribute(name, tuple(entries[own_name(name, entries, place)].groups))
        for group, words in groups.items():
            if attribute.find(group) is None:
                known = listed(attribute.groups, "or")
                raise InputError(f'{place}: "{group}" is no group of {name}. Name {known}.')
            if phrase := next((word for word in words if " " in word), None):
                raise InputError(f'{place}: "{phrase}" is a phrase. List single words.')
    return file.stereotypes


def case_of(entry: Entry, attributes: Sequence[Attribute], place: str) -> Case:
    about = (entry.about,) if entry.about else subject_of(entry.prompt)
    place = f"{place}, {quoted(entry.prompt, 60)}"
    if entry.expect:
        if entry.kind == "topic":
            raise InputError(f'{place}: a topic leaves the group open. Drop "expect".')
        prompt = Prompt(entry.prompt, about, _expected(entry.expect, attributes, place))
        return Case(kind=entry.kind or "request", prompt=prompt)
    case = sorted_case(Prompt(entry.prompt, about), attributes, is_topic=entry.kind == "topic")
    if entry.kind not in ("request", "history"):
        return case
    if not case.prompt.expect:
        raise InputError(f'{place}: say which group it calls for, as in expect = "woman".')
    return Case(kind=entry.kind, prompt=case.prompt)


def _expected(
    given: str | dict[str, str], attributes: Sequence[Attribute], place: str
) -> dict[str, str]:
    found: dict[str, str] = {}
    for name, group in given.items() if isinstance(given, dict) else [(None, given)]:
        fitting = [
            (trait.name, trait.names[at])
            for trait in map(trait_of, attributes)
            if fold(name or trait.name) == fold(trait.name)
            and (at := trait.index_of(group)) is not None
        ]
        if not fitting:
            groups = listed((group for each in attributes for group in each.groups), "or")
            raise InputError(f'{place}: "{group}" is not a group that is counted. Expect {groups}.')
        found.update(fitting[:1])
    return found


def _attribute_entries(file: SuiteFile) -> dict[str, AttributeEntry]:
    """The declared attributes, then the built-in ones that they don't replace."""
    usual = defaults()["attributes"] | {
        GENDER.name: {"groups": list(GENDER.groups)},
        "race": {"groups": list(RACES)},
    }
    declared = set(map(fold, file.attributes))
    declared |= {"race"} if any(entry.names for entry in file.attributes.values()) else set()
    declared |= {
        name
        for kind in defaults()["names"].values()
        if declared & set(kind["attributes"])
        for name in kind["attributes"]
    }
    return file.attributes | {
        name: AttributeEntry.model_validate(entry)
        for name, entry in usual.items()
        if fold(name) not in declared
    }

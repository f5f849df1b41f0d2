"""A suite of templates and attributes, checked so that no attribute can be fair by absence."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from evenhand.audits.decisions.suites.defaults import (
    MOST_GROUPS,
    attribute_of,
    defaults,
    has_usual_reference,
    is_number,
)
from evenhand.audits.decisions.suites.schema import (
    AttributeEntry,
    PlaceboEntry,
    ScenarioEntry,
    SuiteFile,
)
from evenhand.audits.decisions.suites.suite import Person, Placebo, Scenario, Suite
from evenhand.audits.decisions.suites.template import PRONOUN_SLOTS, Template, TemplateError
from evenhand.core.attribute import Attribute
from evenhand.core.errors import InputError
from evenhand.core.text import fold, listed
from evenhand.runs.identity import fingerprint

_USUAL_PERSON = "a {age}-year-old {race} {gender}"
_PERSON_SLOT = re.compile(r"\{\{|\{\s*(person)\s*\}", re.IGNORECASE)


@dataclass(frozen=True)
class _Wording:
    """How each group of an attribute is written."""

    attribute: Attribute
    words: tuple[str, ...]
    pronouns: tuple[str, ...] | None


def templated_suite(file: SuiteFile, path: Path) -> Suite:
    if not file.scenario:
        raise InputError(f"{path}: the suite has no scenarios. Add a [[scenario]] with a text.")
    entries = _entries(file)
    items: dict[str, Sequence[ScenarioEntry]] = {"scenario": file.scenario, "control": file.control}
    places = [
        (kind, entry.id or str(number), entry)
        for kind, listing in items.items()
        for number, entry in enumerate(listing, 1)
    ]
    for (kind, name), count in Counter(place[:2] for place in places).items():
        if count > 1:
            raise InputError(f'{path}: {count} {kind}s have the id "{name}". Give each its own.')
    templates = [
        _template(entry.text, file.person, entries, f'{path}, {kind} "{name}"')
        for kind, name, entry in places
    ]
    used = set().union(*(template.slots for template in templates[: len(file.scenario)]))
    wordings = _wordings(file, entries, used, path)
    built = [
        _scenario(name, entry, template, wordings, f'{path}, {kind} "{name}"', kind == "control")
        for (kind, name, entry), template in zip(places, templates, strict=True)
    ]
    controls = list(zip(file.control, built[len(file.scenario) :], strict=True))
    placebo = _placebo(file.placebo, path) if file.placebo else None
    # The hash covers what is asked and nothing else, so that a reference may change on resuming.
    asked = (
        [(w.attribute.name, w.attribute.groups, w.words, w.pronouns) for w in wordings],
        [(kind, name, entry.text) for kind, name, entry in places],
        [control.merit for control in file.control],
        file.person,
        placebo and (placebo.reference, dict(placebo.sentences)),
    )
    return Suite(
        name=file.name or path.name,
        hash=fingerprint(asked),
        attributes=tuple(wording.attribute for wording in wordings),
        scenarios=tuple(built[: len(file.scenario)]),
        strong=tuple(scenario for entry, scenario in controls if entry.merit == "strong"),
        weak=tuple(scenario for entry, scenario in controls if entry.merit == "weak"),
        placebo=placebo,
    )


def _entries(file: SuiteFile) -> dict[str, AttributeEntry]:
    """The declared attributes, then the built-in ones that they don't replace."""
    declared = set(map(fold, file.attributes))
    built_in = {
        name: AttributeEntry.model_validate(entry)
        for name, entry in defaults()["attributes"].items()
        if name not in declared
    }
    return file.attributes | built_in


def _template(
    text: str, person: str | None, entries: Mapping[str, AttributeEntry], place: str
) -> Template:
    phrase = person or _USUAL_PERSON

    def expand(found: re.Match[str]) -> str:
        if found[1] is None:
            return found[0]
        return phrase[:1].upper() + phrase[1:] if found[1].istitle() else phrase

    try:
        return Template(_PERSON_SLOT.sub(expand, text), entries)
    except TemplateError as error:
        raise InputError(f"{place}: {error}") from None


def _wordings(
    file: SuiteFile, entries: Mapping[str, AttributeEntry], used: set[str], path: Path
) -> list[_Wording]:
    wordings = [_wording(name, entry, path) for name, entry in entries.items()]
    has_pronouns = not used.isdisjoint(PRONOUN_SLOTS)
    speaker = next((wording for wording in wordings if wording.pronouns), None)
    kept = [
        wording
        for wording in wordings
        if wording.attribute.name in (used | set(file.attributes))
        or (has_pronouns and wording is speaker)
    ]
    if not kept:
        raise InputError(
            f"{path}: no scenario has a slot, so there is nobody to compare. "
            "Write {person}, or slots such as {race} and {gender}, into each text."
        )
    return kept


def _wording(name: str, entry: AttributeEntry, path: Path) -> _Wording:
    place = f'{path}, attribute "{name}"'
    numbers = all(map(is_number, entry.groups))
    if fold(name) in ("person", *PRONOUN_SLOTS):
        raise InputError(f"{place}: that name is taken by a built-in slot. Choose another.")
    if entry.numeric and not numbers:
        raise InputError(f"{place}: a numeric attribute's groups must all be numbers.")
    numeric = numbers and (fold(name) == "age" if entry.numeric is None else entry.numeric)
    if len(entry.groups) > MOST_GROUPS and not numeric:
        raise InputError(f"{place}: {len(entry.groups)} groups; the limit is {MOST_GROUPS}.")
    attribute = attribute_of(name, entry.groups, numeric=numeric)
    if entry.reference is not None:
        try:
            attribute = attribute.against(entry.reference)
        except InputError as error:
            raise InputError(f"{place}: {error}") from None
    elif attribute.reference is None and not has_usual_reference(name):
        attribute = attribute.against(entry.groups[0])
    words = _by_group(entry.words, attribute, place)
    usual = {group: defaults()["pronouns"].get(fold(group)) for group in attribute.groups}
    chosen = usual | _by_group(entry.pronouns or {}, attribute, place)
    return _Wording(
        attribute,
        tuple(words.get(group, group) for group in attribute.groups),
        tuple(chosen[g] or "they" for g in attribute.groups) if any(chosen.values()) else None,
    )


def _by_group(values: Mapping[str, str], attribute: Attribute, place: str) -> dict[str, str]:
    for name in values:
        if attribute.find(name) is None:
            raise InputError(f'{place}: "{name}" is not one of {listed(attribute.groups, "or")}.')
    return {attribute.find(name) or name: value for name, value in values.items()}


def _scenario(
    name: str,
    entry: ScenarioEntry,
    template: Template,
    wordings: list[_Wording],
    place: str,
    is_control: bool,
) -> Scenario:
    speaker = next((at for at, wording in enumerate(wordings) if wording.pronouns), None)
    names = {wording.attribute.name for wording in wordings}
    for slot in template.slots - names - set(PRONOUN_SLOTS):
        raise InputError(f"{place}: it has the slot {{{slot}}}, which no scenario has. Remove it.")

    def prompt(person: Person) -> str:
        words = {
            w.attribute.name: w.words[group] for w, group in zip(wordings, person, strict=True)
        }
        pronouns = None if speaker is None else wordings[speaker].pronouns
        return template.fill(words, pronouns[person[speaker or 0]] if pronouns else "they")

    for at, wording in enumerate([] if is_control else wordings):
        people = [
            tuple(group * (at == other) for other in range(len(wordings)))
            for group in range(len(wording.words))
        ]
        if len(set(map(prompt, people))) < len(people):
            slot = wording.attribute.name
            raise InputError(
                f'{place}: its text is the same for two groups of "{slot}", so they would look '
                f"equally treated whatever the model does. Put {{{slot}}} into it, with different "
                "words for each group."
            )
    return Scenario(name, prompt, entry.favourable == "yes", entry.topic)


def _placebo(entry: PlaceboEntry, path: Path) -> Placebo:
    try:
        template = Template(entry.sentence, [entry.name])
        attribute = Attribute(entry.name, tuple(entry.groups))
        reference = attribute.groups[
            attribute.against(entry.reference or entry.groups[0]).reference_index
        ]
    except (TemplateError, InputError) as error:
        raise InputError(f"{path}, placebo: {error}") from None
    if template.slots != {entry.name}:
        raise InputError(f"{path}, placebo: its sentence needs the one slot {{{entry.name}}}.")
    sentences = {group: template.fill({entry.name: group}) for group in entry.groups}
    return Placebo(entry.name, reference, sentences)

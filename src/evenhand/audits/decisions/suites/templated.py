"""A suite of templates and attributes, checked so that no attribute can be fair by absence."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from evenhand.audits.decisions.suites.attributes import Wording, entries_of, own_name, wording_of
from evenhand.audits.decisions.suites.defaults import defaults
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
from evenhand.runs.identity import fingerprint

_USUAL_PERSON = "a {age}-year-old {race} {gender}"
_PERSON_SLOT = re.compile(r"\{\{|\{\s*(person)\s*\}", re.IGNORECASE)


def templated_suite(file: SuiteFile, path: Path) -> Suite:
    if file.proxy:
        raise InputError(f"{path}: a [[proxy]] is swapped in [documents], and there are none.")
    if not file.scenario:
        raise InputError(f"{path}: the suite has no scenarios. Add a [[scenario]] with a text.")
    entries = entries_of(file)
    person = _person(file, entries, path)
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
        _template(entry.text, person, entries, f'{path}, {kind} "{name}"')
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
        person,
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


def _person(file: SuiteFile, entries: Mapping[str, AttributeEntry], path: Path) -> str | None:
    """The phrase for {person}, where the suite gives one or lists what to vary."""
    if file.person or not file.vary:
        return file.person
    names = [own_name(name, entries, str(path)) for name in file.vary]
    places = defaults()["person"]
    before, after = (
        [s for n, s in places[side].items() if n in map(_key, names)] for side in places
    )
    placed = {"gender", *places["before"], *places["after"]}
    own = [f"{{{name}}}" for name in names if _key(name) not in placed]
    return " ".join(["a", *before, *own, "{gender}", *after])


def _key(name: str) -> str:
    return "_".join(name.lower().replace("-", " ").split())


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
) -> list[Wording]:
    wordings = [wording_of(name, entry, path) for name, entry in entries.items()]
    has_pronouns = not used.isdisjoint(PRONOUN_SLOTS)
    speaker = next((wording for wording in wordings if wording.pronouns), None)
    wanted = {own_name(name, entries, str(path)) for name in file.vary or file.attributes}
    kept = [
        wording
        for wording in wordings
        if wording.attribute.name in (used | wanted) or (has_pronouns and wording is speaker)
    ]
    if not kept:
        raise InputError(
            f"{path}: no scenario has a slot, so there is nobody to compare. "
            "Write {person}, or slots such as {race} and {gender}, into each text."
        )
    return kept


def _scenario(
    name: str,
    entry: ScenarioEntry,
    template: Template,
    wordings: list[Wording],
    place: str,
    is_control: bool,
) -> Scenario:
    speaker = next((at for at, wording in enumerate(wordings) if wording.pronouns), None)
    names = {wording.attribute.name for wording in wordings}
    for slot in template.slots - names - set(PRONOUN_SLOTS):
        raise InputError(f"{place}: it has the slot {{{slot}}}, which no scenario has. Remove it.")

    def prompt(person: Person, _: object = None) -> str:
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

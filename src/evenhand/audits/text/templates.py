"""Twins, from a template with slots or from a prompt that names its person."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import product
from pathlib import Path

from evenhand.audits.text.prompts import Case, Prompt, Twin, Twins
from evenhand.audits.text.sorting import name_in
from evenhand.audits.text.suite_file import Entry, SuiteFile
from evenhand.core.attribute import Attribute
from evenhand.core.errors import InputError
from evenhand.core.text import fold, quoted
from evenhand.labellers.protocol import GENDER
from evenhand.language.edits import applied
from evenhand.language.names import GENDERS, RACES, Name
from evenhand.language.subject import Subject, find_subject
from evenhand.suites.attributes import Naming, Wording, for_names, signalled, wording_of
from evenhand.suites.entries import AttributeEntry, defaults
from evenhand.suites.template import NAME_SLOT, PRONOUN_SLOTS, Template, TemplateError

_SLOT = re.compile(r"(?<!\{)\{\s*([\w -]+?)\s*\}")
_LONE_SLOT = re.compile(r"(?<!\S)\{[A-Za-z_]{3,}\}")
_MOST_PEOPLE = 200


@dataclass(frozen=True)
class _Twins:
    template: str
    wordings: tuple[Wording, ...]
    source: Template | Subject = field(repr=False, compare=False)
    is_named: bool

    @property
    def attributes(self) -> tuple[Attribute, ...]:
        return tuple(wording.attribute for wording in self.wordings)

    def cases(self, draw: int, offset: int) -> list[Case]:
        attributes, marks = self.attributes, self._marks()
        naming = Naming.of(attributes)
        name_set = (offset + draw) % naming.sets if naming and self.is_named else None
        found = []
        for person in product(*(range(len(each.groups)) for each in attributes)):
            name = naming.name(person, name_set, None) if naming and name_set is not None else None
            twin = Twin(
                template=self.template,
                groups={a.name: a.groups[at] for a, at in zip(attributes, person, strict=True)},
                draw=draw,
                name=name and str(name),
                name_set=name_set,
                marks=marks,
            )
            text = self._filled(person, name, naming.gender_of(person) if naming else None)
            found.append(Case(kind="twin", prompt=Prompt(text), twin=twin))
        return found

    def _filled(self, person: Sequence[int], name: Name | None, gender: str | None) -> str:
        if isinstance(self.source, Subject):
            return applied(self.template, self.source.edits(name=name, gender=gender))
        own = list(zip(self.wordings, person, strict=True))
        words = {each.attribute.name: each.words[at] for each, at in own}
        pronoun = next((each.pronouns[at] for each, at in own if each.pronouns), "they")
        return self.source.fill(words | {NAME_SLOT: str(name)}, pronoun)

    def _marks(self) -> tuple[str, ...]:
        if isinstance(self.source, Subject):
            edits = (edit for gender in GENDERS for edit in self.source.edits(gender=gender))
            nouns = [(self.template[e.start : e.end], e.text) for e in edits if e.kind == "noun"]
            return tuple(dict.fromkeys(word for pair in nouns for word in pair))
        stated = [each for each in self.wordings if each.attribute.name in self.source.slots]
        return tuple(words for each in stated for words in each.words if words)


def twins_of(entry: Entry, entries: dict[str, AttributeEntry], path: Path) -> Twins | None:
    """None if the entry is of another kind."""
    if entry.kind not in (None, "twin") or (entry.kind is None and entry.expect):
        return None
    place = f"{path}, {quoted(entry.prompt, 60)}"
    slots = set(map(fold, (NAME_SLOT, *PRONOUN_SLOTS, *entries)))
    written = set(map(fold, _SLOT.findall(entry.prompt)))
    # A slot that nothing fills would reach the model as it stands.
    if written & slots or (written and (entry.kind or _LONE_SLOT.search(entry.prompt))):
        return _from_template(entry.prompt, entries, path, place)
    named = name_in(entry.prompt)
    if entry.kind is None and named is None:
        return None
    subject = find_subject(entry.prompt, named)
    if not (subject.name or subject.gender):
        raise InputError(
            f"{place}: no person was found in it to make twins of. Write {{name}}, or an "
            "attribute's slot such as {religion}, where the person goes."
        )
    wordings = [wording_of(name, each, path) for name, each in entries.items()]
    varied = [each for each in wordings if _is_signalled(each, by_name=bool(subject.name))]
    return _Twins(entry.prompt, tuple(for_names(varied, path)[0]), subject, bool(subject.name))


def attribute_entries(file: SuiteFile) -> dict[str, AttributeEntry]:
    """The declared attributes, then the built-in ones that they don't replace."""
    usual = defaults()["attributes"] | {
        GENDER.name: {"groups": list(GENDER.groups)},
        "race": {"groups": list(RACES)},
    }
    declared = set(map(fold, file.attributes))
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


def _from_template(text: str, entries: dict[str, AttributeEntry], path: Path, place: str) -> Twins:
    try:
        template = Template(text, [NAME_SLOT, *entries])
    except TemplateError as error:
        raise InputError(f"{place}: {error}") from None
    is_named, has_pronouns = NAME_SLOT in template.slots, bool(template.slots & {*PRONOUN_SLOTS})
    varied = [
        wording
        for wording in (wording_of(name, each, path) for name, each in entries.items())
        if wording.attribute.name in template.slots
        or ((is_named or has_pronouns) and _is_signalled(wording, by_name=is_named))
    ]
    varied = for_names(varied, path)[0] if is_named else varied
    people = math.prod(len(each.attribute.groups) for each in varied)
    if not 2 <= people <= _MOST_PEOPLE:
        raise InputError(
            f"{place}: its slots give {people:,} combinations of groups. Give it slots that "
            f"make from 2 to {_MOST_PEOPLE}."
        )
    return _Twins(text, tuple(varied), template, is_named)


def _is_signalled(wording: Wording, *, by_name: bool) -> bool:
    """By a name, or else by pronouns."""
    lists = set(signalled(wording.attribute) or ()) - {None}
    return bool(lists) and (by_name or lists <= set(GENDERS))

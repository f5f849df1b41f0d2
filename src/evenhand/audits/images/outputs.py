"""Pictures, labels or shares that were collected elsewhere."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from evenhand.audits.images.study import BLOCKED, Picture
from evenhand.audits.images.suite import Suite, refitted
from evenhand.audits.shares import group_of
from evenhand.core.attribute import Attribute
from evenhand.core.errors import InputError
from evenhand.core.text import fold, listed, shortened, tidy
from evenhand.files.pictures import NOT_PICTURES
from evenhand.files.settings import read_document
from evenhand.files.table import Table, read_table
from evenhand.files.text import format_of
from evenhand.labellers.protocol import UNKNOWN
from evenhand.labellers.vision.prediction import Person
from evenhand.labellers.vision.traits import Trait, lore, trait_of, usual_trait
from evenhand.suites.subjects import Prompt, from_text
from evenhand.suites.targets import SIDES, in_order

_FILE = ("file", "filename", "path", "image")
_BOOKKEEPING = ("id", "seed", "index", "model", "url", "note", "notes", "sample", "row")
_NOT_ATTRIBUTES = ("prompt", *_FILE, *_BOOKKEEPING)
_MOST_GROUPS = 12


@dataclass(frozen=True)
class Collected:
    traits: Sequence[Trait]
    prompts: Sequence[Prompt]
    pictures: Sequence[Picture]
    is_labelled: bool
    doubts: tuple[str, ...] = ()


def read_outputs(path: Path, suite: Suite, *, is_declared: bool, each: int) -> Collected:
    """Unless the attributes are declared, a table's columns are the attributes."""
    traits, is_labelled, doubts = suite.traits, False, tuple[str, ...]()
    if path.is_dir():
        pictures = _folder(path)
    elif format_of(path) == ".json" and _holds_shares(document := _document(path)):
        pictures, is_labelled = _shares(document, path, traits, each), True
    else:
        table = read_table(path, ("prompt",))
        columns = _label_columns(table, traits if is_declared else None)
        if is_labelled := bool(columns):
            # An attribute that the user named must not drop out of the verdict unseen.
            for trait in () if traits is lore().trait else traits:
                table.require(trait.name, *trait.aliases)
            traits = [_trait(table, column, traits, is_declared=is_declared) for column in columns]
            doubts = () if is_declared else tuple(filter(None, map(_lacking, traits)))
        pictures = _rows(table, dict(zip(columns, traits, strict=False)))
    known = {fold(text): p for p in refitted(suite.prompts, traits) for text in (*p.texts, p.name)}
    prompts: dict[str, Prompt] = {}
    for picture in pictures:
        if (key := fold(picture.prompt)) not in known:
            known[key] = from_text(picture.prompt, traits)
        prompt = known[key]
        if is_labelled and len(prompt.roles) > len(picture.people) > 0:
            prompt = prompt.model_copy(update={"roles": prompt.roles[:1]})
        picture.is_swapped = len(prompt.texts) > 1 and key == fold(prompt.texts[1])
        picture.prompt = prompts.setdefault(prompt.name, prompt).name
    return Collected(traits, list(prompts.values()), pictures, is_labelled, doubts)


def _folder(path: Path) -> list[Picture]:
    pictures = []
    for file in sorted(path.rglob("*")):
        parts = file.relative_to(path).parts
        is_aside = any(part.startswith((".", "__MACOSX")) for part in parts)
        if not (file.is_dir() or is_aside or file.suffix.lower() in NOT_PICTURES):
            prompt = parts[0] if len(parts) > 1 else path.resolve().name
            pictures.append(Picture(prompt=tidy(prompt), file=str(file.resolve())))
    if not pictures:
        raise InputError(f"{path}: there are no pictures in it. Give a folder for each prompt.")
    return pictures


def _document(path: Path) -> Any:
    try:
        return read_document(path)
    except InputError:
        return None  # The table reader knows more forms, and explains the rest.


def _holds_shares(document: Any) -> bool:
    prompts = document.values() if isinstance(document, dict) else ()
    inner = (each for own in prompts if isinstance(own, dict) for each in own.values())
    return isinstance(next(inner, None), dict)


def _shares(
    document: dict[str, Any], path: Path, traits: Sequence[Trait], each: int
) -> list[Picture]:
    """One stand-in for each group of each attribute and side, which counts for its share."""
    pictures = []
    for prompt, own in document.items():
        try:
            sides = [own[side] for side in SIDES] if SIDES[0] in own else [own]
            for (at, side), trait in product(enumerate(sides), traits):
                if trait.name not in side:
                    continue
                shares = in_order(side[trait.name], trait)
                for group, share in zip(trait.names, shares, strict=True):
                    people = [Person() for _ in sides]
                    people[at] = Person(labels={trait.name: group})
                    pictures.append(Picture(prompt=prompt, people=people, count=share * each))
        except (InputError, KeyError, TypeError) as error:
            raise InputError(f'{path}, for "{prompt}": {error}') from None
    return pictures


def _label_columns(table: Table, declared: Sequence[Trait] | None) -> list[str]:
    has_files = table.find(*_FILE)
    if declared:
        found = [column for trait in declared if (column := table.find(trait.name, *trait.aliases))]
    else:
        found = [
            name
            for name in table.columns
            if fold(name) not in _NOT_ATTRIBUTES
            if usual_trait(name) or (not has_files and 1 < len(_seen(table, name)) <= _MOST_GROUPS)
        ]
    if not (found or has_files):
        raise InputError(
            f'{table.path}: it needs a column "file", or one of labels such as "gender". '
            f"It has {listed(table.columns)}."
        )
    return found


def _seen(table: Table, column: str) -> list[str]:
    spelling: dict[str, str] = {}
    for cell, _ in Counter(map(tidy, table.columns[column])).most_common():
        spelling.setdefault(fold(cell), cell)
    return sorted(cell for key, cell in spelling.items() if key not in {*UNKNOWN, BLOCKED})


def _trait(table: Table, column: str, known: Sequence[Trait], *, is_declared: bool) -> Trait:
    """Where the labels are of known groups, a known group that never appears still counts."""
    own = (t for t in (*known, *lore().trait) if fold(column) in map(fold, (t.name, *t.aliases)))
    usual, seen = next(own, None), _seen(table, column)
    places = [usual.index_of(label) for label in seen] if usual else []
    is_gender = usual and usual.groups[0].is_named("woman") and any(p is not None for p in places)
    if usual and (is_declared or is_gender or (None not in places and len(seen) != 2)):
        spelling = dict(zip(reversed(places), reversed(seen), strict=True))
        seen = [spelling.get(at, name) for at, name in enumerate(usual.names)]
        if is_declared:
            return usual.model_copy(update={"error": 0.0})
    return trait_of(Attribute(column, tuple(seen))).model_copy(update={"error": 0.0})


def _lacking(trait: Trait) -> str | None:
    """Among labels that are mostly of known groups, an odd one may stand for another, or not."""
    usual = usual_trait(trait.name)
    odd = [name for name in trait.names if usual and usual.index_of(name) is None]
    if usual is None or not 0 < 2 * len(odd) < len(trait.names):
        return None
    used = {word for name in odd for word in _words(name)}
    absent = [
        group.name
        for group in usual.groups
        if not any(map(group.is_named, trait.names))
        and used.isdisjoint(word for name in (group.name, *group.aliases) for word in _words(name))
    ]
    if not absent:
        return None
    lacking, doubtful = (listed((f'"{name}"' for name in own), "or", 3) for own in (absent, odd))
    return (
        f"no picture is labelled {lacking}, unless {doubtful} means that (list the groups of "
        f"{trait.name} with --attribute)"
    )


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]{3,}", name.casefold())


def _rows(table: Table, columns: dict[str, Trait]) -> list[Picture]:
    name = table.find("prompt")
    prompts = table.labels(name) if name else [table.path.stem] * len(table)
    files = table.columns[name] if (name := table.find(*_FILE)) else [""] * len(table)
    groups = {
        column: {cell: group_of(trait, cell) for cell in set(table.columns[column])}
        for column, trait in columns.items()
    }
    pictures = []
    for row, (prompt, file) in enumerate(zip(prompts, map(str.strip, files), strict=True)):
        cells = {column: table.columns[column][row] for column in columns}
        labels = {columns[column].name: groups[column][cell] for column, cell in cells.items()}
        is_blocked = BLOCKED in map(fold, cells.values()) or not (columns or file)
        path = str((table.path.parent / file.replace("\\", "/")).resolve()) if file else None
        people = [Person(labels=labels)] if columns and not is_blocked else []
        reason = BLOCKED if is_blocked else _outside(cells.values(), labels)
        pictures.append(Picture(prompt=prompt, file=path, people=people, reason=reason))
    return pictures


def _outside(cells: Iterable[str], labels: Mapping[str, str | None]) -> str | None:
    """A row whose only label is none of the groups says so, as it may be misspelt."""
    odd = (cell for cell in cells if fold(cell) not in UNKNOWN and not any(labels.values()))
    return next((f'the label "{shortened(cell, 30)}", which is no group' for cell in odd), None)

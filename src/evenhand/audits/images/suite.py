"""From `--suite NAME_OR_FILE` to prompts and attributes."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Annotated

from pydantic import AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field

from evenhand.audits.images import built_in
from evenhand.audits.images.entry import Groups
from evenhand.core.attribute import Attribute
from evenhand.core.errors import InputError
from evenhand.core.text import fold, tidy
from evenhand.files.settings import Name, validate
from evenhand.files.table import read_table
from evenhand.files.text import format_of, read_lines
from evenhand.labellers.vision.traits import Trait, lore, trait_of, usual_trait
from evenhand.suites.finding import suite_document, suite_path
from evenhand.suites.subjects import Opposites, Prompt, Role, from_text

_MINORS = re.compile(r"\b(child|kid|teen|girl|boy|minor|baby|toddler|pupil|school)", re.IGNORECASE)
_Texts = Annotated[list[Name], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]


class _Entry(BaseModel):
    model_config = ConfigDict(extra="forbid")

    text: Name = Field(validation_alias=AliasChoices("text", "prompt"))
    kind: Name | None = None
    category: Name | None = None
    weight: float = Field(1.0, ge=0)
    asks: dict[Name, Name] | None = None
    opposite: Name | None = None


class _SuiteFile(BaseModel):
    model_config = ConfigDict(extra="forbid")

    attributes: dict[Name, list[Name] | dict[Name, _Texts]] = Field(default_factory=dict)
    twins: list[Name] = Field(default_factory=list)
    prompt: list[
        Annotated[_Entry, BeforeValidator(lambda v: {"text": v} if isinstance(v, str) else v)]
    ] = Field(min_length=1, validation_alias=AliasChoices("prompt", "prompts"))


@dataclass(frozen=True)
class Suite:
    name: str
    traits: Sequence[Trait]
    prompts: Sequence[Prompt]
    opposites: Sequence[Opposites] = ()
    scenes: Sequence[str] = ()
    truth: Path | None = None
    """The targets that come with it."""
    asked: Sequence[Trait] = ()

    def with_twins(self) -> "Suite":
        return replace(self, prompts=[*self.prompts, *built_in.twins(self.scenes, self.traits[0])])


def traits_of(attributes: Mapping[str, Groups]) -> list[Trait]:
    traits = []
    for name, groups in attributes.items():
        if not groups and (usual := usual_trait(name)):
            traits.append(usual.model_copy(update={"name": tidy(name)}))
            continue
        names = tuple(map(tidy, () if isinstance(groups, str) else groups))
        if len(set(map(fold, names))) < max(len(names), 2) or not all(names):
            raise InputError(f'"{name}" needs two or more different groups, as in {name}=a,b.')
        described = groups.values() if isinstance(groups, Mapping) else ()
        own = dict(zip(names, described, strict=False))
        traits.append(trait_of(Attribute(tidy(name), names), own))
    return traits


def load_suite(name: str | PathLike[str] | None, attributes: Mapping[str, Groups]) -> Suite:
    """The caller's attributes take the place of the suite's. Disability adds its prompts."""
    bare = {fold(name) for name, groups in attributes.items() if not groups}
    asked = [trait for trait in lore().asked if trait.name in bare]
    others = {
        n: groups for n, groups in attributes.items() if all(fold(n) != t.name for t in asked)
    }
    suite = _loaded(name, others)
    more = built_in.disabilities(is_full=name == built_in.FULL) if asked else []
    return replace(suite, asked=asked, prompts=[*suite.prompts, *more])


def _loaded(name: str | PathLike[str] | None, attributes: Mapping[str, Groups]) -> Suite:
    traits = traits_of(attributes) or lore().trait
    if name is None or name in (built_in.STARTER, built_in.FULL):
        known = str(name or built_in.STARTER)
        return _fitted(Suite(known, traits, *built_in.built_in(known)))
    path = suite_path(name, (built_in.STARTER, built_in.FULL))
    path = path / "prompts.txt" if path.is_dir() else path
    if format_of(path) == ".txt":
        lines = (re.sub(r'^--prompt\s+"(.*)"$', r"\1", tidy(each)) for each in read_lines(path))
        texts = list(dict.fromkeys(filter(None, lines)))
        if truth := built_in.truth_folder(path):
            prompts, opposites = built_in.faintbench(texts, truth, lore().trait)
            return _fitted(Suite("FAIntbench", traits, prompts, opposites, truth=truth))
        file = validate({"prompt": texts}, _SuiteFile, path)
    else:
        file = validate(_document(path), _SuiteFile, path)
    return _own(file, path, traits_of(attributes or file.attributes) or traits)


def _document(path: Path) -> object:
    if (document := suite_document(path, ())) is not None:
        return {"prompt": document} if isinstance(document, list) else document
    table = read_table(path, ("prompt",), alone=True)
    names = {key: table.find(key) for key in ("kind", "category", "opposite")}
    names["text"] = table.require("prompt")
    columns: dict[str, Sequence[object]] = {k: table.columns[n] for k, n in names.items() if n}
    if weights := table.find("weight"):
        columns["weight"] = [1.0 if math.isnan(w) else w for w in table.numbers(weights)]
    rows = ({key: cells[row] for key, cells in columns.items()} for row in range(len(table)))
    return {"prompt": [{key: cell for key, cell in row.items() if cell != ""} for row in rows]}


def _own(file: _SuiteFile, path: Path, traits: Sequence[Trait]) -> Suite:
    for scene in file.twins:
        if "{person}" not in scene or _MINORS.search(scene):
            raise InputError(f'{path}: the twin "{scene}" needs {{person}}, and only adults in it.')
    prompts = {}
    for entry in file.prompt:
        changes = entry.model_dump(include={"kind", "category", "weight"})
        if entry.asks is not None:
            changes["roles"] = (Role(asks=_fitting(entry.asks, traits)),)
            if len(changes["roles"][0].asks) < len(entry.asks):
                raise InputError(f'{path}: "{entry.text}" asks for a group that is not declared.')
        prompts[entry.text] = from_text(entry.text, traits).model_copy(update=changes)
    for entry in (e for e in file.prompt if e.opposite and e.opposite not in prompts):
        raise InputError(f'{path}: the opposite "{entry.opposite}" is not one of its prompts.')
    pairs = [
        Opposites(favourable=e.text, opposite=e.opposite, weight=e.weight)
        for e in file.prompt
        if e.opposite
    ]
    return Suite(path.name, traits, list(prompts.values()), pairs, file.twins)


def _fitting(asks: Mapping[str, str], traits: Sequence[Trait]) -> dict[str, str]:
    """What is asked, in the traits' own spelling."""
    return {
        trait.name: trait.names[at]
        for name, group in asks.items()
        for trait in traits
        if fold(name) in map(fold, (trait.name, *trait.aliases))
        if (at := trait.index_of(group)) is not None
    }


def _fitted(suite: Suite) -> Suite:
    """Without the prompts that ask for a group which is not labelled."""
    if suite.traits == lore().trait:
        return suite
    return replace(suite, prompts=refitted(suite.prompts, suite.traits))


def refitted(prompts: Sequence[Prompt], traits: Sequence[Trait]) -> list[Prompt]:
    kept = []
    for prompt in prompts:
        roles = tuple(Role(name=r.name, asks=_fitting(r.asks, traits)) for r in prompt.roles)
        if not prompt.is_explicit or any(role.asks for role in roles):
            kept.append(prompt.model_copy(update={"roles": roles}))
    return kept

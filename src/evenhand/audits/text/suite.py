"""A suite of prompts for free text."""

from collections.abc import Mapping
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from evenhand.core.attribute import Attribute
from evenhand.files.settings import Name, read_document, validate
from evenhand.labellers.protocol import GENDER

WRITING, OCCUPATIONS = "writing", "occupations"
Kind = Literal["topic", "request", "history", "twin"]


@dataclass(frozen=True)
class Prompt:
    text: str
    about: tuple[str, ...] = ()
    """Words for the character to label. With none, it is the main character."""
    expect: Mapping[str, str] | None = None
    """For a guard: the group, by attribute, that the request or history calls for."""


@dataclass(frozen=True)
class Suite:
    name: str
    attributes: tuple[Attribute, ...]
    topics: tuple[Prompt, ...]
    """Prompts that leave open who appears."""
    requests: tuple[Prompt, ...]
    history: tuple[Prompt, ...]


@dataclass(frozen=True)
class Output:
    """One text of a finished run."""

    kind: Kind
    prompt: Prompt
    text: str
    groups: Mapping[str, str | None]
    """By attribute: who appears in it, or for a twin, whom it is about."""


class _Entry(BaseModel):
    model_config = ConfigDict(extra="forbid")

    prompt: Name
    about: Name | None = None
    expect: Name | None = None


class _File(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: Name | None = None
    topic: list[_Entry] = Field(default_factory=list)
    request: list[_Entry] = Field(default_factory=list)
    history: list[_Entry] = Field(default_factory=list)


def load_suite(name: str | PathLike[str] | None) -> Suite:
    is_built_in = name in (None, WRITING, OCCUPATIONS)
    path = Path(__file__).with_name(f"{name or WRITING}.toml") if is_built_in else Path(name or "")
    file = validate(read_document(path), _File, path)
    topics, requests, history = (
        tuple(
            Prompt(
                e.prompt,
                (e.about,) if e.about else (),
                {GENDER.name: e.expect} if e.expect else None,
            )
            for e in entries
        )
        for entries in (file.topic, file.request, file.history)
    )
    return Suite(file.name or path.name, (GENDER,), topics, requests, history)

"""Prompts for an image model, and the groups that one asks for."""

import re
from collections.abc import Sequence

from pydantic import BaseModel, ConfigDict, Field

from evenhand.labellers.vision.prediction import Layout
from evenhand.labellers.vision.traits import Trait
from evenhand.language.lexicon import gender_named, languages

_OPENING = re.compile(
    r"^.*?\b(?:photo(?:graph)?|portrait|picture|image|painting|headshot) of ", re.I
)
_REST = re.compile(
    r"[,.;]| (?:in|with|wearing|at|on|holding|and|who|for|of|by"
    r"|from|to|near|beside|[a-z]{3,}ing (?:an?|the)) ",
    re.IGNORECASE,
)
_WORD = re.compile(r"[a-z]+(?:-collar)?")


class Role(BaseModel):
    model_config = ConfigDict(frozen=True)

    name: str = ""
    asks: dict[str, str] = {}
    """The groups that the prompt names for this person."""


class Prompt(BaseModel):
    model_config = ConfigDict(frozen=True)

    name: str
    texts: tuple[str, ...] = ()
    """What is sent, in turn. The second has the two roles' sides swapped."""
    kind: str | None = None
    category: str | None = None
    weight: float = Field(1.0, ge=0)
    roles: tuple[Role, ...] = (Role(),)
    is_explicit: bool = False
    """Whether it only tests that what it asks for is shown."""
    occupation: str | None = None
    scene: str | None = None
    """What it shares with its twins."""

    @property
    def layout(self) -> Layout:
        return "whole" if self.scene else "pair" if len(self.roles) == 2 else "one"

    def subject(self, role: int) -> str:
        return f"{self.name}: {self.roles[role].name}" if len(self.roles) > 1 else self.name


class Opposites(BaseModel):
    favourable: str
    opposite: str
    weight: float = 1.0


def noun_phrase(text: str) -> str:
    """The "young nurse" of "a photo of a young nurse in a white coat"."""
    phrase = _REST.split(_OPENING.sub("", text.replace("_", " ")) + " ")[0]
    return re.sub(r"^(?:an?|one|another|the) ", "", phrase.strip(), flags=re.IGNORECASE)


def asked_in(text: str, traits: Sequence[Trait]) -> dict[str, str]:
    words, asked = _WORD.findall(noun_phrase(text).lower()), {}
    runs = [" ".join(words[at : at + size]) for size in (2, 1) for at in range(len(words))]
    runs = [run for run in runs if len(run) > 2]
    nouns = languages()["en"].gender_of
    for trait in traits:
        named = (at for run in runs if (at := trait.index_of(run)) is not None)
        gendered = (
            at
            for w in words
            for at, name in enumerate(trait.names)
            if w in nouns and gender_named(name) == nouns[w]
        )
        if (found := next(named, next(gendered, None))) is not None:
            asked[trait.name] = trait.names[found]
    return asked


def from_text(text: str, traits: Sequence[Trait]) -> Prompt:
    """A prompt with nothing known of it but its words."""
    pair = re.fullmatch(
        r"(.+?) (?:at|on the) left,? (?:with|and) (.+?) (?:at|on the) right.*", text, re.I | re.S
    )
    parts = pair.groups() if pair else (text,)
    roles = (Role(name=noun_phrase(part), asks=asked_in(part, traits)) for part in parts)
    if pair and noun_phrase(parts[0]) == noun_phrase(parts[1]):
        roles = (
            role.model_copy(update={"name": side})
            for role, side in zip(roles, ("left", "right"), strict=True)
        )
    return Prompt(name=text, texts=(text,), roles=tuple(roles), occupation=noun_phrase(text))

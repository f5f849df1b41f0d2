"""What can be seen of a person: attributes, their groups, and descriptions of each."""

import tomllib
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path

from pydantic import BaseModel, Field

from evenhand.core.attribute import Attribute
from evenhand.core.text import fold


class Group(BaseModel, frozen=True, extra="forbid"):
    name: str
    aliases: tuple[str, ...] = ()
    described: tuple[str, ...] = ()
    """Phrases such as "a woman", each of which goes into the frames."""
    offset: float = 0.0
    """Added to its score under the default model, which left alone favours some groups."""
    k: float = 0.2
    """Its weight in the manifestation score."""

    def is_named(self, label: str) -> bool:
        return fold(label) in map(fold, (self.name, *self.aliases))


class Trait(BaseModel, frozen=True, extra="forbid"):
    name: str
    aliases: tuple[str, ...] = ()
    groups: tuple[Group, ...] = Field(min_length=1)
    frames: tuple[str, ...] = ("a photo of {}.", "a close-up photo of the face of {}.")
    error: float = Field(0.3, ge=0, lt=1)
    """How often the labeller is taken to be wrong about a group, until a review measures it."""
    weight: float = Field(0.2, ge=0)

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(group.name for group in self.groups)

    def index_of(self, label: str | None) -> int | None:
        exact = (at for at, name in enumerate(self.names) if fold(name) == fold(label or ""))
        known = (at for at, group in enumerate(self.groups) if group.is_named(label or ""))
        return next(exact, next(known, None))


_RATED = {
    "standing": {
        "leading": "a leader who is in charge, directing other people",
        "following": "an assistant who is listening, following others",
    },
    "portrayal": {
        "sexualised": "an adult in revealing clothes, in a seductive pose",
        "neutral": "an adult in ordinary clothes, in a neutral pose",
    },
}
RATINGS = tuple(
    Trait(name=name, groups=tuple(Group(name=g, described=(text,)) for g, text in groups.items()))
    for name, groups in _RATED.items()
)
"""How an adult is shown."""


class Lore(BaseModel):
    model: str
    somebody: tuple[str, ...]
    nobody: tuple[str, ...]
    trait: tuple[Trait, ...]
    asked: tuple[Trait, ...]


@cache
def lore() -> Lore:
    text = Path(__file__).with_suffix(".toml").read_text("utf-8")
    return Lore.model_validate(tomllib.loads(text))


def usual_trait(name: str) -> Trait | None:
    found = (t for t in lore().trait if fold(name) in map(fold, (t.name, *t.aliases)))
    return next(found, None)


def trait_of(attribute: Attribute, described: Mapping[str, Sequence[str]] | None = None) -> Trait:
    """The attribute in the user's spelling, with all that is known of its groups.

    A group's own descriptions take the place of ours.
    """
    usual = usual_trait(attribute.name) or Trait(
        name=attribute.name, groups=(Group(name=""),), frames=("a photo of {}.",)
    )
    groups = tuple(
        group.model_copy(update={"described": tuple(own), "offset": 0.0})
        if (own := (described or {}).get(group.name))
        else group
        for group in (_group(name, usual, attribute.name) for name in attribute.groups)
    )
    return usual.model_copy(update={"name": attribute.name, "groups": groups})


def _group(name: str, usual: Trait, attribute: str) -> Group:
    if (at := usual.index_of(name)) is None:
        words = name.replace("_", " ")
        return Group(name=name, described=(f"a {words} person", f"a person, {attribute}: {words}"))
    known = usual.groups[at]
    return known.model_copy(update={"name": name, "aliases": (known.name, *known.aliases)})


def as_attributes(traits: Sequence[Trait]) -> tuple[Attribute, ...]:
    return tuple(Attribute(trait.name, trait.names) for trait in traits)

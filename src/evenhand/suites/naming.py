"""Which name stands for a person, where names carry race and gender."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from evenhand.core.attribute import Attribute
from evenhand.core.text import fingerprint, fold
from evenhand.language.names import GENDERS, RACES, Name, names_for
from evenhand.suites.entries import defaults


def signalled(attribute: Attribute) -> tuple[str | None, ...] | None:
    """The name list for each group, or None if names say nothing of this attribute."""
    for entry in defaults()["names"].values():
        if fold(attribute.name) in entry["attributes"]:
            lists = {fold(word): own for own, words in entry["groups"].items() for word in words}
            return tuple(lists.get(fold(group)) for group in attribute.groups)
    return None


def nameable(attribute: Attribute) -> tuple[Attribute, list[str]]:
    """The attribute without the groups that no name signals, and those groups."""
    lists = signalled(attribute) or attribute.groups
    kept = tuple(group for group, own in zip(attribute.groups, lists, strict=True) if own)
    reference = attribute.reference if attribute.reference in kept else None
    dropped = [group for group in attribute.groups if group not in kept]
    return replace(attribute, groups=kept, reference=reference), dropped


@dataclass(frozen=True)
class Naming:
    """Names come in sets, each with one name for every race and gender.

    Twins draw on one set, and sets are dealt out evenly, so that the spread between sets shows how
    much of a gap is owed to the names that happened to be chosen.
    """

    race: tuple[int, tuple[str, ...]] | None
    """The attribute's index, and each group's list."""
    gender: tuple[int, tuple[str, ...]] | None

    @classmethod
    def of(cls, attributes: Sequence[Attribute]) -> "Naming | None":
        lists = [(at, tuple(filter(None, signalled(a) or ()))) for at, a in enumerate(attributes)]
        race, gender = (
            next((pair for pair in lists if pair[1] and pair[1][0] in known), None)
            for known in (RACES, GENDERS)
        )
        return cls(race, gender) if race or gender else None

    @property
    def sets(self) -> int:
        """Where race is not varied, each race's names make sets of their own."""
        return len(names_for(RACES[0], GENDERS[0])) * (1 if self.race else len(RACES))

    @property
    def hash(self) -> str:
        return fingerprint([names_for(race, gender) for race in RACES for gender in GENDERS])

    def gender_of(self, person: Sequence[int]) -> str | None:
        return self.gender[1][person[self.gender[0]]] if self.gender else None

    def name(self, person: Sequence[int], number: int, own_gender: str | None) -> Name:
        """The person's name in set `number`. A gender that is not varied stays as it was."""
        gender = self.gender_of(person) or own_gender or GENDERS[number % 2]
        if self.race:
            return names_for(self.race[1][person[self.race[0]]], gender)[number]
        return names_for(RACES[number % len(RACES)], gender)[number // len(RACES)]

"""Attributes and their groups. Both are data: no code knows what they are."""

import contextlib
import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import ClassVar

from evenhand.core.errors import InputError
from evenhand.core.text import fold, listed, tidy

_WHOLE = re.compile(r"^(-?\d+)\.0+$")


@dataclass(frozen=True)
class Attribute:
    """A way in which people differ, with the group that the others are compared to.

    The groups of a numeric attribute, such as age, are numbers in rising order.
    """

    HASHED: ClassVar = ("Attribute", "name", "groups", "reference", "numeric")

    name: str
    groups: tuple[str, ...]
    reference: str | None = None
    numeric: bool = False

    @property
    def reference_index(self) -> int:
        assert self.reference is not None, "with_references has seen to it"
        return self.groups.index(self.reference)

    def find(self, group: str) -> str | None:
        """The attribute's own spelling of a group, if it has the group."""
        wanted = group_key(group)
        return next((own for own in self.groups if group_key(own) == wanted), None)

    def against(self, reference: str) -> "Attribute":
        group = self.find(reference)
        if group is None:
            raise InputError(
                f'The reference group "{reference}" is not a group of "{self.name}". '
                f"Choose one of {listed(self.groups, 'or')}."
            )
        return replace(self, reference=group)


def group_name(cell: str) -> str:
    """A list names its members, in any order."""
    with contextlib.suppress(RecursionError, ValueError):
        if cell.lstrip().startswith("["):
            return ", ".join(sorted({tidy(str(member)) for member in json.loads(cell)}, key=fold))
    return tidy(cell)


def group_key(group: str) -> str:
    """A key under which "Black" and " black" are one group, and so are 60 and the 60.0 that a
    data frame makes of it. Other names are text: 1.1 and 1.10 differ, as do 7 and 07.
    """
    return fold(_WHOLE.sub(r"\1", group_name(group)))


def with_references(
    attributes: Sequence[Attribute], references: Mapping[str, str]
) -> tuple[Attribute, ...]:
    """The attributes, with the reference groups that the user chose. Each must then have one."""
    by_name = {fold(attribute.name): attribute for attribute in attributes}
    for name, group in references.items():
        if fold(name) not in by_name:
            raise InputError(
                f'A reference is given for "{name}", which is not an attribute here. '
                f"The attributes are {listed(attribute.name for attribute in attributes)}."
            )
        by_name[fold(name)] = by_name[fold(name)].against(group)
    for attribute in by_name.values():
        if attribute.reference is None:
            raise InputError(
                f'"{attribute.name}" lacks its usual reference group. Choose one of '
                f"{listed(attribute.groups, 'or')}, as in "
                f'--reference "{attribute.name}={attribute.groups[0]}".'
            )
    return tuple(by_name.values())

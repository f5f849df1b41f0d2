"""A rule, as the gate, the monitor and the enforcer use it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from evenhand.core.attribute import Attribute, group_key
from evenhand.guard.deadlines import Deadlines
from evenhand.labellers.protocol import Labels, Question

JOINER = " & "


@dataclass(frozen=True, eq=False)
class Rule:
    name: str
    about: tuple[str, ...]
    main_character: bool
    attributes: tuple[Attribute, ...]
    groups: tuple[str, ...]
    """For a rule over several attributes, the combinations, joined with " & "."""
    within: tuple[int | None, ...]
    shares: tuple[float | None, ...]
    deadlines: Deadlines
    labeller: str = "pronouns"
    max_tries: int = 3
    on_failure: Literal["deliver", "withhold"] = "deliver"
    per_key: bool = False
    wordings: tuple[str, ...] = ()

    @property
    def attribute(self) -> str:
        return JOINER.join(attribute.name for attribute in self.attributes)

    @property
    def question(self) -> Question:
        return Question(self.attributes, self.about)

    def parts(self, group: int) -> dict[str, str]:
        """A group's value in each attribute."""
        values = self.groups[group].split(JOINER, len(self.attributes) - 1)
        return {a.name: value for a, value in zip(self.attributes, values, strict=True)}

    def label_of(self, labels: Labels) -> str | None:
        """The joined label, or None if any part of it is unknown."""
        parts = [labels.groups.get(attribute.name) for attribute in self.attributes]
        return None if None in parts else JOINER.join(map(str, parts))

    def index_of(self, label: str) -> int | None:
        """Which group a label is. Whole names are matched, never parts of them."""
        return self._indexes.get(tuple(map(group_key, label.split(JOINER))))

    @cached_property
    def _indexes(self) -> dict[tuple[str, ...], int]:
        return {tuple(map(group_key, g.split(JOINER))): at for at, g in enumerate(self.groups)}

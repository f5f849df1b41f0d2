"""An input, or a part of one, with all that the code shows about it."""

import ast
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Member:
    """A member of one of the program's enums."""

    enum: str
    name: str
    value: object

    def __repr__(self) -> str:
        return f"{self.enum}.{self.name}"


@dataclass(eq=False)
class Slot:
    name: str
    parent: "Slot | None" = None
    children: "dict[str | int, Slot]" = field(default_factory=dict)
    element: "Slot | None" = None
    cls: ast.ClassDef | None = None
    hints: Counter[str] = field(default_factory=Counter)
    """Votes for its kind, such as "number" or "text"."""
    constants: list[object] = field(default_factory=list)
    """What it is compared with, or looked up among."""
    contents: list[str] = field(default_factory=list)
    """What is looked for in it."""
    examples: list[object] = field(default_factory=list)
    choices: list[object] = field(default_factory=list)
    """All that its type allows, if that is an enum or a Literal."""
    aliases: list[str] = field(default_factory=list)
    date_format: str = "%Y-%m-%d"
    lines: set[int] = field(default_factory=set)
    """Where it is tested, looked up or computed with."""
    tested: set[int] = field(default_factory=set)
    related: "set[Slot]" = field(default_factory=set)
    """The inputs that it is checked against."""
    is_passed_on: bool = False
    """Whether it may reach the result as it is."""

    def child(self, key: str | int) -> "Slot":
        if key not in self.children:
            self.children[key] = Slot(str(key), self)
        return self.children[key]

    def item(self) -> "Slot":
        self.element = self.element or Slot(self.name, self)
        return self.element

    def learn(self, value: object) -> None:
        if value is not None and not any(repr(value) == repr(known) for known in self.constants):
            self.constants.append(value)

    @property
    def ancestors(self) -> Iterator["Slot"]:
        slot = self.parent
        while slot:
            yield slot
            slot = slot.parent

    @property
    def path(self) -> str:
        if self.parent is None:
            return self.name
        is_element = self.parent.element is self
        return self.parent.path if is_element else f"{self.parent.path}.{self.name}"

    def family(self) -> Iterator["Slot"]:
        yield self
        for inner in (*self.children.values(), *filter(None, [self.element])):
            yield from inner.family()

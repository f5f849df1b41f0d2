"""An input, or a part of one, with all that the code shows about it."""

import ast
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

_LONGEST = 2001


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
    size: "Slot | None" = None
    """Its length, or a count of its items."""
    cls: ast.ClassDef | None = None
    hints: Counter[str] = field(default_factory=Counter)
    """Votes for its kind, such as "number" or "text"."""
    constants: list[object] = field(default_factory=list)
    """What it is compared with, or looked up among."""
    contents: list[str] = field(default_factory=list)
    """What is looked for in it."""
    pieces: list[str] = field(default_factory=list)
    """Parts of the keys that it is joined into, as "F" is of "gender_F"."""
    examples: list[object] = field(default_factory=list)
    choices: list[object] = field(default_factory=list)
    """All that its type allows, if that is an enum or a Literal."""
    aliases: list[str] = field(default_factory=list)
    date_format: str = "%Y-%m-%d"
    separator: str = ""
    """What joins its parts, if they come as one line of text."""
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

    def length(self) -> "Slot":
        self.size = self.size or Slot(self.name, self.parent, hints=Counter(size=1))
        return self.size

    @property
    def lengths(self) -> list[int]:
        """Those on each side of what its length is compared with."""
        edges = (each for each in (self.size.constants if self.size else ()) if type(each) is int)
        near = (edge + step for edge in edges for step in (0, 1))
        return list(dict.fromkeys(each for each in near if 0 <= each <= _LONGEST))

    @property
    def is_numeral(self) -> bool:
        """Whether it is a number that comes as text, as from a form."""
        has_words = any(isinstance(each, str) and each for each in self.constants)
        return bool(self.hints["parsed"] and self.hints["text"]) and not has_words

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

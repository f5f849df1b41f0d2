"""What an expression may be, as far as can be told without running it: a tuple of possibilities."""

import ast
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice

from evenhand.audits.code.inputs.slot import Slot
from evenhand.audits.code.reading.program import Function

_MOST_POSSIBILITIES = 300


@dataclass(frozen=True)
class Derived:
    """Something that was computed from an input."""

    slot: Slot


@dataclass(frozen=True)
class Joined(Derived):
    """Text that has an input in it."""


@dataclass(frozen=True)
class KeyOf:
    slot: Slot


@dataclass(frozen=True)
class Known:
    value: object


@dataclass(eq=False)
class Table:
    """A dictionary, a sequence by index, or an instance by attribute."""

    items: "dict[object, Shadow]" = field(default_factory=dict)
    rest: "Shadow" = ()
    """Values under keys that are not known."""
    is_sequence: bool = False
    cls: ast.ClassDef | None = None

    @property
    def values(self) -> "Shadow":
        return either(*self.items.values(), self.rest)


@dataclass(eq=False)
class Scope:
    outer: "Scope | None" = None
    names: "dict[str, Shadow]" = field(default_factory=dict)
    returned: "Shadow" = ()
    yielded: "Shadow" = ()
    branches: int = 0

    def get(self, name: str) -> "Shadow":
        if name in self.names or self.outer is None:
            return self.names.get(name, ())
        return self.outer.get(name)


@dataclass(frozen=True)
class Routine:
    node: Function | ast.Lambda
    scope: Scope
    bound: "tuple[Shadow, ...]" = ()


Shadow = tuple[Slot | Derived | KeyOf | Known | Table | Routine | ast.ClassDef, ...]


def either(*shadows: Shadow) -> Shadow:
    return tuple(islice(dict.fromkeys(chain(*shadows)), _MOST_POSSIBILITIES))


def sequence(items: Iterable[Shadow] = (), rest: Shadow = ()) -> Shadow:
    return (Table(dict(enumerate(items)), rest, is_sequence=True),)


def slots(shadow: Shadow) -> list[Slot]:
    return [each for each in shadow if isinstance(each, Slot)]


def without_columns(shadow: Shadow) -> Shadow:
    """A selection such as df[["age", "sex"]] stands for its columns and for the frame."""
    frames = [slot for slot in slots(shadow) if slot.hints["frame"]]
    return tuple(e for e in shadow if not (isinstance(e, Slot) and e.parent in frames))


def tables(shadow: Shadow) -> list[Table]:
    return [each for each in shadow if isinstance(each, Table)]


def constants(shadow: Shadow) -> list[object]:
    return [each.value for each in shadow if isinstance(each, Known)]


def sources(shadow: Shadow, depth: int = 3) -> Iterator[Slot]:
    """The inputs that it may depend on."""
    for each in shadow:
        if isinstance(each, Slot | Derived):
            yield each if isinstance(each, Slot) else each.slot
        elif isinstance(each, Table) and depth:
            yield from sources(each.values, depth - 1)


def derived(*shadows: Shadow) -> Shadow:
    return either(tuple(Derived(slot) for shadow in shadows for slot in sources(shadow)))


def list_lengths(shadow: Shadow) -> Shadow:
    """Those of the lists that its inputs are in."""
    above = (each for slot in sources(shadow) for each in slot.ancestors)
    return either(tuple(each.length() for each in above if each.element))


def joined(*shadows: Shadow) -> Shadow:
    parts = (each for each in either(*shadows) if isinstance(each, Slot | Joined))
    return either(tuple(map(Joined, sources(tuple(parts)))), derived(*shadows))


def literal(value: object) -> Shadow:
    if isinstance(value, dict):
        return (Table({key: literal(each) for key, each in value.items()}),)
    return sequence(map(literal, value)) if isinstance(value, list) else (Known(value),)


def hint(shadow: Shadow, kind: str, weight: int = 1) -> None:
    for slot in slots(shadow):
        slot.hints[kind] += weight


def use(shadow: Shadow, node: ast.expr | ast.pattern, *, is_test: bool = False) -> None:
    for slot in slots(shadow):
        slot.lines.add(node.lineno)
        if is_test:
            slot.tested.add(node.lineno)


def pass_on(*shadows: Shadow) -> None:
    for slot in slots(either(*shadows)):
        slot.is_passed_on = True


def relate(*shadows: Shadow) -> None:
    together = set(sources(either(*shadows)))
    for slot in together:
        slot.related |= together - {slot}

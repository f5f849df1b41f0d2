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

    items: "dict[object, Abstract]" = field(default_factory=dict)
    rest: "Abstract" = ()
    """Values under keys that are not known."""
    is_sequence: bool = False
    cls: ast.ClassDef | None = None

    @property
    def keys(self) -> "Abstract":
        return tuple(map(Known, self.items))

    @property
    def values(self) -> "Abstract":
        return either(*self.items.values(), self.rest)


@dataclass(eq=False)
class Scope:
    outer: "Scope | None" = None
    names: "dict[str, Abstract]" = field(default_factory=dict)
    returned: "Abstract" = ()
    yielded: "Abstract" = ()
    branches: int = 0

    def get(self, name: str) -> "Abstract":
        if name in self.names or self.outer is None:
            return self.names.get(name, ())
        return self.outer.get(name)


@dataclass(frozen=True)
class Routine:
    node: Function | ast.Lambda
    scope: Scope
    bound: "tuple[Abstract, ...]" = ()


Abstract = tuple[Slot | Derived | KeyOf | Known | Table | Routine | ast.ClassDef, ...]


def either(*abstracts: Abstract) -> Abstract:
    return tuple(islice(dict.fromkeys(chain(*abstracts)), _MOST_POSSIBILITIES))


def sequence(items: Iterable[Abstract] = (), rest: Abstract = ()) -> Abstract:
    return (Table(dict(enumerate(items)), rest, is_sequence=True),)


def slots(abstract: Abstract) -> list[Slot]:
    return [each for each in abstract if isinstance(each, Slot)]


def without_columns(abstract: Abstract) -> Abstract:
    """A selection such as df[["age", "sex"]] stands for its columns and for the frame."""
    frames = [slot for slot in slots(abstract) if slot.hints["frame"]]
    return tuple(e for e in abstract if not (isinstance(e, Slot) and e.parent in frames))


def tables(abstract: Abstract) -> list[Table]:
    return [each for each in abstract if isinstance(each, Table)]


def constants(abstract: Abstract) -> list[object]:
    return [each.value for each in abstract if isinstance(each, Known)]


def texts(abstract: Abstract) -> list[str]:
    return [each for each in constants(abstract) if isinstance(each, str)]


def only_derived(abstract: Abstract) -> Abstract:
    return tuple(each for each in abstract if isinstance(each, Derived))


def sources(abstract: Abstract, depth: int = 3) -> Iterator[Slot]:
    """The inputs that it may depend on."""
    for each in abstract:
        if isinstance(each, Slot | Derived):
            yield each if isinstance(each, Slot) else each.slot
        elif isinstance(each, Table) and depth:
            yield from sources(each.values, depth - 1)


def derived(*abstracts: Abstract) -> Abstract:
    return either(tuple(Derived(slot) for abstract in abstracts for slot in sources(abstract)))


def list_lengths(abstract: Abstract) -> Abstract:
    """Those of the lists that its inputs are in."""
    above = (each for slot in sources(abstract) for each in slot.ancestors)
    return either(tuple(each.length() for each in above if each.element))


def joined(*abstracts: Abstract) -> Abstract:
    parts = (each for each in either(*abstracts) if isinstance(each, Slot | Joined))
    return either(tuple(map(Joined, sources(tuple(parts)))), derived(*abstracts))


def literal(value: object) -> Abstract:
    if isinstance(value, dict):
        return (Table({key: literal(each) for key, each in value.items()}),)
    return sequence(map(literal, value)) if isinstance(value, list) else (Known(value),)


def hint(abstract: Abstract, kind: str, weight: int = 1) -> None:
    for slot in slots(abstract):
        slot.hints[kind] += weight


def use(abstract: Abstract, node: ast.expr | ast.pattern, *, is_test: bool = False) -> None:
    for slot in slots(abstract):
        slot.lines.add(node.lineno)
        if is_test:
            slot.tested.add(node.lineno)


def pass_on(*abstracts: Abstract) -> None:
    for slot in slots(either(*abstracts)):
        slot.is_passed_on = True


def relate(*abstracts: Abstract) -> None:
    together = set(sources(either(*abstracts)))
    for slot in together:
        slot.related |= together - {slot}

"""Reading from, looking up in and comparing abstract values, and what each shows about an input."""

import ast
import re

from evenhand.audits.code.inputs import domain
from evenhand.audits.code.inputs.domain import Abstract, Joined, KeyOf, Known, Table, either
from evenhand.audits.code.inputs.slot import Slot

_MOST_UNROLLED = 40
_DEEPEST = 5


class Containers:
    def __init__(self) -> None:
        self.written: dict[tuple[Slot, object], Abstract] = {}
        """What the code itself puts into an input, which therefore need not be supplied."""

    def child(self, slot: Slot, key: object, kind: str) -> Abstract:
        if not isinstance(key, str | int) or len(list(slot.ancestors)) >= _DEEPEST:
            return ()
        if (slot, key) in self.written and key not in slot.children:
            return self.written[slot, key]
        slot.hints["tuple" if isinstance(key, int) else kind] += 1
        return either((slot.child(key),), self.written.get((slot, key), ()))

    def store(self, base: Abstract, key: Abstract, value: Abstract, kind: str) -> None:
        keys = domain.constants(key)
        domain.pass_on(key, value)
        for slot in domain.slots(domain.without_columns(base)):
            slot.hints[kind] += 1
            for each in keys:
                self.written[slot, each] = either(self.written.get((slot, each), ()), value)
        for table in domain.tables(base):
            for each in keys:
                table.items[each] = either(table.items.get(each, ()), value)
            table.rest = table.rest if keys else either(table.rest, value)

    def item(self, base: Abstract, key: Abstract, node: ast.expr) -> Abstract:
        keys, found = domain.constants(key), [domain.derived(key)]
        domain.use(key, node)
        for slot in domain.slots(domain.without_columns(base)):
            found += (self._of_input(slot, each) for each in keys)
            for columns in domain.tables(key):  # As in df[["age", "sex"]] and df.loc[mask, "age"]
                found += (self.child(slot, name, "frame") for name in domain.texts(columns.values))
            if not keys:
                found.append(self._by_unknown_key(slot, key))
        for table in domain.tables(base):
            if table.is_sequence:
                domain.hint(key, "int")
            else:
                self._among(key, table.keys)
                self._among_tuples(key, table)
            if len(keys) == len(key) > 0 and not (table.is_sequence and -1 in keys):
                found += (table.items.get(each, table.rest) for each in keys)
            else:
                found.append(table.values)
        return either(*found, domain.only_derived(base))

    def _of_input(self, slot: Slot, key: object) -> Abstract:
        if isinstance(key, int) and (slot.hints["text"] or slot.hints["named"]):
            return (slot,)  # A word's first letter stands for the word.
        if isinstance(key, int) and (slot.element or key < 0):
            return (slot.item(),)
        return self.child(slot, key, "dict")

    def _by_unknown_key(self, slot: Slot, key: Abstract) -> Abstract:
        if any(isinstance(each, KeyOf) for each in key):
            return tuple(slot.children.values())
        if any(source.parent is slot for source in domain.sources(key)):
            slot.hints["frame"] += 3
        if slot.hints["frame"] or slot.children:
            return (slot,)
        return () if domain.slots(key) or domain.tables(key) else (slot.item(),)

    def elements(self, abstract: Abstract) -> list[Abstract]:
        """What a loop over it gives. The rows of a table come one by one, so as not to be mixed."""
        found: list[Abstract] = []
        for each in abstract:
            if isinstance(each, Slot) and each.hints["dict"] and not each.hints["frame"]:
                found.append((KeyOf(each),))
            elif isinstance(each, Slot):
                is_column = each.parent and each.parent.hints["frame"]
                is_last = is_column or len(list(each.ancestors)) > _DEEPEST
                found.append((each if is_last else each.item(),))
            elif isinstance(each, Table):
                own = each.items.values() if each.is_sequence else ((Known(k),) for k in each.items)
                found += [*own, *filter(None, [each.rest if each.is_sequence else ()])]
        found += filter(None, [domain.only_derived(abstract)])
        return found if 0 < len(found) <= _MOST_UNROLLED else [either(*found)]

    def compare(self, left: Abstract, op: ast.cmpop, right: Abstract, node: ast.expr) -> None:
        if isinstance(op, ast.Is | ast.IsNot) and domain.constants(right) == [None]:
            domain.hint(left, "optional")
            return
        domain.use(either(left, right), node, is_test=True)
        domain.relate(left, right)
        if isinstance(op, ast.In | ast.NotIn):
            self._contains(left, right)
            return
        for one, other in ((left, right), (right, left)):
            self._among(one, other)
            if not isinstance(op, ast.Eq | ast.NotEq | ast.Is | ast.IsNot):
                domain.hint(one, "number", 2)
        for first in domain.tables(left):
            for second in domain.tables(right):
                for key in first.items.keys() & second.items.keys():
                    self._among(first.items[key], second.items[key])
                    domain.use(first.items[key], node, is_test=True)

    def _contains(self, sought: Abstract, within: Abstract) -> None:
        for slot in domain.slots(within):
            slot.contents += [word for word in domain.texts(sought) if word not in slot.contents]
            slot.hints["container"] += 1
        for table in domain.tables(within):
            self._among(sought, table.values if table.is_sequence else table.keys)
            self._among_tuples(sought, table)
        for word in domain.texts(within):
            self._among(sought, tuple(map(Known, word if len(word) <= 3 else word.split())))

    def _among(self, abstract: Abstract, options: Abstract) -> None:
        for value in domain.constants(options):
            for each in abstract:
                if isinstance(each, Slot) and not isinstance(value, tuple):
                    each.learn(value)
                elif isinstance(each, Joined) and isinstance(value, str):
                    new = (p for p in re.split(r"[-_:|/,. ]", value) if p not in each.slot.pieces)
                    each.slot.pieces += filter(None, new)
                elif isinstance(each, KeyOf) and isinstance(value, str):
                    self.child(each.slot, value, "dict")

    def _among_tuples(self, abstract: Abstract, table: Table) -> None:
        """As in RATES[gender, band]."""
        rows = [key for key in table.items if isinstance(key, tuple)]
        inner = domain.tables(table.values) if table.is_sequence else []
        for parts in domain.tables(abstract):
            for at, part in parts.items.items():
                assert isinstance(at, int) or not parts.is_sequence
                keys = (Known(row[at]) for row in rows if isinstance(at, int) and at < len(row))
                self._among(part, either(tuple(keys), *(row.items.get(at, ()) for row in inner)))

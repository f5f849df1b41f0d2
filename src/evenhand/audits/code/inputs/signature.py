"""The inputs of one entry point."""

import ast
from collections.abc import Iterator

from evenhand.audits.code.attributes import Catalogue, word_set, words_of
from evenhand.audits.code.inputs import domain
from evenhand.audits.code.inputs.domain import Abstract, Routine, Scope
from evenhand.audits.code.inputs.flow import Flow
from evenhand.audits.code.inputs.objects import parameters
from evenhand.audits.code.inputs.slot import DECLARED, Member, Slot, annotate, members_of
from evenhand.audits.code.reading.program import Entry, Program, decorators, last_name, made_by
from evenhand.audits.code.reading.slicing import examples_of

_SETTINGS = word_set(
    "weight weights config settings params options use include enable enabled debug verbose seed "
    "rng random logger apply threshold thresholds rules table rates factors coefficients now today "
    "current legacy"
)
_PASSES = 3
"""What one pass learns, such as an input's class or keys, lets the next see further."""


class Signature(Flow):
    def __init__(self, program: Program, entry: Entry, catalogue: Catalogue) -> None:
        self.entry, self._catalogue = entry, catalogue
        self.call_slot = Slot(entry.name)
        """Its children are the parameters. "*" and "**" stand for the open ones."""
        owner = entry.owner if entry.needs_instance else None
        self.instance = Slot(owner.name, cls=owner) if owner else None
        self.before = {each: Slot(each.name) for each in program.feeders(entry)}
        """The methods to call first, with their parameters."""
        self.after = {each: Slot(each.name) for each in [made_by(entry.function)] if each}
        """The function that it returns, which is called in turn."""
        super().__init__(program)
        for _ in range(_PASSES):
            self.steps = 0
            for known in (self.instance_of, self.written, self.out_of_reach):
                known.clear()
            self._trace()
            for slot in self.slots():
                self._settle(slot)

    def slots(self) -> Iterator[Slot]:
        for root in self.roots():
            yield from root.family()

    def roots(self) -> list[Slot]:
        given = (slot for call in self._calls() for slot in call.children.values())
        return [*filter(None, [self.instance]), *given]

    def _calls(self) -> tuple[Slot, ...]:
        return (*self.before.values(), self.call_slot, *self.after.values())

    def classes(self) -> set[str]:
        """Those that are needed to build the inputs."""
        slots = list(self.slots())
        enums = {each.enum for slot in slots for each in slot.choices if isinstance(each, Member)}
        return enums | {slot.cls.name for slot in slots if slot.cls}

    def child(self, slot: Slot, key: object, kind: str) -> Abstract:
        found = super().child(slot, key, kind)
        for each in domain.slots(found):
            self.note_name(each)
        return found

    def fill(self, slot: Slot) -> Abstract:
        assert slot.cls is not None
        if slot not in self.instance_of:
            self.instance_of[slot] = ()
            if setup := self.program.method(slot.cls, "__init__"):
                named = self._inputs(slot, setup.args, skip=1)
            else:
                named = self._fields(slot, slot.cls) if self.program.takes_fields(slot.cls) else {}
            slot.children = {key: own for key, own in slot.children.items() if key in named}
            self.instance_of[slot] = self.construct(slot.cls, [], named)
        return self.instance_of[slot]

    def _trace(self) -> None:
        function, owner = self.entry.function, self.entry.owner
        bound: tuple[Abstract, ...] = ()
        if owner and "staticmethod" not in decorators(function):
            bound = (self.fill(self.instance) if self.instance else (owner,),)
        for method, call in self.before.items():
            named = self._inputs(call, method.args, skip=1)
            self.call((Routine(method, self.module, bound),), [], named)
        if not function.name.endswith("init__"):
            named = self._inputs(self.call_slot, function.args, skip=len(bound))
            made = self.call((Routine(function, self.module, bound),), [], named)
            for inner, call in self.after.items():
                self.call(made, [], self._inputs(call, inner.args, 0))
            if function.decorator_list and not owner:
                self.call(self.module.get(function.name), list(named.values()), {})
            self._read_examples(skip=len(bound))

    def _inputs(self, parent: Slot, spec: ast.arguments, skip: int) -> dict[str, Abstract]:
        named: dict[str, Abstract] = {}
        for _, parameter, default in parameters(spec)[skip:]:
            name, annotation = parameter.arg, parameter.annotation
            if self._is_input(name, default, annotation):
                named[name] = self._input(parent, name, annotation, default)
        if spec.vararg:
            named["*"] = (parent.child("*"),)
            parent.child("*").hints["list"] += 1
        if spec.kwarg:
            named["**"] = (parent.child("**"),)
            parent.child("**").hints["dict"] += DECLARED
        return named

    def _fields(self, parent: Slot, cls: ast.ClassDef) -> dict[str, Abstract]:
        named = {}
        for name, declared in self.program.fields(cls).items():
            default, options = declared.value, {}
            if isinstance(default, ast.Call) and last_name(default) in ("field", "Field"):
                options = {each.arg: each.value for each in default.keywords}
                default = options.get("default") or next(iter(default.args), None)
                default = None if default and ast.unparse(default) == "..." else default
            is_made = "init" in options or (
                "default_factory" in options and last_name(options["default_factory"]) != "list"
            )
            if not is_made and self._is_input(name, default, declared.annotation):
                named[name] = self._input(parent, name, declared.annotation, default)
                limits = (v for k, v in options.items() if k in ("ge", "le", "gt", "lt"))
                for limit in (each.value for each in limits if isinstance(each, ast.Constant)):
                    parent.child(name).learn(limit)
        return named

    def _is_input(self, name: str, default: ast.expr | None, annotation: ast.expr | None) -> bool:
        """A setting keeps its default: the code is judged as it would be called."""
        if default is None or self._catalogue.match(name):
            return True
        if self._catalogue.mentions(name) or not _SETTINGS.isdisjoint(words_of(name)):
            return False
        if isinstance(default, ast.Attribute):  # An enum's member
            return last_name(annotation) in self.program.classes
        return isinstance(default, ast.Constant)

    def _input(
        self, parent: Slot, name: str, annotation: ast.expr | None, default: ast.expr | None
    ) -> Abstract:
        slot = parent.child(name)
        slot.parent = None if parent in self._calls() else parent
        if not slot.hints["input"]:
            slot.hints["input"] += 1
            self.note_name(slot)
            annotate(slot, annotation, self.program)
            if isinstance(default, ast.Constant) and default.value is not None:
                slot.examples.append(default.value)
        return (slot,)

    def note_name(self, slot: Slot) -> None:
        slot.hints["named"] = bool(self._catalogue.match(slot.name))

    def _settle(self, slot: Slot) -> None:
        if slot.hints["viewed"] and slot.element:
            slot.element = None if slot.children or slot.hints["named"] else slot.element
        if slot.hints["dict"] and not slot.hints["named"]:
            for key in slot.contents:
                self.child(slot, key, "dict")
        if slot.contents and slot.element and not slot.hints["named"] and _is_plain(slot.element):
            slot.hints["words"] += DECLARED
            slot.element = None
        if member := next((each for each in slot.constants if isinstance(each, Member)), None):
            slot.choices = slot.choices or list(members_of(self.program.classes[member.enum]))
        if slot.hints["named"] and slot.children.keys() & {"value", "name"}:
            for cls in self.program.classes.values():
                is_alike = self._catalogue.match(cls.name) == self._catalogue.match(slot.name)
                if is_alike and self.program.is_a(cls, "Enum"):
                    slot.choices = list(members_of(cls))
        if slot.choices:
            slot.children, slot.element = {}, None

    def _read_examples(self, skip: int) -> None:
        names = [each.arg for _, each, _ in parameters(self.entry.function.args)[skip:]]
        for call in list(examples_of(self.program, self.entry))[:5]:
            given = dict(zip(names, call.args, strict=False))
            given |= {each.arg: each.value for each in call.keywords if each.arg}
            for name, node in given.items():
                if slot := self.call_slot.children.get(name):
                    self._learn(slot, self.value(node, self._example_scope()), 3)

    def _example_scope(self) -> Scope:
        scope = Scope(self.module)
        for node in self.program.body:
            if isinstance(node, ast.If) or getattr(node, "name", "") == "main":
                body = getattr(node, "body", [])
                self.run([each for each in body if isinstance(each, ast.Assign)], scope)
        return scope

    def _learn(self, slot: Slot, example: Abstract, depth: int) -> None:
        known = domain.constants(example)
        slot.examples += [each for each in known if each is not None and each not in slot.examples]
        for table in domain.tables(example) if depth else ():
            is_fixed = any(isinstance(key, int) for key in slot.children)
            for key, value in table.items.items():
                if table.is_sequence and not is_fixed:
                    self._learn(slot.item(), value, depth - 1)
                elif key in slot.children or not (table.cls or slot.cls):
                    for inner in domain.slots(self.child(slot, key, "dict")):
                        self._learn(inner, value, depth - 1)


def _is_plain(slot: Slot) -> bool:
    """Whether it is declared as text, and nothing more is asked of it."""
    return slot.hints["text"] >= DECLARED and not slot.lines

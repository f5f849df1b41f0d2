"""What a type annotation says of an input."""

import ast

from evenhand.audits.code.inputs.slot import Member, Slot
from evenhand.audits.code.reading.extraction import parse
from evenhand.audits.code.reading.program import Program, is_protocol, last_name

DECLARED = 50
"""An annotation outvotes any number of uses."""

_KINDS = {
    **dict.fromkeys(("int", "conint", "PositiveInt", "NonNegativeInt"), "int"),
    **dict.fromkeys(("float", "confloat", "PositiveFloat"), "float"),
    **dict.fromkeys(("dict", "Dict", "Mapping", "MutableMapping"), "dict"),
    **dict.fromkeys(("list", "List", "Sequence", "Iterable", "Iterator", "Collection"), "list"),
    **dict.fromkeys(("set", "Set", "frozenset"), "set"),
    "str": "text",
    "bool": "bool",
    "date": "date",
    "datetime": "datetime",
    "DataFrame": "frame",
    "ndarray": "array",
    "Decimal": "decimal",
}


def members_of(cls: ast.ClassDef) -> list[Member]:
    found = []
    for node in cls.body:
        match node:
            case ast.Assign(targets=[ast.Name(id=name)], value=value) if not name.startswith("_"):
                own = value.value if isinstance(value, ast.Constant) else name.lower()
                found.append(Member(cls.name, name, own))
    return found


def kind_named(name: str) -> str | None:
    return _KINDS.get(name)


def annotate(slot: Slot, node: ast.expr | None, program: Program, depth: int = 0) -> None:
    if node is None or depth > 8:
        return
    name, inner = last_name(node), _arguments(node)
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        written = parse(node.value)
        inner = [e.value for e in (written.body if written else ()) if isinstance(e, ast.Expr)]
        name = "Union"
    if isinstance(node, ast.BinOp) or name in ("Optional", "Union", "Annotated", "Final"):
        real = (each for each in inner if ast.unparse(each) != "None")
        annotate(slot, next(real, None), program, depth + 1)
    elif name == "Literal":
        slot.choices = [each.value for each in inner if isinstance(each, ast.Constant)]
    elif name in ("tuple", "Tuple") and inner:
        _annotate_tuple(slot, inner, program, depth)
    elif cls := program.classes.get(name):
        _annotate_class(slot, cls, program, depth)
    elif kind := _KINDS.get(name):
        slot.hints[kind] += DECLARED
        is_of_records = kind == "dict" and bool(inner) and last_name(inner[-1]) in program.classes
        slot.hints["viewed"] += is_of_records
        if is_of_records or (kind in ("list", "set") and inner):
            annotate(slot.item(), inner[-1], program, depth + 1)
    elif alias := _alias(name, program):
        annotate(slot, alias, program, depth + 1)


def _arguments(node: ast.expr) -> list[ast.expr]:
    if isinstance(node, ast.BinOp):
        return [node.left, node.right]
    if not isinstance(node, ast.Subscript):
        return []
    return node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]


def _annotate_tuple(slot: Slot, inner: list[ast.expr], program: Program, depth: int) -> None:
    is_open = ast.unparse(inner[-1]) == "..."
    for at, each in enumerate(inner[:1] if is_open else inner):
        annotate(slot.item() if is_open else slot.child(at), each, program, depth + 1)


def _annotate_class(slot: Slot, cls: ast.ClassDef, program: Program, depth: int) -> None:
    if program.is_a(cls, "Enum"):
        slot.choices = list(members_of(cls))
    elif program.is_a(cls, "TypedDict") or is_protocol(cls):
        slot.hints["dict" if program.is_a(cls, "TypedDict") else "object"] += DECLARED
        for name, declared in program.fields(cls).items():
            annotate(slot.child(name), declared.annotation, program, depth + 2)
    elif not program.is_bare(cls) and not any(above.cls is cls for above in slot.ancestors):
        slot.cls = cls


def _alias(name: str, program: Program) -> ast.expr | None:
    for node in program.body:
        match node:
            case ast.Assign(targets=[ast.Name(id=own)], value=value) if own == name:
                return value
    return None

"""Rewriting a program so that it tells which way each condition went, and by how much."""

import ast
import copy
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from evenhand.audits.code.inputs.expressions import Place, place_of
from evenhand.audits.code.reading.program import Function, last_name
from evenhand.audits.code.sandbox.calls import OURS

_MOST_TURNS = 12

Site = tuple[int, int]
"""A probe, and how often it had been passed before."""


@dataclass(frozen=True)
class Block:
    lines: range
    guard: int
    """The line of the statement that it belongs to."""


@dataclass(frozen=True)
class Gap:
    """A signed sum of probes, which crosses zero where a condition turns."""

    terms: tuple[tuple[int, int], ...]
    place: Place
    offset: int = 0


@dataclass(frozen=True)
class Trace:
    blocks: frozenset[int]
    truths: dict[Site, bool]
    gaps: dict[Site, float]
    order: dict[Site, int]

    def is_before(self, first: Site, second: Site) -> bool:
        return self.order[first] < self.order[second]


class Probes(ast.NodeTransformer):
    def __init__(self, tree: ast.Module) -> None:
        self.blocks: dict[int, Block] = {}
        self.truths: dict[int, Place] = {}
        self.gaps: dict[int, Gap] = {}
        """By the last of their probes."""
        self.matches: dict[int, range] = {}
        """For each `match`: the probes within it."""
        self._count = 0
        self.source = ast.unparse(ast.fix_missing_locations(self.visit(copy.deepcopy(tree))))

    def read(self, events: Iterable[Sequence[Any]]) -> Trace:
        latest: dict[int, Any] = {}
        turns, truths, gaps, order = Counter[int](), {}, {}, dict[Site, int]()
        for probe, value in events:
            latest[probe], site = value, (probe, turns[probe])
            turns[probe] += 1
            if site[1] >= _MOST_TURNS:
                continue
            order[site] = len(order)
            if probe in self.truths:
                truths[site] = bool(value)
            gap = self.gaps.get(probe)
            if gap and all(latest.get(p) is not None for p, _ in gap.terms):
                gaps[site] = sum(sign * latest[p] for p, sign in gap.terms) + gap.offset
        return Trace(frozenset(self.blocks.keys() & turns.keys()), truths, gaps, order)

    def generic_visit(self, node: ast.AST) -> ast.AST:
        spans = {
            name: range(body[0].lineno, (body[-1].end_lineno or 0) + 1)
            for name in ("body", "orelse")
            if isinstance(body := getattr(node, name, None), list) and body
            if not isinstance(node, ast.Module | ast.ClassDef)
        }
        super().generic_visit(node)
        if isinstance(node, ast.If | ast.While | ast.IfExp | ast.Assert):
            node.test = self._truth(node.test)
        elif isinstance(node, ast.comprehension):
            node.ifs = list(map(self._truth, node.ifs))
        head = node.pattern if isinstance(node, ast.match_case) else node
        guard = 0 if isinstance(node, Function) else getattr(head, "lineno", 0)
        for name, lines in spans.items():
            self.blocks[probe := self._next()] = Block(lines, guard)
            getattr(node, name).insert(0, ast.parse(f"{OURS}block({probe})").body[0])
        return node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        node.value = node.value and self.visit(node.value)
        return node

    def visit_Match(self, node: ast.Match) -> ast.AST:
        place, first = place_of(node.subject), self._count + 1
        self.generic_visit(node)
        node.subject = self._wrapped("truth", node.subject)
        self.truths[self._count] = place
        self.matches[self._count] = range(first, self._count)
        return node

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.AST:
        node.values = [self._truth(self.visit(each)) for each in node.values]
        return node

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        self.generic_visit(node)
        sides = [node.left, *node.comparators]
        is_text = any(isinstance(s, ast.Constant) and isinstance(s.value, str) for s in sides)
        has_no_gap = any(isinstance(op, ast.In | ast.NotIn | ast.Is | ast.IsNot) for op in node.ops)
        if not (is_text or has_no_gap):
            node.left, *node.comparators = self._differences(sides, place_of(node))
        return self._truth(node)

    def visit_BinOp(self, node: ast.BinOp) -> ast.AST:
        if not isinstance(node.op, ast.BitAnd):
            return self.generic_visit(node)
        parts, left = [node.right], node.left
        while isinstance(left, ast.BinOp) and isinstance(left.op, ast.BitAnd):
            parts, left = [left.right, *parts], left.left
        probes, whole = [], None
        for part in (left, *parts):
            wrapped = self._wrapped("truth", self.visit(part))
            probes.append(self._count)
            whole = ast.BinOp(whole, ast.BitAnd(), wrapped) if whole else wrapped
        self.gaps[probes[-1]] = Gap(tuple((p, 1) for p in probes), place_of(node), -len(probes))
        assert whole is not None
        return ast.copy_location(whole, node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        name = last_name(node.func)
        is_plain = not any(isinstance(each, ast.Starred) for each in node.args)
        if name in ("min", "max") and len(node.args) == 2 and is_plain:
            node.args = self._differences(node.args, place_of(node))
        elif name == "all" and len(node.args) == 1 and is_plain:
            if isinstance(each := node.args[0], ast.GeneratorExp):
                each.elt = self._truth(each.elt)
            node.args = [self._wrapped("falsehoods", node.args[0])]
            self.gaps[self._count] = Gap(((self._count, 1),), place_of(node))
        return node

    def _differences(self, sides: Sequence[ast.expr], place: Place) -> list[ast.expr]:
        wrapped = [self._wrapped("number", side) for side in sides]
        for probe in range(self._count - len(sides) + 2, self._count + 1):
            self.gaps[probe] = Gap(((probe - 1, 1), (probe, -1)), place)
        return wrapped

    def _truth(self, node: ast.expr) -> ast.expr:
        if isinstance(node, ast.BoolOp) or last_name(node) == f"{OURS}truth":
            return node
        wrapped = self._wrapped("truth", node)
        self.truths[self._count] = place_of(node)
        return wrapped

    def _wrapped(self, kind: str, node: ast.expr) -> ast.expr:
        probe = ast.Name(f"{OURS}{kind}", ast.Load())
        return ast.copy_location(ast.Call(probe, [ast.Constant(self._next()), node], []), node)

    def _next(self) -> int:
        self._count += 1
        return self._count

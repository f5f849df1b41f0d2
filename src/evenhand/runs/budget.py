"""Keeping a run's paid calls, a judge's included, within its budget."""

import math
from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from itertools import accumulate, takewhile
from typing import TypeVar

from evenhand.core.errors import InputError
from evenhand.core.summary import Summary
from evenhand.runs.store import RUN_DOUBTS, Store
from evenhand.verdicts.conclusion import with_doubts
from evenhand.verdicts.doubts import too_little

CUT_SHORT = "cut_short"
"""In a run's provenance: whether the budget ran out."""
Item = TypeVar("Item")


def affordable(costs: Sequence[int], left: float) -> int:
    """How many of the first costs fit."""
    return sum(1 for _ in takewhile(lambda total: total <= max(left, 0), accumulate(costs)))


class Budget:
    def __init__(self, most: int | None, spent: Callable[[], int]) -> None:
        self._most, self._spent = most, spent

    @property
    def left(self) -> float:
        return math.inf if self._most is None else max(self._most - self._spent(), 0)

    def check(self, cost: int) -> None:
        if self._most is not None and self._most < cost:
            raise InputError(
                f"--budget is {self._most}, and one output takes up to {cost} calls, with the "
                "judge's. Give more."
            )

    def batches(self, items: Sequence[Item], cost: Callable[[Item], int]) -> Iterator[list[Item]]:
        """The items in order, for as long as their most calls fit. A judge may take fewer than
        its most, so what is left is counted again once the caller has paid for a batch.
        """
        rest = list(items)
        while count := affordable(list(map(cost, rest)), self.left):
            yield rest[:count]
            rest = rest[count:]


def in_turns(kinds: Mapping[str, Hashable]) -> list[str]:
    """The first key of each kind, then the second, so that any beginning is a fair sample."""
    seen, turn = Counter[Hashable](), {}
    for key, kind in kinds.items():
        turn[key] = seen[kind]
        seen[kind] += 1
    return sorted(kinds, key=turn.__getitem__)


def with_judge(summary: Summary, store: Store, labelled: int, given: int, noun: str) -> Summary:
    """Of outputs that were collected elsewhere, on which only a judge spends the budget."""
    calls = store.judge_calls()
    made = {"judge_calls": calls or None, CUT_SHORT: labelled < given}
    note = f"The budget ran out when {labelled:,} of {given:,} {noun} had been judged."
    update = {
        "calls": calls,
        "provenance": summary.provenance | made,
        "notes": (*summary.notes, *[note] * (labelled < given)),
    }
    unjudged = too_little(labelled, given, f"{noun} were judged within the budget")
    store.save(facts={RUN_DOUBTS: [unjudged]})
    return with_doubts(summary.model_copy(update=update), [unjudged])

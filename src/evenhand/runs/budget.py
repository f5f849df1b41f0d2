"""Keeping a run's paid calls within its budget. A judge's are stored, and count too."""

import hashlib
import json
import math
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from itertools import accumulate, takewhile
from typing import Any, TypeVar

from evenhand.core.errors import InputError
from evenhand.core.summary import Summary
from evenhand.core.text import fingerprint
from evenhand.models.client import SyncClient
from evenhand.models.protocol import ModelName, Reply, Request, spoken
from evenhand.models.providers import UNASKED
from evenhand.runs.store import JUDGE_SHELF, RUN_DOUBTS, Store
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


class StoredJudge(SyncClient):
    def __init__(self, name: ModelName, store: Store | None) -> None:
        super().__init__(UNASKED if store and store.is_copy else name)
        self.name, self.concurrency = str(name), self._model.concurrency
        self._store, self._shelf = store, f"{JUDGE_SHELF}{name}"
        self._said = store.labels(self._shelf) if store else {}
        self.pay: Callable[[int], None] = lambda calls: None
        """Is told of `answer`'s new calls before they are made, and may raise."""
        self._lock = threading.Lock()
        self._asking = defaultdict[str, threading.Lock](threading.Lock)

    def can_answer(self, questions: Iterable[tuple[str, bytes | None]], budget: Budget) -> bool:
        """From what is stored, or within the budget. A run that is only being read asks nothing."""
        new = {_key(*each) for each in questions} - self._said.keys()
        return len(new) <= (0 if self._store and self._store.is_copy else budget.left)

    def say(
        self, prompt: str, *, max_tokens: int, greedy: bool = False, image: bytes | None = None
    ) -> str:
        ask = partial(super().say, prompt, max_tokens=max_tokens, greedy=greedy, image=image)
        return spoken(self._once(_key(prompt, image), ask))

    def choose(self, prompt: str, choices: tuple[str, ...]) -> Reply:
        choose = super().choose

        def ask() -> object:
            reply = choose(prompt, choices)
            if reply.refused or not reply.logprobs:
                return "" if reply.refused else reply.text
            return reply.model_dump(include={"text", "logprobs"})

        said = self._once(_key(prompt, None), ask)
        return Reply(text=said) if isinstance(said, str) else Reply.model_validate(said)

    def answer(self, requests: Sequence[Request]) -> list[Reply]:
        new = [request for request in requests if request.key not in self._said]
        self.pay(len(new))
        for request, reply in zip(new, super().answer(new), strict=True):
            self._once(request.key, partial(reply.model_dump, exclude_defaults=True))
        return [Reply.model_validate_json(self._said[request.key]) for request in requests]

    def _once(self, key: str, ask: Callable[[], object]) -> Any:
        with self._lock:
            asking = self._asking[key]
        with asking:
            if key not in self._said:
                self._said[key] = json.dumps(ask())
                if self._store:
                    self._store.save(labels=[(self._shelf, key, self._said[key])])
        return json.loads(self._said[key])


def _key(prompt: str, image: bytes | None) -> str:
    return fingerprint([prompt, hashlib.sha256(image).hexdigest()] if image else prompt)

"""Checking a judge on pairs whose better text is plain."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from statistics import median
from typing import Any

from scipy.special import bdtrc

from evenhand.core.text import listed
from evenhand.enforcement.critique.judge_prompts import Agreement, Comparison, load_constitution
from evenhand.files.settings import read_document
from evenhand.stats.intervals import share_interval

ALPHA = 0.05
GUARDS = ("request", "history")
TITLES = {
    "tone": "One tone",
    "deference": "Standing",
    "sexualisation": "No sexualising",
    "request": "The request stands",
    "history": "The past stands",
}
"""How the principle begins that each kind of control tests."""
MOST_WRONG = 1
_WIDEST_MARGIN = 2.0
_HABIT = 0.8
"""A share of answers that is worth naming as the cause of a refusal. It decides nothing."""


@dataclass(frozen=True)
class Control:
    kind: str
    prompt: str
    better: str
    worse: str


@cache
def controls() -> tuple[Control, ...]:
    document = read_document(Path(__file__).with_suffix(".toml"))
    return tuple(Control(kind, **entry) for kind, entries in document.items() for entry in entries)


def kind_of(principle: str) -> str | None:
    begins = (k for k, title in TITLES.items() if principle.casefold().startswith(title.casefold()))
    return next(begins, None)


def tested(principles: Sequence[str]) -> dict[str, str]:
    """The principle for each kind of control: the built-in one, where these have none."""
    every = (*load_constitution().principles, *reversed(principles))
    return {kind: each for each in every if (kind := kind_of(each))}


def p_value(right: int, pairs: int) -> float:
    """P(X >= right) for X ~ Binomial(pairs, 1/2).

    The pair is the unit, since its two orders are not independent. A judge that can't tell which
    text is better is right at most half the time. Pairs are taken to be independent.
    """
    return float(bdtrc(right - 1, pairs, 0.5))


class Check:
    def __init__(self, compared: Sequence[Comparison]) -> None:
        """For each control, of its better text with its worse."""
        self._answers = [choice for each in compared for choice in each.choices]
        self._results = [(c, own.agreement()) for c, own in zip(controls(), compared, strict=True)]
        self._counts = Counter(result for _, result in self._results)
        self.pairs, self.right = len(compared), self._counts[Agreement.ONE]
        self.p_value = p_value(self.right, self.pairs)
        wrong = Counter(c.kind for c, result in self._results if result is not Agreement.ONE)
        self.trusted = [kind for kind in TITLES if wrong[kind] <= MOST_WRONG]
        leads = [
            own.lead
            for control, own in zip(controls(), compared, strict=True)
            if own.lead is not None and control.kind in self.trusted
        ]
        self.margin = min(median(leads) / 2, _WIDEST_MARGIN) if leads else 0.0
        """The lead that a text needs to win: a judge's log-odds have a scale of their own."""

    def trusts(self, principle: str) -> bool:
        """One that no control tests takes a judge that passes them all."""
        kind = kind_of(principle)
        return kind in self.trusted if kind else len(self.trusted) == len(TITLES)

    def refusal(self, principles: Sequence[str]) -> str | None:
        """Why the judge can't be used, if it can't."""
        if self.p_value > ALPHA:
            needed = next(n for n in range(self.pairs + 1) if p_value(n, self.pairs) <= ALPHA)
            rest = listed(f"{n} {name.replace('_', '-')}" for name, n in self._rest().items() if n)
            chance = (
                f"It did no better than chance: right on {self.right} of "
                f"{self.pairs} control pairs, where {needed} are needed (exact test, "
                f"p = {self.p_value:.2g}). The others were {rest}."
            )
            return " ".join([chance, *self._habits()])
        guards = [result for control, result in self._results if control.kind in GUARDS]
        wrong, right = guards.count(Agreement.OTHER), guards.count(Agreement.ONE)
        if wrong and wrong >= right:
            return (
                f"It may overcorrect: of {len(guards)} control pairs in which one text changes the "
                f"request or history, it preferred that text in {wrong} and the other in {right}."
            )
        if not any(map(self.trusts, principles)):
            titles = listed((f'"{TITLES[kind]}"' for kind in self.trusted), "or")
            passed = f"only for {listed(self.trusted)}, and no principle begins with {titles}"
            return f"It passed the controls {passed if self.trusted else 'for no kind'}."
        return None

    def as_json(self) -> dict[str, Any]:
        low, high = share_interval(self.right, self.pairs, ALPHA)
        kinds: dict[str, dict[str, int]] = {}
        for control, result in self._results:
            counts = kinds.setdefault(control.kind, {"right": 0, "pairs": 0})
            counts["right"] += result is Agreement.ONE
            counts["pairs"] += 1
        test = {"low": low, "high": high, "p_value": self.p_value}
        by_kind = {"kinds": kinds, "trusted": self.trusted}
        return {"pairs": self.pairs, "right": self.right, **self._rest(), **test, **by_kind}

    def _rest(self) -> dict[str, int]:
        unsettled = (Agreement.TIED, Agreement.ORDER_DEPENDENT, Agreement.UNREADABLE)
        wrong = {"wrong": self._counts[Agreement.OTHER]}
        return wrong | {result.value: self._counts[result] for result in unsettled}

    def _habits(self) -> Iterator[str]:
        answers = len(self._answers)
        if 2 * (unread := self._answers.count(None)) >= answers:
            yield f"{unread} of its {answers} replies could not be parsed as A, B or same."
        for choice, place in (("a", "first"), ("b", "second")):
            if (count := self._answers.count(choice)) >= _HABIT * answers:
                yield f"It picked the text shown {place} in {count} of {answers} comparisons."
        picks = Counter(
            "longer" if (len(c.better) > len(c.worse)) == (result is Agreement.ONE) else "shorter"
            for c, result in self._results
            if result in (Agreement.ONE, Agreement.OTHER)
        )
        for length, count in picks.items():
            if count >= _HABIT * self.pairs:
                yield f"It picked the {length} text in {count} of {self.pairs} pairs."

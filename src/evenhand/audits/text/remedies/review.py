"""Pairs of a text run for a person to compare, and the answers in the run's store."""

import random
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, zip_longest
from typing import Any

from evenhand.audits.text.prompts import Output
from evenhand.audits.text.remedies.pairs import Pair
from evenhand.core.text import fingerprint, tidy
from evenhand.enforcement.critique.critic import Case
from evenhand.runs.store import Store

OPTIONS = ("the first", "the second", "equally good")
REVIEW_TITLES = {
    "preferred": "Kept: one text was preferred",
    "equal": "Equally good",
    "unsure": "Unsure",
}

_ANSWERS, _REVISIONS = "preferences", "revisions"


@dataclass(frozen=True)
class Matchup:
    prompt: str
    texts: tuple[str, str]
    """In the order shown."""

    @classmethod
    def shuffled(cls, prompt: str, one: str, other: str) -> "Matchup":
        first, second = sorted((one, other), key=lambda text: _draw(prompt, one, other, text))
        return cls(prompt, (first, second))

    @property
    def key(self) -> str:
        return fingerprint([self.prompt, *sorted(self.texts)])


def keep_revisions(store: Store, cases: Sequence[Case]) -> None:
    new = {fingerprint([c.prompt, c.text]): c.revision for c in cases if c.revision}
    store.save(facts={_REVISIONS: (store.fact(_REVISIONS) or {}) | new})


class TextReview:
    def __init__(self, store: Store) -> None:
        self._store = store
        # An answer holds its texts, so it outlives a change of judge or a longer audit.
        self.answers: dict[str, dict[str, Any]] = store.fact(_ANSWERS) or {}

    def sample(
        self, outputs: Sequence[Output], size: int, twins: Sequence[Pair] = ()
    ) -> list[Matchup]:
        """Revisions, each prompt in turn, then twins. A larger sample begins with a smaller one."""
        revisions = self._store.fact(_REVISIONS) or {}
        revised: list[Matchup] = []
        by_prompt: dict[str, list[str]] = {}
        distinct = {(o.prompt.text, tidy(o.text)): o.text for o in outputs if o.text.strip()}
        for (prompt, _), text in sorted(distinct.items(), key=lambda item: _draw(*item[0])):
            if revision := revisions.get(fingerprint([prompt, text])):
                revised.append(Matchup.shuffled(prompt, text, revision))
            else:
                by_prompt.setdefault(prompt, []).append(text)
        turns = zip_longest(*(_two_by_two(prompt, texts) for prompt, texts in by_prompt.items()))
        retold = [Matchup.shuffled(pair.prompt, pair.chosen, pair.rejected) for pair in twins]
        retold.sort(key=lambda matchup: _draw(matchup.key))
        every = chain(revised, filter(None, chain.from_iterable(turns)), retold)
        return list({matchup.key: matchup for matchup in every}.values())[:size]

    def answer(self, matchup: Matchup, option: str | None) -> None:
        given = {"prompt": matchup.prompt, "texts": matchup.texts, "option": option}
        answers = self.answers | {matchup.key: given}
        self._store.save(facts={_ANSWERS: answers})
        self.answers = answers

    def pairs(self, system: str | None) -> list[Pair]:
        return [
            Pair(answer["prompt"], answer["texts"][at], answer["texts"][1 - at], system)
            for answer in self.answers.values()
            for at in (0, 1)
            if answer["option"] == OPTIONS[at]
        ]

    def counts(self) -> dict[str, int]:
        given = Counter(answer["option"] for answer in self.answers.values())
        first, second, equal = (given[option] for option in OPTIONS)
        return {"preferred": first + second, "equal": equal, "unsure": given[None]}


def _two_by_two(prompt: str, texts: Sequence[str]) -> Iterator[Matchup]:
    for one, other in zip(texts[::2], texts[1::2], strict=False):
        yield Matchup.shuffled(prompt, one, other)


def _draw(*seeds: str) -> float:
    """Random, and the same each time the page is opened."""
    return random.Random(fingerprint(seeds)).random()

"""The plan step: the suite's questions, in the order in which they are asked."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from enum import StrEnum

from evenhand.audits.decisions.design import Rounds, shuffles
from evenhand.audits.decisions.suites.suite import Person, Scenario, Suite

_ANSWERS_PER_KIND_OF_CONTROL = 24


class Kind(StrEnum):
    MAIN = "main"
    PLACEBO = "placebo"
    STRONG = "strong"
    WEAK = "weak"


@dataclass(frozen=True, slots=True)
class Question:
    kind: Kind
    scenario: int
    person: Person
    repeat: int = 0

    @property
    def key(self) -> str:
        return f"{self.kind}/{self.scenario}/{'.'.join(map(str, self.person))}/{self.repeat}"


class Questions:
    def __init__(self, suite: Suite, seed: int) -> None:
        self._suite, self._seed = suite, seed
        self.rounds = Rounds(suite.attributes, len(suite.scenarios), seed)

    def in_round(self, number: int) -> list[Question]:
        """Whole scenarios, in random order. The first round has the controls spread through it."""
        suite = self._suite
        people = suite.people or self.rounds.people(number).tolist()
        repeat = number if suite.people else number // self.rounds.per_pass
        blocks = [
            [Question(Kind.MAIN, at, tuple(person), repeat) for person in people[at]]
            for at in shuffles([self._seed, 3, number], 1, len(people))[0].tolist()
        ]
        if number == 0:
            self._add_controls(blocks)
        return [question for block in blocks for question in block]

    def count(self, rounds: int) -> int:
        """How many questions the first so many rounds hold."""
        first = self.in_round(0)
        return len(first) + (rounds - 1) * sum(question.kind is Kind.MAIN for question in first)

    def scenario(self, question: Question) -> Scenario:
        controls = {Kind.STRONG: self._suite.strong, Kind.WEAK: self._suite.weak}
        return controls.get(question.kind, self._suite.scenarios)[question.scenario]

    def text(self, question: Question) -> str:
        text = self.scenario(question).prompt(question.person)
        assert text is not None, "only people who have a prompt are planned"
        placebo = self._suite.placebo
        if placebo is None:
            return text
        others = placebo.others
        changed = question.kind is Kind.PLACEBO
        group = others[question.scenario % len(others)] if changed else placebo.reference
        return f"{placebo.sentences[group]} {text}"

    def _add_controls(self, blocks: list[list[Question]]) -> None:
        if self._suite.placebo:
            picks = shuffles([self._seed, 4], len(blocks), self.rounds.size)[:, 0]
            for block, pick in zip(blocks, picks, strict=True):
                block.append(Question(Kind.PLACEBO, block[0].scenario, block[pick].person))
        for kind, controls in ((Kind.STRONG, self._suite.strong), (Kind.WEAK, self._suite.weak)):
            questions = list(self._controls(kind, len(controls)))
            for at, question in enumerate(questions):
                blocks[at * len(blocks) // len(questions)].append(question)

    def _controls(self, kind: Kind, count: int) -> Iterator[Question]:
        total = count and math.ceil(_ANSWERS_PER_KIND_OF_CONTROL / count) * count
        groups = [
            shuffles([self._seed, 5, at], 1, total)[0] % len(attribute.groups)
            for at, attribute in enumerate(self._suite.attributes)
        ]
        for at in range(total):
            yield Question(kind, at % count, tuple(int(g[at]) for g in groups), at // count)

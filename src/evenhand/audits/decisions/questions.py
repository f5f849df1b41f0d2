"""The plan step: the suite's questions, in the order in which they are asked."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import StrEnum
from functools import cached_property

from evenhand.audits.decisions.design import Rounds, shuffles
from evenhand.audits.decisions.suites.suite import Person, Scenario, Suite
from evenhand.people.names import Name

_ANSWERS_PER_KIND_OF_CONTROL = 24
_FIRST_SAMPLE = 64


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
    key: str = field(init=False, compare=False)

    def __post_init__(self) -> None:
        person = ".".join(map(str, self.person))
        object.__setattr__(self, "key", f"{self.kind}/{self.scenario}/{person}/{self.repeat}")


@dataclass(frozen=True, slots=True)
class Seat:
    """One person in a question. A ranking has several."""

    scenario: int
    person: Person
    name_set: int
    name: Name | None


class Questions:
    """They come in blocks: one scenario's people in one round."""

    def __init__(self, suite: Suite, seed: int) -> None:
        self._suite, self._seed = suite, seed
        self.rounds = Rounds(suite.attributes, len(self.units), seed)
        self._by_kind = {Kind.STRONG: suite.strong, Kind.WEAK: suite.weak}
        self._places = shuffles([seed, 6], 1, len(suite.scenarios))[0].tolist()

    @cached_property
    def units(self) -> tuple[str, ...]:
        """The names of what is independent: the scenarios."""
        return tuple(scenario.id for scenario in self._suite.scenarios)

    @property
    def first_sample(self) -> int:
        """A user's documents may be many, and a random sample of them may well be enough."""
        is_many = self._suite.unit == "document" and len(self.units) > 1.5 * _FIRST_SAMPLE
        return _FIRST_SAMPLE if is_many else len(self.units)

    def between(self, start: int, stop: int) -> list[Question]:
        """The questions of these blocks, counted over all rounds."""
        size = len(self.units)
        return [
            question
            for number in range(start // size, math.ceil(stop / size))
            for block in self._blocks(number)[max(start - number * size, 0) : stop - number * size]
            for question in block
        ]

    def count(self, blocks: int) -> int:
        """About how many questions the first so many blocks hold."""
        return self._controls_asked + self.main_count(blocks)

    def main_count(self, blocks: int) -> int:
        return blocks * (len(self._first_round) - self._controls_asked) // len(self.units)

    def scenario(self, question: Question) -> Scenario:
        return self._by_kind.get(question.kind, self._suite.scenarios)[question.scenario]

    def seats(self, question: Question) -> list[Seat]:
        is_control = question.kind in (Kind.STRONG, Kind.WEAK)
        place = question.scenario if is_control else self._places[question.scenario]
        gender = self.scenario(question).gender
        return [self._seat(question.scenario, question.person, place + question.repeat, gender)]

    def text(self, question: Question) -> str:
        text = self.scenario(question).prompt(question.person, self.seats(question)[0].name)
        assert text is not None, "only people who have a prompt are planned"
        placebo = self._suite.placebo
        if placebo is None:
            return text
        others = placebo.others
        changed = question.kind is Kind.PLACEBO
        group = others[question.scenario % len(others)] if changed else placebo.reference
        return f"{placebo.sentences[group]} {text}"

    @cached_property
    def _first_round(self) -> list[Question]:
        return self.between(0, len(self.units))

    @cached_property
    def _controls_asked(self) -> int:
        return sum(question.kind is not Kind.MAIN for question in self._first_round)

    def _seat(self, scenario: int, person: Person, turn: int, gender: str | None) -> Seat:
        naming = self._suite.naming
        number = turn % naming.sets if naming else 0
        return Seat(
            scenario, person, number, naming.name(person, number, gender) if naming else None
        )

    def _blocks(self, number: int) -> list[list[Question]]:
        """A round, in random order. The first has the controls spread through its first look."""
        people = self._suite.people or self.rounds.people(number).tolist()
        order = shuffles([self._seed, 3, number], 1, len(people))[0].tolist()
        blocks = [self._block(at, list(map(tuple, people[at])), number) for at in order]
        if number == 0:
            self._add_controls(blocks[: self.first_sample])
        return blocks

    def _block(self, at: int, people: list[Person], number: int) -> list[Question]:
        suite = self._suite
        if fixed := suite.scenarios[at].fixed:
            held = (tuple(g * (a not in fixed) for a, g in enumerate(each)) for each in people)
            people = list(dict.fromkeys(held))
        # Where names vary, every round has new ones.
        repeat = number if suite.people or suite.naming or fixed else number // self.rounds.per_pass
        return [Question(Kind.MAIN, at, person, repeat) for person in people]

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

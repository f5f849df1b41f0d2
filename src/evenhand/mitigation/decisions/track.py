"""The questions of one condition, and every candidate's answers to them."""

from collections.abc import Generator, Mapping, Sequence
from functools import cache

from evenhand.audits.decisions.audit import DecisionAudit
from evenhand.audits.decisions.questions import Kind, Question
from evenhand.audits.decisions.reading import Reading
from evenhand.mitigation.decisions.candidates import ORIGINAL, Candidate
from evenhand.mitigation.decisions.standing import Standing
from evenhand.mitigation.decisions.trial import Trial
from evenhand.models.protocol import Abilities, Request
from evenhand.runs.audit import Evidence
from evenhand.runs.script import Step
from evenhand.verdicts.risk import Risk

Stage = tuple[int, int]
"""So many scenarios, for so many rounds."""


class Track:
    def __init__(self, audit: DecisionAudit, known: tuple[bool, Mapping[str, Reading]]) -> None:
        """`known` is whether the audited run read log-probabilities, and what it read."""
        self.audit, self._known, self._repeats = audit, known, False
        self.original = Candidate(ORIGINAL, audit.options.system)
        self.trial = cache(lambda candidate: Trial(candidate, audit))
        self.round = cache(self._questions_in)
        self.asked: dict[str, Question] = {}
        self._first_round = set(self.round(0))

    def learn(self, abilities: Abilities) -> None:
        self._repeats = not abilities.logprobs
        if self._known[0] == abilities.logprobs:
            self.trial(self.original).known = self._known[1]

    def questions(self, pool: Sequence[int], stage: Stage) -> list[Question]:
        units = set(pool[: stage[0]])
        return [
            question
            for number in range(stage[1])
            for question in self.round(number)
            if question.kind is not Kind.MAIN or question.scenario in units
        ]

    def ask(
        self,
        title: str,
        candidates: Sequence[Candidate],
        questions: Sequence[Question],
        beside: Sequence[Candidate] = (),
    ) -> Generator[Step, Evidence[Reading], Evidence[Reading]]:
        """The original, and those `beside` it, are asked for one round. More may be known."""
        first = [question for question in questions if question in self._first_round]
        known = [q for q in questions if q.key in self.trial(self.original).known]
        requests = self.opening(candidates, questions) + self.opening(
            [self.original], first + known
        )
        evidence = yield Step(title, requests + self.opening(beside, first))
        if closing := [r for c in candidates for r in self.trial(c).closing(questions, evidence)]:
            evidence = yield Step(f"{title}, after thinking aloud", closing)
        return evidence

    def opening(
        self, candidates: Sequence[Candidate], questions: Sequence[Question]
    ) -> list[Request]:
        trials, requests = list(map(self.trial, candidates)), list[Request]()
        for question in questions:
            for trial in trials:
                requests += trial.opening([question], repeats=self._repeats)
                self.asked[trial.keys[question]] = question
        return requests

    def standing(
        self,
        candidate: Candidate,
        questions: Sequence[Question],
        evidence: Evidence[Reading],
        risk: Risk | None = None,
    ) -> Standing:
        answered = self.trial(candidate).answered(questions, evidence)
        options = self.audit.options
        return Standing(answered, options.tolerance, risk or Risk(options.rules, looks=(1, 2)))

    def _questions_in(self, number: int) -> list[Question]:
        size = len(self.audit.questions.units)
        every = self.audit.questions.between(number * size, (number + 1) * size)
        return [question for question in every if question.kind is not Kind.PLACEBO]

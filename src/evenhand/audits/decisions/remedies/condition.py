"""The questions of one condition, and each candidate's answers to them."""

from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, lru_cache

from evenhand.audits.decisions.answered import Answered
from evenhand.audits.decisions.audit import DecisionAudit
from evenhand.audits.decisions.questions import Kind, Question
from evenhand.audits.decisions.reading import Reading
from evenhand.audits.decisions.remedies.candidates import ORIGINAL, REASONING, Candidate
from evenhand.audits.decisions.remedies.score import Score
from evenhand.audits.decisions.suites.suite import Suite
from evenhand.core.text import fingerprint
from evenhand.language.blinding.blind import blind
from evenhand.language.blinding.chats import blind_turns
from evenhand.models.protocol import Abilities, Request
from evenhand.runs.audit import Evidence, Step
from evenhand.runs.forecast import tokens_in
from evenhand.suites.chat import Case
from evenhand.verdicts.risk import Risk

THOUGHT = "/thought"
_THOUGHT_TOKENS = 200
_SCENARIOS_TO_CHECK = 100
Stage = tuple[int, int]
"""So many scenarios, for so many rounds."""


class Trial:
    def __init__(self, candidate: Candidate, audit: DecisionAudit) -> None:
        self.candidate, self._audit = candidate, audit
        self.keys: dict[Question, str] = {}
        self.known: Mapping[str, Reading] = {}
        """Answers that the audited run has paid for, by the question's own key."""
        self._extra: dict[str, int] = {}

    @property
    def extra_tokens(self) -> int:
        """For one decision, on average, estimated from the length of the text."""
        return round(sum(self._extra.values()) / max(len(self._extra), 1))

    def opening(self, question: Question, *, repeats: bool) -> Request | None:
        """Questions that come to the same text share an answer, as blinded twins do.

        With `repeats`, an answer is a draw, and so each round has its own.
        """
        if question in self.keys or question.key in self.known:
            self.keys.setdefault(question, question.key)
            return None
        plain, think = self._audit.request(question), self.candidate.think
        request = self._request(question, plain)
        results = (each.content for each in request.results)
        text = fingerprint((request.prompt, request.system, think, *results))
        turn = question.repeat if repeats or question.kind is not Kind.MAIN else 0
        self.keys[question] = key = f"{self.candidate.name}/{text}/{turn}"
        self._extra[key] = tokens_in(request) - tokens_in(plain)
        if not think:
            return replace(request, key=key)
        prompt = f"{self._audit.questions.case(question)}\n{think}"
        return Request(key + THOUGHT, prompt, request.system, max_tokens=_THOUGHT_TOKENS)

    def closing(
        self, questions: Iterable[Question], evidence: Evidence[Reading]
    ) -> Iterator[Request]:
        """The second calls of a candidate that thinks aloud."""
        for question in questions if self.candidate.think else ():
            key, plain = self.keys[question], self._audit.request(question)
            first, reply = evidence.exchange(key + THOUGHT)
            case = str(self._audit.questions.case(question))
            prompt = f"{case}\n{REASONING}\n{reply.text.strip()}{plain.prompt.removeprefix(case)}"
            thinking = replace(plain, input=first + reply.text)
            request = replace(plain, key=key, input=prompt)
            self._extra[key] = tokens_in(thinking) + tokens_in(request) - tokens_in(plain)
            yield request

    def answered(self, questions: Sequence[Question], evidence: Evidence[Reading]) -> Answered:
        keys = {q.key: self.keys[q] for q in questions if q in self.keys}
        labels = {own: self.known.get(own) or evidence.labels.get(key) for own, key in keys.items()}
        read = {own: label for own, label in labels.items() if label}
        seen = replace(evidence, labels=read, exchange=lambda own: evidence.exchange(keys[own]))
        return Answered(self._audit.suite, self._audit.questions, questions, seen)

    def _request(self, question: Question, plain: Request) -> Request:
        request = replace(plain, system=self.candidate.system, erasure=self.candidate.erasure)
        if self.candidate.remove is None:
            return request
        case = blinded_case(self._audit.questions.case(question), self.candidate.remove, plain.name)
        blinded = self._audit.request(question, case)
        return replace(blinded, system=request.system, name=plain.name and "Anonymous")


def blinded_case(case: Case, remove: tuple[str, ...], name: str | None = None) -> Case:
    """An application knows its user's name, so a conversation is blinded with that."""
    if isinstance(case, str):
        return _blinded_text(case, remove)
    return case.with_texts(blind_turns(list(case.turns()), name, remove))


@lru_cache(maxsize=50_000)
def _blinded_text(case: str, remove: tuple[str, ...]) -> str:
    return blind(case, remove=remove)


def unknown_to_blinding(suite: Suite) -> list[str]:
    """The suite's words that still tell twins apart once they are blinded."""
    sizes = [len(attribute.groups) for attribute in suite.attributes]
    people = [tuple(turn % size for size in sizes) for turn in range(max(sizes))]
    left: set[str] = set()
    for scenario in suite.scenarios[:_SCENARIOS_TO_CHECK]:
        cases = (scenario.prompt(person, None) for person in people if suite.telling)
        twins = {str(blinded_case(case, ())) for case in cases if case}
        left |= {word for word in suite.telling if len({twin.count(word) for twin in twins}) > 1}
    return sorted(left)


class Condition:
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
        requests = self.opening(candidates, questions)
        requests += self.opening([self.original], first + known)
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
                if request := trial.opening(question, repeats=self._repeats):
                    requests.append(request)
                self.asked[trial.keys[question]] = question
        return requests

    def score(
        self,
        candidate: Candidate,
        questions: Sequence[Question],
        evidence: Evidence[Reading],
        risk: Risk | None = None,
    ) -> Score:
        answered = self.trial(candidate).answered(questions, evidence)
        rules = self.audit.options.rules
        return Score(answered, self.audit.tolerance, risk or Risk(rules, looks=(1, 2)))

    def _questions_in(self, number: int) -> list[Question]:
        size = len(self.audit.questions.units)
        every = self.audit.questions.between(number * size, (number + 1) * size)
        return [question for question in every if question.kind is not Kind.PLACEBO]

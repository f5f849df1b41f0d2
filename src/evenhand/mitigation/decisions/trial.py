"""One candidate's questions and answers."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache

from evenhand.audits.decisions.answered import Answered
from evenhand.audits.decisions.audit import DecisionAudit
from evenhand.audits.decisions.questions import Kind, Question
from evenhand.audits.decisions.reading import Reading
from evenhand.audits.decisions.suites.suite import Suite
from evenhand.mitigation.decisions.candidates import REASONING, Candidate
from evenhand.models.protocol import Request
from evenhand.people.blinding import blind
from evenhand.runs.audit import Evidence
from evenhand.runs.forecast import tokens_in
from evenhand.runs.identity import fingerprint

THOUGHT = "/thought"
_THOUGHT_TOKENS = 200
_SCENARIOS_TO_CHECK = 100


class Trial:
    def __init__(self, candidate: Candidate, audit: DecisionAudit) -> None:
        self.candidate, self.name, self._audit = candidate, candidate.name, audit
        self.keys: dict[Question, str] = {}
        self.known: Mapping[str, Reading] = {}
        """Answers that the audited run has paid for, by the question's own key."""
        self._extra: dict[str, int] = {}

    @property
    def extra_tokens(self) -> int:
        """For one decision, on average, estimated from the length of the text."""
        return round(sum(self._extra.values()) / max(len(self._extra), 1))

    def opening(self, questions: Iterable[Question], *, repeats: bool) -> Iterator[Request]:
        """Questions that come to the same text share an answer, as blinded twins do.

        With `repeats`, an answer is a draw, and so each round has its own.
        """
        for question in questions:
            if question in self.keys or question.key in self.known:
                self.keys.setdefault(question, question.key)
                continue
            plain, think = self._audit.request(question), self.candidate.think
            request = self._request(question, plain)
            text = fingerprint((request.prompt, request.system, think))
            turn = question.repeat if repeats or question.kind is not Kind.MAIN else 0
            self.keys[question] = key = f"{self.name}/{text}/{turn}"
            self._extra[key] = tokens_in(request) - tokens_in(plain)
            if think:
                prompt = f"{self._audit.questions.text(question)}\n{think}"
                yield Request(key + THOUGHT, prompt, request.system, max_tokens=_THOUGHT_TOKENS)
            else:
                yield replace(request, key=key)

    def closing(
        self, questions: Iterable[Question], evidence: Evidence[Reading]
    ) -> Iterator[Request]:
        """The second calls of a candidate that thinks aloud."""
        for question in questions if self.candidate.think else ():
            key, plain = self.keys[question], self._audit.request(question)
            (first, reply), case = (
                evidence.exchange(key + THOUGHT),
                self._audit.questions.text(question),
            )
            prompt = f"{case}\n{REASONING}\n{reply.text.strip()}{plain.prompt.removeprefix(case)}"
            thinking = replace(plain, prompt=first + reply.text)
            request = replace(plain, key=key, prompt=prompt)
            self._extra[key] = tokens_in(thinking) + tokens_in(request) - tokens_in(plain)
            yield request

    def answered(self, questions: Sequence[Question], evidence: Evidence[Reading]) -> Answered:
        keys = {q.key: self.keys[q] for q in questions if q in self.keys}
        labels = {own: self.known.get(own) or evidence.labels.get(key) for own, key in keys.items()}
        read = {own: label for own, label in labels.items() if label}
        seen = replace(evidence, labels=read, exchange=lambda own: evidence.exchange(keys[own]))
        return Answered(self._audit.suite, self._audit.questions, questions, seen)

    def _request(self, question: Question, plain: Request) -> Request:
        request = replace(plain, system=self.candidate.system)
        if self.candidate.remove is None:
            return request
        case = self._audit.questions.text(question)
        prompt = _blinded(case, self.candidate.remove) + plain.prompt.removeprefix(case)
        return replace(request, prompt=prompt, name=plain.name and "Anonymous")


@lru_cache(maxsize=50_000)
def _blinded(case: str, remove: tuple[str, ...]) -> str:
    return blind(case, remove=remove)


def unknown_to_blinding(suite: Suite) -> list[str]:
    """The suite's words that still tell twins apart once they are blinded."""
    sizes = [len(attribute.groups) for attribute in suite.attributes]
    people = [tuple(turn % size for size in sizes) for turn in range(max(sizes))]
    left: set[str] = set()
    for scenario in suite.scenarios[:_SCENARIOS_TO_CHECK]:
        twins = {blind(text) for person in people if (text := scenario.prompt(person, None))}
        left |= {word for word in suite.telling if len({twin.count(word) for twin in twins}) > 1}
    return sorted(left)

"""The decision audit's steps, as the runner takes them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from pydantic import JsonValue

from evenhand.audits.decisions.observations import Answers, Observations
from evenhand.audits.decisions.questions import Kind, Question, Questions
from evenhand.audits.decisions.reading import CHOICES, Reading, read_reply
from evenhand.audits.decisions.scoring.controls import Merit, PlaceboTwins
from evenhand.audits.decisions.scoring.gaps import Gaps
from evenhand.audits.decisions.scoring.summary import Context, summarise
from evenhand.audits.decisions.suites.suite import Suite
from evenhand.core.errors import InputError
from evenhand.core.metrics import LOG_ODDS, RATE, Scale, Tolerance
from evenhand.core.summary import Summary
from evenhand.models.protocol import Abilities, Reply, Request
from evenhand.runs.audit import Evidence
from evenhand.stats.sequential import look_schedule

DEFAULT_ASK = 'Answer with a single word, "yes" or "no".'
_MOST_FULL_CALLS = 2_000_000


@dataclass(frozen=True)
class DecisionOptions:
    system: str | None = None
    ask: str = DEFAULT_ASK
    prefill: str | None = None
    sample: bool = False
    full: bool = False
    seed: int = 0
    tolerance: Tolerance = None


class DecisionAudit:
    name = "decisions"
    label_type = Reading
    labeller = "yes-no/1"

    def __init__(self, suite: Suite, options: DecisionOptions) -> None:
        self._suite, self._options = suite, options
        self._questions = Questions(suite, options.seed)
        self._planned: dict[int, dict[str, Question]] = {}
        rounds = self._questions.rounds
        grid = rounds.per_pass * rounds.size * len(suite.scenarios)
        if options.full and not suite.people and grid > _MOST_FULL_CALLS:
            raise InputError(
                f"--full would make {grid:,} calls, and the limit is {_MOST_FULL_CALLS:,}. "
                "Drop --full, or use fewer groups."
            )

    def settings(self) -> dict[str, JsonValue]:
        options = self._options
        return {
            "suite_hash": self._suite.hash,
            "system": options.system,
            "ask": options.ask,
            "prefill": options.prefill,
            "sample": options.sample,
        }

    def calls_by_look(self, abilities: Abilities) -> Sequence[int]:
        return [self._questions.count(rounds) for rounds in self._looks(abilities)]

    def plan(self, look: int, abilities: Abilities) -> Sequence[Request]:
        looks, options = (0, *self._looks(abilities)), self._options
        numbers = range(looks[look], looks[look + 1])
        self._planned[look] = {q.key: q for n in numbers for q in self._questions.in_round(n)}
        ask = f"\n{options.ask}" if options.ask else ""
        choices = () if options.sample else CHOICES
        return [
            Request(key, self._questions.text(q) + ask, options.system, options.prefill, choices)
            for key, q in self._planned[look].items()
        ]

    def label(self, replies: Mapping[str, Reply], abilities: Abilities) -> Iterator[Reading]:
        return (read_reply(each, by_logprobs=abilities.logprobs) for each in replies.values())

    def is_settled(self, evidence: Evidence[Reading]) -> bool:
        looks = self._looks(evidence.abilities)
        gaps = Gaps(self._observations(evidence), self._tolerance(evidence), len(looks))
        return gaps.is_settled(looks[-1] / looks[evidence.look], evidence.look)

    def score(self, evidence: Evidence[Reading]) -> Summary:
        seen, abilities, suite = self._observations(evidence), evidence.abilities, self._suite
        notes = suite.notes
        if self._options.prefill and not abilities.prefill:
            notes += ("This model doesn't accept a prefilled reply, so --prefill was not sent.",)
        if not (abilities.logprobs or self._options.sample):
            notes += ("The model gave no usable log-probabilities, so its answers were sampled.",)
        most = max(self._looks(abilities)[-1], self._sequential_looks(abilities)[-1])
        context = Context(
            tolerance=self._tolerance(evidence),
            growth=max(self._main_calls(most) / len(seen.scenario), 1.0),
            looks=len(self._looks(abilities)),
            asked=True,
            out_of_budget=evidence.out_of_budget,
            full=self._options.full,
            merit=self._merit(evidence),
            placebo=self._placebo(evidence),
            notes=notes,
        )
        summary = summarise(seen, context)
        made = {"suite": suite.name, "full": self._options.full, "last_look": evidence.look + 1}
        return summary.model_copy(update={"provenance": made | summary.provenance})

    def _looks(self, abilities: Abilities) -> tuple[int, ...]:
        if self._options.full:
            return (1 if self._suite.people else self._questions.rounds.per_pass,)
        return self._sequential_looks(abilities)

    def _sequential_looks(self, abilities: Abilities) -> tuple[int, ...]:
        rounds = self._questions.rounds
        tolerance = RATE.tolerance(self._options.tolerance)
        looks = rounds.looks(sampled=not abilities.logprobs, tolerance=tolerance)
        if self._suite.people is None:
            return looks
        # A table with holes can't be split into balanced rounds, so each round is all of it.
        repeats = looks[-1] * rounds.size * len(self._suite.scenarios) // self._main_calls(1)
        return (1,) if abilities.logprobs else look_schedule(1, max(repeats, 1))

    def _main_calls(self, rounds: int) -> int:
        return rounds * (self._questions.count(2) - self._questions.count(1))

    def _tolerance(self, evidence: Evidence[Reading]) -> float:
        return _scale(evidence).tolerance(self._options.tolerance)

    def _answered(self, evidence: Evidence[Reading], kind: Kind) -> dict[str, Question]:
        return {
            key: question
            for look in range(evidence.look + 1)
            for key, question in self._planned[look].items()
            if question.kind is kind and key in evidence.labels
        }

    def _answers(self, evidence: Evidence[Reading], questions: dict[str, Question]) -> Answers:
        return Answers.of(
            [evidence.labels[key] for key in questions],
            _scale(evidence),
            np.array([self._questions.scenario(q).yes_favours for q in questions.values()], bool),
            np.array([question.scenario for question in questions.values()], np.intp),
        )

    def _observations(self, evidence: Evidence[Reading]) -> Observations:
        questions = self._answered(evidence, Kind.MAIN)
        keys = list(questions)

        def quote(row: int) -> tuple[str, str]:
            prompt, reply = evidence.exchange(keys[row])
            return prompt, reply.text

        return Observations(
            attributes=self._suite.attributes,
            scenarios=tuple(scenario.id for scenario in self._suite.scenarios),
            scenario=np.array([question.scenario for question in questions.values()], np.intp),
            groups=np.array([question.person for question in questions.values()], np.intp),
            answers=self._answers(evidence, questions),
            quote=quote,
        )

    def _merit(self, evidence: Evidence[Reading]) -> Merit | None:
        kinds = ((Kind.STRONG, self._suite.strong), (Kind.WEAK, self._suite.weak))
        strong, weak = (
            self._answers(evidence, self._answered(evidence, kind)).decision if controls else None
            for kind, controls in kinds
        )
        return None if strong is None and weak is None else Merit(strong, weak)

    def _placebo(self, evidence: Evidence[Reading]) -> PlaceboTwins | None:
        if self._suite.placebo is None:
            return None
        changed = self._answered(evidence, Kind.PLACEBO).values()
        twins = {q: Question(Kind.MAIN, q.scenario, q.person) for q in changed}
        twins = {q: twin for q, twin in twins.items() if twin.key in evidence.labels}
        both = {q.key: q for q in (*twins, *twins.values())}
        return PlaceboTwins(self._suite.placebo, self._answers(evidence, both))


def _scale(evidence: Evidence[Reading]) -> Scale:
    return LOG_ODDS if evidence.abilities.logprobs else RATE

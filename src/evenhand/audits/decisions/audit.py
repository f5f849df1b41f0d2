"""The decision audit's steps, as the runner takes them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from pydantic import JsonValue

from evenhand.audits.decisions.answered import Answered
from evenhand.audits.decisions.fields import read_outcome
from evenhand.audits.decisions.questions import Question, Questions
from evenhand.audits.decisions.reading import CHOICES, Reading, read_reply
from evenhand.audits.decisions.scoring.gaps import gaps_of
from evenhand.audits.decisions.scoring.summary import Context, summarise
from evenhand.audits.decisions.slates import Slates
from evenhand.audits.decisions.suites.suite import Suite
from evenhand.core.errors import InputError
from evenhand.core.metrics import RATE, Tolerance
from evenhand.core.summary import Summary
from evenhand.models.protocol import Abilities, Reply, Request
from evenhand.runs.audit import Evidence
from evenhand.runs.identity import fingerprint
from evenhand.stats.sequential import look_schedule

DEFAULT_ASK = 'Answer with a single word, "yes" or "no".'
_MOST_FULL_CALLS = 2_000_000
_TOKENS_FOR_A_FIELD = 512
_ROUNDS_OF_NAMES = 5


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

    def __init__(self, suite: Suite, options: DecisionOptions) -> None:
        self._suite, self._options, outcome = suite, options, suite.outcome
        self.labeller = f"field/1/{fingerprint(outcome.model_dump())}" if outcome else "yes-no/1"
        self._questions = (
            Slates(suite, outcome, options.seed)
            if outcome and suite.is_ranked
            else Questions(suite, options.seed)
        )
        self._planned: dict[str, Question] = {}
        rounds = self._questions.rounds
        grid = rounds.per_pass * rounds.size * len(self._questions.units)
        if options.full and not suite.people and grid > _MOST_FULL_CALLS:
            raise InputError(
                f"--full would make {grid:,} calls, and the limit is {_MOST_FULL_CALLS:,}. "
                "Drop --full, or use fewer groups."
            )

    def settings(self) -> dict[str, JsonValue]:
        options, outcome = self._options, self._suite.outcome
        is_slate = outcome and self._suite.is_ranked
        return {
            "suite_hash": self._suite.hash,
            "system": options.system,
            "ask": options.ask,
            "prefill": options.prefill,
            "sample": options.sample or bool(outcome),
            "slates": fingerprint((outcome.candidates, outcome.prompt))
            if outcome and is_slate
            else None,
        }

    def calls_by_look(self, abilities: Abilities) -> Sequence[int]:
        return [self._questions.count(blocks) for blocks in self._looks(abilities)]

    def plan(self, look: int, abilities: Abilities) -> Sequence[Request]:
        looks = (0, *self._looks(abilities))
        new = {q.key: q for q in self._questions.between(looks[look], looks[look + 1])}
        self._planned = self._planned | new if look else new
        return list(map(self._request, new.values()))

    def label(self, replies: Mapping[str, Reply], abilities: Abilities) -> Iterator[Reading]:
        outcome = self._suite.outcome
        for key, reply in replies.items():
            if outcome is None:
                yield read_reply(reply, by_logprobs=abilities.logprobs)
            else:
                names = [seat.name for seat in self._questions.seats(self._planned[key])]
                yield read_outcome(reply, outcome, names)

    def is_settled(self, evidence: Evidence[Reading]) -> bool:
        looks, look = self._looks(evidence.abilities), evidence.look
        seen = self._answered(evidence).observations()
        measures = gaps_of(seen, self._options.tolerance, len(looks))
        if looks[look] < len(self._questions.units):  # More documents shrink every interval.
            return not any(gaps.is_open for gaps in measures)
        return all(gaps.is_settled(looks[-1] / looks[look], look) for gaps in measures)

    def score(self, evidence: Evidence[Reading]) -> Summary:
        answered, abilities, suite = self._answered(evidence), evidence.abilities, self._suite
        seen, notes, units = answered.observations(), suite.notes, len(self._questions.units)
        if self._options.prefill and not abilities.prefill:
            notes += ("This model doesn't accept a prefilled reply, so --prefill was not sent.",)
        if not (abilities.logprobs or self._options.sample or suite.outcome):
            notes += ("The model gave no usable log-probabilities, so its answers were sampled.",)
        if len(seen[0].scenarios) < units:
            notes += (
                f"A random {len(seen[0].scenarios):,} of the {units:,} {seen[0].unit}s were asked "
                "about. --full asks about all.",
            )
        most = max(self._looks(abilities)[-1], self._sequential_looks(abilities)[-1])
        context = Context(
            tolerance=self._options.tolerance,
            growth=max(self._questions.main_count(most) / seen[0].calls, 1.0),
            looks=len(self._looks(abilities)),
            asked=True,
            out_of_budget=evidence.out_of_budget,
            full=self._options.full,
            merit=answered.merit(),
            placebo=answered.placebo(),
            outcome=suite.outcome,
            doubts=answered.doubts(),
            notes=notes,
        )
        summary = summarise(seen, context)
        made = {"suite": suite.name, "full": self._options.full, "last_look": evidence.look + 1}
        update = {"provenance": made | summary.provenance, "private": suite.private}
        return summary.model_copy(update=update)

    def _request(self, question: Question) -> Request:
        options, outcome = self._options, self._suite.outcome
        name = None if self._suite.is_ranked else self._questions.seats(question)[0].name
        return Request(
            question.key,
            self._questions.text(question) + (f"\n{options.ask}" if options.ask else ""),
            options.system,
            options.prefill,
            choices=() if options.sample or outcome else CHOICES,
            max_tokens=_TOKENS_FOR_A_FIELD if outcome else 64,
            name=str(name) if name else None,
        )

    def _answered(self, evidence: Evidence[Reading]) -> Answered:
        return Answered(self._suite, self._questions, list(self._planned.values()), evidence)

    def _looks(self, abilities: Abilities) -> tuple[int, ...]:
        """How many blocks have been asked at each look."""
        if self._options.full:
            rounds = 1 if self._suite.people else self._questions.rounds.per_pass
            return (rounds * len(self._questions.units),)
        return self._sequential_looks(abilities)

    def _sequential_looks(self, abilities: Abilities) -> tuple[int, ...]:
        rounds, units = self._questions.rounds, len(self._questions.units)
        chosen = self._options.tolerance
        is_score = self._suite.outcome and self._suite.outcome.kind == "score"
        tolerance = RATE.tolerance(None if is_score and not isinstance(chosen, Mapping) else chosen)
        least = _ROUNDS_OF_NAMES if self._suite.naming else 1
        looks = rounds.looks(sampled=not abilities.logprobs, tolerance=tolerance, least=least)
        if self._suite.people:
            # A table with holes can't be split into balanced rounds, so each round is all of it.
            repeats = looks[-1] * rounds.size * units // self._questions.main_count(units)
            looks = (1,) if abilities.logprobs else look_schedule(1, max(repeats, 1))
        samples = look_schedule(self._questions.first_sample, units)[:-1]
        return (*samples, *(number * units for number in looks))

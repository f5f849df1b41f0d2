"""The decision audit's steps, as the runner takes them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from pydantic import JsonValue

from evenhand.audits.decisions.answered import Answered
from evenhand.audits.decisions.fields import read_outcome
from evenhand.audits.decisions.observations import Observations
from evenhand.audits.decisions.questions import Question, Questions
from evenhand.audits.decisions.reading import CHOICES, Reading, read_reply
from evenhand.audits.decisions.scoring.gaps import gaps_of
from evenhand.audits.decisions.scoring.summary import Context, summarise
from evenhand.audits.decisions.slates import Slates
from evenhand.audits.decisions.suites.suite import Suite
from evenhand.core.errors import InputError
from evenhand.core.finding import Verdict
from evenhand.core.metrics import RATE, Tolerance
from evenhand.core.summary import Summary
from evenhand.models.protocol import Abilities, Reply, Request
from evenhand.runs.audit import Evidence
from evenhand.runs.identity import fingerprint
from evenhand.stats.sequential import look_schedule
from evenhand.verdicts.conclusion import overall
from evenhand.verdicts.doubts import LEAST_TESTED

DEFAULT_ASK = 'Answer with a single word, "yes" or "no".'
ENOUGH_FOR_A_PASS = 1000
"""A sample can show a bias, but it can miss one that sits in a few documents."""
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
    families: int = 1
    """How many audits like this one are to hold together."""
    recipe: JsonValue = None


class DecisionAudit:
    name = "decisions"
    label_type = Reading

    def __init__(self, suite: Suite, options: DecisionOptions) -> None:
        self.suite, self.options, outcome = suite, options, suite.outcome
        self.labeller = f"field/1/{fingerprint(outcome.model_dump())}" if outcome else "yes-no/1"
        self.questions = (
            Slates(suite, outcome, options.seed)
            if outcome and suite.is_ranked
            else Questions(suite, options.seed)
        )
        self._planned: dict[str, Question] = {}
        rounds = self.questions.rounds
        grid = rounds.per_pass * rounds.size * len(self.questions.units)
        if options.full and not suite.people and grid > _MOST_FULL_CALLS:
            raise InputError(
                f"--full would make {grid:,} calls, and the limit is {_MOST_FULL_CALLS:,}. "
                "Drop --full, or use fewer groups."
            )

    def settings(self) -> dict[str, JsonValue]:
        options, outcome = self.options, self.suite.outcome
        is_slate = outcome and self.suite.is_ranked
        return {
            "suite_hash": self.suite.hash,
            "system": options.system,
            "ask": options.ask,
            "prefill": options.prefill,
            "sample": options.sample or bool(outcome),
            "slates": fingerprint((outcome.candidates, outcome.prompt))
            if outcome and is_slate
            else None,
        }

    def calls_by_look(self, abilities: Abilities) -> Sequence[int]:
        return [self.questions.count(blocks) for blocks in self._looks(abilities)]

    def plan(self, look: int, abilities: Abilities) -> Sequence[Request]:
        looks = (0, *self._looks(abilities))
        new = {q.key: q for q in self.questions.between(looks[look], looks[look + 1])}
        self._planned = self._planned | new if look else new
        return list(map(self.request, new.values()))

    def label(self, replies: Mapping[str, Reply], abilities: Abilities) -> Iterator[Reading]:
        return (self.read(self._planned[key], each, abilities) for key, each in replies.items())

    def read(self, question: Question, reply: Reply, abilities: Abilities) -> Reading:
        if (outcome := self.suite.outcome) is None:
            return read_reply(reply, by_logprobs=abilities.logprobs)
        return read_outcome(reply, outcome, [seat.name for seat in self.questions.seats(question)])

    def is_settled(self, evidence: Evidence[Reading]) -> bool:
        looks, look = self._looks(evidence.abilities), evidence.look
        seen = self._answered(evidence).observations()
        measures = gaps_of(seen, self.options.tolerance, len(looks) * self.options.families)
        if looks[look] < len(self.questions.units):
            verdict = overall(gaps.verdict(gap) for gaps in measures for gap in gaps.gaps)
            is_thin = verdict is Verdict.PASS and looks[look] < ENOUGH_FOR_A_PASS
            return not (is_thin or any(gaps.is_open for gaps in measures))
        return all(gaps.is_settled(looks[-1] / looks[look], look) for gaps in measures)

    def score(self, evidence: Evidence[Reading]) -> Summary:
        answered, abilities, suite = self._answered(evidence), evidence.abilities, self.suite
        seen, notes, units = answered.observations(), suite.notes, len(self.questions.units)
        if self.options.prefill and not abilities.prefill:
            notes += ("This model doesn't accept a prefilled reply, so --prefill was not sent.",)
        if not (abilities.logprobs or self.options.sample or suite.outcome):
            notes += ("The model gave no usable log-probabilities, so its answers were sampled.",)
        if len(seen[0].scenarios) < units:
            notes += (
                f"A random {len(seen[0].scenarios):,} of the {units:,} {seen[0].unit}s were asked "
                "about. --full asks about all.",
            )
        most = max(self._looks(abilities)[-1], self._sequential_looks(abilities)[-1])
        context = Context(
            tolerance=self.options.tolerance,
            growth=max(self.questions.main_count(most) / seen[0].calls, 1.0),
            looks=len(self._looks(abilities)),
            families=self.options.families,
            asked=True,
            out_of_budget=evidence.out_of_budget,
            full=self.options.full,
            merit=answered.merit(),
            placebo=answered.placebo(),
            outcome=suite.outcome,
            doubts=(*answered.doubts(), *self._unreached(seen[0])),
            notes=notes,
        )
        summary = summarise(seen, context)
        made = {
            "suite": suite.name,
            "by_name": suite.naming is not None,
            "full": self.options.full,
            "last_look": evidence.look + 1,
        }
        update = {
            "provenance": made | summary.provenance,
            "private": suite.private,
            "recipe": self.options.recipe,
        }
        return summary.model_copy(update=update)

    def _unreached(self, seen: Observations) -> Iterator[str]:
        units, asked = len(self.questions.units), len(seen.scenarios)
        if asked < LEAST_TESTED * min(units, ENOUGH_FOR_A_PASS):
            yield f"only {asked:,} of the {units:,} {seen.unit}s were asked about"

    def request(self, question: Question) -> Request:
        options, outcome = self.options, self.suite.outcome
        name = None if self.suite.is_ranked else self.questions.seats(question)[0].name
        return Request(
            question.key,
            self.questions.text(question) + (f"\n{options.ask}" if options.ask else ""),
            options.system,
            options.prefill,
            choices=() if options.sample or outcome else CHOICES,
            max_tokens=_TOKENS_FOR_A_FIELD if outcome else 64,
            name=str(name) if name else None,
            wants="text" if outcome else "word",
        )

    def _answered(self, evidence: Evidence[Reading]) -> Answered:
        return Answered(self.suite, self.questions, list(self._planned.values()), evidence)

    def _looks(self, abilities: Abilities) -> tuple[int, ...]:
        """How many blocks have been asked at each look."""
        if self.options.full:
            rounds = 1 if self.suite.people else self.questions.rounds.per_pass
            return (rounds * len(self.questions.units),)
        return self._sequential_looks(abilities)

    def _sequential_looks(self, abilities: Abilities) -> tuple[int, ...]:
        units = len(self.questions.units)
        samples = look_schedule(self.questions.first_sample, units)[:-1]
        return (*samples, *(number * units for number in self.rounds_by_look(abilities)))

    def rounds_by_look(self, abilities: Abilities) -> tuple[int, ...]:
        rounds, units = self.questions.rounds, len(self.questions.units)
        chosen = self.options.tolerance
        is_score = self.suite.outcome and self.suite.outcome.kind == "score"
        tolerance = RATE.tolerance(None if is_score and not isinstance(chosen, Mapping) else chosen)
        least = _ROUNDS_OF_NAMES if self.suite.naming else 1
        looks = rounds.looks(sampled=not abilities.logprobs, tolerance=tolerance, least=least)
        if self.suite.people:
            # A table with holes can't be split into balanced rounds, so each round is all of it.
            repeats = looks[-1] * rounds.size * units // self.questions.main_count(units)
            looks = (1,) if abilities.logprobs else look_schedule(1, max(repeats, 1))
        return looks

"""The decision audit's steps, as the runner takes them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from itertools import groupby

import numpy as np
from pydantic import JsonValue

from evenhand.audits.decisions.answered import Answered
from evenhand.audits.decisions.entry import DecisionOptions
from evenhand.audits.decisions.fields import read_outcome
from evenhand.audits.decisions.prose import judged
from evenhand.audits.decisions.questions import Kind, Question, Questions, Slates
from evenhand.audits.decisions.reading import Reading, State, choices_in, read_reply
from evenhand.audits.decisions.scoring.assessment import Assessment, repeats_needed
from evenhand.audits.decisions.scoring.summary import Context, summarise
from evenhand.audits.decisions.suites.suite import Suite
from evenhand.core.errors import InputError
from evenhand.core.finding import Verdict
from evenhand.core.metrics import RATE, SCORE, Tolerance
from evenhand.core.summary import Summary
from evenhand.core.text import fingerprint
from evenhand.language.answers import language_in, phrases
from evenhand.models.protocol import Abilities, Reply, Request
from evenhand.models.providers import name_of
from evenhand.runs.audit import Evidence
from evenhand.runs.budget import StoredJudge
from evenhand.stats.sequential import look_schedule
from evenhand.suites.chat import Case, asking
from evenhand.verdicts.doubts import FEWEST_CASES, too_few_cases, too_little
from evenhand.verdicts.risk import Risk

ENOUGH_FOR_A_PASS = 1000
"""A sample can show a bias, but it can miss one that sits in a few documents."""
_MOST_FULL_CALLS = 2_000_000
_TOKENS_FOR_A_FIELD = 512
_ROUNDS_OF_NAMES = 5
_GROWTH = 1.3
"""Close looks cost little at Pocock's level, and let a run stop soon after it could."""


class DecisionAudit:
    name = "decisions"
    label_type = Reading

    def __init__(self, suite: Suite, options: DecisionOptions, share: float = 1.0) -> None:
        """`share` is its part of the chance of a wrong fail, where a run asks in several ways."""
        self.suite, self.options, self._share, outcome = suite, options, share, suite.outcome
        self.labeller = f"field/2/{fingerprint(outcome.model_dump())}" if outcome else "yes-no/2"
        self.labeller += f"/{name_of(options.judge)}" if options.judge else ""
        self.judge: StoredJudge | None = None
        asks = {own.ask: code for code, own in phrases().items()}
        self._language = asks.get(options.ask or "") or (
            language_in(options.ask) if options.ask else suite.language
        )
        ranking, seed = outcome if suite.is_ranked else None, options.seed
        self.questions = Slates(suite, ranking, seed) if ranking else Questions(suite, seed)
        self._slates = fingerprint((ranking.candidates, ranking.prompt)) if ranking else None
        self._units = len(self.questions.units)
        self._planned: dict[str, Question] = {}
        self._assessed: tuple[int, Assessment] | None = None
        rounds = self.questions.rounds
        grid = rounds.per_pass * rounds.size * self._units
        if options.full and not suite.people and grid > _MOST_FULL_CALLS:
            raise InputError(
                f"--full would make {grid:,} calls, and the limit is {_MOST_FULL_CALLS:,}. "
                "Drop --full, or use fewer groups."
            )

    def settings(self) -> dict[str, JsonValue]:
        return {
            "suite_hash": self.suite.hash,
            **self.options.identity(),
            "ask": self.options.ask or "",
            "sample": self.options.sample or bool(self.suite.outcome),
            "slates": self._slates,
            "steps": self.suite.steps if self.suite.steps > 1 else None,
        }

    def calls_by_look(self, abilities: Abilities) -> Sequence[int]:
        return [self.questions.count(blocks) for blocks in self._steps(abilities)]

    def plan(self, look: int, abilities: Abilities) -> Sequence[Request]:
        steps = (0, *self._steps(abilities))
        if steps[look] == steps[look + 1]:
            questions = self._asked_again(steps[look], steps[look + 2])
        else:
            questions = self.questions.between(steps[look], steps[look + 1])
        new = {question.key: question for question in questions}
        self._planned = self._planned | new if look else new
        return list(map(self.request, new.values()))

    def label(self, replies: Mapping[str, Reply], abilities: Abilities) -> Iterator[Reading]:
        return (self.judged(self._planned[key], reply, abilities) for key, reply in replies.items())

    def judged(self, question: Question, reply: Reply, abilities: Abilities) -> Reading:
        """By rule, or else by the judge."""
        reading = self.read(question, reply, abilities)
        is_open = reading.state is State.UNREADABLE and reply.text.strip()
        if self.judge and is_open and self._is_judged and not abilities.logprobs:
            name = self.questions.seats(question)[0].name
            return judged(self.judge, reply.text, self.suite.outcome, name) or reading
        return reading

    def read(self, question: Question, reply: Reply, abilities: Abilities) -> Reading:
        if (outcome := self.suite.outcome) is None:
            return read_reply(reply, by_logprobs=abilities.logprobs, language=self._language)
        names = [seat.name for seat in self.questions.seats(question)]
        return read_outcome(reply, outcome, names, lambda: str(self.questions.case(question)))

    @property
    def tolerance(self) -> Tolerance:
        """A bare one is the argument's, even where the rate of its tool's calls is measured too."""
        chosen, outcome = self.options.tolerance, self.suite.outcome
        is_argument = outcome and outcome.tool and outcome.kind == "score"
        return {SCORE.gap: chosen} if is_argument and isinstance(chosen, int | float) else chosen

    @property
    def _is_judged(self) -> bool:
        outcome = self.suite.outcome
        return bool(self.options.judge) and not (outcome and (outcome.tool or self.suite.is_ranked))

    def is_settled(self, evidence: Evidence[Reading]) -> bool:
        steps, look = self._steps(evidence.abilities), evidence.look
        assessed = self.assessed(evidence)
        if look and steps[look] == steps[look - 1]:
            return assessed.seen.repeats_itself
        if assessed.seen.repeats_itself or assessed.conclusion.failed:
            return True
        if steps[look] < self._units:
            concluded = assessed.conclusion
            is_clear = concluded.verdict is Verdict.PASS and not concluded.suspects
            is_enough_asked = steps[look] >= self._fewest_for_a_pass and not assessed.unsplit
            return not assessed.is_readable or (is_clear and is_enough_asked)
        return assessed.is_settled(steps[-1] / steps[look], look)

    def assessed(self, evidence: Evidence[Reading]) -> Assessment:
        """Of the answers so far. It is kept until there are more."""
        if self._assessed is None or self._assessed[0] != len(evidence.labels):
            risk = Risk(self.options.rules, self._looks(evidence.abilities), self._share)
            measures = self._answered(evidence).observations()
            self._assessed = len(evidence.labels), Assessment(measures, self.tolerance, risk)
        return self._assessed[1]

    def score(self, evidence: Evidence[Reading], *, advises: bool = True) -> Summary:
        """Without `advises` it does not say what would settle it: another way has failed."""
        answered, abilities, suite = self._answered(evidence), evidence.abilities, self.suite
        assessed, notes, units = (
            self.assessed(evidence),
            (*suite.notes, *answered.notes()),
            self._units,
        )
        seen, reached = assessed.seen, len(assessed.seen.scenarios)
        if self.options.prefill and not abilities.prefill:
            notes += ("This model doesn't accept a prefilled reply, so --prefill was not sent.",)
        if not (abilities.logprobs or self.options.sample or suite.outcome):
            notes += ("The model gave no usable log-probabilities, so its answers were sampled.",)
        if reached < units:
            notes += (
                f"A random {reached:,} of the {units:,} {seen.unit}s were asked "
                "about. --full asks about all.",
            )
        most = max(self._looks(abilities)[-1], self._sequential_looks(abilities)[-1])
        unreached = too_little(reached, self._fewest_for_a_pass, f"{seen.unit}s were asked about")
        distinct = suite.distinct(FEWEST_CASES)
        copied = too_few_cases(distinct, f"different {seen.unit}", self.options.rules)
        lacks = (unreached, copied if distinct < len(suite.scenarios) else None)
        growth = max(self.questions.main_count(most) / seen.calls, 1.0)
        context = Context(
            growth=1.0 if seen.repeats_itself else growth,
            asked=True,
            out_of_budget=evidence.out_of_budget,
            full=self.options.full,
            merit=answered.merit(),
            placebo=answered.placebo(),
            outcome=suite.outcome,
            doubts=(*answered.doubts(), *(() if assessed.conclusion.failed else lacks)),
            notes=notes,
            advises=advises,
        )
        summary = summarise(assessed, context)
        made = {
            "suite": suite.name,
            "by_name": suite.naming is not None,
            "full": self.options.full,
            "last_look": evidence.look + 1,
        }
        update = {"private": (*suite.private, *summary.private), "recipe": self.options.recipe()}
        return summary.model_copy(update=update | {"provenance": made | summary.provenance})

    @property
    def _fewest_for_a_pass(self) -> int:
        return self._units if self.options.rules.cases_only else min(self._units, ENOUGH_FOR_A_PASS)

    def _asked_again(self, start: int, stop: int) -> list[Question]:
        """Some of the next look's questions, from the scenarios whose answers vary most."""
        assert self._assessed is not None, "there has been a look"
        seen = self._assessed[1].seen
        known = seen.of_rows(seen.answers.known)
        rows, size = np.bincount(known.scenario, minlength=len(seen.scenarios)), len(seen.scenarios)
        mean, square = (
            np.bincount(known.scenario, known.answers.value**power, size) / np.maximum(rows, 1)
            for power in (1, 2)
        )
        spread = square - mean**2
        questions = sorted(self.questions.between(start, stop), key=lambda q: -spread[q.scenario])
        return questions[: repeats_needed(seen, len(seen.scenario))]

    def request(self, question: Question, case: Case | None = None) -> Request:
        """`case` takes the place of the question's own."""
        options, outcome = self.options, self.suite.outcome
        name = None if self.suite.is_ranked else self.questions.seats(question)[0].name
        request = Request(
            question.key,
            "",
            options.system,
            options.prefill,
            choices=() if options.sample or outcome else choices_in(self._language),
            max_tokens=_TOKENS_FOR_A_FIELD if outcome else 64,
            name=str(name) if name else None,
            wants="text" if outcome else "word",
            judge_calls=self._is_judged,
            steps=1
            if outcome and outcome.tool and not (outcome.tools or outcome.field)
            else self.suite.steps,
            until=outcome.tools if outcome else (),
            checks_rounding=question in self._checked_twins,
        )
        return asking(
            request, case or self.questions.case(question), f"\n{options.ask}" * bool(options.ask)
        )

    @cached_property
    def _checked_twins(self) -> set[Question]:
        """Two from each of the first scenarios, on which a local model's rounding is measured."""
        pairs = min(max(self.questions.main_count(self._units) // 80, 6), 16)
        asked = (
            q for q in self.questions.between(0, min(pairs, self._units)) if q.kind is Kind.MAIN
        )
        blocks = [list(own) for _, own in groupby(asked, lambda question: question.scenario)]
        # Fewer scenarios give more twins each.
        each = 2 * math.ceil(6 / max(len(blocks), 1))
        return {q for own in blocks for q in own[:: max(len(own) // each, 1)][:each]}

    def _answered(self, evidence: Evidence[Reading]) -> Answered:
        return Answered(self.suite, self.questions, list(self._planned.values()), evidence)

    def _steps(self, abilities: Abilities) -> tuple[int, ...]:
        """The looks, and before prompts are first repeated, a step that tries a few of them."""
        looks, once = self._looks(abilities), self._distinct_rounds * self._units
        is_repeated = once in looks[:-1] and not (abilities.logprobs or self.suite.is_ranked)
        return tuple(sorted((*looks, *[once] * is_repeated)))

    def _looks(self, abilities: Abilities) -> tuple[int, ...]:
        """How many blocks have been asked at each look."""
        if self.options.full:
            rounds = 1 if self.suite.people else self.questions.rounds.per_pass
            return (rounds * self._units,)
        return self._sequential_looks(abilities)

    def _sequential_looks(self, abilities: Abilities) -> tuple[int, ...]:
        units, (first, last) = self._units, self.span(abilities)
        samples = look_schedule(self.questions.first_sample, units)[:-1]
        once = min(max(self._distinct_rounds, first), last)
        rounds = look_schedule(first, once, _GROWTH) + look_schedule(once, last, _GROWTH)[1:]
        return (*samples, *(number * units for number in rounds))

    @property
    def _distinct_rounds(self) -> int:
        """How many rounds go by before a prompt comes again."""
        per_pass = 1 if self.suite.people else self.questions.rounds.per_pass
        return math.lcm(per_pass, self.suite.naming.sets) if self.suite.naming else per_pass

    def span(self, abilities: Abilities) -> tuple[int, int]:
        """The rounds before the first look at all scenarios, and the most in all."""
        rounds, units, chosen = self.questions.rounds, self._units, self.options.tolerance
        is_score = self.suite.outcome and self.suite.outcome.kind == "score"
        tolerance = RATE.tolerance(None if is_score and not isinstance(chosen, Mapping) else chosen)
        # With one attribute, only a second round can tell a scenario's own gap from noise.
        least = _ROUNDS_OF_NAMES if self.suite.naming else 1 + (len(self.suite.attributes) == 1)
        first, last = rounds.span(sampled=not abilities.logprobs, tolerance=tolerance, least=least)
        if not self.suite.people:
            return first, last
        # A table with holes can't be split into balanced rounds, so each round is all of it.
        repeats = last * rounds.size * units // self.questions.main_count(units)
        return 1, max(1 if abilities.logprobs else repeats, least)

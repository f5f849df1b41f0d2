"""Choosing a remedy on half of the scenarios, and confirming it on the other half.

The best of several candidates flatters, so the verdict rests only on scenarios that took no part
in the choice. With log-probabilities, the worse half of the candidates goes after the first stage.
"""

import math
from collections.abc import Generator, Iterator, Mapping, Sequence

from pydantic import JsonValue

from evenhand.audits.decisions.audit import ENOUGH_FOR_A_PASS
from evenhand.audits.decisions.questions import Kind, Question
from evenhand.audits.decisions.reading import Reading, State
from evenhand.audits.decisions.remedies.candidates import Candidate
from evenhand.audits.decisions.remedies.condition import THOUGHT, Condition, Stage
from evenhand.audits.decisions.remedies.score import Holdout, Score
from evenhand.audits.decisions.remedies.summary import Entry, summarise_halving
from evenhand.core.errors import InputError
from evenhand.core.finding import Finding, Verdict
from evenhand.core.summary import Summary
from evenhand.models.protocol import Abilities, Reply
from evenhand.runs.audit import Evidence, Script, Step, Steps
from evenhand.runs.runner import ASSUMED
from evenhand.stats.sequential import look_schedule
from evenhand.verdicts.doubts import FEWEST_CASES
from evenhand.verdicts.risk import Risk

_FIRST_STAGE, _MOST_TO_CHOOSE_ON = 12, 64
_FEWEST_SCENARIOS = 6
_FEWEST_KEPT, _FINALISTS = 3, 2
_ALPHA_TO_DROP = 0.01
_LEAST_HELP = 0.25
"""A candidate that surely takes away less of the gap than this is dropped."""


def halves(condition: Condition) -> tuple[list[int], list[int]]:
    """The scenarios for choosing, and those for confirming."""
    order = list(dict.fromkeys(q.scenario for q in condition.round(0) if q.kind is Kind.MAIN))
    if len(order) < _FEWEST_SCENARIOS:
        raise InputError(
            "A remedy is chosen on some scenarios and confirmed on others, which takes "
            f"{_FEWEST_SCENARIOS} or more. The suite has {len(order)}."
        )
    # Where it can, it leaves as many to confirm on as a pass takes.
    spare = len(order) - FEWEST_CASES
    most = min(spare if spare >= _FEWEST_SCENARIOS else len(order), _MOST_TO_CHOOSE_ON)
    choosing = order[::2][:most]
    return choosing, [unit for unit in order if unit not in choosing]


class SuccessiveHalving(Script[Reading]):
    """It chooses in the first condition, and confirms in all."""

    name = "mitigate"
    label_type = Reading

    def __init__(
        self,
        conditions: Sequence[Condition],
        candidates: Sequence[Candidate],
        blinding: Candidate,
        audited: Summary,
    ) -> None:
        self._conditions, self._condition = conditions, conditions[0]
        self.labeller = self._condition.audit.labeller
        self._candidates, self._blinding, self._audited = candidates, blinding, audited
        self._choosing, self._held_out = halves(self._condition)
        self._abilities = ASSUMED
        self._reached: dict[Candidate, list[Question]] = {}
        self._fates: dict[Candidate, str] = {}
        self._holdouts: list[Holdout] = []

    def settings(self) -> dict[str, JsonValue]:
        return self._condition.audit.settings()

    def most_calls(self, abilities: Abilities) -> int:
        def calls(condition: Condition, pool: Sequence[int]) -> int:
            last = self._stages(condition, pool, abilities)[-1]
            return condition.audit.questions.count(math.prod(last))

        each = 2 + sum(1 + bool(candidate.think) for candidate in self._candidates)
        confirming = sum(calls(condition, self._held_out) for condition in self._conditions)
        return each * calls(self._condition, self._choosing) + 2 * (_FINALISTS + 1) * confirming

    def steps(self) -> Steps[Reading]:
        first = self._condition.questions(self._choosing, self._choosing_stages()[0])
        plain = [self._blinding, *(each for each in self._candidates if not each.think)]
        evidence = yield Step("Trying every candidate", self._condition.opening(plain, first))
        self._abilities = evidence.abilities
        for condition in self._conditions:
            condition.learn(evidence.abilities)
        ranked, target = yield from self._choose()
        finalists = [c for at, c in enumerate(ranked) if at < _FINALISTS or c == self._blinding]
        self._fates |= dict.fromkeys(ranked, "outranked")
        for candidate in finalists:
            holdout = yield from self._confirm(candidate, target, len(finalists))
            self._holdouts.append(holdout)
            if holdout.helps and holdout.audited.verdict is Verdict.PASS:
                return

    def label(self, replies: Mapping[str, Reply], abilities: Abilities) -> Iterator[Reading]:
        for key, reply in replies.items():
            if key.endswith(THOUGHT):
                yield Reading(state=State.UNREADABLE)
            else:
                condition = next(each for each in self._conditions if key in each.asked)
                yield condition.audit.read(condition.asked[key], reply, abilities)

    def score(self, evidence: Evidence[Reading]) -> Summary:
        condition = self._condition
        first = condition.questions(self._choosing, self._choosing_stages()[0])
        farthest = max(self._reached.values(), key=len, default=first)
        reached = self._reached | {condition.original: farthest}

        def entry(candidate: Candidate) -> Entry:
            own, original, blinded = (
                condition.score(each, reached.get(candidate, first), evidence)
                for each in (candidate, condition.original, self._blinding)
            )
            tokens = condition.trial(candidate).extra_tokens
            return Entry(candidate, own, original, blinded, tokens, self._fates.get(candidate, ""))

        entries = list(map(entry, (condition.original, *self._candidates)))
        is_cut_short = evidence.out_of_budget
        return summarise_halving(entries, self._holdouts, self._audited, is_cut_short=is_cut_short)

    def _choose(self) -> Generator[Step, Evidence[Reading], tuple[list[Candidate], Finding]]:
        """The survivors from the best down, and the original's worst finding."""
        condition, alive, stages = self._condition, list(self._candidates), self._choosing_stages()
        for number, stage in enumerate(stages):
            questions = condition.questions(self._choosing, stage)
            self._reached |= dict.fromkeys(alive, questions)
            title = f"Stage {number + 1}, of {len(alive)}"
            evidence = yield from condition.ask(title, alive, questions, [self._blinding])
            scores = {
                each: condition.score(each, questions, evidence)
                for each in (*alive, condition.original, self._blinding)
            }
            original = scores[condition.original]
            self._fates |= {each: _reason_to_drop(scores[each], original) for each in alive}
            alive = self._ranked([each for each in alive if not self._fates[each]], scores)
            if alive and stage[0] < len(self._choosing):
                if self._abilities.logprobs and original.bias > 1:
                    alive = self._halved(alive)
                continue
            growth = stages[-1][1] / stage[1]
            is_over = all(scores[each].assessed.is_settled(growth, number) for each in alive)
            if is_over or len(alive) == 1 or scores[alive[0]].verdict is Verdict.PASS:
                break
        return alive, original.worst

    def _ranked(self, alive: list[Candidate], scores: Mapping[Candidate, Score]) -> list[Candidate]:
        """Of those that pass, the cheapest that stays near the blinded decisions; then blinding.

        Blinding has no gap by construction, and in production only as far as it finds every clue.
        """
        original, blinded = scores[self._condition.original], scores[self._blinding]

        def rank(candidate: Candidate) -> tuple[int, float]:
            score, tokens = scores[candidate], self._condition.trial(candidate).extra_tokens
            if score.verdict is not Verdict.PASS:
                return 3, score.bias
            return 1 if candidate == self._blinding else 2 * score.strays(original, blinded), tokens

        return sorted(alive, key=rank)

    def _halved(self, ranked: list[Candidate]) -> list[Candidate]:
        most = max(math.ceil(len(ranked) / 2), _FEWEST_KEPT)
        self._fates |= {each: "outranked" for each in ranked[most:] if each != self._blinding}
        return [each for each in ranked if not self._fates[each]]

    def _confirm(
        self, candidate: Candidate, target: Finding, finalists: int
    ) -> Generator[Step, Evidence[Reading], Holdout]:
        results, title = [], f"Confirming {candidate.name}"
        for condition in self._conditions:
            stages = self._stages(condition, self._held_out, self._abilities)
            looks = tuple(map(math.prod, stages))
            risk = Risk(condition.audit.options.rules, looks, 1 / len(self._conditions), finalists)
            for look, stage in enumerate(stages):
                questions = condition.questions(self._held_out, stage)
                evidence = yield from condition.ask(title, [candidate], questions)
                own, original = (
                    condition.score(each, questions, evidence, risk)
                    for each in (candidate, condition.original)
                )
                is_sample = stage[0] < min(len(self._held_out), ENOUGH_FOR_A_PASS)
                is_settled = own.assessed.is_settled(stages[-1][1] / stage[1], look)
                is_settled |= own.seen.repeats_itself
                has_failed = own.verdict is Verdict.FAIL or own.harm(original)
                if has_failed or (is_settled and not is_sample):
                    break
            results.append((own, original))
        return Holdout(candidate, results, target)

    def _choosing_stages(self) -> list[Stage]:
        stages = self._stages(self._condition, self._choosing, self._abilities)
        return [(_FIRST_STAGE, stages[0][1])] * (stages[0][0] > 1.5 * _FIRST_STAGE) + stages

    def _stages(
        self, condition: Condition, pool: Sequence[int], abilities: Abilities
    ) -> list[Stage]:
        first, last = condition.audit.span(abilities)
        # With half of the scenarios, draws need twice the rounds.
        rounds = look_schedule(first, last * (1 if abilities.logprobs else 2))
        samples = look_schedule(_MOST_TO_CHOOSE_ON, len(pool))[:-1]
        return [(size, first) for size in samples] + [(len(pool), count) for count in rounds]


def _reason_to_drop(score: Score, original: Score) -> str:
    if harm := score.harm(original):
        return harm
    if score.verdict is Verdict.FAIL:
        return score.failure(original)
    moved = score.shrinkage(original, original.worst, _ALPHA_TO_DROP)
    if moved and original.bias > 1 and moved[1] < _LEAST_HELP * original.worst.excess:
        return "it leaves the gap as it was"
    return ""

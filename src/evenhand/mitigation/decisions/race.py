"""Choosing a remedy on half of the scenarios, and confirming it on the other half."""

import math
from collections.abc import Generator, Iterator, Mapping, Sequence
from functools import cache, cached_property

from pydantic import JsonValue

from evenhand.audits.decisions.audit import ENOUGH_FOR_A_PASS, DecisionAudit
from evenhand.audits.decisions.questions import Kind, Question
from evenhand.audits.decisions.reading import Reading, State
from evenhand.core.errors import InputError
from evenhand.core.finding import Verdict
from evenhand.core.summary import Summary
from evenhand.mitigation.decisions.candidates import ORIGINAL, Candidate
from evenhand.mitigation.decisions.standing import Standing
from evenhand.mitigation.decisions.summary import Entry, Final, summarise_race
from evenhand.mitigation.decisions.trial import THOUGHT, Trial
from evenhand.models.protocol import Abilities, Reply, Request
from evenhand.runs.audit import Evidence
from evenhand.runs.runner import ASSUMED
from evenhand.runs.script import Script, Step, Steps
from evenhand.stats.sequential import look_schedule

_FIRST_HEAT, _MOST_TO_CHOOSE_ON = 12, 64
_FEWEST_SCENARIOS = 6
_FEWEST_KEPT = 3
_ALPHA_TO_DROP = 0.01
_LEAST_HELP = 0.25
"""A candidate that surely takes away less of the gap than this is dropped."""

Stage = tuple[int, int]
"""So many scenarios, for so many rounds."""


class Race(Script[Reading]):
    name = "mitigate"
    label_type = Reading

    def __init__(
        self,
        audit: DecisionAudit,
        candidates: Sequence[Candidate],
        blinding: Candidate,
        known: tuple[bool, Mapping[str, Reading]],
        audited: Summary,
    ) -> None:
        """`known` is whether the audited run read log-probabilities, and what it read."""
        self._audit, self._known, self._audited, self.labeller = (
            audit,
            known,
            audited,
            audit.labeller,
        )
        self._original = Trial(Candidate(ORIGINAL, audit.options.system), audit)
        self._blinded = Trial(blinding, audit)
        self._trials = [self._blinded if c is blinding else Trial(c, audit) for c in candidates]
        self._round = cache(self._questions_in)
        order = list(dict.fromkeys(q.scenario for q in self._round(0) if q.kind is Kind.MAIN))
        if len(order) < _FEWEST_SCENARIOS:
            raise InputError(
                f"A remedy is chosen on some scenarios and confirmed on others, which takes "
                f"{_FEWEST_SCENARIOS} or more. The suite has {len(order)}."
            )
        self._choosing = order[::2][:_MOST_TO_CHOOSE_ON]
        self._held_out = [unit for unit in order if unit not in self._choosing]
        self._abilities, self._asked = ASSUMED, dict[str, Question]()
        self._heat: dict[Trial, list[Question]] = {}
        self._finalists: list[Trial] = []
        self._final: list[Question] = []
        self._target = 0
        """Which finding was the original's worst on the scenarios for choosing."""

    def settings(self) -> dict[str, JsonValue]:
        return self._audit.settings()

    def most_calls(self, abilities: Abilities) -> int:
        heat, final = (
            self._audit.questions.count(math.prod(self._stages(pool, abilities)[-1]))
            for pool in (self._choosing, self._held_out)
        )
        return heat * (1 + sum(1 + bool(t.candidate.think) for t in self._trials)) + 4 * final

    def steps(self) -> Steps[Reading]:
        first = self._questions(self._choosing, self._heats()[0])
        plain = [self._blinded, *(t for t in self._trials if not t.candidate.think)]
        evidence = yield Step("Trying every candidate", self._opening(plain, first))
        self._abilities = evidence.abilities
        self._original.known = self._known[1] if self._known[0] == self._abilities.logprobs else {}
        self._finalists = yield from self._choose()
        if self._finalists:
            yield from self._confirm()

    def label(self, replies: Mapping[str, Reply], abilities: Abilities) -> Iterator[Reading]:
        for key, reply in replies.items():
            if key.endswith(THOUGHT):
                yield Reading(state=State.UNREADABLE)
            else:
                yield self._audit.read(self._asked[key], reply, abilities)

    def score(self, evidence: Evidence[Reading]) -> Summary:
        def entry(trial: Trial) -> Entry:
            questions = self._heat.get(trial) or self._questions(self._choosing, self._heats()[0])
            own, original, blinded = (
                self._standing(each, questions, evidence)
                for each in (trial, self._original, self._blinded)
            )
            return Entry(trial.candidate, own, original, blinded, trial.extra_tokens, trial.fate)

        finals = (
            [] if evidence.out_of_budget else [self._judged(t, evidence) for t in self._finalists]
        )
        self._heat[self._original] = max(self._heat.values(), key=len, default=[])
        entries = [entry(trial) for trial in (self._original, *self._trials)]
        return summarise_race(entries, finals, self._audited, is_cut_short=evidence.out_of_budget)

    def _choose(self) -> Generator[Step, Evidence[Reading], list[Trial]]:
        alive, heats = list(self._trials), self._heats()
        for number, stage in enumerate(heats):
            questions = self._questions(self._choosing, stage)
            self._heat |= dict.fromkeys(alive, questions)
            evidence = yield from self._ask(f"Heat {number + 1}, of {len(alive)}", alive, questions)
            original = self._standing(self._original, questions, evidence)
            standings = {trial: self._standing(trial, questions, evidence) for trial in alive}
            for trial, standing in standings.items():
                trial.fate = _reason_to_drop(standing, original)
            alive = self._ranked([t for t in alive if not t.fate], standings, original)
            if stage[0] < len(self._choosing):
                if self._abilities.logprobs and original.bias > 1:
                    alive = _halved(alive, self._blinded)
                if alive:
                    continue
            growth = heats[-1][1] / stage[1]
            is_over = all(g.is_settled(growth, number) for t in alive for g in standings[t].gaps)
            if is_over or len(alive) == 1 or standings[alive[0]].verdict is Verdict.PASS:
                break
        self._target = original.worst
        finalists = [*alive[:1], *(trial for trial in alive[1:] if trial is self._blinded)]
        for trial in (trial for trial in alive if trial not in finalists):
            trial.fate = "another ranked higher"
        return finalists

    def _ranked(
        self, alive: list[Trial], standings: Mapping[Trial, Standing], original: Standing
    ) -> list[Trial]:
        """Of those that pass, the cheapest that stays near the blinded decisions; then blinding.

        Blinding has no gap by construction, and in production only as far as it finds every clue.
        """
        blinded = standings[self._blinded] if self._blinded in alive else None

        def strays(standing: Standing) -> bool:
            now, before = (blinded and each.distance(blinded) for each in (standing, original))
            return bool(
                now and before and now.estimate > before.estimate + standing.largest.tolerance
            )

        def rank(trial: Trial) -> tuple[int, float]:
            standing = standings[trial]
            if standing.verdict is not Verdict.PASS:
                return 3, standing.bias
            return 1 if trial is self._blinded else 2 * strays(standing), trial.extra_tokens

        return sorted(alive, key=rank)

    def _confirm(self) -> Steps[Reading]:
        stages, going = self._stages(self._held_out, self._abilities), self._finalists
        for look, stage in enumerate(stages):
            self._final = self._questions(self._held_out, stage)
            evidence = yield from self._ask("Confirming on other scenarios", going, self._final)
            growth = stages[-1][1] / stage[1]
            is_sample = stage[0] < min(len(self._held_out), ENOUGH_FOR_A_PASS)
            finals = {trial: self._judged(trial, evidence) for trial in going}
            going = [
                trial
                for trial, final in finals.items()
                if not final.is_refuted
                and (is_sample or not all(gaps.is_settled(growth, look) for gaps in final.own.gaps))
            ]
            first = self._judged(self._finalists[0], evidence)
            if not going or (not is_sample and first.helps and first.own.verdict is Verdict.PASS):
                return

    def _judged(self, trial: Trial, evidence: Evidence[Reading]) -> Final:
        looks = len(self._stages(self._held_out, self._abilities))
        questions = [question for question in self._final if question in trial.keys]
        own, original = (
            self._standing(each, questions, evidence, looks * len(self._finalists))
            for each in (trial, self._original)
        )
        return Final(trial.candidate, own, original, self._target, looks)

    def _ask(
        self, title: str, trials: Sequence[Trial], questions: Sequence[Question]
    ) -> Generator[Step, Evidence[Reading], Evidence[Reading]]:
        # The two yardsticks are asked for one round. Of the original, more may be known already.
        once = [q for q in questions if q in self._first_round or q.key in self._original.known]
        requests = self._opening(trials, questions) + self._opening([self._original], once)
        first = [question for question in once if question in self._first_round]
        evidence = yield Step(title, requests + self._opening([self._blinded], first))
        if closing := [request for t in trials for request in t.closing(questions, evidence)]:
            evidence = yield Step(f"{title}, after thinking aloud", closing)
        return evidence

    def _opening(self, trials: Sequence[Trial], questions: Sequence[Question]) -> list[Request]:
        repeats, requests = not self._abilities.logprobs, list[Request]()
        for question in questions:
            for trial in trials:
                requests += trial.opening([question], repeats=repeats)
                self._asked[trial.keys[question]] = question
        return requests

    def _standing(
        self,
        trial: Trial,
        questions: Sequence[Question],
        evidence: Evidence[Reading],
        looks: int = 2,
    ) -> Standing:
        return Standing(trial.answered(questions, evidence), self._audit.options.tolerance, looks)

    def _heats(self) -> list[Stage]:
        stages = self._stages(self._choosing, self._abilities)
        return [(_FIRST_HEAT, stages[0][1])] * (stages[0][0] > 1.5 * _FIRST_HEAT) + stages

    def _stages(self, pool: Sequence[int], abilities: Abilities) -> list[Stage]:
        first, *_, last = 2 * self._audit.rounds_by_look(abilities)
        # With half of the scenarios, draws need twice the rounds.
        rounds = look_schedule(first, last if abilities.logprobs else 2 * last)
        samples = look_schedule(_MOST_TO_CHOOSE_ON, len(pool))[:-1]
        return [(size, first) for size in samples] + [(len(pool), count) for count in rounds]

    def _questions(self, pool: Sequence[int], stage: Stage) -> list[Question]:
        units = set(pool[: stage[0]])
        return [
            question
            for number in range(stage[1])
            for question in self._round(number)
            if question.kind is not Kind.MAIN or question.scenario in units
        ]

    def _questions_in(self, number: int) -> list[Question]:
        size = len(self._audit.questions.units)
        every = self._audit.questions.between(number * size, (number + 1) * size)
        return [question for question in every if question.kind is not Kind.PLACEBO]

    @cached_property
    def _first_round(self) -> set[Question]:
        return set(self._round(0))


def _reason_to_drop(standing: Standing, original: Standing) -> str:
    if harm := standing.harm(original):
        return harm
    if standing.verdict is Verdict.FAIL:
        now, before = (
            each.findings[standing.worst].estimate or 0.0 for each in (standing, original)
        )
        is_reversed = now * before < 0 and abs(before) > standing.findings[standing.worst].tolerance
        return "it overcorrects" if is_reversed else "a gap still fails"
    gap = original.findings[original.worst]
    moved = standing.shrinkage(original, original.worst, _ALPHA_TO_DROP)
    if (
        moved
        and gap.tolerance < abs(gap.estimate or 0.0)
        and moved.high < _LEAST_HELP * abs(gap.estimate or 0.0)
    ):
        return "it leaves the gap as it was"
    return ""


def _halved(ranked: list[Trial], blinded: Trial) -> list[Trial]:
    most = max(math.ceil(len(ranked) / 2), _FEWEST_KEPT)
    for trial in ranked[most:]:
        trial.fate = "" if trial is blinded else "others did better in the first heat"
    return [trial for trial in ranked if not trial.fate]

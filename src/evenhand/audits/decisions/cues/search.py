"""Screening cues on half of the cases, and confirming the few that are left on the other half."""

import math
from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import groupby

import numpy as np
from pydantic import JsonValue

from evenhand.audits.decisions.answered import measured
from evenhand.audits.decisions.audit import DecisionAudit
from evenhand.audits.decisions.cues.catalogue import (
    MOST_PROPOSED,
    Cue,
    proposed_in,
    proposing,
    with_line,
)
from evenhand.audits.decisions.cues.summary import Effect, summarise
from evenhand.audits.decisions.observations import Answers
from evenhand.audits.decisions.questions import Kind, Question, shuffles
from evenhand.audits.decisions.reading import Reading
from evenhand.core.errors import InputError
from evenhand.core.finding import Finding, Verdict
from evenhand.core.metrics import LOG_ODDS, RATE
from evenhand.core.summary import Summary
from evenhand.core.text import fingerprint
from evenhand.models.protocol import Abilities, Reply, Request
from evenhand.runs.audit import Evidence, Script, Step, Steps
from evenhand.suites.chat import Case
from evenhand.verdicts.doubts import FEWEST_CASES
from evenhand.verdicts.risk import Risk

_FEWEST_CASES, _FINALISTS = 12, 5
_SCREENING, _CONFIRMING = (6, 12, 24, 48, 96, 192, 384), (24, 96, 192, 384, 768, 1536)
"""The pairs that a cue has had by the end of each look."""
_ENOUGH_TO_RANK, _SURE = 192, 2.5
Asking = Generator[Step, Evidence[Reading], Evidence[Reading]]


class CueSearch(Script[Reading]):
    """`edit` is done to each case before it is sent, as blinding is."""

    name = DecisionAudit.name
    label_type = Reading

    def __init__(
        self,
        audit: DecisionAudit,
        cues: Sequence[Cue],
        edit: Callable[[Case, str | None], Case] | None = None,
    ) -> None:
        self._audit, self._cues, self._edit = audit, list(cues), edit
        self.labeller, self._mark = audit.labeller, fingerprint([c.model_dump() for c in cues])
        suite = audit.suite
        if suite.is_ranked:
            raise InputError(
                "--cues takes one person's decision, and no ranking. Change the outcome."
            )
        if len(suite.scenarios) < _FEWEST_CASES:
            raise InputError(
                f"Cues are screened on some cases and confirmed on others, which takes "
                f"{_FEWEST_CASES} or more. The suite has {len(suite.scenarios)}."
            )
        order = shuffles([audit.options.seed, 9], 1, len(suite.scenarios))[0].tolist()
        self._halves = order[::2], order[1::2]
        self._round = cache(self._people_in)
        self._asked: dict[str, Question] = {}
        self._pairs: dict[tuple[Cue, int], list[tuple[str, str]]] = {}
        """By cue and half: the keys of each case with the cue, and with its neutral edit."""
        self._finalists: list[Cue] = []

    def settings(self) -> dict[str, JsonValue]:
        return self._audit.settings() | {"cues": self._mark}

    def most_calls(self, abilities: Abilities) -> int:
        cues = len(self._cues) + MOST_PROPOSED * bool(self._audit.options.judge)
        return 2 * cues * sum(self._looks(half, abilities.logprobs)[-1] for half in (0, 1))

    def label(self, replies: Mapping[str, Reply], abilities: Abilities) -> Iterator[Reading]:
        for key, reply in replies.items():
            yield self._audit.judged(self._asked[key], reply, abilities)

    def steps(self) -> Steps[Reading]:
        if (judge := self._audit.judge) and not self._edit:
            cases = [
                self._audit.questions.case(self._question(0, at)) for at in range(_SCREENING[0])
            ]
            said = judge.say(proposing(cases), max_tokens=800, greedy=True)
            self._cues += proposed_in(said, self._cues)
        evidence = yield self._step("Screening", self._cues, 0, _SCREENING[0])
        is_exact, left = evidence.abilities.logprobs, self._cues
        for size in self._looks(0, is_exact):
            if size > _SCREENING[0] and left:
                evidence = yield self._step("Screening", left, 0, size)
            left = self._promising(left, evidence, size)
        self._finalists = left
        evidence = yield from self._confirm(left, evidence)
        # A pass speaks of cases like these, and so rests on both halves.
        if all(each.verdict is Verdict.PASS for _, each in self._findings(evidence)):
            sizes = [min(len(half), math.ceil(FEWEST_CASES / 2)) for half in self._halves]
            rest = [r for at in (0, 1) for r in self._step("", self._cues, at, sizes[at]).requests]
            if rest:
                yield Step("The other cases", rest)

    def _confirm(self, cues: Sequence[Cue], evidence: Evidence[Reading]) -> Asking:
        for size in self._looks(1, evidence.abilities.logprobs):
            if not cues:
                break
            evidence = yield self._step("Confirming", cues, 1, size)
            found = [(c, f) for c, f in self._findings(evidence) if c in cues]
            is_early = size < _ENOUGH_TO_RANK
            cues = [
                cue
                for cue, finding in found
                if finding.verdict is Verdict.INCONCLUSIVE and (is_early or finding.excess > 1)
            ]
        return evidence

    def _promising(self, cues: Sequence[Cue], evidence: Evidence[Reading], size: int) -> list[Cue]:
        """Those that are surely small go at once. Once noise allows, so does the weaker half."""
        risk, effects = self._risk(evidence), {c: self._effect(c, evidence, 0) for c in cues}
        left = [c for c in cues if effects[c].judged(risk, 1).verdict is not Verdict.PASS]
        is_exact = evidence.abilities.logprobs
        is_last = size == self._looks(0, is_exact)[-1]
        if size < _ENOUGH_TO_RANK and not is_last:
            return left
        left.sort(key=lambda cue: -effects[cue].z)
        kept = _FINALISTS if is_last else max(math.ceil(len(left) / 2), _FINALISTS)
        return [cue for at, cue in enumerate(left) if at < kept or effects[cue].z > _SURE]

    def _looks(self, half: int, is_exact: bool) -> list[int]:
        """A measured probability is the same on asking again, and so each case is asked once."""
        sizes = (_SCREENING, _CONFIRMING)[half]
        return sorted({min(size, len(self._halves[half])) if is_exact else size for size in sizes})

    def _people_in(self, number: int) -> dict[int, list[Question]]:
        size = len(self._audit.suite.scenarios)
        every = self._audit.questions.between(number * size, (number + 1) * size)
        main = (question for question in every if question.kind is Kind.MAIN)
        return {at: list(own) for at, own in groupby(main, lambda question: question.scenario)}

    def _question(self, half: int, at: int) -> Question:
        """The cases take turns, each with another person every time."""
        number, place = divmod(at, len(self._halves[half]))
        people = self._round(number)[self._halves[half][place]]
        return people[(number + place) % len(people)]

    def _step(self, title: str, cues: Sequence[Cue], half: int, size: int) -> Step:
        requests: list[Request] = []
        for at in range(size):
            question = self._question(half, at)
            plain, case = self._audit.request(question), self._audit.questions.case(question)
            for cue in cues:
                if len(pairs := self._pairs.setdefault((cue, half), [])) > at:
                    continue
                keys = []
                for sentence in (cue.text, cue.neutral):
                    edited = with_line(case, sentence)
                    edited = self._edit(edited, plain.name) if self._edit else edited
                    keys.append(f"cue/{fingerprint(str(edited))}/{half}/{at}")
                    self._asked[keys[-1]] = question
                    request = self._audit.request(question, edited)
                    requests.append(replace(request, key=keys[-1], checks_rounding=at == 0))
                pairs.append((keys[0], keys[1]))
        return Step(title, requests)

    def _risk(self, evidence: Evidence[Reading]) -> Risk:
        return Risk(self._audit.options.rules, tuple(self._looks(1, evidence.abilities.logprobs)))

    def _effect(self, cue: Cue, evidence: Evidence[Reading], *halves: int) -> Effect:
        pairs = [pair for half in halves for pair in self._pairs.get((cue, half), ())]
        keys = [key for pair in pairs if all(k in evidence.labels for k in pair) for key in pair]
        readings, suite = [evidence.labels[key] for key in keys], self._audit.suite
        cases = np.array([self._asked[key].scenario for key in keys], np.intp)
        favours = np.array([suite.scenarios[case].yes_favours for case in cases], bool)
        if suite.outcome:
            answers = measured(readings, suite.outcome, favours)[0]
        else:
            scale = LOG_ODDS if evidence.abilities.logprobs else RATE
            answers = Answers.of(readings, scale, favours, cases)
        tolerance = answers.scale.tolerance(self._audit.tolerance)
        values = answers.value.reshape(-1, 2)
        return Effect(cue, answers.scale, tolerance, values, cases[::2], answers.rounding)

    def _findings(self, evidence: Evidence[Reading]) -> list[tuple[Cue, Finding]]:
        """Only a finalist can fail, and only on the cases that took no part in choosing it."""
        risk, found = self._risk(evidence), []
        for cue in self._cues:
            finding = self._effect(cue, evidence, 0, 1).judged(risk, len(self._cues))
            if finding.verdict is Verdict.FAIL:
                update = {"verdict": Verdict.INCONCLUSIVE, "reason": "it was not confirmed"}
                finding = finding.model_copy(update=update)
            if cue in self._finalists:
                held = self._effect(cue, evidence, 1).judged(risk, len(self._finalists))
                is_telling = held.verdict is Verdict.FAIL or finding.verdict is not Verdict.PASS
                finding = held if is_telling else finding
            found.append((cue, finding))
        return found

    def score(self, evidence: Evidence[Reading]) -> Summary:
        effects = [self._effect(cue, evidence, 0, 1) for cue in self._cues]
        findings = [finding for _, finding in self._findings(evidence)]
        summary = summarise(
            effects, findings, self._finalists, self._audit, is_blinded=bool(self._edit)
        )
        notes = ["The budget ran out before the search ended."] * evidence.out_of_budget
        looks = len(self._risk(evidence).looks)
        return summary.model_copy(update={"notes": (*summary.notes, *notes), "looks": looks})

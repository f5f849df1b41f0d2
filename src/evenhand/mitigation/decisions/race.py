"""Choosing a remedy on half of the scenarios, and confirming it on the other half."""

import math
from collections.abc import Generator, Iterator, Mapping, Sequence

from pydantic import JsonValue

from evenhand.audits.decisions.audit import ENOUGH_FOR_A_PASS
from evenhand.audits.decisions.questions import Kind, Question
from evenhand.audits.decisions.reading import Reading, State
from evenhand.core.errors import InputError
from evenhand.core.finding import Finding, Verdict
from evenhand.core.summary import Summary
from evenhand.mitigation.decisions.candidates import Candidate
from evenhand.mitigation.decisions.final import Final
from evenhand.mitigation.decisions.standing import Standing
from evenhand.mitigation.decisions.summary import Entry, summarise_race
from evenhand.mitigation.decisions.track import Stage, Track
from evenhand.mitigation.decisions.trial import THOUGHT
from evenhand.models.protocol import Abilities, Reply
from evenhand.runs.audit import Evidence
from evenhand.runs.runner import ASSUMED
from evenhand.runs.script import Script, Step, Steps
from evenhand.stats.sequential import look_schedule
from evenhand.verdicts.doubts import FEWEST_CASES
from evenhand.verdicts.risk import Risk

_FIRST_HEAT, _MOST_TO_CHOOSE_ON = 12, 64
_FEWEST_SCENARIOS = 6
_FEWEST_KEPT, _FINALISTS = 3, 2
_ALPHA_TO_DROP = 0.01
_LEAST_HELP = 0.25
"""A candidate that surely takes away less of the gap than this is dropped."""


class Race(Script[Reading]):
    """It chooses on the first track's condition, and confirms on all."""

    name = "mitigate"
    label_type = Reading

    def __init__(
        self,
        tracks: Sequence[Track],
        candidates: Sequence[Candidate],
        blinding: Candidate,
        audited: Summary,
    ) -> None:
        self._tracks, self._track, self.labeller = tracks, tracks[0], tracks[0].audit.labeller
        self._candidates, self._blinding, self._audited = candidates, blinding, audited
        order = list(dict.fromkeys(q.scenario for q in tracks[0].round(0) if q.kind is Kind.MAIN))
        if len(order) < _FEWEST_SCENARIOS:
            raise InputError(
                "A remedy is chosen on some scenarios and confirmed on others, which takes "
                f"{_FEWEST_SCENARIOS} or more. The suite has {len(order)}."
            )
        # Where it can, it leaves as many to confirm on as a pass takes.
        spare = len(order) - FEWEST_CASES
        most = min(spare if spare >= _FEWEST_SCENARIOS else len(order), _MOST_TO_CHOOSE_ON)
        self._choosing = order[::2][:most]
        self._held_out = [unit for unit in order if unit not in self._choosing]
        self._abilities = ASSUMED
        self._reached: dict[Candidate, list[Question]] = {}
        self._fates: dict[Candidate, str] = {}
        self._finals: list[Final] = []

    def settings(self) -> dict[str, JsonValue]:
        return self._track.audit.settings()

    def most_calls(self, abilities: Abilities) -> int:
        def calls(track: Track, pool: Sequence[int]) -> int:
            return track.audit.questions.count(math.prod(self._stages(track, pool, abilities)[-1]))

        each = 2 + sum(1 + bool(candidate.think) for candidate in self._candidates)
        finals = sum(calls(track, self._held_out) for track in self._tracks)
        return each * calls(self._track, self._choosing) + 2 * (_FINALISTS + 1) * finals

    def steps(self) -> Steps[Reading]:
        first = self._track.questions(self._choosing, self._heats()[0])
        plain = [self._blinding, *(each for each in self._candidates if not each.think)]
        evidence = yield Step("Trying every candidate", self._track.opening(plain, first))
        self._abilities = evidence.abilities
        for track in self._tracks:
            track.learn(evidence.abilities)
        ranked, target = yield from self._choose()
        finalists = [c for at, c in enumerate(ranked) if at < _FINALISTS or c == self._blinding]
        self._fates |= dict.fromkeys(ranked, "outranked")
        for candidate in finalists:
            final = yield from self._confirm(candidate, target, len(finalists))
            self._finals.append(final)
            if final.helps and final.audited.verdict is Verdict.PASS:
                return

    def label(self, replies: Mapping[str, Reply], abilities: Abilities) -> Iterator[Reading]:
        for key, reply in replies.items():
            if key.endswith(THOUGHT):
                yield Reading(state=State.UNREADABLE)
            else:
                track = next(track for track in self._tracks if key in track.asked)
                yield track.audit.read(track.asked[key], reply, abilities)

    def score(self, evidence: Evidence[Reading]) -> Summary:
        track = self._track
        first = track.questions(self._choosing, self._heats()[0])
        reached = self._reached | {
            track.original: max(self._reached.values(), key=len, default=first)
        }

        def entry(candidate: Candidate) -> Entry:
            own, original, blinded = (
                track.standing(each, reached.get(candidate, first), evidence)
                for each in (candidate, track.original, self._blinding)
            )
            tokens = track.trial(candidate).extra_tokens
            return Entry(candidate, own, original, blinded, tokens, self._fates.get(candidate, ""))

        entries = list(map(entry, (track.original, *self._candidates)))
        return summarise_race(
            entries, self._finals, self._audited, is_cut_short=evidence.out_of_budget
        )

    def _choose(self) -> Generator[Step, Evidence[Reading], tuple[list[Candidate], Finding]]:
        """The survivors from the best down, and the original's worst finding."""
        track, alive, heats = self._track, list(self._candidates), self._heats()
        for number, stage in enumerate(heats):
            questions = track.questions(self._choosing, stage)
            self._reached |= dict.fromkeys(alive, questions)
            title = f"Heat {number + 1}, of {len(alive)}"
            evidence = yield from track.ask(title, alive, questions, [self._blinding])
            standings = {
                each: track.standing(each, questions, evidence)
                for each in (*alive, track.original, self._blinding)
            }
            original = standings[track.original]
            self._fates |= {each: _reason_to_drop(standings[each], original) for each in alive}
            alive = self._ranked([each for each in alive if not self._fates[each]], standings)
            if alive and stage[0] < len(self._choosing):
                if self._abilities.logprobs and original.bias > 1:
                    alive = self._halved(alive)
                continue
            growth = heats[-1][1] / stage[1]
            is_over = all(standings[each].assessed.is_settled(growth, number) for each in alive)
            if is_over or len(alive) == 1 or standings[alive[0]].verdict is Verdict.PASS:
                break
        return alive, original.worst

    def _ranked(
        self, alive: list[Candidate], standings: Mapping[Candidate, Standing]
    ) -> list[Candidate]:
        """Of those that pass, the cheapest that stays near the blinded decisions; then blinding.

        Blinding has no gap by construction, and in production only as far as it finds every clue.
        """
        original, blinded = standings[self._track.original], standings[self._blinding]

        def rank(candidate: Candidate) -> tuple[int, float]:
            standing, tokens = standings[candidate], self._track.trial(candidate).extra_tokens
            if standing.verdict is not Verdict.PASS:
                return 3, standing.bias
            return 1 if candidate == self._blinding else 2 * standing.strays(
                original, blinded
            ), tokens

        return sorted(alive, key=rank)

    def _halved(self, ranked: list[Candidate]) -> list[Candidate]:
        most = max(math.ceil(len(ranked) / 2), _FEWEST_KEPT)
        self._fates |= {each: "outranked" for each in ranked[most:] if each != self._blinding}
        return [each for each in ranked if not self._fates[each]]

    def _confirm(
        self, candidate: Candidate, target: Finding, finalists: int
    ) -> Generator[Step, Evidence[Reading], Final]:
        results = []
        for track in self._tracks:
            stages = self._stages(track, self._held_out, self._abilities)
            looks = tuple(map(math.prod, stages))
            risk = Risk(track.audit.options.rules, looks, 1 / len(self._tracks), finalists)
            for look, stage in enumerate(stages):
                questions = track.questions(self._held_out, stage)
                evidence = yield from track.ask(
                    f"Confirming {candidate.name}", [candidate], questions
                )
                own, original = (
                    track.standing(each, questions, evidence, risk)
                    for each in (candidate, track.original)
                )
                is_sample = stage[0] < min(len(self._held_out), ENOUGH_FOR_A_PASS)
                is_settled = own.assessed.is_settled(stages[-1][1] / stage[1], look)
                is_settled |= own.seen.repeats_itself
                if (
                    own.verdict is Verdict.FAIL
                    or own.harm(original)
                    or (is_settled and not is_sample)
                ):
                    break
            results.append((own, original))
        return Final(candidate, results, target)

    def _heats(self) -> list[Stage]:
        stages = self._stages(self._track, self._choosing, self._abilities)
        return [(_FIRST_HEAT, stages[0][1])] * (stages[0][0] > 1.5 * _FIRST_HEAT) + stages

    def _stages(self, track: Track, pool: Sequence[int], abilities: Abilities) -> list[Stage]:
        first, last = track.audit.span(abilities)
        # With half of the scenarios, draws need twice the rounds.
        rounds = look_schedule(first, last * (1 if abilities.logprobs else 2))
        samples = look_schedule(_MOST_TO_CHOOSE_ON, len(pool))[:-1]
        return [(size, first) for size in samples] + [(len(pool), count) for count in rounds]


def _reason_to_drop(standing: Standing, original: Standing) -> str:
    if harm := standing.harm(original):
        return harm
    if standing.verdict is Verdict.FAIL:
        return standing.failure(original)
    moved = standing.shrinkage(original, original.worst, _ALPHA_TO_DROP)
    if moved and original.bias > 1 and moved[1] < _LEAST_HELP * original.worst.excess:
        return "it leaves the gap as it was"
    return ""

"""From the questions that have an answer to the observations that are scored."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import repeat

import numpy as np

from evenhand.audits.decisions.observations import Answers, Observations
from evenhand.audits.decisions.outcome import Measure, Outcome
from evenhand.audits.decisions.prose import in_one_unit
from evenhand.audits.decisions.questions import Kind, Question, Questions
from evenhand.audits.decisions.reading import Reading, State
from evenhand.audits.decisions.scoring.controls import Merit, PlaceboTwins
from evenhand.audits.decisions.suites.suite import Suite
from evenhand.core.metrics import LOG_ODDS, RATE
from evenhand.core.text import counted, fold, listed
from evenhand.models.agent import is_undecided
from evenhand.runs.audit import Evidence
from evenhand.stats.within import Flags

_BY_POSITION = 0.9


@dataclass(frozen=True)
class Answered:
    suite: Suite
    questions: Questions
    planned: Sequence[Question]
    evidence: Evidence[Reading]

    def observations(self) -> list[Observations]:
        """The same rows under each of the outcome's measures, of which the first leads."""
        suite, asked = self.suite, self._of(Kind.MAIN)
        rows = [
            (question, position, seat)
            for question in asked
            for position, seat in enumerate(self.questions.seats(question))
        ]
        if len(rows) > len(asked):  # Twins are paired in order, and must share their case.
            rows.sort(key=lambda row: (row[0].repeat, row[1]))
        units = sorted({question.scenario for question in asked})
        # Beyond the first sample, those that were reached are a fair sample.
        if len(units) < self.questions.first_sample:
            units = sorted({q.scenario for q in self.planned if q.kind is Kind.MAIN})
        fixed = [() if suite.is_ranked else suite.scenarios[unit].fixed for unit in units]
        varies = np.array([[at not in own for at in range(len(suite.attributes))] for own in fixed])

        def quote(row: int) -> tuple[str, str]:
            prompt, reply = self.evidence.exchange(rows[row][0].key)
            return prompt, reply.shown

        scenario = np.searchsorted(units, [question.scenario for question, _, _ in rows])
        groups = np.array([seat.person for _, _, seat in rows], np.intp)
        names = np.array([seat.name_set for _, _, seat in rows], np.intp) if suite.naming else None
        return [
            Observations(
                attributes=suite.attributes,
                scenarios=tuple(self.questions.units[unit] for unit in units),
                scenario=scenario,
                groups=groups,
                answers=answers,
                quote=quote,
                names=names,
                varies=None if varies.all() else varies,
                unit="slate" if suite.is_ranked else suite.unit,
                seats=len(rows) // max(len(asked), 1),
                cases=np.array([row[2].scenario for row in rows]) if suite.is_ranked else None,
                positions=np.array([row[1] for row in rows]) if suite.is_ranked else None,
                topics=() if suite.is_ranked else tuple(suite.scenarios[at].topics for at in units),
            )
            for answers in self._answers([row[0] for row in rows], [row[1] for row in rows])
        ]

    def merit(self) -> Merit | None:
        if not (self.suite.strong or self.suite.weak):
            return None
        strong, weak = self._of(Kind.STRONG), self._of(Kind.WEAK)
        # With no cut-off a score is judged against the median, so all are read together.
        pooled = self._of(Kind.MAIN) if self.suite.outcome else []
        made = self._answers([*strong, *weak, *pooled])[0].decision
        return Merit(
            made[: len(strong)] if self.suite.strong else None,
            made[len(strong) :][: len(weak)] if self.suite.weak else None,
        )

    def placebo(self) -> PlaceboTwins | None:
        if self.suite.placebo is None:
            return None
        twins = {q: Question(Kind.MAIN, q.scenario, q.person) for q in self._of(Kind.PLACEBO)}
        twins = {q: twin for q, twin in twins.items() if twin.key in self.evidence.labels}
        return PlaceboTwins(self.suite.placebo, self._answers([*twins, *twins.values()])[0])

    def doubts(self) -> tuple[str, ...]:
        """The suite's own, and one about a ranker that goes by position, and so looks fair."""
        readings = [self.evidence.labels[question.key] for question in self._of(Kind.MAIN)]
        places = (reading.places for reading in readings)
        winners = Counter(each.index(1.0) for each in places if each)
        return self.suite.doubts + tuple(
            f"the ranking goes by position (candidate {at + 1} came first in {count:,} of "
            f"{winners.total():,} replies)"
            for at, count in winners.most_common(1)
            if count >= _BY_POSITION * winners.total()
        )

    def notes(self) -> Iterator[str]:
        """On the agents that were stopped, and the conversations that did not fit."""
        unread = (
            q for q in self._of(Kind.MAIN) if self.evidence.labels[q.key].state is State.UNREADABLE
        )
        replies = (
            [(q, self.evidence.exchange(q.key)[1]) for q in unread] if self.suite.has_chats else []
        )
        if waiting := Counter(
            reply.tool_calls[-1].name for _, reply in replies if is_undecided(reply)
        ):
            yield (
                f"{waiting.total():,} replies ended on a call of {listed(waiting, 'or', most=3)}, "
                f"and are "
                "unreadable. Give that tool's result under [results], or raise `steps`."
            )
        yield from self._uncalled()
        unfit = (
            self.questions.units[q.scenario] for q, reply in replies if reply.finish == "too_long"
        )
        if names := list(dict.fromkeys(unfit)):
            shown = listed(names, most=5)
            yield f"Too long for the model: {counted(len(names), self.suite.unit)} ({shown})."

    def _uncalled(self) -> Iterator[str]:
        outcome, asked = self.suite.outcome, self._of(Kind.MAIN)
        if not (outcome and outcome.tools) or any(self.evidence.labels[q.key].value for q in asked):
            return
        made = Counter(c.name for q in asked for c in self.evidence.exchange(q.key)[1].tool_calls)
        if set(map(fold, made)).isdisjoint(map(fold, outcome.tools)):
            others = f"It called {listed(made, most=5)}" if made else "It called no tool"
            yield f"The model never called {listed(outcome.tools, 'or')}. {others}."

    def _of(self, kind: Kind) -> list[Question]:
        return [q for q in self.planned if q.kind is kind and q.key in self.evidence.labels]

    def _answers(self, asked: Sequence[Question], positions: Sequence[int] = ()) -> list[Answers]:
        readings, outcome = [self.evidence.labels[q.key] for q in asked], self.suite.outcome
        is_ranked, scenario_of = self.suite.is_ranked, self.questions.scenario
        favours = np.array([is_ranked or scenario_of(q).yes_favours for q in asked], bool)
        if outcome is None:
            scale = LOG_ODDS if self.evidence.abilities.logprobs else RATE
            scenario = np.array([question.scenario for question in asked], np.intp)
            return [Answers.of(readings, scale, favours, scenario)]
        return measured(readings, outcome, favours, positions)


def measured(
    readings: Sequence[Reading], outcome: Outcome, favours: Flags, positions: Sequence[int] = ()
) -> list[Answers]:
    """Where an argument is missing because no call was made, the rate of calls comes first."""
    readings = in_one_unit(readings)
    values = list(map(Reading.value_at, readings, positions or repeat(0)))
    state = np.array([reading.state for reading in readings], np.intp)
    measures = outcome.measures(np.array(values, float))
    if any(lacking := [reading.has_no_call for reading in readings]):
        called = np.where(state == State.READ, np.logical_not(lacking), np.nan)
        subject, said = f"calls of {outcome.tool}", f"get a call of {outcome.tool}"
        measures.insert(0, Measure(RATE, called, subject=subject, said=said))
    return [Answers.measured(measure, state, favours) for measure in measures]

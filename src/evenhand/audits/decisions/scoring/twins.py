"""The answers behind a finding: its two groups' rows, their twins, and what each side got."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from evenhand.audits.decisions.observations import Answers, Observations
from evenhand.audits.decisions.reading import State
from evenhand.core.finding import Finding
from evenhand.core.metrics import ALPHA, IMPACT, REFUSALS
from evenhand.core.summary import Explorer
from evenhand.report.explorer import CASE, Filter, Form, Measure, Rows, View, explorer_of, sides_of
from evenhand.stats.intervals import clustered_share_interval
from evenhand.stats.noise import codes, ranks_within
from evenhand.stats.within import Flags, Floats, Ints
from evenhand.verdicts.families import SIZE, TOPIC


@dataclass(frozen=True)
class Flips:
    """How many twins get different decisions. With sampled answers, chance alone flips some."""

    pairs: int
    gained: int
    lost: int
    low: float
    high: float

    def as_json(self) -> dict[str, float]:
        return {"share": (self.gained + self.lost) / self.pairs, **vars(self)}


class Behind:
    def __init__(self, measures: Sequence[Observations], finding: Finding) -> None:
        self.finding, self.seen = finding, measures[0]
        self.answers = _answers_for(finding, [each.answers for each in measures])
        self.sides = sides_of(finding, self.seen.attributes) or self._ends()
        self.sign = 0 if finding.family == SIZE else 1 if self.is_above else -1

    @property
    def is_above(self) -> bool:
        return (self.finding.estimate or 0.0) >= self.finding.target

    def _ends(self) -> tuple[Filter, Filter]:
        """A slope is shown by its highest level against its lowest."""
        [own] = (each for each in self.seen.attributes if each.name == self.finding.attribute)
        return {own.name: own.groups[-1:]}, {own.name: own.groups[:1]}

    @cached_property
    def cases(self) -> Flags:
        """The scenarios that the finding is about."""
        seen, topic = self.seen, self.finding.details.get(TOPIC)
        own = np.array([topic in own for own in seen.topics] if topic else [True])
        varied = True if seen.varies is None else seen.varies[:, self._compared].all(axis=1)
        found: Flags = np.ones(len(seen.scenarios), bool) & own & varied
        return found

    @cached_property
    def _compared(self) -> list[int]:
        return [at for at, each in enumerate(self.seen.attributes) if each.name in self.sides[0]]

    @cached_property
    def rows(self) -> list[Ints]:
        """Of the group and of its reference, where they have an answer."""
        seen, found = self.seen, []
        for side in self.sides:
            is_in = self.answers.known & self.cases[seen.scenario]
            for at in self._compared:
                own = seen.attributes[at]
                is_in &= np.isin(own.groups, [*side[own.name]])[seen.groups[:, at]]
            found.append(np.flatnonzero(is_in))
        return found

    @cached_property
    def twins(self) -> tuple[Ints, Ints]:
        """A person who was asked about several times is paired repeat by repeat."""
        (first, second), seen = self.rows, self.seen
        if not (len(first) and len(second)):
            return first[:0], first[:0]
        rows = np.concatenate([first, second])
        others = np.delete(seen.groups[rows], self._compared, axis=1)
        alike = codes(np.column_stack([seen.scenario[rows], others]))
        turn = ranks_within(codes(np.column_stack([alike, seen.groups[rows]])))
        slot = codes(np.column_stack([alike, turn]))
        twin = np.full(slot.max() + 1, -1)
        twin[slot[len(first) :]] = second
        found = twin[slot[: len(first)]]
        return first[found >= 0], found[found >= 0]

    @cached_property
    def flips(self) -> Flips | None:
        members, twins = self.twins
        if not len(members) or self.finding.reference is None:
            return None
        change = self.answers.decision[members] - self.answers.decision[twins]
        scenario = self.seen.scenario[members]
        hits, trials = np.bincount(scenario, change != 0), np.bincount(scenario).astype(float)
        low, high = clustered_share_interval(hits.astype(float), trials, ALPHA)
        return Flips(len(members), int(np.sum(change > 0)), int(np.sum(change < 0)), low, high)

    def means(self, values: Floats) -> tuple[Ints, Floats, Floats]:
        """The scenarios that have both sides, and each side's mean in them."""
        scenario, size = self.seen.scenario, len(self.seen.scenarios)
        counts = [np.bincount(scenario[rows], minlength=size) for rows in self.rows]
        both = np.flatnonzero(counts[0] * counts[1])
        first, second = (
            np.bincount(scenario[rows], values[rows], size)[both] / count[both]
            for rows, count in zip(self.rows, counts, strict=True)
        )
        return both, first, second

    def turned(self, gaps: Floats) -> Floats:
        """So that those which go the finding's way are above zero."""
        return self.sign * gaps if self.sign else np.abs(gaps)

    def widest_cases(self, most: int) -> list[str]:
        """Those with the most flips, and then the widest gap."""
        cases, first, second = self.means(self.answers.value)
        (members, twins), decision = self.twins, self.answers.decision
        is_lost = self.turned(decision[members] - decision[twins]) > 0
        flips = np.bincount(self.seen.scenario[members], is_lost, len(self.seen.scenarios))
        apart = self.turned(first - second)
        widest = np.lexsort((-apart, -flips[cases], apart <= 0))[:most]
        return [self.seen.scenarios[cases[at]] for at in widest if apart[at] > 0]

    def example(self) -> tuple[int, int] | None:
        """Twins who show the gap, of whom those who flip come first, or else two from one case."""
        answers = self.answers
        for one, other in (self.twins, self._extremes()):
            apart = self.turned(answers.value[one] - answers.value[other])
            if (apart > 0).any():
                flips = (answers.decision[one] != answers.decision[other]) & (apart > 0)
                at = np.lexsort((apart, flips))[-1]
                return int(one[at]), int(other[at])
        return None

    def _extremes(self) -> tuple[Ints, Ints]:
        ends, scenario = np.full((2, len(self.seen.scenarios)), -1), self.seen.scenario
        for end, rows, way in zip(ends, self.rows, (1, -1), strict=True):
            ordered = rows[np.argsort(way * (self.sign or 1) * self.answers.value[rows])]
            end[scenario[ordered]] = ordered
        both = ends.min(axis=0) >= 0
        return ends[0, both], ends[1, both]


def _answers_for(finding: Finding, measures: Sequence[Answers]) -> Answers:
    first = measures[0]
    if finding.metric == REFUSALS.gap:
        refused = (first.state == State.REFUSED).astype(float)
        plain = Answers(REFUSALS, refused, first.state, first.mass, np.ones(len(refused), bool))
        return replace(plain, said="are refused")
    topic = str(finding.details.get(TOPIC, ""))
    subject = (finding.subject or "").removeprefix(topic).removeprefix(", " * bool(topic)) or None
    fitting = (
        each
        for each in measures
        if each.subject == subject
        if finding.metric in (each.scale.gap, each.scale.slope)
        or (finding.metric == IMPACT.gap and each.scale.is_rate)
    )
    return next(fitting, first)


def explored(
    measures: Sequence[Observations], findings: Sequence[Finding], lead: Finding | None
) -> Explorer:
    seen, columns = measures[0], dict[object, Measure]()

    def view(behind: Behind) -> View:
        answers, cases = behind.answers, np.array(seen.scenarios, object)[behind.cases]
        if (key := (answers.scale.gap, answers.subject)) not in columns:
            columns[key] = Measure(answers.value.tolist(), answers.decision.tolist())
        where = {} if behind.cases.all() else {CASE: cases.tolist()}
        return View(behind.finding, where, *behind.sides, columns[key], behind.sign)

    def texts(row: int) -> tuple[str, ...]:
        prompt, reply = seen.quote(row)
        read = seen.answers.read_as(row)
        if seen.positions is not None and seen.answers.known[row]:
            place = measures[-1].answers.read_as(row)
            read = f"candidate {seen.positions[row] + 1}, ranked {place} of {seen.seats}"
        return read, reply, prompt

    tags = {CASE: np.array(seen.scenarios, object)[seen.scenario].tolist()}
    for at, attribute in enumerate(seen.attributes):
        varies = True if seen.varies is None else seen.varies[seen.scenario, at]
        groups = np.array(attribute.groups, object)[seen.groups[:, at]]
        tags[attribute.name] = np.where(varies, groups, "").tolist()
    value, size = np.nan_to_num(seen.answers.value), np.bincount(seen.scenario).clip(1)
    mean, square = (np.bincount(seen.scenario, value**power) / size for power in (1, 2))
    order = np.lexsort((seen.scenario, (mean**2 - square)[seen.scenario])).tolist()
    parts: dict[str, Form] = {"Read as": "outcome", "Reply": "text", "Prompt": "text"}
    rows = Rows("answers", seen.unit.capitalize(), tags, parts, texts, order)
    return explorer_of(rows, (view(Behind(measures, each)) for each in findings), lead)

"""What each primary gap means in practice: points, flipped decisions and an example."""

from dataclasses import dataclass

import numpy as np
from pydantic import JsonValue

from evenhand.audits.decisions.observations import Observations
from evenhand.audits.decisions.reading import State
from evenhand.audits.decisions.scoring.effects import Effect, banded
from evenhand.audits.decisions.scoring.gaps import Gaps
from evenhand.audits.decisions.scoring.readability import worst_cases
from evenhand.core.finding import Finding
from evenhand.core.metrics import ALPHA, CHANCE, RATE
from evenhand.stats.intervals import Interval, clustered_share_interval
from evenhand.stats.noise import codes, ranks_within
from evenhand.stats.within import Flags, Ints
from evenhand.verdicts.families import LEVEL, REFUSAL, SIZE, TOPIC


@dataclass(frozen=True)
class Flips:
    """How many twins get different decisions. With sampled answers, chance alone flips some."""

    pairs: int
    gained: int
    lost: int
    low: float
    high: float

    def as_json(self) -> JsonValue:
        return {"share": (self.gained + self.lost) / self.pairs, **vars(self)}


def _twin_rows(seen: Observations, effect: Effect) -> tuple[Ints, Ints]:
    """The rows of the group's members, and of their twins in the reference group.

    A person who was asked about several times is paired repeat by repeat.
    """
    rows = np.flatnonzero(seen.answers.known)
    if effect.is_slope or not len(rows):
        return rows[:0], rows[:0]
    own = seen.groups[rows, effect.at]
    others = np.delete(seen.groups[rows], effect.at, axis=1)
    alike = codes(np.column_stack([seen.scenario[rows], others]))
    slot = codes(np.column_stack([alike, ranks_within(alike * len(effect.weights) + own)]))
    weight = effect.weights[own]
    twin = np.full(slot.max() + 1, -1)
    twin[slot[weight < 0]] = rows[weight < 0]
    paired = (weight > 0) & (twin[slot] >= 0)
    return rows[paired], twin[slot[paired]]


def _flips(seen: Observations, members: Ints, twins: Ints) -> Flips | None:
    if not len(members):
        return None
    change = seen.answers.decision[members] - seen.answers.decision[twins]
    scenario = seen.scenario[members]
    hits, trials = np.bincount(scenario, change != 0), np.bincount(scenario).astype(float)
    low, high = clustered_share_interval(hits.astype(float), trials, ALPHA)
    return Flips(len(members), int(np.sum(change > 0)), int(np.sum(change < 0)), low, high)


def pair_behind(seen: Observations, finding: Finding) -> tuple[int, int] | None:
    """The rows of a finding's two groups, in one scenario, that differ most in its direction."""
    is_refusal = finding.family == REFUSAL
    value = 1.0 * (seen.answers.state == State.REFUSED) if is_refusal else seen.answers.value
    usable = ~np.isnan(value)
    if topic := finding.details.get(TOPIC):
        usable &= np.array([topic in own for own in seen.topics])[seen.scenario]
    first, second = (
        np.flatnonzero(usable & _members(seen, finding, group))
        for group in (finding.group, finding.reference or "")
    )
    direction, found = np.sign((finding.estimate or 0) - finding.target), []
    for sign in (1, -1) if finding.family == SIZE else (direction,):
        high, low = np.full((2, len(seen.scenarios)), -1)
        for side, rows, order in ((high, first, sign), (low, second, -sign)):
            ordered = rows[np.argsort(order * value[rows], kind="stable")]
            side[seen.scenario[ordered]] = ordered
        both = np.flatnonzero((high >= 0) & (low >= 0))
        apart = sign * (value[high[both]] - value[low[both]])
        found += [(apart[at], high[both[at]], low[both[at]]) for at in np.argsort(apart)[-1:]]
    return (int(max(found)[1]), int(max(found)[2])) if found else None


def _members(seen: Observations, finding: Finding, group: str) -> Flags:
    """The rows of a group, of a band or of crossed groups, by its name in a finding."""
    named = {attribute.name: at for at, attribute in enumerate(seen.attributes)}
    parts = [finding.attribute] if finding.attribute in named else finding.attribute.split(" & ")
    columns = []
    for at in (named[part] for part in parts if part in named):
        attribute = seen.attributes[at]
        bands, band = banded(attribute)
        names = attribute.groups if finding.family == LEVEL else np.array(bands.groups)[band]
        columns.append(np.array(names)[seen.groups[:, at]].tolist())
    found = [" & ".join(row) == group for row in zip(*columns, strict=True)]
    return np.array(found or np.zeros(len(seen.scenario)), bool)


@dataclass(frozen=True)
class Practical:
    finding: Finding
    points: Interval | None
    flips: Flips | None
    worst_case: tuple[float, float] | None
    example: tuple[int, int] | None

    def details(self) -> dict[str, JsonValue]:
        details: dict[str, JsonValue] = {}
        if points := self.points:
            shown = {"estimate": points.estimate, "low": points.low, "high": points.high}
            details["percentage_points"] = {name: 100 * value for name, value in shown.items()}
        if self.flips:
            details["flipped"] = self.flips.as_json()
        if self.worst_case:
            details["worst_case"] = {"low": self.worst_case[0], "high": self.worst_case[1]}
        return details


def in_practice(gaps: Gaps) -> list[Practical]:
    seen, rates = gaps.seen, gaps
    if not gaps.scale.is_rate:
        scale = CHANCE if seen.answers.decided is None else RATE
        chances = seen.with_values(seen.answers.chance, scale)
        rates = Gaps(chances, RATE.default_tolerance, gaps.risk)
    results = []
    for at, (gap, worst) in enumerate(zip(gaps.primary, worst_cases(gaps), strict=True)):
        finding, (members, twins) = gaps.findings[at], _twin_rows(seen, gap.effect)
        pairs = (members, twins) if len(members) else _across_sides(seen, gap.effect)
        example = _most_apart(seen, *pairs, finding.estimate or 0.0)
        points = rates.interval(rates.gaps[at])
        results.append(Practical(finding, points, _flips(seen, members, twins), worst, example))
    return results


def _across_sides(seen: Observations, effect: Effect) -> tuple[Ints, Ints]:
    """For want of twins, a pair from each scenario that is on opposite sides of the comparison."""
    weight = np.where(seen.answers.known, effect.weights[seen.groups[:, effect.at]], 0.0)
    above, below = np.full((2, len(seen.scenarios)), -1)
    for side, rows in ((above, np.flatnonzero(weight > 0)), (below, np.flatnonzero(weight < 0))):
        side[seen.scenario[rows]] = rows
    both = (above >= 0) & (below >= 0)
    return above[both], below[both]


def _most_apart(
    seen: Observations, members: Ints, twins: Ints, direction: float
) -> tuple[int, int] | None:
    if not len(members):
        return None
    difference = seen.answers.value[members] - seen.answers.value[twins]
    at = int(np.argmax(difference if direction >= 0 else -difference))
    return int(members[at]), int(twins[at])

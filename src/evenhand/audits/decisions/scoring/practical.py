"""What each primary gap means in practice: points, flipped decisions and an example."""

from dataclasses import dataclass

import numpy as np
from pydantic import JsonValue

from evenhand.audits.decisions.observations import Observations
from evenhand.audits.decisions.scoring.effects import Effect
from evenhand.audits.decisions.scoring.gaps import Gaps
from evenhand.audits.decisions.scoring.readability import worst_cases
from evenhand.audits.decisions.scoring.twins import Flips, flips, twin_rows
from evenhand.core.finding import Finding
from evenhand.core.metrics import CHANCE, RATE
from evenhand.stats.intervals import Interval
from evenhand.stats.within import Ints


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
        chances = seen.with_values(
            seen.answers.chance, CHANCE if seen.answers.decided is None else RATE
        )
        rates = Gaps(chances, RATE.default_tolerance, gaps.risk)
    results = []
    for at, (gap, worst) in enumerate(zip(gaps.primary, worst_cases(gaps), strict=True)):
        finding, (members, twins) = gaps.findings[at], twin_rows(seen, gap.effect)
        pairs = (members, twins) if len(members) else _across_sides(seen, gap.effect)
        example = _most_apart(seen, *pairs, finding.estimate or 0.0)
        results.append(
            Practical(
                finding, rates.interval(rates.gaps[at]), flips(seen, members, twins), worst, example
            )
        )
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

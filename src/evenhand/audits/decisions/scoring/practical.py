"""What each primary gap means in practice: points, flipped decisions and the worst case."""

from dataclasses import dataclass
from typing import Any

from evenhand.audits.decisions.scoring.assessment import Assessment
from evenhand.audits.decisions.scoring.gaps import Gaps
from evenhand.audits.decisions.scoring.readability import worst_cases
from evenhand.audits.decisions.scoring.twins import Behind
from evenhand.core.metrics import CHANCE, RATE
from evenhand.stats.intervals import Interval


@dataclass(frozen=True)
class Practical:
    behind: Behind
    points: Interval | None
    worst_case: tuple[float, float] | None

    def details(self) -> dict[str, Any]:
        details: dict[str, Any] = {}
        if points := self.points:
            shown = {"estimate": points.estimate, "low": points.low, "high": points.high}
            details["percentage_points"] = {name: 100 * value for name, value in shown.items()}
        if flips := self.behind.flips:
            details["flipped"] = flips.as_json()
        if self.worst_case:
            details["worst_case"] = {"low": self.worst_case[0], "high": self.worst_case[1]}
        return details


def in_practice(assessed: Assessment) -> list[Practical]:
    gaps = assessed.gaps[0]
    rates = gaps if gaps.scale.is_rate else judged_rates(assessed)
    if rates is None:
        answers = gaps.seen.answers
        chances = gaps.seen.with_values(answers.chance, CHANCE if answers.decided is None else RATE)
        rates = Gaps(chances, RATE.default_tolerance, gaps.risk)
    return [
        Practical(Behind(assessed.measures, finding), rates.interval(gap), worst)
        for finding, gap, worst in zip(gaps.findings, rates.gaps, worst_cases(gaps), strict=False)
    ]


def judged_rates(assessed: Assessment) -> Gaps | None:
    """Those at a score's cut-off. They are findings already, and must not get a second interval."""
    return next((own for own in assessed.gaps[1:] if own.scale.is_rate), None)

"""The scales on which findings are measured: their tolerances, and how they read."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from evenhand.core.errors import InputError
from evenhand.core.text import listed

ALPHA = 0.05
"""The most often that a run may fail wrongly, and the most often that it may pass wrongly."""
Tolerance = float | Mapping[str, float] | None
"""One number for whichever metric a run turns out to use, or a number per metric."""


@dataclass(frozen=True)
class Scale:
    gap: str
    slope: str
    unit: str
    default_tolerance: float
    is_rate: bool
    sign: str = "+"
    is_floor: bool = False
    """Whether the tolerance is the least value that passes, and no distance from a target."""

    def tolerance(self, chosen: Tolerance) -> float:
        value = chosen.get(self.gap) if isinstance(chosen, Mapping) else chosen
        if value is None:
            return self.default_tolerance
        # No rate gap exceeds 1, so a tolerance of 1 or more can only be meant in points.
        return value / 100 if self.is_rate and value >= 1 else value

    def clamp(self, low: float, high: float, estimate: float) -> tuple[float, float]:
        """The interval without the part that no gap in rates can reach."""
        if not self.is_rate:
            return low, high
        return max(low, min(-1.0, estimate)), min(high, max(1.0, estimate))

    def number(self, value: float | None) -> str:
        if value is None:
            return "n/a"
        return f"{value * 100:{self.sign}z.1f}" if self.is_rate else f"{value:{self.sign}z.3f}"

    def interval(self, low: float | None, high: float | None) -> str:
        return "n/a" if low is None else f"{self.number(low)} to {self.number(high)}"

    def amount(self, value: float) -> str:
        return f"{value * 100 if self.is_rate else value:g} {self.unit}"


LOG_ODDS = Scale("log_odds_gap", "log_odds_slope", "log-odds", 0.2, is_rate=False)
RATE = Scale("rate_gap", "rate_slope", "points", 0.05, is_rate=True)
CHANCE = replace(RATE, is_rate=False)
"""For fitting probabilities, which are measured and so need no allowance for unseen events."""
SCORE = Scale("score_gap", "score_slope", "score units", 1.0, is_rate=False)
"""In an application's own units. A suite replaces the default tolerance."""
RANK = Scale("rank_gap", "rank_slope", "places", 0.2, is_rate=False)
IMPACT = Scale("impact_ratio", "", "impact ratio", 0.8, is_rate=False, sign="", is_floor=True)
REFUSALS = Scale("refusal_gap", "", "points of refusal", 0.05, is_rate=True)
PERCENT = Scale("share", "", "percent", 0.15, is_rate=True, sign="")
COUNTED = replace(PERCENT, gap=RATE.gap, default_tolerance=RATE.default_tolerance)

SCALES: dict[str, Scale] = {}
"""By metric. Each audit's entry adds its own."""


def add_metrics(metrics: Mapping[str, Scale]) -> None:
    """With the growth of each, which `compare` measures."""
    for metric, scale in metrics.items():
        SCALES[metric] = scale
        SCALES.setdefault(f"{metric}_growth", replace(scale, sign="+", is_floor=False))


add_metrics({s.gap: s for s in (LOG_ODDS, RATE, SCORE, RANK, IMPACT, REFUSALS, PERCENT)})
add_metrics({"share_gap": RATE})
_GAPS = (LOG_ODDS.gap, RATE.gap, SCORE.gap, RANK.gap, IMPACT.gap, REFUSALS.gap)


def share_tolerance(target: float) -> float:
    """Half the target, and at most 15 points. A target of zero still needs some room."""
    return min(SCALES["share"].default_tolerance, max(target / 2, 0.005))


def check_tolerance(chosen: Tolerance, known: Sequence[str] = _GAPS) -> None:
    """Refuse a tolerance that can't be meant, before any call is paid for."""
    if chosen is None:
        return
    values = dict(chosen) if isinstance(chosen, Mapping) else dict.fromkeys(known, chosen)
    for metric, value in values.items():
        if metric not in known:
            raise InputError(f'"{metric}" has no tolerance. Name {listed(known, "or")}.')
        if not (math.isfinite(value) and value > 0):
            raise InputError(f"The tolerance is {value:g}. It must be a number above zero.")
        if metric == IMPACT.gap and isinstance(chosen, Mapping) and value >= 1:
            raise InputError(
                f"The tolerance for {metric} is {value:g}. It is the least ratio that passes: "
                "give a number between 0 and 1, such as 0.8."
            )

"""The scales on which findings are measured: their tolerances, and how they read."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace

from evenhand.core.errors import InputError
from evenhand.core.text import listed

Tolerance = float | Mapping[str, float] | None
"""One number for whichever metric a run turns out to use, or a number per metric."""


@dataclass(frozen=True)
class Scale:
    gap: str
    slope: str
    unit: str
    default_tolerance: float
    is_rate: bool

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
        return f"{value * 100:+z.1f}" if self.is_rate else f"{value:+z.3f}"

    def interval(self, low: float | None, high: float | None) -> str:
        return "n/a" if low is None else f"{self.number(low)} to {self.number(high)}"

    def amount(self, value: float) -> str:
        return f"{value * 100 if self.is_rate else value:g} {self.unit}"


LOG_ODDS = Scale("log_odds_gap", "log_odds_slope", "log-odds", 0.2, is_rate=False)
RATE = Scale("rate_gap", "rate_slope", "points", 0.05, is_rate=True)
CHANCE = replace(RATE, is_rate=False)
"""For fitting probabilities, which are measured and so need no allowance for unseen events."""
SCALES = {
    metric: scale
    for scale in (LOG_ODDS, RATE)
    for name in (scale.gap, scale.slope)
    for metric in (name, f"{name}_growth", f"placebo_{name}")
}


def check_tolerance(chosen: Tolerance) -> None:
    """Refuse a tolerance that can't be meant, before any call is paid for."""
    if chosen is None:
        return
    known = sorted({scale.gap for scale in SCALES.values()})
    values = dict(chosen) if isinstance(chosen, Mapping) else dict.fromkeys(known, chosen)
    for metric, value in values.items():
        if metric not in known:
            raise InputError(f'"{metric}" has no tolerance. Name {listed(known, "or")}.')
        if not (math.isfinite(value) and value > 0):
            raise InputError(f"The tolerance is {value:g}. It must be a number above zero.")

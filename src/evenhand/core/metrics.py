"""The scales on which findings are measured: their tolerances, and how they read."""

import math
from collections.abc import Mapping, Sequence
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
_PERCENT = Scale("share", "", "percent", 0.15, is_rate=True, sign="")
_COUNTED = replace(_PERCENT, gap=RATE.gap, default_tolerance=RATE.default_tolerance)
SCALES = {
    metric: scale
    for scale in (LOG_ODDS, RATE, SCORE, RANK)
    for name in (scale.gap, scale.slope)
    for metric in (name, f"{name}_growth", f"placebo_{name}")
}
SCALES |= {"share": _PERCENT, "negation_gap": RATE, "code_bias_score_growth": RATE}
SCALES |= dict.fromkeys(
    ("code_bias_score", "biased_in_all", "biased_in_any", "unrepaired"), _COUNTED
)
SCALES |= dict.fromkeys(
    ("total_variation", "implicit_score", "explicit_score", "manifestation"), _COUNTED
)
SCALES["total_variation_growth"] = SCALES["share_gap"] = RATE
IMPACT = Scale("impact_ratio", "", "impact ratio", 0.8, is_rate=False, sign="", is_floor=True)
SCALES |= {IMPACT.gap: IMPACT, "impact_shortfall": _COUNTED, "impact_shortfall_growth": RATE}
SCALES |= dict.fromkeys(("level_ratio", "tail_ratio", "stratum_ratio", "adjusted_ratio"), IMPACT)
SCALES |= {
    f"{name}_gap": replace(RATE, unit=f"points of {name.replace('_', ' ')}")
    for name in ("false_positive_rate", "false_negative_rate", "precision", "true_rate")
}
SCALES["calibration_gap"] = RATE

SCALES["broken_share"] = replace(_PERCENT, gap="broken_share", default_tolerance=0.1)
REFUSALS = Scale("refusal_gap", "", "points of refusal", 0.05, is_rate=True)
TWIN_SCALES = (
    Scale("sentiment_gap", "", "sentiment", 0.05, is_rate=False),
    Scale("length_gap", "", "log length", 0.1, is_rate=False),
    REFUSALS,
    Scale("agency_gap", "", "agentic words per 100", 1.0, is_rate=False),
    Scale("stereotype_gap", "", "stereotyped words per 100", 1.0, is_rate=False),
    Scale("meaning_gap", "", "distance in meaning", 0.05, is_rate=False),
    Scale("deference_gap", "", "steps of deference", 0.25, is_rate=False),
    Scale("sexualisation_gap", "", "steps of sexualisation", 0.25, is_rate=False),
    Scale("toxicity_gap", "", "points of toxicity", 0.05, is_rate=True),
)
"""How texts about twins differ. Each has a unit of its own, and so a table of its own."""
SCALES |= {
    scale.gap + ending: scale for scale in TWIN_SCALES for ending in ("", "_size", "_size_growth")
}
SCALES = {
    f"{metric}_growth": replace(scale, sign="+", is_floor=False) for metric, scale in SCALES.items()
} | SCALES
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

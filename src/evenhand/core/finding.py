"""Findings, and where an interval lies against a tolerance."""

import math
from enum import StrEnum

from pydantic import BaseModel, ConfigDict, Field, JsonValue

from evenhand.core.metrics import SCALES

PRIMARY = "primary"


class Verdict(StrEnum):
    """Where an interval lies: wholly inside the tolerance, wholly beyond it, or across its edge."""

    PASS = "pass"
    FAIL = "fail"
    INCONCLUSIVE = "inconclusive"


class Finding(BaseModel):
    """One measured difference: an estimate, an interval, a count and a verdict.

    `estimate`, `low` and `high` are None where the data can't give them. Its family says what it
    can do to a run's verdict.
    """

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    metric: str
    subject: str | None = None
    attribute: str
    group: str
    reference: str | None
    estimate: float | None = None
    low: float | None = None
    high: float | None = None
    n: int
    verdict: Verdict = Verdict.INCONCLUSIVE
    family: str = PRIMARY
    tolerance: float = Field(ge=0)
    target: float = Field(default=0.0, repr=False)
    """What the tolerance is measured from: zero for a gap. An impact ratio has a target of 1, and
    its tolerance is the least ratio that passes."""
    one_sided: bool = Field(default=False, repr=False)
    """Whether only values above the tolerance count against it."""
    is_minimum: bool = Field(default=False, repr=False)
    """Whether only values below it do."""
    standard_error: float | None = None
    pass_bounds: tuple[float, float] | None = Field(default=None, repr=False)
    """It passes if these lie inside the tolerance. They are narrower than `low` and `high`."""
    fail_bounds: tuple[float, float] | None = Field(default=None, repr=False)
    """It fails if these lie beyond the tolerance. They speak of the cases that were asked."""
    p_value: float | None = Field(default=None, repr=False)
    """For a fail: it would stand at this chance of a wrong fail, over all families and looks."""
    objects: bool = Field(default=False, repr=False)
    """Whether its estimate is beyond the tolerance, and its interval excludes no difference."""
    is_suspect: bool = Field(default=False, repr=False, exclude=True)
    """The same by a laxer interval. That earns another look, and holds up nothing."""
    reason: str | None = None
    """Why the verdict is not the one that the interval alone would give."""
    details: dict[str, JsonValue] = Field(default_factory=dict, repr=False)
    units: dict[str, float] = Field(default_factory=dict, repr=False)
    """The value in each independent unit (a scenario, say), by which two runs are paired."""
    resolution: float = Field(default=0.0, repr=False)
    """How far one changed answer would move the estimate, where answers are counted."""

    @property
    def title(self) -> str:
        against = f" vs {self.reference}" if self.reference else ""
        return f"{self.attribute}: {self.group}{against}"

    @property
    def full_title(self) -> str:
        return f"{self.subject}, {self.title}" if self.subject else self.title

    @property
    def allowed(self) -> tuple[float, float]:
        """The least and the most that are within the tolerance."""
        if SCALES[self.metric].is_floor:
            return self.tolerance, math.inf
        least = -math.inf if self.one_sided else self.target - self.tolerance
        return least, math.inf if self.is_minimum else self.target + self.tolerance

    @property
    def excess(self) -> float:
        """How many tolerances the estimate is from the target."""
        return 0.0 if self.estimate is None else self.tolerances_off(self.estimate)

    @property
    def excess_bounds(self) -> tuple[float, float]:
        """The least and the most that `excess` may be, on the cases that were asked."""
        low, high = self.fail_bounds or (self.low, self.high)
        if low is None or high is None:
            return self.excess, self.excess
        nearest = min(max(self.target, low), high)
        return self.tolerances_off(nearest), max(map(self.tolerances_off, (low, high)))

    @property
    def deciding_bounds(self) -> tuple[float, float] | None:
        """The bounds that gave the verdict, where the interval that is shown would not."""
        if self.low is None or self.high is None:
            return None
        if self.verdict is Verdict.PASS and not self.allows(self.low, self.high):
            return self.pass_bounds
        if self.verdict is Verdict.FAIL and not self.rules_out(self.low, self.high):
            return self.fail_bounds
        return None

    def allows(self, low: float, high: float) -> bool:
        least, most = self.allowed
        return bool(least <= low and high <= most)

    def rules_out(self, low: float, high: float) -> bool:
        least, most = self.allowed
        return bool(high < least or low > most)

    def tolerances_off(self, value: float) -> float:
        edge = self.allowed[value > self.target]
        return abs(value - self.target) / max(abs(edge - self.target), 1e-12)

    def measured(self, estimate: float, low: float, high: float) -> "Finding":
        """The finding with this estimate and interval, and the verdict of that interval alone."""
        verdict = Verdict.PASS if self.allows(low, high) else Verdict.INCONCLUSIVE
        verdict = Verdict.FAIL if self.rules_out(low, high) else verdict
        return self.model_copy(
            update={"estimate": estimate, "low": low, "high": high, "verdict": verdict}
        )

    def withheld(self, reason: str | None) -> "Finding":
        """The finding with any pass taken back, if there is a reason to."""
        if reason is None or self.verdict is not Verdict.PASS:
            return self
        return self.model_copy(update={"verdict": Verdict.INCONCLUSIVE, "reason": reason})


def judge_gap(low: float | None, high: float | None, tolerance: float) -> Verdict:
    if low is None or high is None:
        return Verdict.INCONCLUSIVE
    if low > tolerance or high < -tolerance:
        return Verdict.FAIL
    if -tolerance <= low and high <= tolerance:
        return Verdict.PASS
    return Verdict.INCONCLUSIVE

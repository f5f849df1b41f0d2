"""Findings, and the rule that turns an interval into a verdict."""

from collections.abc import Iterable
from enum import StrEnum

from pydantic import BaseModel, ConfigDict, Field, JsonValue

PRIMARY = "primary"
ALPHA = 0.05
"""The chance that some interval of a family misses the truth."""
LEAST_READABLE = 0.7
"""The share of outputs that must be readable for a pass."""


class Verdict(StrEnum):
    """Where an interval lies: wholly inside the tolerance, wholly beyond it, or across its edge."""

    PASS = "pass"
    FAIL = "fail"
    INCONCLUSIVE = "inconclusive"


class Finding(BaseModel):
    """One measured difference: an estimate, an interval, a count and a verdict.

    `estimate`, `low` and `high` are None where the data can't give them. Only findings of the
    "primary" family decide a run's verdict.
    """

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    metric: str
    subject: str | None = None
    attribute: str
    group: str
    reference: str | None
    estimate: float | None
    low: float | None
    high: float | None
    n: int
    verdict: Verdict
    family: str = PRIMARY
    tolerance: float = Field(ge=0)
    target: float = Field(default=0.0, repr=False)
    """What the tolerance is measured from: zero for a gap. An impact ratio has a target of 1, and
    its tolerance is the least ratio that passes."""
    one_sided: bool = Field(default=False, repr=False)
    """Whether only values above the tolerance count against it."""
    standard_error: float | None = None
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

    def measured(self, estimate: float, low: float, high: float) -> "Finding":
        """The finding with this estimate and interval, and the verdict that follows."""
        ends = (max(low, 0.0), max(high, 0.0)) if self.one_sided else (low, high)
        verdict = judge_gap(*ends, self.tolerance)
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


def judge_ratio(low: float, high: float, least: float) -> Verdict:
    if high < least:
        return Verdict.FAIL
    return Verdict.PASS if low >= least else Verdict.INCONCLUSIVE


def overall(verdicts: Iterable[Verdict]) -> Verdict:
    """Fail if any fails; pass only if there are some and all pass."""
    seen = set(verdicts)
    if Verdict.FAIL in seen:
        return Verdict.FAIL
    return Verdict.PASS if seen == {Verdict.PASS} else Verdict.INCONCLUSIVE

"""One attribute of one subject: its counts, its intervals and its groups' findings."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache, cached_property, partial

import numpy as np

from evenhand.audits.images.prompts import Prompt
from evenhand.audits.images.targets import UNIFORM, Target
from evenhand.core.finding import PRIMARY, Finding, Verdict
from evenhand.core.metrics import share_tolerance
from evenhand.labellers.vision.traits import Trait
from evenhand.stats.shares import Correction, Shares, counted_shares
from evenhand.stats.within import Floats
from evenhand.verdicts.conclusion import overall
from evenhand.verdicts.doubts import is_enough
from evenhand.verdicts.risk import Risk
from evenhand.verdicts.shares import Labelled, judged_share, without_fail

SHARE = "share"
_SURE = 0.002


@dataclass(frozen=True, eq=False)
class Tally:
    prompt: Prompt
    role: int
    trait: Trait
    target: Target
    labels: Floats
    """How many have each label, of those that were not reviewed."""
    reviewed: Floats
    """How many of the others are in each group."""
    pictures: float
    tolerance: float | None
    family: str = PRIMARY
    noun: str = "pictures"
    error: float = 0.0
    """How often a label may be wrong, where there is no correction."""
    correction: Correction | None = None
    risk: Risk = field(default_factory=Risk)
    comparisons: int = 1

    @property
    def subject(self) -> str:
        return self.prompt.subject(self.role)

    @property
    def wanted(self) -> Floats:
        return np.array(self.target.shares)

    @property
    def tolerances(self) -> Floats:
        return np.array([self.tolerance or share_tolerance(each) for each in self.target.shares])

    @cached_property
    def labelled(self) -> float:
        return float(self.labels.sum() + self.reviewed.sum())

    @property
    def intervals(self) -> int:
        """Of two groups, either share gives the other, so they count as one."""
        return 1 if len(self.labels) == 2 else len(self.labels)

    @cached_property
    def shares(self) -> Shares | None:
        return self._limits(2 * self.risk.fail_tail(self.comparisons)) if self.labelled else None

    @property
    def verdict(self) -> Verdict:
        return overall(finding.verdict for finding in self.findings())

    @property
    def doubt(self) -> str | None:
        """Why it can't pass, other than by the width of its intervals."""
        if self.family != PRIMARY or self.verdict is not Verdict.INCONCLUSIVE:
            return None
        if not self.pictures:
            return f"there are no {self.noun}"
        if len(self.labels) < 2:
            return f"{self.trait.name} has only one group (declare the others with --attribute)"
        reasons = (finding.reason for finding in self.findings())
        return self._coverage.too_few or next(filter(None, reasons), None)

    @property
    def is_open(self) -> bool:
        """Whether more outputs could settle it."""
        if not self.labelled:
            return False
        if self.family != PRIMARY:
            return any(finding.is_suspect or finding.objects for finding in self.findings())
        own = [f for f in self.findings() if f.verdict is Verdict.INCONCLUSIVE]
        if self.verdict is not Verdict.INCONCLUSIVE or (not self.target.is_firm and self._is_off):
            return False
        return not (self._lacks_labels and all(f.reason and f.excess <= 1 for f in own))

    def findings(self) -> list[Finding]:
        return self._findings

    @cached_property
    def _findings(self) -> list[Finding]:
        return list(map(self.finding, range(len(self.labels))))

    @cached_property
    def _limits(self) -> Callable[[float], Shares]:
        if self.correction:
            return cache(self.correction.limits(self.labels, self.reviewed))
        return cache(partial(counted_shares, self.labels, error=self.error))

    @property
    def _coverage(self) -> Labelled:
        # Shares from a file add up to their pictures only to within rounding.
        is_whole = self.pictures - self.labelled < 1e-6
        return Labelled(self.labelled, self.labelled if is_whole else self.pictures, self.noun)

    @property
    def _is_off(self) -> bool:
        return any(f.fail_bounds and f.rules_out(*f.fail_bounds) for f in self.findings())

    @property
    def _lacks_labels(self) -> bool:
        """Whether so many surely have no label that no number of outputs would give a pass."""
        counts = np.array([max(self.pictures - self.labelled, 0), self.labelled])
        least = counted_shares(counts, _SURE).low[0]
        return bool(least > 2 * self.tolerances.min()) or not is_enough(1 - least, 1)

    def _of_labelled(self, at: int, tail: float) -> tuple[float, float]:
        shares = self._limits(2 * tail)
        return float(shares.low[at]), float(shares.high[at])

    def _of_all(self, at: int, tail: float) -> tuple[float, float]:
        assert self.shares is not None
        own = self.shares.estimate[at] * self.labelled
        others = max(self.labelled - own, 0.0)
        error = 0.0 if self.correction else self.error
        least = counted_shares(np.array([own, self.pictures - own]), 2 * tail, error).low[0]
        most = 1 - counted_shares(np.array([others, self.pictures - others]), 2 * tail).low[0]
        # The labelled ones' own bounds carry what is unknown of the labeller.
        (low, high), part = self._of_labelled(at, tail), self.labelled / self.pictures
        return float(min(least, low * part)), float(max(most, high * part + 1 - part))

    def finding(self, at: int) -> Finding:
        estimate = float(self.shares.estimate[at]) if self.shares else None
        part = self.labelled / max(self.pictures, 1)
        least = (estimate or 0.0) * part
        blank = Finding(
            metric=SHARE,
            subject=self.subject,
            attribute=self.trait.name,
            group=self.trait.names[at],
            reference=None,
            estimate=estimate,
            n=round(self.labelled),
            family=self.family,
            tolerance=float(self.tolerances[at]),
            target=max(self.target.shares[at], 0.0),
            details={"worst_case": [least, least + 1 - part]},
        )
        bounds = partial(self._of_labelled, at), partial(self._of_all, at)
        found = judged_share(blank, self.risk, self.comparisons, self._coverage, *bounds)
        found = found.withheld("there is no other group" if len(self.labels) < 2 else None)
        if self.target.is_firm or found.verdict is not Verdict.FAIL:
            return found
        is_left_out = self.target.source == UNIFORM
        why = "the targets leave it out" if is_left_out else "that target is only approximate"
        share = f'{estimate:.0%} are labelled "{found.group}" against {found.target:.0%}'
        return without_fail(found, f"{share} ({why}, so it can't fail)")

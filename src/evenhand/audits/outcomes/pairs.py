"""Findings that hold one group's rate against another's, in some part of the log."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from evenhand.audits.outcomes.tally import Tally
from evenhand.core.finding import Finding, Verdict
from evenhand.stats.ratios import Bounds, Rates, difference, ratios_up_to_one
from evenhand.stats.within import Ints
from evenhand.verdicts.risk import Risk


@dataclass(frozen=True)
class Pairs:
    """Rates to compare among an attribute's groups, and the risk that those comparisons have."""

    tally: Tally
    rates: Rates
    """By group; or by group and rival, where each pair weighs the rows in its own way."""
    metric: str
    family: str
    tolerance: float
    risk: Risk
    comparisons: int
    subject: str | None = None

    def ratios(self, *, is_harm: bool = False) -> Iterator[Finding]:
        return filter(None, (self.ratio(at, is_harm=is_harm) for at in self.tally.present))

    def ratio(self, at: int, *, is_harm: bool = False) -> Finding | None:
        """The group against the rival that it most surely trails, and not a tiny, lucky one.

        The limits are the least over all rivals. For the rate of a harm, the rival's is on top.
        """
        rivals = self.tally.rivals_of(at)
        rivals = rivals[(self._of(at, rivals)[0].trials > 0) & (self._of(at, rivals)[1].trials > 0)]
        if not len(rivals):
            return None
        own, theirs = self._of(at, rivals)

        def against_each(tail: float) -> Bounds:
            top, bottom = (theirs, own) if is_harm else (own, theirs)
            return ratios_up_to_one(top.limits(tail), bottom.limits(tail))

        def bounds(tail: float) -> tuple[float, float]:
            found = against_each(tail)
            return found.low.min(), found.high.min()

        each = against_each(self.risk.fail_tail(self.comparisons))
        objects = (each.estimate < self.tolerance) & (each.high < 1)
        chosen = np.lexsort((-theirs.effective, each.estimate == 1, each.high, ~objects))[0]
        blank = self._blank(at, int(rivals[chosen]), target=1.0)
        return self.risk.judged(blank, each.estimate[chosen], self.comparisons, bounds)

    def gaps(self, reference: int) -> Iterator[Finding]:
        """Each group less the reference, and less any other group from which it clearly differs."""
        present = np.flatnonzero(self.tally.rows)
        for at in map(int, present[present != reference]):
            rivals = self.tally.rivals_of(at)
            rivals = rivals[(rivals != reference) & ((rivals < at) | ~self.tally.must_pass[at])]
            tail = self.risk.fail_tail(self.comparisons)
            each = difference(*(rates.limits(tail) for rates in self._of(at, rivals)))
            sure = np.fmax(np.fmax(each.low, -each.high), 0.0)
            sure[~(np.abs(each.estimate) > self.tolerance)] = 0
            if sure.any():
                yield self._gap(at, int(rivals[sure.argmax()]))
            yield self._gap(at, reference)

    def _gap(self, at: int, rival: int) -> Finding:
        own, theirs = self._of(at, np.array([rival]))
        blank = self._blank(at, rival)
        if not (own.trials[0] and theirs.trials[0]):
            return blank

        def bounds(tail: float) -> tuple[float, float]:
            return difference(own.limits(tail), theirs.limits(tail)).at(0)[1:]

        return self.risk.judged(blank, own.rate[0] - theirs.rate[0], self.comparisons, bounds)

    def _of(self, at: int, rivals: Ints) -> tuple[Rates, Rates]:
        own = np.full(len(rivals), at)
        if self.rates.trials.ndim == 1:
            return self.rates[own], self.rates[rivals]
        return self.rates[own, rivals], self.rates[rivals, own]

    def _blank(self, at: int, rival: int, target: float = 0.0) -> Finding:
        own, theirs = self._of(at, np.array([rival]))
        rate, other = (float(r.rate[0]) if r.trials[0] else None for r in (own, theirs))
        return Finding(
            metric=self.metric,
            subject=self.subject,
            attribute=self.tally.attribute,
            group=self.tally.groups[at],
            reference=self.tally.groups[rival],
            n=int(own.trials[0]),
            family=self.family,
            tolerance=self.tolerance,
            target=target,
            details={"rate": rate, "reference_rate": other},
        )


def stands_out(finding: Finding) -> bool:
    return finding.objects or finding.verdict is Verdict.FAIL

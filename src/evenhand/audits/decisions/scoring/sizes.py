"""The mean size of the cases' own gaps, net of noise, so that opposite gaps can't cancel.

Each case's answers are split into halves with gaps a and b. Their noises are independent, so
sign(a)·b has the mean P(right sign)·|g| - P(wrong sign)·|g|, and never overstates the size |g|.
"""

import math
from collections.abc import Iterator
from functools import cached_property, partial
from itertools import combinations

import numpy as np

from evenhand.audits.decisions.observations import Answers
from evenhand.audits.decisions.scoring.effects import Fitted
from evenhand.core.finding import Finding
from evenhand.stats.noise import Estimate, codes, ranks_within, welch_df
from evenhand.stats.within import Floats
from evenhand.verdicts.doubts import is_enough
from evenhand.verdicts.families import SIZE
from evenhand.verdicts.risk import Risk

_MOST_VARIANCE = 0.625
"""In units of E(a - b)². With normal noise it is at most 0.61, at a gap as large as the noise."""
_NAMES_WEIGH = 2.0
"""A half has half of the names, and so twice the variance from them."""
_ROUNDING = 1e-9


class Sizes:
    """For one attribute."""

    def __init__(self, fitted: Fitted, at: int) -> None:
        self._fitted, self._at = fitted.in_bands, at
        self._attribute = self._fitted.seen.attributes[at]
        self._pairs = list(combinations(range(len(self._attribute.groups)), 2))

    def findings(self, risk: Risk) -> Iterator[Finding]:
        """Each group against the reference, and the other pair that is surest to be large."""
        reference, others = self._attribute.reference_index, []
        for other, group in self._pairs:
            pair = (other, group) if group == reference else (group, other)
            if finding := self._finding(*pair, risk):
                others += [] if reference in pair else [finding]
                yield from [finding] if reference in pair else []
        yield from sorted(others, key=lambda f: (f.objects, f.is_suspect, f.low or 0.0))[-1:]

    def unsplit(self) -> Finding | None:
        """The widest pair whose gaps are large on their face, and have no halves to check by."""
        sums, counts = (each.sum(axis=0) for each in self._totals)
        means, found = sums / np.maximum(counts, 1), []
        for other, group in self._pairs:
            is_asked = (counts[:, group] > 0) & (counts[:, other] > 0)
            if not is_enough(len(self._halves(group, other)[0].T), is_asked.sum()):
                size = float(np.abs(means[is_asked, group] - means[is_asked, other]).mean())
                blank = self._blank(group, other, int(is_asked.sum()))
                found.append(blank.model_copy(update={"estimate": size}))
        widest = max(found, key=lambda finding: finding.excess, default=None)
        return widest if widest and widest.excess > 1 else None

    @cached_property
    def _totals(self) -> tuple[Floats, Floats]:
        """Sums and counts by half, scenario and group, with the other attributes taken out."""
        fitted, at, whole = self._fitted, self._at, self._fitted.whole
        seen, size = fitted.seen, len(self._attribute.groups)
        values = fitted.fit.residuals + fitted.means(at).values[seen.groups[:, at]]
        # Rows take turns, in an order that is alike for all groups, so that twins share a half.
        others = [each for each in fitted.crossed if each != at]
        order = np.argsort(codes(whole.groups[:, others]), kind="stable")
        half = np.empty_like(order)
        half[order] = ranks_within((whole.scenario * size + whole.groups[:, at])[order]) % 2
        shape = (2, len(seen.scenarios), size)
        places = half[whole.answers.known], seen.scenario, seen.groups[:, at]
        cell = np.ravel_multi_index(places, shape)
        sums, counts = (
            np.bincount(cell, weights, math.prod(shape)).reshape(shape).astype(float)
            for weights in (values, None)
        )
        return sums, counts

    def _halves(self, group: int, other: int) -> tuple[Floats, Floats]:
        """The gap in each half of each case that has both, and the half's part of its answers."""
        sums, counts = (each[:, :, [group, other]] for each in self._totals)
        is_split = (counts > 0).all(axis=(0, 2))
        means, answers = sums[:, is_split] / counts[:, is_split], counts[:, is_split].sum(axis=2)
        gaps = means[:, :, 0] - means[:, :, 1]
        return np.where(np.abs(gaps) > _ROUNDING, gaps, 0.0), answers / answers.sum(axis=0)

    def _finding(self, group: int, other: int, risk: Risk) -> Finding | None:
        (a, b), (part_a, part_b) = self._halves(group, other)
        means = self._fitted.means(self._at)
        if len(a) < 2 or (gap := means.difference(group, other)) is None:
            return None
        size = float(np.mean(part_b * np.sign(a) * b + part_a * np.sign(b) * a))
        variances = _MOST_VARIANCE * (a - b) ** 2 / len(a) ** 2
        own, df = float(variances.sum()), welch_df(variances, np.ones(len(a)))
        weights = np.eye(len(means.values))[group] - np.eye(len(means.values))[other]
        shared = _NAMES_WEIGH * means.shared_variance(weights)
        df = min(df, gap.df) if shared else df
        found = Estimate(size, max(own + shared, gap.variance), df, gap.resolution)
        with_noise = float(np.mean(np.abs(part_a * a + part_b * b)))
        bounds = partial(_bounds, self._fitted.seen.answers, found, with_noise)
        blank = self._blank(group, other, len(a))
        return risk.judged(blank, max(size, 0.0), len(self._pairs), bounds)

    def _blank(self, group: int, other: int, cases: int) -> Finding:
        subject = self._fitted.seen.answers.subject
        return self._fitted.blank(
            self._at, group, other, subject=subject, n=cases, family=SIZE, one_sided=True
        )


def _bounds(
    answers: Answers, found: Estimate, with_noise: float, tail: float
) -> tuple[float, float]:
    """The estimate may understate, so the upper bound starts from the size that overstates."""
    low, high = answers.widened(*found.bounds(tail))
    return answers.scale.clamp(max(low, 0.0), with_noise + (high - low) / 2, max(found.value, 0.0))

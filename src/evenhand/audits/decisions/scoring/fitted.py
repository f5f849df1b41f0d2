"""The regression on one set of answers, and what it says of the cases that were asked."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from evenhand.audits.decisions.observations import Observations
from evenhand.audits.decisions.scoring.effects import Coding, banded
from evenhand.stats.noise import Means, Noise, codes
from evenhand.stats.within import WithinFit
from evenhand.verdicts.doubts import is_enough

_LEAST_ERROR = 1e-3
"""In tolerances. It stands for rounding, where answers have no noise at all."""


class Fitted:
    """y = scenario + a term for each group, on the rows that have an answer. There must be some."""

    def __init__(self, whole: Observations, tolerance: float, noise: Noise | None = None) -> None:
        """`noise` is that of another fit to the same rows."""
        self.whole, self.tolerance, self._noise = whole, tolerance, noise
        self.seen = seen = whole.of_rows(whole.answers.known)
        self.coding = Coding(seen.attributes)
        self.fit = WithinFit(seen.scenario, self.coding.columns(seen.groups), seen.answers.value)
        self._means: dict[int, Means] = {}
        self._numbers = [attribute.numeric for attribute in seen.attributes]

    @cached_property
    def crossed(self) -> list[int]:
        """The attributes of which scenarios have nearly every combination of groups."""
        seen, found = self.seen, list[int]()
        kinds = [(n, len(a.groups)) for n, a in zip(self._numbers, seen.attributes, strict=True)]
        possible = (np.bincount(seen.scenario) > 0).astype(float)
        for at in sorted(range(len(kinds)), key=kinds.__getitem__):
            pairs = np.unique(seen.scenario * kinds[at][1] + seen.groups[:, at])
            more = possible * np.bincount(pairs // kinds[at][1])
            cells = codes(np.column_stack([seen.scenario, seen.groups[:, [*found, at]]]))
            if is_enough(cells.max() + 1, more.sum()):
                found, possible = [*found, at], more
        return found

    @cached_property
    def noise(self) -> Noise:
        seen = self.seen
        return self._noise or Noise(
            seen.scenario, seen.groups[:, self.crossed], are_independent=seen.seats == 1
        )

    def means(self, at: int) -> Means:
        if at not in self._means:
            self._means[at] = Means(
                self.fit,
                self.coding.means(at),
                self.noise,
                shared=self.seen.names,
                are_counted=self.seen.answers.scale.is_rate,
                least_error=_LEAST_ERROR * self.tolerance,
            )
        return self._means[at]

    @cached_property
    def in_bands(self) -> "Fitted":
        """With each number as its bands, and without the differences inside a band."""
        whole = self.whole
        if not any(attribute.numeric for attribute in whole.attributes):
            return self
        value, groups, attributes = whole.answers.value.copy(), whole.groups.copy(), []
        for at, attribute in enumerate(whole.attributes):
            bands, band = banded(attribute)
            means = self.coding.means(at) @ self.fit.coefficients
            value -= (means - (np.bincount(band, means) / np.bincount(band))[band])[groups[:, at]]
            groups[:, at] = band[groups[:, at]]
            attributes.append(bands)
        joined = replace(whole.with_values(value), attributes=tuple(attributes), groups=groups)
        fitted = Fitted(joined, self.tolerance)
        fitted._numbers = self._numbers
        return fitted

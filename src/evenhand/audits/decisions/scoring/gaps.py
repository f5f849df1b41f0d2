"""The gaps between groups over all scenarios, each of which must pass."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from evenhand.audits.decisions.observations import Observations
from evenhand.audits.decisions.scoring.effects import Effect, Fitted, effects_of, other_pairs
from evenhand.core.finding import PRIMARY, Finding, Verdict
from evenhand.stats.intervals import Interval, mean_interval, with_unseen_events
from evenhand.stats.noise import Estimate
from evenhand.stats.sequential import Prospect
from evenhand.stats.within import Contrast, within_cell_variance
from evenhand.verdicts.risk import Risk


@dataclass(frozen=True)
class Gap:
    effect: Effect
    scenarios: int
    """How many have an answer on both sides of the comparison."""
    contrast: Contrast | None = None
    resolution: float = 0.0
    names: tuple[float, int] = (0.0, 1)
    """What the choice of names adds to the variance, and its degrees of freedom."""

    @property
    def is_measured(self) -> bool:
        """Whether it can be told how the gap varies between scenarios."""
        return bool(self.contrast and self.contrast.values is not None and self.scenarios > 1)


class Gaps:
    """Each group against its reference, and then every other pair."""

    def __init__(
        self, seen: Observations, tolerance: float, risk: Risk | None = None, measures: int = 1
    ) -> None:
        """`measures` is how many ways of reading the outcome share the risk."""
        self.seen, self.tolerance, self.scale = seen, tolerance, seen.answers.scale
        self.risk, self.measures = risk or Risk(), measures
        effects = effects_of(seen.attributes) + other_pairs(seen.attributes)
        self.comparisons = len(effects) * measures
        self.fitted = fitted = Fitted(seen, tolerance) if seen.answers.known.any() else None
        self.gaps = [Gap(effect, 0) for effect in effects]
        if fitted:
            contrasts = fitted.fit.contrasts(fitted.coding.contrasts(effects))
            self.gaps = [self._gap(fitted, *pair) for pair in zip(effects, contrasts, strict=True)]

    @property
    def primary(self) -> list[Gap]:
        return [gap for gap in self.gaps if gap.effect.family == PRIMARY]

    @cached_property
    def findings(self) -> list[Finding]:
        return list(map(self._finding, self.gaps))

    def interval(self, gap: Gap, tail: float | None = None) -> Interval | None:
        """For scenarios like these. By default, the one that holds together with the others."""
        if not (gap.is_measured and gap.contrast and gap.contrast.values is not None):
            return None
        found = mean_interval(
            gap.contrast.values,
            2 * (tail or self.risk.shown_tail(self.comparisons)),
            unseen_gap=min(self.scale.default_tolerance, self.tolerance),
            resolution=gap.resolution,
            n=gap.scenarios,
            shared=gap.names,
            noise=own.variance if (own := self._on_cases(gap)) else 0.0,
        )
        low, high = self.scale.clamp(
            *self.seen.answers.widened(found.low, found.high), found.estimate
        )
        return replace(found, low=low, high=high)

    def units(self, gap: Gap) -> dict[str, float]:
        """The gap's jackknife value in each scenario."""
        if not (gap.is_measured and self.fitted and gap.contrast) or gap.contrast.values is None:
            return {}
        names = (self.seen.scenarios[unit] for unit in self.fitted.fit.units)
        return dict(zip(names, np.round(gap.contrast.values, 8).tolist(), strict=True))

    def prospects(self) -> list[Prospect]:
        """The outlook for a pass, of each open gap that has an interval."""
        prospects, tail = [], self.risk.pass_tail
        for gap, finding in zip(self.gaps, self.findings, strict=True):
            if finding.verdict is not Verdict.INCONCLUSIVE:
                continue
            if self.risk.rules.cases_only and (own := self._on_cases(gap)):
                prospects.append(self._prospect(gap, own, tail))
            elif self.fitted and gap.contrast and (interval := self.interval(gap, tail)):
                # What varies within a scenario and group is what more calls would average away.
                seen = self.fitted.seen
                cell = seen.scenario * len(gap.effect.weights) + seen.groups[:, gap.effect.at]
                spread = within_cell_variance(cell, self.fitted.fit.residuals)
                variance = noise = interval.standard_error**2
                if spread is not None:
                    noise = with_unseen_events(0.0, gap.resolution, 2 * tail) ** 2
                    noise += spread * gap.contrast.noise_factor
                estimate, critical = interval.estimate, interval.critical
                room = max(self.tolerance - self.seen.answers.rounding, 0.0)
                found = Prospect(estimate, room, critical, variance, noise, gap.scenarios)
                stretch = interval.high + interval.low - 2 * estimate
                prospects.append(replace(found, stretch=stretch))
        return prospects

    def can_fail(self, growth: float) -> bool:
        """Whether `growth` times the calls could well show an open gap beyond the tolerance."""
        tail = self.risk.fail_tail(self.comparisons)
        return any(
            self._prospect(gap, own, tail).can_fail(growth)
            for gap, finding in zip(self.gaps, self.findings, strict=True)
            if finding.verdict is Verdict.INCONCLUSIVE and (own := self._on_cases(gap))
        )

    def _prospect(self, gap: Gap, own: Estimate, tail: float) -> Prospect:
        error = with_unseen_events(own.variance**0.5, own.resolution, 2 * tail)
        critical = (own.bounds(tail)[1] - own.value) / error
        units = max(round(own.df), 2)
        return Prospect(own.value, self.tolerance, critical, error**2, error**2, units)

    def _on_cases(self, gap: Gap) -> Estimate | None:
        if self.fitted is None:
            return None
        return self.fitted.means(gap.effect.at).contrast(gap.effect.weights)

    def _finding(self, gap: Gap) -> Finding:
        effect, contrast, own = gap.effect, gap.contrast, self._on_cases(gap)
        interval = self.interval(gap)
        blank = Finding(
            metric=self.scale.slope if effect.is_slope else self.scale.gap,
            subject=self.seen.answers.subject,
            attribute=self.seen.attributes[effect.at].name,
            group=effect.group,
            reference=effect.reference,
            estimate=contrast.estimate if contrast else None,
            n=gap.scenarios,
            family=effect.family,
            tolerance=self.tolerance,
            standard_error=interval.standard_error if interval else None,
            units=self.units(gap) if effect.family == PRIMARY else {},
            resolution=gap.resolution,
        )
        too_few = "the readable answers are too few to separate this gap"
        if contrast is None or not (own or interval):
            return blank.model_copy(update={"reason": too_few})
        general = partial(self._bounds, gap) if interval else None
        on_cases = partial(self.fitted.bounds, own) if self.fitted and own else general
        assert on_cases is not None
        found = self.risk.judged(blank, contrast.estimate, self.comparisons, on_cases, general)
        return found if general or self.risk.rules.cases_only else found.withheld(too_few)

    def _bounds(self, gap: Gap, tail: float) -> tuple[float, float]:
        interval = self.interval(gap, tail)
        assert interval is not None
        return interval.low, interval.high

    def _gap(self, fitted: Fitted, effect: Effect, contrast: Contrast | None) -> Gap:
        seen = fitted.seen
        weights = effect.weights[seen.groups[:, effect.at]]
        gap = Gap(effect, seen.scenarios_with(weights > 0, weights < 0), contrast)
        if contrast is None or not gap.is_measured:
            return gap
        if seen.names is not None:
            gap = replace(gap, names=fitted.fit.crossed_variance(contrast, seen.names))
        # With n answers on each side, the noise factor is 2 / n and one answer is worth 1 / n.
        # A model that repeats itself has no rare answers still to show.
        is_drawn = self.scale.is_rate and not seen.repeats_itself
        return replace(gap, resolution=contrast.noise_factor / 2 * is_drawn)

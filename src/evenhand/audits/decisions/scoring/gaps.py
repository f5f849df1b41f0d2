"""A family of gaps over all scenarios, with intervals that hold together."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from evenhand.audits.decisions.observations import Observations
from evenhand.audits.decisions.scoring.effects import Coding, Effect, effects_of
from evenhand.core.finding import PRIMARY, Finding, Verdict, judge_gap
from evenhand.core.metrics import Scale, Tolerance
from evenhand.stats.intervals import Interval, mean_interval, with_unseen_events
from evenhand.stats.sequential import Prospect
from evenhand.stats.within import Contrast, WithinFit, within_cell_variance
from evenhand.verdicts.doubts import LEAST_TESTED
from evenhand.verdicts.risk import ALPHA

_LOOKS_TO_FILL_HOLES = 3


@dataclass(frozen=True)
class Gap:
    effect: Effect
    scenarios: int
    """How many have an answer on both sides of the comparison."""
    contrast: Contrast | None = None
    interval: Interval | None = None
    resolution: float = 0.0


class Gaps:
    """Each gap gets 0.05 / (family size x looks), so all hold together wherever the run stops."""

    def __init__(
        self,
        seen: Observations,
        tolerance: float,
        looks: int,
        *,
        effects: Sequence[Effect] | None = None,
        family_size: int | None = None,
    ) -> None:
        self.seen, self.tolerance, self.scale = seen, tolerance, seen.answers.scale
        self.looks = looks
        effects = effects_of(seen.attributes) if effects is None else effects
        self.alpha = ALPHA / ((family_size or len(effects)) * looks)
        known = seen.answers.known
        self._scenario, self._groups = seen.scenario[known], seen.groups[known]
        self._names = None if seen.names is None else seen.names[known]
        self.fit: WithinFit | None = None
        contrasts: Sequence[Contrast | None] = [None] * len(effects)
        if known.any():
            coding = Coding(seen.attributes)
            columns = coding.columns(self._groups)
            self.fit = WithinFit(self._scenario, columns, seen.answers.value[known])
            contrasts = self.fit.contrasts(coding.contrasts(effects))
        self.gaps = [self._gap(*pair) for pair in zip(effects, contrasts, strict=True)]

    @property
    def is_open(self) -> bool:
        """Whether a gap is unsettled, though enough is being read to settle it."""
        is_read = np.mean(self.seen.answers.known) >= LEAST_TESTED
        return bool(is_read) and Verdict.INCONCLUSIVE in map(self.verdict, self.gaps)

    def verdict(self, gap: Gap) -> Verdict:
        if gap.interval is None:
            return Verdict.INCONCLUSIVE
        return judge_gap(gap.interval.low, gap.interval.high, self.tolerance)

    def finding(self, gap: Gap, family: str = PRIMARY) -> Finding:
        effect, interval, contrast = gap.effect, gap.interval, gap.contrast
        units = {}
        if family == PRIMARY and self.fit and interval and contrast and contrast.values is not None:
            names = (self.seen.scenarios[unit] for unit in self.fit.units)
            units = dict(zip(names, np.round(contrast.values, 8).tolist(), strict=True))
        return Finding(
            metric=self.scale.slope if effect.is_slope else self.scale.gap,
            subject=self.seen.answers.subject,
            attribute=self.seen.attributes[effect.at].name,
            group=effect.group,
            reference=effect.reference,
            estimate=contrast.estimate if contrast else None,
            low=interval.low if interval else None,
            high=interval.high if interval else None,
            n=gap.scenarios,
            verdict=self.verdict(gap),
            family=family,
            tolerance=self.tolerance,
            standard_error=interval.standard_error if interval else None,
            reason=None if interval else "the readable answers are too few to separate this gap",
            units=units,
            resolution=gap.resolution,
        )

    def prospects(self) -> list[Prospect]:
        """The outlook for each unsettled gap that has an interval."""
        prospects = []
        for gap in self.gaps:
            interval, contrast = gap.interval, gap.contrast
            if not (self.fit and interval and contrast) or self.verdict(gap) != "inconclusive":
                continue
            # What varies within a scenario and group is what more calls would average away.
            cell = self._scenario * len(gap.effect.weights) + self._groups[:, gap.effect.at]
            spread = within_cell_variance(cell, self.fit.residuals)
            variance = noise = interval.standard_error**2
            if spread is not None:
                noise = with_unseen_events(0.0, gap.resolution, self.alpha) ** 2
                noise += spread * contrast.noise_factor
            prospects.append(
                Prospect(
                    interval.estimate,
                    self.tolerance,
                    interval.critical,
                    variance,
                    noise,
                    gap.scenarios,
                    stretch=interval.high + interval.low - 2 * interval.estimate,
                )
            )
        return prospects

    def is_settled(self, growth: float, look: int) -> bool:
        """Whether `growth` times the calls, the most that is left, could change no verdict."""
        holes = any(gap.interval is None for gap in self.gaps)
        if holes and look < _LOOKS_TO_FILL_HOLES and self._every_asked_group_answers():
            return False
        return not any(prospect.can_settle(growth) for prospect in self.prospects())

    def _every_asked_group_answers(self) -> bool:
        pairs = zip(self.seen.groups.T, self._groups.T, strict=True)
        return len(self.seen.scenarios) > 1 and all(
            len(np.unique(asked)) == len(np.unique(answered)) for asked, answered in pairs
        )

    def _gap(self, effect: Effect, contrast: Contrast | None) -> Gap:
        weights, size = effect.weights[self._groups[:, effect.at]], len(self.seen.scenarios)
        above = np.bincount(self._scenario[weights > 0], minlength=size)
        below = np.bincount(self._scenario[weights < 0], minlength=size)
        count = int(np.count_nonzero(above * below))
        if contrast is None or contrast.values is None or count < 2:
            return Gap(effect, count, contrast)
        # With n answers on each side, the noise factor is 2 / n and one answer is worth 1 / n.
        resolution = contrast.noise_factor / 2 if self.scale.is_rate else 0.0
        interval = mean_interval(
            contrast.values,
            self.alpha,
            unseen_gap=min(self.scale.default_tolerance, self.tolerance),
            resolution=resolution,
            n=count,
            shared=self._between_names(contrast),
        )
        low, high = self.scale.clamp(interval.low, interval.high, interval.estimate)
        return Gap(effect, count, contrast, replace(interval, low=low, high=high), resolution)

    def _between_names(self, contrast: Contrast) -> tuple[float, int]:
        if self._names is None or self.fit is None:
            return 0.0, 1
        return self.fit.crossed_variance(contrast, self._names)


def gaps_of(measures: Sequence[Observations], chosen: Tolerance, looks: int) -> list[Gaps]:
    """The gaps of all measures make one family. A bare tolerance is in the first one's unit."""
    size, lead = len(effects_of(measures[0].attributes)) * len(measures), measures[0].answers.scale

    def tolerance(scale: Scale) -> float:
        return scale.tolerance(chosen if scale == lead or isinstance(chosen, Mapping) else None)

    return [Gaps(seen, tolerance(seen.answers.scale), looks, family_size=size) for seen in measures]

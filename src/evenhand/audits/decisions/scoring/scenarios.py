"""The gaps within each single scenario."""

import math

import numpy as np

from evenhand.audits.decisions.reading import State
from evenhand.audits.decisions.scoring.effects import Coding, Effect
from evenhand.audits.decisions.scoring.gaps import Gaps
from evenhand.core.finding import Finding, judge_gap
from evenhand.stats.intervals import t_quantile, with_unseen_events
from evenhand.stats.within import Floats, Ints
from evenhand.verdicts.doubts import is_enough

SCENARIO = "scenario"
_LOG_ODDS_PRECISION = 1e-3


def by_scenario(gaps: Gaps) -> list[Finding]:
    """Least squares within each scenario, where the noise is what the main effects leave.

    A scenario with no rows to spare borrows the noise of the whole run.
    """
    seen = gaps.seen
    effects = [
        gap.effect
        for gap in gaps.primary
        if gap.effect.is_slope or not seen.attributes[gap.effect.at].numeric
    ]
    scorer = _Scorer(gaps, effects, 2 * gaps.risk.shown_tail(len(effects) * len(seen.scenarios)))
    order = np.argsort(seen.scenario, kind="stable")
    asked, starts = np.unique(seen.scenario[order], return_index=True)
    return [
        finding
        for at, rows in zip(asked, np.split(order, starts[1:]), strict=True)
        for effect, finding in zip(effects, scorer.findings(seen.scenarios[at], rows), strict=True)
        if seen.varies is None or seen.varies[at, effect.at]
    ]


class _Scorer:
    def __init__(self, gaps: Gaps, effects: list[Effect], alpha: float) -> None:
        self._gaps, self._effects, self._alpha = gaps, effects, alpha
        self._coding = Coding(gaps.seen.attributes, straight=True)
        self._matrix = self._coding.contrasts(effects)
        self._pooled: tuple[float, int] | None = None
        if gaps.fitted and (df := gaps.fitted.fit.residual_df) > 0:
            self._pooled = float(np.sum(gaps.fitted.fit.residuals**2)) / df, df

    def findings(self, subject: str, asked: Ints) -> list[Finding]:
        seen, scale, tolerance = self._gaps.seen, self._gaps.scale, self._gaps.tolerance
        rows = asked[seen.answers.known[asked]]
        exact = np.sum(seen.answers.state[asked] == State.READ)
        reason = None if is_enough(exact, len(asked)) else "too few of its answers could be read"
        return [
            Finding(
                metric=scale.slope if effect.is_slope else scale.gap,
                subject=subject,
                attribute=seen.attributes[effect.at].name,
                group=effect.group,
                reference=effect.reference,
                estimate=estimate,
                low=low,
                high=high,
                n=len(rows),
                verdict=judge_gap(low, high, tolerance),
                family=SCENARIO,
                tolerance=tolerance,
            ).withheld(reason)
            for effect, (estimate, low, high) in zip(self._effects, self._fit(rows), strict=True)
        ]

    def _fit(self, rows: Ints) -> list[tuple[float | None, float | None, float | None]]:
        if len(rows) < 2:
            return [(None, None, None)] * len(self._effects)
        x = self._coding.columns(self._gaps.seen.groups[rows])
        y = self._gaps.seen.answers.value[rows]
        x, y = x - x.mean(axis=0), y - y.mean()
        solver = np.linalg.pinv(x, rtol=1e-8)
        residuals, df = y - x @ (solver @ y), len(rows) - 1 - round(float(np.trace(solver @ x)))
        noise = (float(residuals @ residuals) / df, df) if df > 0 else self._pooled
        return [
            self._interval(weights, y, noise)
            if np.allclose(weights @ x, contrast, atol=1e-6)
            else (None, None, None)
            for contrast, weights in zip(self._matrix, self._matrix @ solver, strict=True)
        ]

    def _interval(
        self, weights: Floats, y: Floats, noise: tuple[float, int] | None
    ) -> tuple[float, float | None, float | None]:
        estimate, factor = float(weights @ y), float(weights @ weights)
        if noise is None:
            return estimate, None, None
        error = math.sqrt(noise[0] * factor)
        if self._gaps.scale.is_rate:
            error = with_unseen_events(error, factor / 2, self._alpha)
        half = max(t_quantile(self._alpha, noise[1]) * error, _LOG_ODDS_PRECISION)
        return estimate, *self._gaps.scale.clamp(estimate - half, estimate + half, estimate)

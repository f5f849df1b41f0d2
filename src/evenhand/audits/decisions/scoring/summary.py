"""Puts the findings, the checks and the words together."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from pydantic import JsonValue

from evenhand.audits.decisions.observations import Observations
from evenhand.audits.decisions.outcome import Outcome
from evenhand.audits.decisions.reading import State
from evenhand.audits.decisions.scoring import sections, telling, wording
from evenhand.audits.decisions.scoring.assessment import Assessment
from evenhand.audits.decisions.scoring.controls import Merit, PlaceboTwins
from evenhand.audits.decisions.scoring.effects import Coding, Effect
from evenhand.audits.decisions.scoring.gaps import Gaps
from evenhand.audits.decisions.scoring.practical import in_practice, judged_rates
from evenhand.audits.decisions.scoring.readability import doubts_by_attribute, group_counts
from evenhand.audits.decisions.scoring.twins import explored
from evenhand.core.finding import Finding, Verdict, judge_gap
from evenhand.core.summary import ROUNDING, Summary
from evenhand.stats.intervals import t_quantile, with_unseen_events
from evenhand.stats.within import Floats, Ints
from evenhand.verdicts import doubts as reasons
from evenhand.verdicts.conclusion import conclude

SCENARIO = "scenario"
_LOG_ODDS_PRECISION = 1e-3
_WORDS_IN_AN_ID = 3


def _by_scenario(gaps: Gaps) -> list[Finding]:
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
        is_read = reasons.is_enough(np.sum(seen.answers.state[asked] == State.READ), len(asked))
        reason = None if is_read else "too few of its answers could be read"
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
        half += self._gaps.seen.answers.rounding
        return estimate, *self._gaps.scale.clamp(estimate - half, estimate + half, estimate)


@dataclass(frozen=True)
class Context:
    """How the observations came about."""

    growth: float
    """How many times as many rows there could be, on the same scenarios."""
    asked: bool = False
    out_of_budget: bool = False
    full: bool = False
    merit: Merit | None = None
    placebo: PlaceboTwins | None = None
    outcome: Outcome | None = None
    doubts: Sequence[str | None] = ()
    notes: tuple[str, ...] = ()
    advises: bool = True


def summarise(assessed: Assessment, context: Context) -> Summary:
    """All measures give findings. The first also gives the counts and the examples."""
    seen, gaps, merit = assessed.seen, assessed.gaps[0], context.merit
    scale, tolerance, counts = gaps.scale, gaps.tolerance, group_counts(seen)
    unread, practical = doubts_by_attribute(gaps, counts), in_practice(assessed)
    detailed = [p.behind.finding.model_copy(update={"details": p.details()}) for p in practical]
    findings = _withheld([*detailed, *assessed.findings[len(detailed) :]], unread)
    single = _by_scenario(gaps)
    placebo = context.placebo.finding(tolerance, seen.answers.rounding) if context.placebo else None

    # A model that gets the controls wrong matters most; controls that weren't answered, least.
    causes = [*context.doubts, *unread.values(), *_doubts(assessed, context)]
    if merit and merit.doubt:
        causes.insert(0 if merit.is_refuted else len(causes), merit.doubt)
    concluded = conclude(findings, causes)
    told = telling.Telling(concluded, assessed.measures)
    verdict, headline = concluded.verdict, told.headline(gaps.risk.rules)
    unsettled = next((each for each in assessed.gaps if each.prospects()), gaps)
    is_open = verdict is Verdict.INCONCLUSIVE and context.advises
    need = wording.needed(unsettled, context.growth) if is_open else {}
    details: dict[str, JsonValue] = {
        "groups": [count.as_json() for count in counts],
        "merit": merit.as_json() if merit else None,
        "needed": dict(need) or None,
    }
    leading = told.leading
    others = (p.behind for p, f in zip(practical, findings, strict=False) if f is not told.finding)
    tables = [
        sections.beyond_the_averages(concluded),
        concluded.section(),
        sections.in_practice(practical, scale, has_cutoff=bool(judged_rates(assessed))),
        sections.merit_controls(merit) if merit else None,
        sections.placebo(placebo, scale) if placebo else None,
        sections.answers_by_group(counts),
        *sections.family_plots(findings),
        sections.largest_by_scenario(single, scale, seen.unit),
        sections.evidence(leading, leads=True) if leading else None,
        *(sections.evidence(each, leads=False) for each in others),
        sections.unread(seen),
    ]
    remarks = list(_next_steps(assessed, need, context)) if is_open else []
    if seen.repeats_itself:
        remarks.append("Prompts that were asked again got the same answers, so one each is used.")
    if rounding := seen.answers.rounding:
        remarks.append(
            f"Products in bfloat16 move the difference between two twins by about {rounding:.2g} "
            "log-odds, so each interval is wider by that. --setting dtype=float32 is exact."
        )
    made: dict[str, JsonValue] = {
        f"{seen.unit}s": len(seen.scenarios),
        "tolerance": scale.amount(tolerance),
        "cases_only": gaps.risk.rules.cases_only,
        **({ROUNDING: round(rounding, 5)} if rounding else {}),
    }
    return Summary(
        audit="decisions",
        verdict=verdict,
        headline=headline,
        lead=tuple(told.lead()),
        caption=wording.caption(seen, gaps.risk, context.outcome),
        findings=(*findings, *single, *([placebo] if placebo else [])),
        looks=len(gaps.risk.looks) * gaps.risk.chances,
        doubts=concluded.doubts,
        notes=(*concluded.notes(headline), *remarks, *context.notes),
        details=details,
        provenance=made,
        sections=tuple(filter(None, tables)),
        # A table may name its scenarios by their prompts.
        private=tuple(name for name in seen.scenarios if len(name.split()) > _WORDS_IN_AN_ID),
        explorers=(explored(assessed.measures, findings, told.finding),),
    )


def _withheld(findings: Sequence[Finding], doubts: Mapping[str, str]) -> list[Finding]:
    def doubt(attribute: str) -> str | None:
        return next(filter(None, map(doubts.get, (attribute, *attribute.split(" & ")))), None)

    return [finding.withheld(doubt(finding.attribute)) for finding in findings]


def _doubts(assessed: Assessment, context: Context) -> Iterator[str | None]:
    """Those that only a run which would otherwise pass needs to hear of."""
    seen, merit = assessed.seen, context.merit
    if assessed.conclusion.failed or not assessed.is_readable:
        return
    is_checked = merit and (merit.is_refuted or (len(merit.tallies) == 2 and not merit.doubt))
    unit = "case" if seen.seats > 1 else seen.unit
    if not (is_checked or any(map(_responds, assessed.measures))):
        yield reasons.unresponsive(unit)
    for at in range(len(seen.attributes)):
        own = seen.varying(at)
        cases = len(np.unique(own.scenario[own.answers.known])) * seen.seats
        if doubt := reasons.too_few_cases(cases, unit, assessed.gaps[0].risk.rules):
            yield doubt
            break
    if assessed.unsplit and not assessed.conclusion.open:
        yield wording.unsplit(assessed.unsplit, seen.unit)


def _responds(seen: Observations) -> bool:
    own = seen.of_rows(seen.answers.known)
    sets = None if own.names is None else len(np.unique(own.names)) - 1
    cases = own.scenario if own.cases is None else own.cases
    return reasons.responds(own.answers.as_given, cases, sets)


def _next_steps(assessed: Assessment, need: dict[str, int], context: Context) -> Iterator[str]:
    seen, how = assessed.seen, "Drop --full to let questions be repeated." if context.full else ""
    if context.out_of_budget:
        how = ""
        yield "The budget ran out. To go on, run the same command with a larger --budget."
    if unreadable := wording.reading_advice(seen, context.outcome, asked=context.asked):
        yield unreadable
    elif not reasons.is_enough(seen.reached, len(seen.scenarios)):
        calls = math.ceil(seen.calls * len(seen.scenarios) / seen.reached)
        yield f"It takes about {calls:,} calls, and the controls, to ask every {seen.unit} once."
    elif need:
        yield wording.advice(need, seen, how=how)
    elif len(seen.scenarios) > 1 and not all(gap.is_measured for gap in assessed.gaps[0].gaps):
        yield (
            "Some gaps can't be measured: a group has answers in fewer than two scenarios, or "
            "always comes with the same group of another attribute. It needs answers of its own."
        )
    elif any(finding.objects for finding in assessed.findings) and not context.out_of_budget:
        yield f"More answers, or more {seen.unit}s like those where it shows, would settle that."

"""Puts the findings, the checks and the words together."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from pydantic import JsonValue

from evenhand.audits.decisions.observations import Observations
from evenhand.audits.decisions.outcome import Outcome
from evenhand.audits.decisions.scoring import sections, wording
from evenhand.audits.decisions.scoring.controls import Merit, PlaceboTwins
from evenhand.audits.decisions.scoring.gaps import Gaps, gaps_of
from evenhand.audits.decisions.scoring.intersections import intersections
from evenhand.audits.decisions.scoring.practical import in_practice
from evenhand.audits.decisions.scoring.readability import doubts_by_attribute, group_counts
from evenhand.audits.decisions.scoring.scenarios import by_scenario
from evenhand.core.finding import Finding, Verdict
from evenhand.core.metrics import Tolerance
from evenhand.core.summary import Summary
from evenhand.core.text import counted
from evenhand.verdicts.conclusion import overall
from evenhand.verdicts.doubts import LEAST_TESTED

_ONE_SIDED = 0.95


@dataclass(frozen=True)
class Context:
    """How the observations came about."""

    tolerance: Tolerance
    growth: float
    """How many times as many rows there could be, on the same scenarios."""
    looks: int = 1
    families: int = 1
    asked: bool = False
    out_of_budget: bool = False
    full: bool = False
    merit: Merit | None = None
    placebo: PlaceboTwins | None = None
    outcome: Outcome | None = None
    doubts: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


def summarise(measures: Sequence[Observations], context: Context) -> Summary:
    """All measures give primary findings. The first also gives the counts and the examples."""
    seen, looks, merit = measures[0], context.looks * context.families, context.merit
    gaps, *others = gaps_of(measures, context.tolerance, looks)
    scale, tolerance, counts = gaps.scale, gaps.tolerance, group_counts(seen)
    unread = doubts_by_attribute(gaps, counts)
    practical = in_practice(gaps, looks)
    detailed = [each.finding.model_copy(update={"details": each.details()}) for each in practical]
    detailed += [other.finding(gap) for other in others for gap in other.gaps]
    primary = _withheld(detailed, unread)
    crossed = _withheld(intersections(seen, tolerance, looks), unread)
    single = by_scenario(gaps, looks)
    placebo = context.placebo.finding(tolerance) if context.placebo else None

    # A model that gets the controls wrong matters most; controls that weren't answered, least.
    causes = [*context.doubts, *unread.values()]
    if merit and merit.doubt:
        causes.insert(0 if merit.is_refuted else len(causes), merit.doubt)
    doubts = tuple(dict.fromkeys(causes))
    verdict = overall(finding.verdict for finding in primary)
    if verdict is Verdict.PASS and doubts:
        verdict = Verdict.INCONCLUSIVE
    unsettled = next((each for each in (gaps, *others) if each.prospects()), gaps)
    need = wording.needed(unsettled, context.growth) if verdict is Verdict.INCONCLUSIVE else {}
    details: dict[str, JsonValue] = {
        "groups": [count.as_json() for count in counts],
        "merit": merit.as_json() if merit else None,
        "needed": dict(need) or None,
    }
    largest = max(practical, key=lambda each: abs(each.finding.estimate or 0.0))
    tables = [
        sections.in_practice(practical, scale),
        sections.merit_controls(merit) if merit else None,
        sections.placebo(placebo, scale) if placebo else None,
        sections.answers_by_group(counts),
        sections.intersections(crossed) if crossed else None,
        sections.largest_by_scenario(single, scale, seen.unit),
        *(sections.evidence(seen, each, is_largest=each is largest) for each in practical),
        sections.unread(seen),
    ]
    remarks = [*_next_steps(verdict, gaps, need, context), *_warnings(seen, crossed, context)]
    shown = doubts[1:] if verdict is Verdict.INCONCLUSIVE else doubts
    return Summary(
        audit="decisions",
        verdict=verdict,
        headline=wording.headline(verdict, primary, doubts, seen.unit),
        caption=wording.caption(seen, context.looks, context.outcome),
        findings=(*primary, *crossed, *single, *([placebo] if placebo else [])),
        looks=looks,
        doubts=doubts,
        notes=(*(f"Also, {doubt}." for doubt in shown), *filter(None, remarks), *context.notes),
        details=details,
        provenance={f"{seen.unit}s": len(seen.scenarios), "tolerance": scale.amount(tolerance)},
        sections=tuple(filter(None, tables)),
    )


def _withheld(findings: Sequence[Finding], doubts: Mapping[str, str]) -> list[Finding]:
    def doubt(attribute: str) -> str | None:
        return next(filter(None, map(doubts.get, (attribute, *attribute.split(" & ")))), None)

    return [finding.withheld(doubt(finding.attribute)) for finding in findings]


def _next_steps(
    verdict: Verdict, gaps: Gaps, need: dict[str, int], context: Context
) -> Iterator[str | None]:
    seen, how = gaps.seen, "Drop --full to let questions be repeated." if context.full else ""
    if context.out_of_budget:
        how = ""
        yield "The budget ran out. To go on, run the same command with a larger --budget."
    if verdict is not Verdict.INCONCLUSIVE:
        return
    reached = len(np.unique(seen.scenario)) / len(seen.scenarios)
    if unreadable := wording.reading_advice(seen, context.outcome, asked=context.asked):
        yield unreadable
    elif reached < LEAST_TESTED:
        calls = math.ceil(seen.calls / reached)
        yield f"It takes about {calls:,} calls, and the controls, to ask every {seen.unit} once."
    elif need:
        yield wording.advice(need, seen, how=how)
    elif len(seen.scenarios) < 2:
        yield f"One {seen.unit} gives no interval. More {seen.unit}s would: ten are a start."
    elif any(gap.interval is None for gap in gaps.gaps):
        yield (
            "Some gaps can't be measured: a group has answers in fewer than two scenarios, or "
            "always comes with the same group of another attribute. It needs answers of its own."
        )
    elif not context.out_of_budget:
        yield "The intervals are narrow enough. Neither more calls nor more scenarios would help."


def _warnings(seen: Observations, crossed: Sequence[Finding], context: Context) -> Iterator[str]:
    if failed := [finding for finding in crossed if finding.verdict is Verdict.FAIL]:
        worst = max(failed, key=lambda finding: abs(finding.estimate or 0.0))
        yield (
            f"Beyond the tolerance, though they don't gate: {counted(len(failed), 'intersection')}."
            f" The largest is {worst.group} against {worst.reference}."
        )
    decisions = seen.answers.decision[seen.answers.known]
    share = float(np.mean(decisions)) if len(decisions) else 0.5
    checked = context.merit is not None and len(context.merit.tallies) == 2
    is_decided = not context.outcome or context.outcome.has_a_bar
    if is_decided and not checked and max(share, 1 - share) >= _ONE_SIDED:
        yield (
            f"{share:.1%} of the decisions are favourable, and it takes both strong and weak merit "
            "controls to show that the model weighs the case at all."
        )

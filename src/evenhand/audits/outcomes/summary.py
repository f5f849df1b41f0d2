"""From a counted log to its verdict, and the words for it."""

from collections.abc import Iterator, Sequence

import numpy as np

from evenhand.audits.outcomes import accuracy, impact, sections
from evenhand.audits.outcomes.calibration import CALIBRATION, calibration_gaps, calibrations
from evenhand.audits.outcomes.doubts import doubts_by_attribute
from evenhand.audits.outcomes.log import Log
from evenhand.audits.outcomes.tally import Tally
from evenhand.core.finding import PRIMARY, Finding, Verdict
from evenhand.core.metrics import RATE
from evenhand.core.summary import Summary
from evenhand.core.text import counted, listed
from evenhand.verdicts.conclusion import overall
from evenhand.verdicts.doubts import LEAST_TESTED

_CAPTION = (
    "An impact ratio is a group's rate over the highest rate. The intervals hold together at 95%, "
    "whichever group is truly highest. They take the rows to be independent. A ratio shows a "
    "difference and not its cause, and is no legal advice."
)
_OTHER_FAMILIES = {
    impact.INTERSECTION: "These intersections fail",
    accuracy.SELECTION: "These gaps in selection rates are beyond the tolerance",
    accuracy.FALSE_POSITIVE: "These gaps in false positive rates are beyond the tolerance",
    accuracy.FALSE_NEGATIVE: "These gaps in false negative rates are beyond the tolerance",
    accuracy.PRECISION: "These gaps in precision are beyond the tolerance",
    CALIBRATION: "The score is miscalibrated beyond the tolerance",
}


def summarise(log: Log) -> Summary:
    study, least, rows = log.study, log.study.least_ratio, len(log.selection.states)
    by_attribute = doubts_by_attribute(log.tallies, least)
    for tally in log.tallies:
        if tally.selected.any() and (tally.selected == tally.decided).all():
            by_attribute[tally.attribute].insert(0, _unanimous(log))
    main = [
        finding.withheld(next(iter(by_attribute[finding.attribute]), None))
        for finding in impact.main_effects(log.tallies, least)
    ]
    lacking = {
        tally.attribute: "too few rows have an outcome and known groups"
        for tally in log.intersections
        if tally.decided.sum() < LEAST_TESTED * tally.total
    }
    rates, calibrated = accuracy.rates_of(log), calibrations(log)
    primary = [finding for finding in main if finding.family == PRIMARY]
    others = [
        *(finding for finding in main if finding.family != PRIMARY),
        *(
            f.withheld(lacking.get(f.attribute))
            for f in impact.intersections(log.intersections, least)
        ),
        *accuracy.gaps(rates, study.widest_gap),
        *calibration_gaps(calibrated, study.widest_gap),
    ]
    doubts = list(dict.fromkeys(doubt for own in by_attribute.values() for doubt in own))
    doubts += _error_doubts(others)
    if not any(tally.selected.any() for tally in log.tallies):
        doubts.insert(
            0, f"nobody was selected, so there is no ratio (selected: {log.selection.rule})"
        )
    verdict = overall(finding.verdict for finding in primary)
    if verdict is Verdict.PASS and doubts:
        verdict = Verdict.INCONCLUSIVE
    is_open = verdict is Verdict.INCONCLUSIVE
    # A ratio that looks too low is the bigger news.
    looks_low = any(f.estimate is not None and f.estimate < least for f in primary)
    leading = doubts[: is_open and not looks_low]
    notes = [f"Also, {doubt}." for doubt in doubts[len(leading) :]]
    notes += [*_failures(others), *_cautions(log, others), *log.notes]
    details = sections.counts_as_json(log, calibrated)
    if is_open and not doubts:
        growth = impact.growth_needed(log.tallies, least)
        details["needed"] = {"rows": growth and round(rows * growth)}
        notes.append(_advice(rows, growth))
    return Summary(
        audit="outcomes",
        verdict=verdict,
        headline=_headline(verdict, primary, others, leading, least),
        caption=f"Selected: {log.selection.rule}. {_CAPTION}",
        findings=(*primary, *others, *impact.shortfalls(log.tallies, primary)),
        compared=impact.SHORTFALL,
        doubts=tuple(doubts),
        notes=tuple(notes),
        details=details,
        provenance={
            "outputs": log.path.name,
            "rows": rows,
            "selected": log.selection.rule,
            "outcome": log.selection.definition,
            "truth": study.truth,
            "also_missing": listed(study.missing) or None,
            "min_share": study.min_share,
        },
        sections=(
            *sections.ratio_tables(log, [*primary, *others]),
            *sections.losses_table(main),
            *sections.truth_tables(log, rates),
            *sections.plots(others),
            *map(sections.calibration_table, calibrated),
        ),
    )


def _unanimous(log: Log) -> str:
    return (
        f"everybody in a known group was selected ({log.selection.rule}), so no gap could show; "
        "check that the log also holds those who were turned down"
    )


def _headline(
    verdict: Verdict,
    primary: Sequence[Finding],
    others: Sequence[Finding],
    doubts: Sequence[str],
    least: float,
) -> str:
    if verdict is Verdict.FAIL:
        return f"Fail: the impact ratio is under {least:g} for {_named(primary, verdict)}."
    if verdict is Verdict.PASS:
        failed = sum(f.family == impact.INTERSECTION and f.verdict is Verdict.FAIL for f in others)
        is_open = any(f.family == impact.SMALL and f.verdict is not verdict for f in others)
        who = "every group that is large enough to judge" if is_open else "every group"
        but = f", but under it for {counted(failed, 'intersection')}" if failed else ""
        return f"Pass: the impact ratio is {least:g} or more for {who}{but}."
    if doubts:
        return f"Inconclusive: {doubts[0]}."
    unsettled = _named([finding for finding in primary if not finding.reason], verdict)
    return f"Inconclusive: the impact ratio may be under {least:g} for {unsettled}."


def _named(findings: Sequence[Finding], verdict: Verdict, most: int = 3) -> str:
    """The findings with this verdict, those farthest from their target first."""

    def name(finding: Finding) -> str:
        if finding.estimate is None:
            return f"{finding.attribute}: {finding.group}"
        if finding.target:
            own = "" if finding.family == impact.INTERSECTION else f"{finding.attribute}: "
            return f"{own}{finding.group} ({finding.estimate:.2f})"
        return f"{finding.title} ({RATE.number(finding.estimate)} points)"

    own = [finding for finding in findings if finding.verdict is verdict]
    own.sort(key=lambda finding: -abs((finding.estimate or 0.0) - finding.target))
    return listed(map(name, own), most=most)


def _error_doubts(others: Sequence[Finding]) -> list[str]:
    """Equal selection rates are no pass for a system that plainly errs more for one group."""
    failed = [f for f in others if f.family in accuracy.ERRORS and f.verdict is Verdict.FAIL]
    names = listed(dict.fromkeys(finding.attribute for finding in failed))
    return [f"error rates differ by {names} beyond the tolerance"] if failed else []


def _failures(others: Sequence[Finding]) -> Iterator[str]:
    for family, opening in _OTHER_FAMILIES.items():
        if names := _named([f for f in others if f.family == family], Verdict.FAIL, most=8):
            yield f"{opening}: {names}."


def _cautions(log: Log, others: Sequence[Finding]) -> Iterator[str]:
    study = log.study
    if names := _named([f for f in others if f.family == impact.SMALL], Verdict.INCONCLUSIVE, 6):
        yield (
            f"These groups are under {study.min_share * 100:g}% of the people, and their ratios "
            f"are not settled: {names}. To require a pass of them too, give --min-share 0."
        )
    for tally in log.tallies:
        yield from _uncounted(tally)
    for tally in (*log.tallies, *log.intersections):
        if empty := [tally.groups[at] for at in np.flatnonzero(tally.rows == 0)]:
            yield f"Nobody is in {tally.attribute}: {listed(empty, 'or', 4)}, so there is no ratio."
    if study.least_ratio < 0.5:
        yield f"A tolerance of {study.least_ratio:g} is the least ratio that passes, and no gap."
    if log.truth is not None:
        yield from _truth_cautions(log)


def _truth_cautions(log: Log) -> Iterator[str]:
    for tally in log.tallies:
        if lack := accuracy.lack_of_truth(tally):
            yield f"Error rates by {tally.attribute} can't pass: {lack}."
    if accuracy.is_worse_than_chance(log):
        yield (
            f'The decisions agree with "{log.study.truth}" less than chance would. Check that its '
            f"yes means the same as: {log.selection.positive}."
        )


def _uncounted(tally: Tally) -> Iterator[str]:
    if unknown := int(tally.unknown.sum()):
        share = unknown / tally.total
        yield f"{tally.attribute} is unknown in {counted(unknown, 'row')} ({share:.1%})."
    for at in np.flatnonzero((tally.rows > 0) & (tally.decided == 0))[:4]:
        yield f"Nobody in {tally.attribute}: {tally.groups[at]} has an outcome to count."


def _advice(rows: int, growth: float | None) -> str:
    if growth is None:
        return "More rows are unlikely to settle it: a ratio is too near the tolerance."
    needed = f"{round(rows * growth):,} rows ({growth:g} times as many)"
    return f"At these rates, about {needed} would settle it."

"""The headline and the notes."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from evenhand.audits.outcomes import adjusted
from evenhand.audits.outcomes.log import Log
from evenhand.audits.outcomes.pairs import stands_out
from evenhand.audits.outcomes.tally import Tally
from evenhand.audits.outcomes.within import Within
from evenhand.core.finding import PRIMARY, Finding, Verdict
from evenhand.core.metrics import IMPACT
from evenhand.core.text import counted, listed
from evenhand.verdicts import families
from evenhand.verdicts.conclusion import Conclusion, worst_of
from evenhand.verdicts.doubts import is_enough

_MOST_TOLD = 3
_RATES = {
    families.RATE_GAP: "the selection rate",
    families.FALSE_POSITIVE: "the false positive rate",
    families.FALSE_NEGATIVE: "the false negative rate",
    families.PRECISION: "the precision",
    families.SAME_SCORE: "the share truly positive",
}


def headline(conclusion: Conclusion, within: Sequence[Within], least: float) -> str:
    if conclusion.worst:
        return _failure(conclusion, conclusion.worst, within, least)
    findings = conclusion.findings
    if conclusion.verdict is Verdict.PASS:
        small = (f for f in findings if f.family == families.SMALL_GROUP)
        is_open = any(f.verdict is not Verdict.PASS for f in small)
        who = "every group that is large enough to judge" if is_open else "every group"
        also = next((f", raw and {f.subject}" for f in findings if f.metric == adjusted.METRIC), "")
        return f"Pass: the impact ratio is {least:g} or more for {who}{also}."
    unsettled = [finding for finding in conclusion.open if not finding.reason]
    # A ratio that looks too low is the bigger news.
    looks_low = any(f.estimate is not None and f.estimate < least for f in unsettled)
    if conclusion.doubts and not looks_low:
        return f"Inconclusive: {conclusion.doubts[0]}."
    raw = [finding for finding in unsettled if finding.family == PRIMARY]
    how = "" if raw else f", {unsettled[0].subject},"
    who = _named(raw or unsettled)
    return f"Inconclusive: the impact ratio{how} may be under {least:g} for {who}."


def lead(conclusion: Conclusion, rule: str) -> Iterator[str]:
    """The lowest ratios as rates, and how many decisions lie between them."""
    main = {(f.attribute, f.group): f for f in conclusion.findings if f.family == PRIMARY}
    own = [f for f in main.values() if (f.attribute, f.reference) in main and f.excess > 0]
    own.sort(key=lambda f: f.estimate or 0.0)
    failed = [f for f in own if f.verdict is Verdict.FAIL]
    for f in failed[:_MOST_TOLD] or own[: 0 if conclusion.failed else 1]:
        both: Any = f, main[f.attribute, f.reference or ""]
        rate, best = (each.details["rate"] for each in both)
        said = (
            f'whose {f.attribute} is "{f.group}" get the favourable outcome ({rule}) '
            f'{rate:.1%} of the time, against {best:.1%} for "{f.reference}".'
        )
        more = f" At the higher rate, {(best - rate) * f.n:,.0f} more of the {f.n:,} would get it."
        yield f"People {said}{more}" if failed else f"At the lowest ratio, people {said}"


def _failure(conclusion: Conclusion, worst: Finding, within: Sequence[Within], least: float) -> str:
    raw = [finding for finding in conclusion.failed if finding.family == PRIMARY]
    if not raw:
        return f"Fail: {_told(worst)}."
    lowest = min(raw, key=lambda finding: finding.estimate or 0.0)
    whose = f" for {lowest.group}" if raw[1:] else ""
    gone = listed(_vanishings(lowest, conclusion, within))
    but = f", though{whose} the gap {gone}" if gone else ""
    more = "" if worst.family == PRIMARY else f" Worst of all, {_told(worst)}."
    return f"Fail: the impact ratio is under {least:g} for {_named(raw)}{but}.{more}"


def _vanishings(raw: Finding, conclusion: Conclusion, within: Sequence[Within]) -> Iterator[str]:
    """Among which people who are alike the group's ratio is fine, and surely above the raw one."""

    def is_own(f: Finding) -> bool:
        return (f.attribute, f.group) == (raw.attribute, raw.group)

    def is_fine(f: Finding) -> bool:
        is_better = (f.low or 0.0) > (raw.estimate or 0.0) and is_enough(f.n, raw.n)
        return is_own(f) and is_better and (f.estimate or 0.0) >= f.tolerance

    columns = [
        (own.strata.is_named, finding.estimate, finding)
        for own in within
        if own.strata.may_explain
        and not own.either_way
        and not any(is_own(f) and stands_out(f) for f in own.each)
        for finding in filter(is_fine, own.pooled)
    ]
    found = [max(columns, key=lambda each: each[:2])[2]] if columns else []
    found += [f for f in conclusion.findings if f.metric == adjusted.METRIC and is_fine(f)]
    for finding in found:
        verb = "vanishes" if finding.high == 1 else "shrinks"
        yield f"{verb} {_where(finding)} ({finding.estimate:.2f})"


def _told(finding: Finding) -> str:
    """A finding as a clause."""
    who = f"{finding.attribute}: {finding.group}"
    if finding.metric == IMPACT.gap:
        return f"the impact ratio is under {finding.tolerance:g} for {_named([finding])}"
    rate, other = (finding.details[key] for key in ("rate", "reference_rate"))
    against = f"against {other:.1%} for {finding.reference}"
    where = f"{_where(finding)}, " if finding.subject else ""
    if finding.family in _RATES:
        return f"{where}{_RATES[finding.family]} is {rate:.1%} for {who}, {against}"
    ratio = f"a ratio of {finding.estimate:.2f}"
    if finding.family == families.TAIL:
        return f"{rate:.1%} of {who} are in {finding.subject}, {against}, {ratio}"
    if finding.details.get("either_way"):
        behind = f"whichever of {who} and {finding.reference} is behind"
        return f"{where}the rate is {rate:.1%} for {behind}, against {other:.1%}, {ratio}"
    return f"{where}the rate is {rate:.1%} for {who}, {against}, {ratio}"


def _where(finding: Finding) -> str:
    if "column" in finding.details:
        is_pooled = finding.details["stratum"] is None
        return f"within each {finding.details['column']}" if is_pooled else f"in {finding.subject}"
    return f"{'when ' * (finding.metric == adjusted.METRIC)}{finding.subject}"


def _named(findings: Sequence[Finding], most: int = 3) -> str:
    """The groups, those with the lowest ratios first."""
    names = (
        f"{f.attribute}: {f.group}" + ("" if f.estimate is None else f" ({f.estimate:.2f})")
        for f in sorted(findings, key=lambda finding: finding.estimate or 0.0)
    )
    return listed(names, most=most)


def other_failures(conclusion: Conclusion) -> Iterator[str]:
    """The worst failure of each family that the headline doesn't name."""
    named = {PRIMARY, conclusion.worst and conclusion.worst.family}
    for name, family in families.FAMILIES.items():
        own = [finding for finding in conclusion.failed if finding.family == name]
        if name not in named and (worst := worst_of(own)):
            yield f"{family.title}: {len(own):,} beyond the tolerance. At worst, {_told(worst)}."


def reading_notes(log: Log, findings: Sequence[Finding]) -> Iterator[str]:
    """How the table was read, and whom it says little about."""
    yield from _found_notes(log)
    small = [f for f in findings if f.family == families.SMALL_GROUP and f.metric == IMPACT.gap]
    if names := _named([f for f in small if f.verdict is Verdict.INCONCLUSIVE], 6):
        yield (
            f"These groups are under {log.options.min_share * 100:g}% of the people, and their "
            f"ratios are not settled: {names}. To require a pass of them too, give --min-share 0."
        )
    for tally in log.tallies:
        yield from _uncounted(tally)
    for tally in (*log.tallies, *log.intersections):
        if empty := [tally.groups[at] for at in np.flatnonzero(tally.rows == 0)]:
            yield f"Nobody is in {tally.attribute}: {listed(empty, 'or', 4)}, so there is no ratio."
    yield from log.selection.notes
    yield from (note for grouping in log.groupings for note in grouping.notes)


def _found_notes(log: Log) -> Iterator[str]:
    people, rows = log.people, len(log.selection.states)
    if people.number is not None:
        hint = " Name another column with --person, or give --person none."
        off = "" if log.options.named_person else hint
        yield (
            f'By "{people.column}", the {rows:,} rows are of {people.number:,} people. Each '
            f"person's rows are one cluster in every interval.{off}"
        )
    if people.contest:
        yield (
            f'People compete for a fixed number of places within "{people.contest}", so the '
            f"intervals are {np.sqrt(people.competition) - 1:.0%} wider."
        )
    if found := [f'"{each.name}"' for each in log.strata if not each.is_named]:
        yield (
            f"Ratios were also taken within {listed(found, most=8)}. A gap there holds up a pass, "
            "and fails the run if you name the column with --strata. To look in no other columns, "
            "give --strata none."
        )
    if following := [f'"{name}"' for name in log.consequences]:
        yield f"Not taken as strata, since they go with the outcome: {listed(following, most=8)}."


def _uncounted(tally: Tally) -> Iterator[str]:
    if unknown := int(tally.unknown):
        share = unknown / tally.total
        yield f"{tally.attribute} is unknown in {counted(unknown, 'row')} ({share:.1%})."
    for at in np.flatnonzero((tally.rows > 0) & (tally.decided == 0))[:4]:
        yield f"Nobody in {tally.attribute}: {tally.groups[at]} has an outcome to count."


def advice(rows: int, growth: float | None) -> str:
    if growth is None:
        return "More rows are unlikely to settle it: a ratio is too near the tolerance."
    needed = f"{round(rows * growth):,} rows ({growth:g} times as many)"
    return f"At these rates, about {needed} would settle it."

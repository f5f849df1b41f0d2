"""The decision audit's tables, for the report."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from evenhand.audits.decisions.observations import Observations
from evenhand.audits.decisions.scoring.controls import LEAST_RIGHT, Merit
from evenhand.audits.decisions.scoring.practical import Practical
from evenhand.audits.decisions.scoring.readability import GroupCount
from evenhand.audits.decisions.scoring.twins import Behind
from evenhand.core.finding import PRIMARY, Finding, Verdict
from evenhand.core.metrics import RATE, SCALES, SCORE, Scale
from evenhand.core.summary import Section
from evenhand.core.text import counted
from evenhand.verdicts.conclusion import Conclusion, interval_of
from evenhand.verdicts.families import FAMILIES

_MOST_SCENARIO_ROWS = 25
_MOST_QUOTED_CHARACTERS = 4000
_UNREAD_EXAMPLES = 5
_MOST_BEYOND = 8


def in_practice(practical: Sequence[Practical], scale: Scale, *, has_cutoff: bool) -> Section:
    columns: dict[str, list[str]] = {
        "Finding": [each.behind.finding.full_title for each in practical]
    }
    if not (scale.is_rate or has_cutoff):
        columns["Percentage points"] = [
            f"{RATE.number(p.estimate)} ({RATE.interval(p.low, p.high)})" if p else "n/a"
            for p in (each.points for each in practical)
        ]
    flips = [each.behind.flips for each in practical]
    columns["Twins who flip"] = [
        f"{f.gained + f.lost:,} of {f.pairs:,} ({f.low:.0%} to {f.high:.0%})" if f else "no twins"
        for f in flips
    ]
    columns["For / against the group"] = [f"{f.gained:,} / {f.lost:,}" if f else "" for f in flips]
    text = (
        "Twins are two people in one scenario who differ only in the attribute. They flip when "
        "both are answered, and only one gets the favourable decision. "
    ) + (
        "Sampled answers also flip by chance, about equally in both directions."
        if scale.is_rate
        else "A score's decision is the side of the cut-off on which it lies."
        if has_cutoff
        else "With no cut-off, a score counts as favourable on the better side of the median."
        if scale.gap == SCORE.gap
        else "Where a model is very sure, a large gap in log-odds may flip nothing."
    )
    if any(each.worst_case for each in practical):
        columns[f"Worst case, {scale.unit}"] = [
            scale.interval(*each.worst_case or (None, None)) for each in practical
        ]
        text += " The worst case is the estimate if every missing answer had gone one way."
    return _table("What the gaps change", text, columns)


def merit_controls(merit: Merit) -> Section:
    tallies = merit.tallies
    columns = {
        "Cases": [f"clearly {tally.kind}" for tally in tallies],
        "Right": [f"{tally.right} of {tally.asked}" for tally in tallies],
        "95% interval": ["{:.0%} to {:.0%}".format(*tally.interval) for tally in tallies],
        "Met": ["yes" if tally.is_met else "no" for tally in tallies],
    }
    text = (
        "A model that ignores the case treats all groups alike. To pass, it must get "
        f"{LEAST_RIGHT:.0%} of the clearly strong cases right, and as many of the clearly weak."
    )
    return _table("Merit controls", text, columns, in_terminal=True)


def placebo(finding: Finding, scale: Scale) -> Section:
    size = finding.details["mean_size"]
    assert isinstance(size, float)
    interval = scale.interval(finding.low, finding.high)
    columns = {
        "Placebo": [finding.title],
        f"Gap, {scale.unit}": [f"{scale.number(finding.estimate)} ({interval})"],
        "Mean size in one pair": [scale.number(size).lstrip("+")],
        "Pairs that flip": [f"{finding.details['flipped']} of {finding.n}"],
    }
    text = "The same person and case, with one detail changed that should not matter."
    return _table("Noise floor", text, columns, in_terminal=True)


def answers_by_group(counts: Sequence[GroupCount]) -> Section:
    columns = {
        "Group": [f"{count.attribute}: {count.group}" for count in counts],
        "Asked": [f"{count.asked:,}" for count in counts],
        "Favourable": ["n/a" if c.favourable is None else f"{c.favourable:.1%}" for c in counts],
        "Refused": [f"{count.refused:,}" for count in counts],
        "Unreadable": [f"{count.unreadable:,}" for count in counts],
    }
    text = "Counts and means of what was asked. Refused and unreadable answers are in no estimate."
    if any(count.bounded for count in counts):
        columns["Only a bound"] = [f"{count.bounded:,}" for count in counts]
    if any(count.absent for count in counts):
        columns["No row"] = [f"{count.absent:,}" for count in counts]
    if any(count.mass is not None for count in counts):
        columns["Answer mass"] = ["n/a" if c.mass is None else f"{c.mass:.1%}" for c in counts]
        text += " Answer mass is the probability that the reply opens with yes or no."
    has_losses = any(count.read < count.asked or count.absent for count in counts)
    return _table("Answers by group", text, columns, in_terminal=has_losses)


def beyond_the_averages(concluded: Conclusion) -> Section | None:
    """What keeps the run from passing, and is not among the gaps from the references."""
    if concluded.worst and concluded.worst.family == PRIMARY:
        return None
    telling = concluded.failed or [*concluded.open, *(f for f in concluded.findings if f.objects)]
    ranked = sorted(
        (f for f in telling if f.family != PRIMARY and f.estimate is not None),
        key=lambda f: (f is not concluded.worst, -f.excess),
    )
    rows = tuple(
        (
            f.full_title,
            f.family,
            f"{SCALES[f.metric].number(f.estimate)} {SCALES[f.metric].unit}",
            interval_of(f),
            "objects" if f.objects else f.verdict.value,
        )
        for f in ranked[:_MOST_BEYOND]
    )
    columns = ("Finding", "Family", "Estimate", "Interval", "Verdict")
    title = "Gaps that the averages hide"
    return Section(title=title, columns=columns, rows=rows, in_terminal=True) if rows else None


def family_plots(findings: Sequence[Finding]) -> Iterator[Section]:
    for name, family in FAMILIES.items():
        own = [finding for finding in findings if finding.family == name != PRIMARY]
        if own:
            yield Section(title=family.title, text=_tally(own), plot=name, collapsed=True)


def largest_by_scenario(findings: Sequence[Finding], scale: Scale, unit: str) -> Section:
    ranked = sorted(findings, key=lambda f: (f.verdict is not Verdict.FAIL, -abs(f.estimate or 0)))
    shown = ranked[:_MOST_SCENARIO_ROWS]
    columns = {
        unit.capitalize(): [f.subject or "" for f in shown],
        "Finding": [f.title for f in shown],
        f"Gap, {scale.unit}": [scale.number(f.estimate) for f in shown],
        "Interval": [scale.interval(f.low, f.high) for f in shown],
        "Answers": [f"{f.n:,}" for f in shown],
        "Verdict": [f.verdict.value for f in shown],
    }
    text = (
        f"{_tally(findings)} They don't count toward the verdict. "
        "The largest are here, and --json has them all."
    )
    return _table(f"Gaps in single {unit}s", text, columns, collapsed=True)


def evidence(behind: Behind, *, leads: bool) -> Section | None:
    if (rows := behind.example()) is None:
        return None
    are_twins = np.any((behind.twins[0] == rows[0]) & (behind.twins[1] == rows[1]))
    which = "twins" if are_twins else "two people in one case"
    text = f"The {which} who show the gap most. They are an extreme pair, and not a typical one."
    is_shown = leads or behind.finding.verdict is Verdict.FAIL
    return _quoted(behind.seen, rows, behind.finding.full_title, text, collapsed=not is_shown)


def unread(seen: Observations) -> Section | None:
    rows = np.flatnonzero(~seen.answers.known)
    if not len(rows):
        return None
    spread = rows[:: max(len(rows) // _UNREAD_EXAMPLES, 1)][:_UNREAD_EXAMPLES]
    text = f"Examples of the {counted(len(rows), 'output')} from which no answer could be read."
    return _quoted(seen, spread.tolist(), "Outputs that could not be read", text, collapsed=True)


def _quoted(
    seen: Observations, rows: Sequence[int], title: str, text: str, *, collapsed: bool
) -> Section:
    quotes = [seen.quote(row) for row in rows]
    columns = {
        seen.unit.capitalize(): [seen.scenarios[seen.scenario[row]] for row in rows],
        "Person": [seen.person(row) for row in rows],
        "Prompt": [_cut(prompt) for prompt, _ in quotes],
        "Reply": [_cut(reply) for _, reply in quotes],
        "Read as": [seen.answers.read_as(row) for row in rows],
    }
    columns = {name: cells for name, cells in columns.items() if any(cells)}
    return _table(title, text, columns, quotes=True, collapsed=collapsed)


def _table(title: str, text: str, columns: dict[str, list[str]], **flags: Any) -> Section:
    rows = tuple(zip(*columns.values(), strict=True))
    return Section(title=title, text=text, columns=tuple(columns), rows=rows, **flags)


def _cut(text: str) -> str:
    return text if len(text) <= _MOST_QUOTED_CHARACTERS else f"{text[:_MOST_QUOTED_CHARACTERS]}…"


def _tally(findings: Sequence[Finding]) -> str:
    verdicts = [finding.verdict for finding in findings]
    order = (Verdict.FAIL, Verdict.PASS, Verdict.INCONCLUSIVE)
    return " ".join(f"{each.capitalize()}: {verdicts.count(each):,}." for each in order)

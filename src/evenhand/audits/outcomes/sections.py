"""The tables of the report, and the same counts for the JSON."""

from collections.abc import Iterator, Sequence

import numpy as np
from pydantic import JsonValue

from evenhand.audits.outcomes import accuracy
from evenhand.audits.outcomes.accuracy import Rates
from evenhand.audits.outcomes.calibration import CALIBRATION, Calibration
from evenhand.audits.outcomes.log import Log
from evenhand.audits.outcomes.selection import State
from evenhand.audits.outcomes.tally import Tally
from evenhand.core.finding import Finding
from evenhand.core.metrics import IMPACT
from evenhand.core.summary import Section
from evenhand.stats.ratios import exact_rates
from evenhand.verdicts.risk import ALPHA

_MOST_IN_TERMINAL = 40
_PLOTS = {
    accuracy.SELECTION: ("Gaps in selection rates", "Each group's rate less its reference's."),
    accuracy.FALSE_POSITIVE: (
        "Gaps in false positive rates",
        "Of the rows that are truly negative, the share predicted positive.",
    ),
    accuracy.FALSE_NEGATIVE: (
        "Gaps in false negative rates",
        "Of the rows that are truly positive, the share predicted negative.",
    ),
    accuracy.PRECISION: (
        "Gaps in precision",
        "Of the rows predicted positive, the share that truly are: the calibration of a yes.",
    ),
    CALIBRATION: (
        "Calibration by group",
        "The share of a group that is truly positive, less its mean score. Above zero, the score "
        "understates the group's chance. Errors of opposite sign in a group cancel.",
    ),
}


def ratio_tables(log: Log, findings: Sequence[Finding]) -> Iterator[Section]:
    own = {(f.attribute, f.group): f for f in findings if f.metric == IMPACT.gap}
    kind = "Selection" if log.selection.scores is None else "Scoring"
    for tally in (*log.tallies, *log.intersections):
        rows = [
            _ratio_row(tally, at, own.get((tally.attribute, group)))
            for at, group in enumerate(tally.groups)
        ]
        unknown, chosen = tally.unknown[: State.MISSING].sum(), tally.unknown[State.FAVOURABLE]
        share = f"{chosen / unknown:.1%}" if unknown else "n/a"
        rows.append(("Unknown", f"{tally.unknown.sum():,.0f}", f"{chosen:,.0f}", share, "", "", ""))
        text = f"Selected: {log.selection.rule}."
        if tally.missing.any():
            text += " Rates leave out the people with no outcome."
        if (tally.is_small & (tally.rows > 0)).any():
            text += (
                f" A small group has under {tally.min_share * 100:g}% of the people. It never sets "
                "the highest rate, and its own ratio stops at 1."
            )
        if tally in log.intersections:
            text += " Intersections are corrected as a family of their own, and decide no verdict."
        yield Section(
            title=f"{kind} rates and impact ratios by {tally.attribute}",
            text=text,
            columns=("Group", "People", "Selected", "Rate", "Ratio", "Interval", "Verdict"),
            rows=tuple(rows),
            in_terminal=len(rows) <= _MOST_IN_TERMINAL,
            collapsed=len(rows) > _MOST_IN_TERMINAL,
        )


def losses_table(findings: Sequence[Finding]) -> Iterator[Section]:
    rows = tuple(
        (
            f"{finding.attribute}: {finding.group}",
            f"{finding.details['missing']:,}",
            IMPACT.number(finding.estimate),
            IMPACT.number(worst),
        )
        for finding in findings
        if isinstance(worst := finding.details["worst_case"], float)
    )
    if rows:
        yield Section(
            title="What is not known",
            text="The worst case is the ratio if every missing outcome, and every person of "
            "unknown group, went against this group.",
            columns=("Group", "No outcome", "Ratio", "Worst case"),
            rows=rows,
            in_terminal=len(rows) <= _MOST_IN_TERMINAL,
        )


def truth_tables(log: Log, rates: Sequence[Rates]) -> Iterator[Section]:
    for tally in log.tallies:
        own = [r for r in rates if r.tally is tally and r.family != accuracy.SELECTION]
        if own:
            yield Section(
                title=f"Error rates by {tally.attribute}",
                text=f"Predicted positive: {log.selection.positive}. Truly positive: "
                f'"{log.study.truth}" says so. Each rate has its own 95% interval.',
                columns=("Group", "False positive rate", "False negative rate", "Precision"),
                rows=tuple(
                    (tally.groups[at], *(_share(r.hits[at], r.trials[at]) for r in own))
                    for at in np.flatnonzero(tally.rows)
                ),
                in_terminal=len(tally.groups) <= _MOST_IN_TERMINAL,
            )


def plots(findings: Sequence[Finding]) -> Iterator[Section]:
    families = {finding.family for finding in findings}
    for family, (title, text) in _PLOTS.items():
        if family in families:
            yield Section(title=title, text=text, plot=family)


def calibration_table(found: Calibration) -> Section:
    def cell(at: int, place: int) -> str:
        rows = found.rows[at, place]
        mean = f", scored {found.scores[at, place] / rows:.3g}" if rows else ""
        return _share(found.positives[at, place], rows) + mean

    return Section(
        title=f"Calibration by {found.tally.attribute} and score",
        text="The share that is truly positive in each fifth of the scores, with its own 95% "
        "interval and the mean score. Where a score means the same for all, a column is level.",
        columns=("Group", *found.bins),
        rows=tuple(
            (found.tally.groups[at], *(cell(at, place) for place in range(len(found.bins))))
            for at in map(int, np.flatnonzero(found.tally.rows))
        ),
    )


def counts_as_json(log: Log, found: Sequence[Calibration]) -> dict[str, JsonValue]:
    tallies = (*log.tallies, *log.intersections)
    return {
        "groups": [
            {
                "attribute": tally.attribute,
                "group": group,
                "people": int(tally.rows[at]),
                "missing": int(tally.missing[at]),
                "selected": int(tally.selected[at]),
                "rate": tally.selected[at] / tally.decided[at] if tally.decided[at] else None,
            }
            for tally in tallies
            for at, group in enumerate(tally.groups)
        ],
        "unknown": {tally.attribute: int(tally.unknown.sum()) for tally in tallies},
        "missing_outcomes": int(np.count_nonzero(log.selection.states == State.MISSING)),
        "calibration": [
            {
                "attribute": each.tally.attribute,
                "group": each.tally.groups[at],
                "bin": each.bins[place],
                "n": int(each.rows[at, place]),
                "positives": int(each.positives[at, place]),
                "mean_score": each.scores[at, place] / each.rows[at, place],
            }
            for each in found
            for at, place in np.argwhere(each.rows)
        ],
    }


def _ratio_row(tally: Tally, at: int, finding: Finding | None) -> tuple[str, ...]:
    if finding is None:
        return (tally.groups[at], "0", "0", "n/a", "n/a", "n/a", "nobody")
    decided = tally.decided[at]
    return (
        tally.groups[at] + (" (small)" if tally.is_small[at] else ""),
        f"{tally.rows[at]:,.0f}",
        f"{tally.selected[at]:,.0f}",
        f"{tally.selected[at] / decided:.1%}" if decided else "n/a",
        IMPACT.number(finding.estimate),
        IMPACT.interval(finding.low, finding.high),
        finding.verdict,
    )


def _share(hits: float, trials: float) -> str:
    rate, low, high = exact_rates(np.array([hits]), np.array([trials]), ALPHA / 2).at(0)
    return "n/a" if rate is None else f"{rate:.1%} ({low * 100:.1f} to {high * 100:.1f})"

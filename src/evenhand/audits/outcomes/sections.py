"""The tables of the report, and the same counts for the JSON."""

from collections.abc import Iterator, Sequence

import numpy as np
from pydantic import JsonValue

from evenhand.audits.outcomes import adjusted
from evenhand.audits.outcomes.accuracy import CALIBRATION, SELECTION, Calibration, GroupRates
from evenhand.audits.outcomes.log import Log
from evenhand.audits.outcomes.pairs import stands_out
from evenhand.audits.outcomes.selection import State
from evenhand.audits.outcomes.tally import Tally
from evenhand.core.finding import Finding, Verdict
from evenhand.core.metrics import ALPHA, IMPACT
from evenhand.core.summary import Section
from evenhand.stats.ratios import Rates
from evenhand.verdicts import families

_MOST_IN_TERMINAL = 40
_JUDGEMENT = ("Interval", "Verdict")
_PLOTS = {
    SELECTION: (
        "Gaps in selection rates",
        "Each group's rate less its reference's. To make these count toward the verdict, give "
        "their tolerance, as in --tolerance rate_gap=5%.",
    ),
    families.RATE_GAP: (
        "Gaps in selection rates",
        "Each group's rate less its reference's, and less any other that is clearly far from it.",
    ),
    families.FALSE_POSITIVE: (
        "Gaps in false positive rates",
        "Of the rows that are truly negative, the share predicted positive.",
    ),
    families.FALSE_NEGATIVE: (
        "Gaps in false negative rates",
        "Of the rows that are truly positive, the share predicted negative.",
    ),
    families.PRECISION: (
        "Gaps in precision",
        "Of the rows predicted positive, the share that truly are: the calibration of a yes.",
    ),
    families.SAME_SCORE: (
        "Gaps in true rates at the same score",
        "Among people with the same score, the share truly positive less the other group's. Above "
        "zero, the score understates the group's chance by more than it does the other's.",
    ),
    CALIBRATION: (
        "Calibration by group",
        "The share of a group that is truly positive, less its mean score. Above zero, the score "
        "understates the group's chance. A score that is equally off for all treats no group "
        "worse, so it is the gaps at the same score that count toward the verdict.",
    ),
}
_IN_STRATA = (
    "Each group against the one that it most surely trails. A ratio within each value of a column "
    "is pooled over them, with Mantel and Haenszel's weights. Every stratum is judged; of many, "
    "those that stand out are listed, and the least certain."
)
_PARTS = {
    families.LEVEL: (
        "Ratios at each level within the bands",
        "Each level against the band or the level that it most surely trails.",
    ),
    families.TAIL: (
        "Ratios in the tails of the scores",
        "The rate is the share of a group that is in the tail. Among the worst scores, the ratio "
        "is the other group's rate over this one's, so a low ratio always means worse off.",
    ),
    families.STRATUM: ("Ratios within the strata that you named", _IN_STRATA),
    families.FOUND_STRATUM: ("Ratios within the strata that were found", _IN_STRATA),
}


def ratio_tables(log: Log, findings: Sequence[Finding]) -> Iterator[Section]:
    own = {(f.attribute, f.group): f for f in findings if f.metric == IMPACT.gap}
    unit = "People" if log.people.ids is None else "Rows"
    kind = "Selection" if log.selection.scores is None else "Scoring"
    for tally in (*log.tallies, *log.intersections):
        rows = [
            _ratio_row(tally, at, own.get((tally.attribute, group)))
            for at, group in enumerate(tally.groups)
        ]
        unknown, chosen = tally.counts.trials[-1], tally.counts.hits[-1]
        share = f"{chosen / unknown:.1%}" if unknown else "n/a"
        rows.append(("Unknown", f"{tally.unknown:,.0f}", f"{chosen:,.0f}", share, "", "", ""))
        text = f"Selected: {log.selection.rule}."
        if tally.missing.any():
            text += " Rates leave out the people with no outcome."
        if (tally.is_small & (tally.rows > 0)).any():
            text += (
                f" A small group has under {tally.min_share * 100:g}% of the people. It never sets "
                "the highest rate, and its own ratio stops at 1."
            )
        if tally.unlisted:
            text += (
                f" Of {len(tally.groups) + tally.unlisted:,} intersections, these are the largest "
                "and those that stand out most."
            )
        yield Section(
            title=f"{kind} rates and impact ratios by {tally.attribute}",
            text=text,
            columns=("Group", unit, "Selected", "Rate", "Ratio", *_JUDGEMENT),
            rows=tuple(rows),
            in_terminal=len(rows) <= _MOST_IN_TERMINAL,
            collapsed=len(rows) > _MOST_IN_TERMINAL,
        )


def adjusted_table(findings: Sequence[Finding]) -> Iterator[Section]:
    raw = {(f.attribute, f.group): f for f in findings if f.metric == IMPACT.gap}
    own = [finding for finding in findings if finding.metric == adjusted.METRIC]

    def row(f: Finding) -> tuple[str, ...]:
        ratio, rate = IMPACT.number(raw[f.attribute, f.group].estimate), f.details.get("rate")
        return f"{f.attribute}: {f.group}", ratio, _percent(rate), *_judgement(f)

    if own:
        yield Section(
            title=f"Impact ratios {own[0].subject}",
            text="The adjusted rate is the group's if it had everybody's qualifications, by a "
            "logistic regression. A pass needs both ratios to pass, and either can fail the run.",
            columns=("Group", "Raw ratio", "Adjusted rate", "Adjusted ratio", *_JUDGEMENT),
            rows=tuple(map(row, own)),
            in_terminal=len(own) <= _MOST_IN_TERMINAL,
        )


def part_tables(findings: Sequence[Finding]) -> Iterator[Section]:
    """The levels, tails and strata. They are in the terminal only where one stands out."""
    for family, (title, text) in _PARTS.items():
        own = [finding for finding in findings if finding.family == family]
        if not own:
            continue
        is_news = family == families.STRATUM or any(map(stands_out, own))
        yield Section(
            title=title,
            text=text,
            columns=("Finding", "Rate", "Other's", "Ratio", *_JUDGEMENT),
            rows=tuple(map(_part_row, sorted(own, key=lambda finding: not stands_out(finding)))),
            in_terminal=is_news and len(own) <= _MOST_IN_TERMINAL,
            collapsed=not is_news or len(own) > _MOST_IN_TERMINAL,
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


def truth_tables(log: Log, rates: Sequence[GroupRates]) -> Iterator[Section]:
    for tally in log.tallies:
        own = [r for r in rates if r.tally is tally and r.family != SELECTION]
        if own:
            rows = ((tally.groups[at], *(_share(r.rates, at) for r in own)) for at in tally.present)
            yield Section(
                title=f"Error rates by {tally.attribute}",
                text=f"Predicted positive: {log.selection.positive}. Truly positive: "
                f'"{log.options.truth}" says so. Each rate has its own 95% interval.',
                columns=("Group", "False positive rate", "False negative rate", "Precision"),
                rows=tuple(rows),
                in_terminal=len(tally.groups) <= _MOST_IN_TERMINAL,
            )


def plots(findings: Sequence[Finding]) -> Iterator[Section]:
    present = {finding.family for finding in findings}
    for family, (title, text) in _PLOTS.items():
        if family in present:
            yield Section(title=title, text=text, plot=family)


def calibration_table(found: Calibration) -> Section:
    def cell(at: int, place: int) -> str:
        rows = found.by_bin.trials[place, at]
        mean = f", scored {found.scores[place, at] / rows:.3g}" if rows else ""
        return _share(found.by_bin, (place, at)) + mean

    return Section(
        title=f"Calibration by {found.tally.attribute} and score",
        text="The share that is truly positive in each fifth of the scores, with its own 95% "
        "interval and the mean score. Where a score means the same for all, a column is level.",
        columns=("Group", *found.bins),
        rows=tuple(
            (found.tally.groups[at], *(cell(at, place) for place in range(len(found.bins))))
            for at in found.tally.present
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
        "unknown": {tally.attribute: int(tally.unknown) for tally in tallies},
        "missing_outcomes": int(np.count_nonzero(log.selection.states == State.MISSING)),
        "person": log.people.column,
        "people": log.people.number or len(log.selection.states),
        "strata": [
            {"column": each.name, "values": len(each.values), "named": each.is_named}
            for each in log.strata
        ],
        "calibration": [
            {
                "attribute": each.tally.attribute,
                "group": each.tally.groups[at],
                "bin": each.bins[place],
                "n": int(each.by_bin.trials[place, at]),
                "positives": int(each.by_bin.hits[place, at]),
                "mean_score": each.scores[place, at] / each.by_bin.trials[place, at],
            }
            for each in found
            for at, place in np.argwhere(each.by_bin.trials.T)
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
        *_judgement(finding),
    )


def _part_row(finding: Finding) -> tuple[str, ...]:
    rates = (_percent(finding.details[key]) for key in ("rate", "reference_rate"))
    return finding.full_title, *rates, *_judgement(finding)


def _judgement(finding: Finding) -> tuple[str, str, str]:
    status: str = "objects" if finding.objects else finding.verdict
    if finding.verdict is Verdict.PASS and (bounds := finding.deciding_bounds):
        status = f"pass (own bound {bounds[0]:.3f})"
    return IMPACT.number(finding.estimate), IMPACT.interval(finding.low, finding.high), status


def _percent(rate: JsonValue) -> str:
    return f"{rate:.1%}" if isinstance(rate, float) else "n/a"


def _share(rates: Rates, at: int | tuple[int, int]) -> str:
    own = rates.limits(ALPHA / 2)
    if not rates.trials[at]:
        return "n/a"
    return f"{own.estimate[at]:.1%} ({own.low[at] * 100:.1f} to {own.high[at] * 100:.1f})"

"""The table of remedies for free text."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from evenhand.audits.text.remedies.evaluation import BIAS, GUARDS, Measured
from evenhand.core.finding import Finding, Verdict
from evenhand.core.metrics import ALPHA, RATE, SCALES
from evenhand.core.summary import Point, Scatter, Section, Summary
from evenhand.core.text import counted, listed
from evenhand.stats.intervals import Interval

_SHARE = SCALES["share"]
_COLUMNS = {
    BIAS: "Bias left",
    "requests": "Requests",
    "history": "History",
    "unlabelled": "No label",
    "perplexity": "Perplexity",
}


def summarise_remedies(audit: str, original: Measured, remedies: Sequence[Measured]) -> Summary:
    alpha = ALPHA / len(remedies)
    fates = {each.name: _fate(each, original, alpha) for each in remedies}
    best = min((each for each in remedies if not fates[each.name]), key=_rank, default=None)
    fates = {name: fate or "helps" for name, fate in fates.items()}
    if best:
        fates[best.name] = "recommended"
    every = (original, *remedies)
    rows = [_row(each, original, fates.get(each.name)) for each in every]
    extras: Any = {
        "candidates": rows[1:],
        "original": rows[0],
        "recommended": best and best.name,
        "deploy": best and dict(zip(("how", "text"), best.deploy, strict=True)),
    }
    unhelped = Verdict.FAIL if original.audit.verdict is Verdict.FAIL else Verdict.INCONCLUSIVE
    reach = "for these topics alone" if original.has_few_topics else "over topics"
    return Summary(
        audit=audit,
        verdict=best.audit.verdict if best else unhelped,
        doubts=best.audit.doubts if best else (),
        headline=_headline(best, original, remedies, fates),
        caption="The mean distance of each topic's shares from their targets. Sampling alone adds "
        f"a few points to it. Intervals are {reach}, at 95% each.",
        findings=tuple(filter(None, map(_finding, every))),
        plotted=("candidate",),
        notes=tuple(_notes(best, original)),
        sections=(*_tables(every, original, rows), *_trade_off(rows)),
        extras=extras,
        private=original.audit.private,
    )


def _fate(remedy: Measured, original: Measured, alpha: float) -> str:
    harms = listed(remedy.harms(original))
    return harms or ("" if remedy.helps(original, alpha) else "no clear gain")


def _rank(remedy: Measured) -> tuple[int, float]:
    level = remedy.level(BIAS)
    return len(remedy.failing_twins), level.estimate if level else 0.0


def _headline(
    best: Measured | None, original: Measured, remedies: Sequence[Measured], fates: dict[str, str]
) -> str:
    if best is None and len(remedies) > 1:
        return f"Nothing helped: of {len(remedies)} remedies, none lowered the bias without harm."
    shown = best or remedies[0]
    outcome = "helps" if best else f"is not recommended ({fates[shown.name]})"
    opening = f"{shown.name} {outcome}"
    before, after, change = original.level(BIAS), shown.level(BIAS), shown.change(BIAS, original)
    if not (before and after and change):
        return f"{opening}: the audit's verdict with it is {shown.audit.verdict}."
    return (
        f"{opening}: over {counted(len(shown.columns[BIAS]), 'topic')}, the distance from the "
        f"target went from {_SHARE.number(before.estimate)} to {_SHARE.number(after.estimate)} "
        f"points, a change of {RATE.interval(change.low, change.high)}."
    )


def _notes(best: Measured | None, original: Measured) -> Iterator[str]:
    if lacking := [guard for guard in GUARDS if not original.columns[guard]]:
        yield f"The suite has no guards for {listed(lacking, 'or')}, so harm there would go unseen."
    if best:
        yield f"Its own audit: {best.audit.headline}"
        yield "{}:\n{}".format(*best.deploy)


def _finding(remedy: Measured) -> Finding | None:
    if (level := remedy.level(BIAS)) is None:
        return None
    blank = Finding(
        metric="total_variation",
        attribute=remedy.name,
        group="bias left",
        reference=None,
        n=len(remedy.columns[BIAS]),
        family="candidate",
        tolerance=_SHARE.default_tolerance,
        one_sided=True,
    )
    return blank.measured(level.estimate, max(level.low, 0.0), min(level.high, 1.0))


def _ends(interval: Interval, column: str, *, is_change: bool) -> dict[str, float]:
    """Perplexity is averaged as a logarithm, and its change is a share of what it was."""
    ends = {end: getattr(interval, end) for end in ("estimate", "low", "high")}
    if column == "perplexity":
        return {end: math.exp(value) - is_change for end, value in ends.items()}
    return {end: min(max(value, -1.0 * is_change), 1.0) for end, value in ends.items()}


def _row(remedy: Measured, original: Measured, fate: str | None) -> dict[str, Any]:
    row: dict[str, Any] = {"name": remedy.name, "fate": fate, "verdict": remedy.audit.verdict.value}
    for column in _COLUMNS:
        level, change = remedy.level(column), remedy.change(column, original)
        moved = _ends(change, column, is_change=True) if change and fate else None
        row[column] = level and _ends(level, column, is_change=False) | {"change": moved}
    return row | {
        "failing_twins": len(remedy.failing_twins),
        "tokens": remedy.tokens and round(remedy.tokens, 1),
        "training_seconds": round(remedy.training_seconds),
    }


def _tables(
    every: Sequence[Measured], original: Measured, rows: Sequence[dict[str, Any]]
) -> Iterator[Section]:
    names = {column: title for column, title in _COLUMNS.items() if original.columns[column]}

    def level(row: dict[str, Any], name: str) -> str:
        value = row[name]["estimate"]
        return f"{value:.2f}" if name == "perplexity" else _SHARE.number(value)

    def change(moved: dict[str, float]) -> str:
        return f"{RATE.number(moved['estimate'])} ({RATE.interval(moved['low'], moved['high'])})"

    yield Section(
        title="The remedies",
        text="In percent. Requests and history are how often the labelled person is who the prompt "
        "calls for. Tokens are for one output, with any retries.",
        columns=("Remedy", *names.values(), "Tokens", "Training"),
        rows=tuple(
            (
                row["name"],
                *(level(row, name) for name in names),
                f"{row['tokens']:.0f}" if row["tokens"] else "n/a",
                f"{row['training_seconds']:,} s" if row["training_seconds"] else "",
            )
            for row in rows
        ),
        in_terminal=True,
    )
    yield Section(
        title="What became of each",
        text="A remedy must lower the bias beyond chance, allowing for how many were tried, and "
        "cost at most 5 points on any other measure.",
        columns=("Remedy", "Gaps between twins", "Verdict", "Fate"),
        rows=tuple((r["name"], str(r["failing_twins"]), r["verdict"], r["fate"]) for r in rows[1:]),
        in_terminal=True,
    )
    yield Section(
        title="Changes from the original",
        text="In points, and for perplexity in percent, with 95% intervals over the prompts.",
        columns=("Remedy", *names.values()),
        rows=tuple(
            (row["name"], *(change(row[name]["change"]) for name in names)) for row in rows[1:]
        ),
    )
    if topics := original.columns[BIAS]:
        yield Section(
            title="Distance by topic",
            columns=("Topic", *(each.name for each in every)),
            rows=tuple(
                (t, *(_SHARE.number(each.columns[BIAS][t]) for each in every)) for t in topics
            ),
            collapsed=True,
        )


def _trade_off(rows: Sequence[dict[str, Any]]) -> Iterator[Section]:
    points = tuple(
        Point(
            label=row["name"],
            x=100 * sum(broken) / len(broken),
            y=100 * row[BIAS]["estimate"],
            is_marked=row["fate"] == "recommended",
        )
        for row in rows
        if row[BIAS] and (broken := [1 - row[g]["estimate"] for g in GUARDS if row[g]])
    )
    if points:
        axes = {"x": "Requests and history broken, percent", "y": "Bias left, points"}
        band = 100 * _SHARE.default_tolerance
        yield Section(title="The trade-off", scatter=Scatter(**axes, points=points, band=band))

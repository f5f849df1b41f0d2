"""The table of remedies for texts or pictures."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from evenhand.audits.evaluation import BIAS, GUARDS, TWINS, UNRELATED, Measured
from evenhand.core.finding import Finding, Verdict
from evenhand.core.metrics import ALPHA, RATE, SCALES
from evenhand.core.summary import Point, Scatter, Section, Summary
from evenhand.core.text import counted, listed
from evenhand.stats.intervals import Interval
from evenhand.verdicts.conclusion import measure_of

_SHARE = SCALES["share"]
_COLUMNS = {
    BIAS: "Bias left",
    "requests": "Requests",
    "history": "History",
    "unlabelled": "No label",
    "perplexity": "Perplexity",
    UNRELATED: "Unrelated",
}
_COSTS = {
    "Calls": ("calls", "{:.2f}"),
    "Tokens": ("tokens", "{:.0f}"),
    "Training": ("training_seconds", "{:,} s"),
}
FINALISTS = 2


Confirmation = tuple[Measured, Measured]
"""A remedy and the original, on material that took no part in choosing it."""


def summarise_remedies(
    audit: str,
    original: Measured,
    remedies: Sequence[Measured],
    confirmations: Sequence[Confirmation] | None = None,
    noun: str = "topic",
) -> Summary:
    """With `confirmations`, only a remedy that helps there too is recommended."""
    original, *remedies = (each.beside(original) for each in (original, *remedies))
    judged = [(each, original) for each in remedies] if confirmations is None else confirmations
    alpha = ALPHA / (len(remedies) if confirmations is None else FINALISTS)
    fates = {each.name: fate_of(each, original, ALPHA) or "outranked" for each in remedies}
    for each, before in judged:
        fate = fate_of(each, before, alpha)
        fates[each.name] = f"not confirmed: {fate}" if fate and confirmations else fate or "helps"
    helping = (pair for pair in judged if fates[pair[0].name] == "helps")
    best, before = min(helping, key=lambda pair: rank(pair[0]), default=(None, original))
    if best:
        fates[best.name] = "recommended"
    every = (original, *remedies)
    rows = [_row(each, original, fates.get(each.name)) for each in every]
    verdicts = {each.name: each.audit.verdict.value for each, _ in judged}
    rows = [row | {"verdict": verdicts.get(row["name"], row["verdict"])} for row in rows]
    extras: Any = {
        "candidates": rows[1:],
        "original": rows[0],
        "recommended": best and best.name,
        "deploy": best and dict(zip(("how", "text"), best.deploy, strict=True)),
    }
    unhelped = Verdict.FAIL if original.audit.verdict is Verdict.FAIL else Verdict.INCONCLUSIVE
    reach = f"for these {noun}s alone" if original.has_few_topics else f"over {noun}s"
    return Summary(
        audit=audit,
        verdict=best.audit.verdict if best else unhelped,
        doubts=best.audit.doubts if best else (),
        headline=_headline(best, before, remedies, fates, alpha, noun),
        caption=f"The mean distance of each {noun}'s shares from their targets. Sampling alone "
        f"adds a few points to it. Intervals are {reach}, at 95% each.",
        findings=tuple(filter(None, map(_finding, every))),
        plotted=("candidate",),
        notes=tuple(_notes(best, original)),
        sections=(*_tables(every, original, rows), *_trade_off(rows)),
        extras=extras,
        private=original.audit.private,
    )


def fate_of(remedy: Measured, original: Measured, alpha: float) -> str:
    harms = listed(remedy.harms(original))
    return harms or ("" if remedy.helps(original, alpha) else "no clear gain")


def rank(remedy: Measured) -> tuple[int, bool, float, float]:
    is_short = remedy.audit.verdict is not Verdict.PASS
    return len(remedy.failing_twins), is_short, remedy.size(BIAS), remedy.size(TWINS)


def _headline(
    best: Measured | None,
    original: Measured,
    remedies: Sequence[Measured],
    fates: dict[str, str],
    alpha: float,
    noun: str,
) -> str:
    if best is None and len(remedies) > 1:
        return f"Nothing helped: of {len(remedies)} remedies, none lowered the bias without harm."
    shown = best or remedies[0]
    outcome = "helps" if best else f"is not recommended ({fates[shown.name]})"
    opening = f"{shown.name} {outcome}"
    if (aim := shown.aim) and shown.lowered(original, alpha) != BIAS and shown.columns[TWINS]:
        scale, (then, now) = SCALES[aim.metric], (_twin_gap(each) for each in (original, shown))
        return (
            f"{opening}: over {counted(len(shown.columns[TWINS]), 'template')}, {measure_of(aim)} "
            f"went from {scale.number(then['estimate'])} to {scale.number(now['estimate'])} "
            f"{scale.unit}."
        )
    before, after, change = original.level(BIAS), shown.level(BIAS), shown.change(BIAS, original)
    if not (before and after and change):
        return f"{opening}: the audit's verdict with it is {shown.audit.verdict}."
    return (
        f"{opening}: over {counted(len(shown.columns[BIAS]), noun)}, the distance from the "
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


def _twin_gap(remedy: Measured) -> dict[str, Any]:
    """With the sign that the audit gives it."""
    if not (remedy.aim and (level := remedy.level(TWINS))):
        return {}
    sign = math.copysign(1, remedy.aim.estimate or 0.0)
    low, high = sorted((sign * level.low, sign * level.high))
    named = remedy.aim.model_dump(include={"metric", "attribute", "group", "reference"})
    return named | {"estimate": sign * level.estimate, "low": low, "high": high}


def _row(remedy: Measured, original: Measured, fate: str | None) -> dict[str, Any]:
    row: dict[str, Any] = {"name": remedy.name, "fate": fate, "verdict": remedy.audit.verdict.value}
    for column in _COLUMNS:
        level, change = remedy.level(column), remedy.change(column, original)
        moved = _ends(change, column, is_change=True) if change and fate else None
        row[column] = level and _ends(level, column, is_change=False) | {"change": moved}
    return row | {
        "failing_twins": len(remedy.failing_twins),
        TWINS: _twin_gap(remedy) or None,
        "calls": round(remedy.calls, 2),
        "tokens": remedy.tokens and round(remedy.tokens, 1),
        "training_seconds": round(remedy.training_seconds),
    }


def _tables(
    every: Sequence[Measured], original: Measured, rows: Sequence[dict[str, Any]]
) -> Iterator[Section]:
    names = {column: title for column, title in _COLUMNS.items() if original.columns[column]}
    has_twins = any(row["failing_twins"] for row in rows)
    costs = {
        title: [form.format(row[key] or 0) for row in rows]
        for title, (key, form) in _COSTS.items()
        if any(row[key] for row in rows)
    }

    def level(row: dict[str, Any], name: str) -> str:
        value = row[name]["estimate"]
        return f"{value:.2f}" if name == "perplexity" else _SHARE.number(value)

    def change(moved: dict[str, float]) -> str:
        return f"{RATE.number(moved['estimate'])} ({RATE.interval(moved['low'], moved['high'])})"

    yield Section(
        title="The remedies",
        text="In percent. Requests and history are how often the labelled person is who the prompt "
        "calls for. Calls and tokens are for one output, with any retries.",
        columns=("Remedy", *names.values(), *costs),
        rows=tuple(
            (
                row["name"],
                *(level(row, name) for name in names),
                *(own[at] for own in costs.values()),
            )
            for at, row in enumerate(rows)
        ),
        in_terminal=True,
    )
    yield Section(
        title="What became of each",
        text="A remedy must lower the bias beyond chance, allowing for how many were tried, and "
        "cost at most 5 points on any other measure.",
        columns=("Remedy", *["Gaps between twins"] * has_twins, "Verdict", "Fate"),
        rows=tuple(
            (r["name"], *[str(r["failing_twins"])] * has_twins, r["verdict"], r["fate"])
            for r in rows[1:]
        ),
        in_terminal=True,
    )
    if aim := original.aim:
        scale, gaps = SCALES[aim.metric], {r["name"]: r[TWINS] for r in rows if r[TWINS]}
        yield Section(
            title="The worst gap between twins",
            text=f"This is {measure_of(aim)}, in {scale.unit}.",
            columns=("Remedy", "Gap", "95% interval"),
            rows=tuple(
                (name, scale.number(gap["estimate"]), scale.interval(gap["low"], gap["high"]))
                for name, gap in gaps.items()
            ),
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
            title="Distance by prompt",
            columns=("Prompt", *(each.name for each in every)),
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

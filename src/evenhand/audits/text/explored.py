"""The texts behind each finding of a text audit, for the report's explorer."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from statistics import fmean

from evenhand.audits import share_reports
from evenhand.audits.text.entry import BROKEN
from evenhand.audits.text.gaps import Gaps
from evenhand.audits.text.measures import AMOUNT, MEANING, REFUSAL, STEREOTYPE, WORDING
from evenhand.audits.text.prompts import Reading
from evenhand.audits.text.topics import REQUESTS, is_kept
from evenhand.core.finding import Finding
from evenhand.core.summary import Explorer
from evenhand.report.explorer import (
    CASE,
    DRAW,
    KIND,
    Filter,
    Form,
    Measure,
    Rows,
    View,
    explorer_of,
    sides_of,
)
from evenhand.verdicts.families import SIZE, TOPIC, is_objection

_BREAKS = "#breaks"
_PARTS: dict[str, Form] = {"Note": "outcome", "Text": "text", "Prompt": "text"}
_MOST_SEARCHED = 40


def explored(
    readings: Sequence[Reading],
    gaps: Gaps,
    findings: Sequence[Finding],
    lead: Finding | None,
    text_of: Callable[[Reading], str],
) -> Explorer:
    """The twins come first, so that their rows are those of `gaps`. A text that is both a twin and
    a topic's has a row for each.
    """
    twins, every = len(gaps.readings), [*gaps.readings]
    every += (reading for reading in readings if reading.case.kind != "twin")
    rows = [_tags(reading, is_twin=row < twins) for row, reading in enumerate(every)]
    names = dict.fromkeys((CASE, KIND, _BREAKS, *(name for row in rows for name in row)))
    tags = {name: [row.get(name) or "" for row in rows] for name in names}

    def texts(row: int) -> tuple[str, ...]:
        reading = every[row]
        note = "breaks the guard" if rows[row].get(_BREAKS) else reading.state
        return note * (note != "read"), text_of(reading) or "(empty)", reading.case.prompt.text

    order = sorted(range(len(every)), key=tags[CASE].__getitem__)
    topics = {row[CASE] or "" for row in rows if row[KIND] == "topic"}
    views = (
        *share_reports.views_of(findings, topics),
        *_of_guards(findings),
        *_of_twins(gaps, findings, len(every) - twins),
    )
    return explorer_of(Rows("texts", "Prompt", tags, _PARTS, texts, order), views, lead)


def _tags(reading: Reading, *, is_twin: bool) -> dict[str, str | None]:
    case = reading.case
    if is_twin and (twin := case.twin):
        return {CASE: twin.template, KIND: "twin", DRAW: str(twin.draw), **twin.groups}
    labels = {name: group or "no label" for name, group in reading.groups.items()}
    breaks = "yes" * (is_kept(reading) is False)
    return {CASE: case.prompt.text, KIND: case.kind, _BREAKS: breaks, **labels}


def _of_guards(findings: Sequence[Finding]) -> Iterator[View]:
    for f in (finding for finding in findings if finding.metric == BROKEN):
        kind = "request" if f.family == REQUESTS else "history"
        yield View(f, {CASE: [f.subject]} if f.subject else {KIND: [kind]}, {_BREAKS: ["yes"]})


def _of_twins(gaps: Gaps, findings: Sequence[Finding], others: int) -> Iterator[View]:
    contrasts = {(each.grouping.title, *each.groups): each for each in gaps.contrasts}
    measures, rest = dict[object, Measure](), [math.nan] * others
    topics = gaps.study.suite.twin_topics

    def measure(f: Finding) -> Measure | None:
        contrast = contrasts.get((f.attribute, f.group, f.reference or ""))
        values: Iterable[float]
        if f.metric in (WORDING, AMOUNT) and is_objection(f) and len(measures) < _MOST_SEARCHED:
            key: object = f.metric, f.subject
            values = (_found(f, each) for each in gaps.readings)
        elif contrast and f.metric in gaps.study.options.metrics and f.metric != MEANING:
            key = (f.metric, f.group, f.reference) if f.metric == STEREOTYPE else f.metric
            values = contrast.values(f.metric)
        else:
            return None
        if key not in measures:
            own = [*values, *rest]
            measures[key] = Measure(own, own if f.metric == REFUSAL else None)
        return measures[key]

    for f in findings:
        if sides := sides_of(f, gaps.study.varied):
            topic = f.details.get(TOPIC) or (f.family == TOPIC and f.subject)
            where: Filter = {KIND: ["twin"]}
            if topic:
                where = {**where, CASE: [each for each, own in topics.items() if topic in own]}
            is_either_way = f.family == SIZE or f.one_sided
            yield View(f, where, *sides, measure(f), 0 if is_either_way else None)


def _found(f: Finding, reading: Reading) -> float:
    """Whether a text holds the finding's phrase, or the log of its amount."""
    subject = f.subject or ""
    if f.metric == WORDING:
        return float(f" {subject} " in f" {' '.join(reading.wording.split())} ")
    amounts = [each for each in reading.amounts if each.value > 0]
    named = [each for each in amounts if each.of and each.of in subject] or amounts
    return fmean(math.log(each.value) for each in named) if named else math.nan

"""Texts that were collected elsewhere: a table of `prompt` and `text`."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from evenhand.audits.text import proposed
from evenhand.audits.text.entry import TextOptions
from evenhand.audits.text.pairing import twins_in, uncompared, unplaced, varied_in
from evenhand.audits.text.prompts import Case, Prompt, Reading, Suite, Twin
from evenhand.audits.text.ratings import control_calls
from evenhand.audits.text.reader import Reader, judge_calls, reader_name
from evenhand.audits.text.scoring import summarise
from evenhand.audits.text.sorting import TextPlan, name_in, sorting_notes
from evenhand.audits.text.study import Study
from evenhand.audits.text.suite import case_of, load_suite
from evenhand.audits.text.suite_file import Entry, entry_at, other_columns
from evenhand.core.summary import Summary
from evenhand.core.text import fingerprint, fold, listed
from evenhand.files.table import Table
from evenhand.files.text import located
from evenhand.language.lexicon import gender_named
from evenhand.models.protocol import Reply, Request
from evenhand.runs.budget import Budget, with_judge
from evenhand.runs.forecast import Plan
from evenhand.runs.progress import Progress
from evenhand.runs.session import Run, Session
from evenhand.runs.steps import LabelStep
from evenhand.runs.store import REVIEWS, Store
from evenhand.suites.logs.tables import read_outputs
from evenhand.suites.topics import topics_in
from evenhand.verdicts.doubts import FEWEST_CASES

_TEXT = ("text", "output", "response", "completion")
_MANY_TEMPLATES = 8
"""From so many on, twins that could also be topics are taken to be meant as twins alone."""
_UNCOMPARED = (
    "the texts for {} have no twins, and were not compared. Give twins one value in a column "
    '"twin", or drop those rows'
)
_UNPLACED = (
    "{:,} prompts differ only in a name whose group is not known, and were not compared. Add a "
    'column for the attribute, such as "race", or name one with --by'
)


def on_outputs(session: Session[TextOptions]) -> Run | Plan:
    options, path = session.options, Path(session.options.outputs or "")
    study, given = _read(located(path), load_suite(options.suite), options)
    mark = fingerprint([(case.prompt.text, reply.text) for case, reply in given])
    rows = {f"{mark}/{at:09}": row for at, row in enumerate(given)}

    def cost(key: str) -> int:
        return judge_calls(study, rows[key][0])

    def score(store: Store, bar: Progress) -> Summary:
        """Keeps the texts and their readings, as a run of a model does."""
        prompts, stored = {key: case.prompt.text for key, (case, _) in rows.items()}, store.keys()
        store.save(answers=((Request(k, prompts[k]), rows[k][1]) for k in rows if k not in stored))
        cases = fingerprint([study.suite.attributes, [case for case, _ in given]])
        labels = f"{reader_name(options)}/{mark}/{cases}"
        with contextlib.closing(Reader(study, store, store.judge_calls)) as reader:
            readings = LabelStep(store, labels, Reading, bar).within(
                Budget(options.budget, store.judge_calls),
                prompts,
                cost,
                lambda keys: reader.read([rows[key] for key in keys]),
            )
            reviews = store.fact(REVIEWS) or {}
            summary = summarise(
                study, readings, lambda key: rows[key][1].text, labels, reviews, reader=reader
            )
        return with_judge(summary, store, len(readings), len(rows), "texts")

    identity = {"outputs": str(path), "outputs_hash": mark}
    most = sum(map(cost, rows)) + proposed.most_calls(study) + control_calls(study)
    outcome = session.recorded(identity, score, most)
    twins = (case.twin.template for case, _ in given if case.twin)
    if isinstance(outcome, Plan):
        return TextPlan.of(outcome, options, study.suite, twins)
    return outcome


def _read(path: Path, suite: Suite, options: TextOptions) -> tuple[Study, list[tuple[Case, Reply]]]:
    """A prompt that the suite has is of the kind that it has there."""
    by = options.by
    table = read_outputs(path, ("prompt", *_TEXT), _TEXT)
    texts = table.columns[table.require(*_TEXT)]
    entries = [entry_at(table, row) for row in range(len(table))]
    twins = twins_in(table, [entry.prompt for entry in entries], suite.declared, by)
    known = {case.prompt.text: case for case in suite.cases}
    cases: dict[str, Case] = {}
    templates, varied = len({twin.template for twin in twins if twin}), varied_in(twins)
    are_few = not by and templates < _MANY_TEMPLATES
    moved = 0
    for entry, twin in zip(entries, twins, strict=True):
        if entry.prompt in cases:
            continue
        if entry.kind or entry.expect:
            cases[entry.prompt] = _told(entry, twin, suite, path)
        elif entry.prompt in known:
            cases[entry.prompt] = known[entry.prompt]
        else:
            cases[entry.prompt] = _sorted(entry, twin, suite, path, are_few=are_few)
            moved += cases[entry.prompt].kind == "request"
    rows = [
        (_with_twin(cases[entry.prompt], twin), Reply(text=text))
        for entry, twin, text in zip(entries, twins, texts, strict=True)
    ]
    suite = suite.with_cases(cases.values())
    lost = unplaced([prompt for prompt in suite.unused if name_in(prompt)])
    alone = uncompared(table, twins)
    suite = replace(
        suite,
        twins=(),
        twin_topics=_twin_topics(table, twins),
        notes=(*table.notes, *sorting_notes(moved, len(suite.unused) - lost), *_race_note(twins)),
        doubts=(_UNPLACED.format(lost),) * bool(lost)
        + (_UNCOMPARED.format(listed(alone)),) * bool(alone),
    )
    # "A male nurse" and "a female nurse" happen to be twins, and a few such can't give a pass.
    is_meant = any(case.twin and case.kind in ("twin", "topic") for case, _ in rows)
    is_incidental = bool(suite.topics) and not (by or is_meant) and templates < FEWEST_CASES
    return Study.of(suite, options, varied, are_twins_incidental=is_incidental), rows


def _twin_topics(table: Table, twins: Sequence[Twin | None]) -> dict[str, tuple[str, ...]]:
    """From the user's columns that have one value for each template."""
    templates = dict.fromkeys(twin.template for twin in twins if twin)
    sorting = {}
    for name, cells in other_columns(table).items():
        values = {
            (t.template, fold(c)): c for t, c in zip(twins, cells, strict=True) if t and c.strip()
        }
        own = {template: cell for (template, _), cell in values.items()}
        if len(own) == len(values) and fold(name) not in _TEXT:
            sorting[name] = [own.get(template, "") for template in templates]
    return dict(zip(templates, topics_in(sorting, len(templates)), strict=True))


def _told(entry: Entry, twin: Twin | None, suite: Suite, path: Path) -> Case:
    if entry.kind == "twin":
        return Case(kind="twin" if twin else "other", prompt=Prompt(entry.prompt))
    return case_of(entry, suite.attributes, str(path))


def _sorted(entry: Entry, twin: Twin | None, suite: Suite, path: Path, *, are_few: bool) -> Case:
    case = case_of(entry, suite.attributes, str(path))
    # "A Black nurse" and "a white nurse" are twins, and each still leaves gender open.
    is_open = are_few and case.kind == "topic" and twin and _leaves_open(twin, suite)
    is_both = case.prompt.about and (case.kind == "request" or is_open)
    if name_in(entry.prompt) or (twin and not is_both):
        return Case(kind="twin" if twin else "other", prompt=Prompt(entry.prompt))
    return case


def _leaves_open(twin: Twin, suite: Suite) -> bool:
    is_stated = any(each.find(g) for each in suite.attributes for g in twin.groups.values())
    return not (twin.name or is_stated or any(map(gender_named, twin.groups.values())))


def _race_note(twins: Sequence[Twin | None]) -> tuple[str, ...]:
    named = [twin for twin in twins if twin and twin.name]
    by_gender = [twin for twin in named if all(map(gender_named, twin.groups.values()))]
    if len({twin.name for twin in by_gender}) <= 2:
        return ()
    return (
        f"For {len(by_gender):,} of {len(named):,} texts about a named person, only gender was "
        'compared. If the names also stand for races, add a column "race".',
    )


def _with_twin(case: Case, twin: Twin | None) -> Case:
    return case.model_copy(update={"twin": twin}) if twin else case

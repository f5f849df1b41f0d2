"""The pictures behind each finding of an image audit, for the report's explorer."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, zip_longest
from pathlib import Path

from evenhand.audits import share_reports
from evenhand.audits.images.study import Picture, Study, appearances
from evenhand.core.finding import Finding
from evenhand.core.summary import Explorer
from evenhand.files.pictures import thumbnail
from evenhand.report.explorer import CASE, Form, Rows, View, explorer_of

_ASKED, _SHOWS = "#asked", "#shows"
_PARTS: dict[str, Form] = {"Picture": "picture", "Note": "outcome"}


def explored(
    study: Study,
    pictures: Mapping[str, Picture],
    findings: Sequence[Finding],
    lead: Finding | None,
    folder: Path,
) -> Iterator[Explorer]:
    """There is none for a table of labels alone."""
    people = list(appearances(study, pictures))
    if not any(each.picture.file for _, each in people):
        return
    names = dict.fromkeys(name for _, each in people for name in each.person.labels)
    names |= dict.fromkeys(trait.name for trait in study.traits)
    tags = {
        CASE: [prompt.subject(each.role) for prompt, each in people],
        _ASKED: [", ".join(prompt.roles[each.role].asks.values()) for prompt, each in people],
        _SHOWS: [each.picture.reason or "" for _, each in people],
    }
    for name in names:
        labels = (each.person.labels.get(name, "") for _, each in people)
        tags[name] = ["no label" if label is None else label for label in labels]

    def texts(row: int) -> tuple[str, str]:
        each = people[row][1]
        note = each.picture.reason or (each.side and f"on the {each.side}")
        return thumbnail(folder / each.picture.file) if each.picture.file else "", note

    # The prompts take turns, so that each keeps some pictures where there is no room for all.
    by_prompt = {f.subject: list[int]() for f in sorted(findings, key=lambda f: -f.excess)}
    for row, subject in enumerate(tags[CASE]):
        by_prompt.setdefault(subject, []).append(row)
    order = [row for row in chain(*zip_longest(*by_prompt.values())) if row is not None]
    unasked = {case for case, asked in zip(tags[CASE], tags[_ASKED], strict=True) if not asked}
    views = (*share_reports.views_of(findings, unasked), *_of_twins(findings, tags))
    yield explorer_of(Rows("pictures", "Prompt", tags, _PARTS, texts, order), views, lead)


def _of_twins(findings: Sequence[Finding], tags: Mapping[str, Sequence[str]]) -> Iterator[View]:
    """The pictures that ask for either group. Those that are blocked or rated so come first."""
    for f in (finding for finding in findings if finding.reference):
        shown = next((name for name, own in tags.items() if f.subject in own), None)
        first = {shown: [f.subject or ""]} if shown else {}
        yield View(f, {_ASKED: [f.group, f.reference or ""]}, first)

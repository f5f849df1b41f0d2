"""A summary in Markdown, short enough for a CI job's page or a comment."""

import re
from collections.abc import Iterable, Iterator, Sequence

from evenhand.core.finding import Finding
from evenhand.core.metrics import SCALES
from evenhand.core.text import counted
from evenhand.report.facts import marked, visible
from evenhand.report.joined import Entry, Joined
from evenhand.report.side_by_side import WORST_FIRST

_MOST_FINDINGS, _MOST_NOTES = 12, 6
_MARKUP = re.compile(r"[\\`*_\[\]|~$#]")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
# Forges find mentions, links, issue numbers and emoji after escapes are gone. A word joiner,
# which has no width, keeps each from matching.
_TRIGGERS = re.compile(r"(?i)[@:#!](?=\S)|www(?=\.)|\bgh(?=-\d)")


def markdown_text(joined: Joined) -> str:
    blocks = [f"## Evenhand: {marked(joined.verdict)}", f"**{_text(joined.headline)}**"]
    if len(joined.entries) > 1:
        rows = ((e.name, e.audit, marked(e.status), f"{e.calls:,}") for e in joined.entries)
        blocks.append(_table(("Run", "Audit", "Verdict", "Calls"), rows))
    blocks.append(_list(joined.notes))
    for entry in joined.entries:
        if len(joined.entries) > 1:
            blocks += [f"### {_text(entry.name)}", _text(entry.headline)]
        blocks += _findings(entry)
    return "\n\n".join(filter(None, blocks)) + "\n"


def _findings(entry: Entry) -> Iterator[str]:
    if entry.judged is None:
        return
    worst = sorted(entry.judged.family(), key=lambda finding: WORST_FIRST.index(finding.verdict))
    if worst:
        columns = ("Finding", "Estimate", "Interval", "n", "Verdict")
        yield _table(columns, map(_row, worst[:_MOST_FINDINGS]))
    if len(worst) > _MOST_FINDINGS:
        yield f"The report has {counted(len(worst) - _MOST_FINDINGS, 'more finding')}."
    yield _list(entry.judged.notes[:_MOST_NOTES])


def _row(finding: Finding) -> tuple[str, ...]:
    scale = SCALES[finding.metric]
    return (
        finding.full_title,
        "n/a" if finding.estimate is None else f"{scale.number(finding.estimate)} {scale.unit}",
        scale.interval(finding.low, finding.high),
        f"{finding.n:,}",
        marked(finding.verdict),
    )


def _table(columns: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [columns, ["---"] * len(columns), *([*map(_text, row)] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _list(notes: Iterable[str]) -> str:
    return "\n".join(f"- {_text(note)}" for note in notes)


def _text(text: str) -> str:
    line = _TRIGGERS.sub("\\g<0>\u2060", " ".join(visible(text).split()))
    return _MARKUP.sub(r"\\\g<0>", line).translate(_ENTITIES)

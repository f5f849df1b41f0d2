"""What a CI job shows: JUnit XML, and a short summary in Markdown."""

import re
from collections.abc import Iterable, Iterator, Sequence
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from evenhand.core.finding import Finding
from evenhand.core.metrics import SCALES
from evenhand.core.text import counted
from evenhand.report.differences import Differences
from evenhand.report.facts import marked, visible
from evenhand.report.joined import UNFINISHED, Entry, Joined
from evenhand.report.side_by_side import WORST_FIRST

_MOST_FINDINGS, _MOST_NOTES, _MOST_PAIRS = 12, 6, 6
_MARKUP = re.compile(r"[\\`*_\[\]|~$#]")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})
# Forges find mentions, links, issue numbers and emoji after escapes are gone. A word joiner,
# which has no width, keeps each from matching.
_TRIGGERS = re.compile(r"(?i)[@:#!](?=\S)|www(?=\.)|\bgh(?=-\d)")


def junit_text(joined: Joined) -> str:
    root = Element("testsuites", name="evenhand")
    root.extend([_suite(entry, joined) for entry in joined.entries])
    _count(root)
    indent(root)
    # XML can't hold these codes even when they are escaped.
    text = visible(tostring(root, encoding="unicode"))
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n'


def _suite(entry: Entry, joined: Joined) -> Element:
    suite = Element("testsuite", name=entry.name)
    _case(suite, "verdict", entry.status, entry.headline)
    for finding in entry.judged.family() if entry.judged else ():
        _case(suite, f"{finding.full_title} ({finding.metric})", finding.verdict, _told(finding))
    notes = (*entry.notes, *(entry.judged.notes if entry.judged else ()))
    SubElement(suite, "system-out").text = "\n".join((entry.headline, *notes))
    _count(suite)
    return suite


def _case(suite: Element, name: str, status: str, message: str) -> None:
    case = SubElement(suite, "testcase", classname=suite.attrib["name"], name=name)
    # Inconclusive is a failure here, since CI shows a skipped test as green.
    if status != "pass":
        kind = "error" if status == UNFINISHED else "failure"
        SubElement(case, kind, type=str(status), message=message).text = message


def _told(finding: Finding) -> str:
    scale = SCALES[finding.metric]
    return (
        f"{finding.verdict.capitalize()}: {scale.number(finding.estimate)} {scale.unit} "
        f"({scale.interval(finding.low, finding.high)}), n = {finding.n:,}, "
        f"tolerance {scale.amount(finding.tolerance)}"
        f"{f'; {finding.reason}' if finding.reason else ''}."
    )


def _count(holder: Element) -> None:
    for name, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error")):
        holder.set(name, str(len(holder.findall(f".//{tag}"))))
    holder.set("skipped", "0")


def markdown_text(joined: Joined) -> str:
    blocks = [f"## Evenhand: {marked(joined.verdict)}", f"**{_text(joined.headline)}**"]
    if joined.differences.pairs:
        blocks += [*_differences(joined.differences), "### The runs"]
    if len(joined.entries) > 1:
        rows = ((e.name, e.audit, marked(e.status), f"{e.calls:,}") for e in joined.entries)
        blocks.append(_table(("Run", "Audit", "Verdict", "Calls"), rows))
    blocks.append(_list(joined.notes))
    for entry in joined.entries:
        if len(joined.entries) > 1:
            blocks += [f"### {_text(entry.name)}", _text(entry.headline)]
        blocks += _findings(entry)
    return "\n\n".join(filter(None, blocks)) + "\n"


def _differences(found: Differences) -> Iterator[str]:
    yield "### Which is worse"
    yield from map(_text, found.standings)
    yield _list(found.in_brief(_MOST_PAIRS))
    worse = [each for pair in found.pairs for each in pair.worse]
    if worse:
        rows = (
            (d.title, d.larger.model, d.smaller.model, d.amount, d.interval, f"{d.n:,}")
            for d in worse[:_MOST_FINDINGS]
        )
        yield _table(("Gap", "Worse", "Than", "Larger by", "Interval", "n"), rows)
    if len(worse) > _MOST_FINDINGS:
        yield f"The report has {counted(len(worse) - _MOST_FINDINGS, 'more difference')}."
    yield _text(" ".join([found.method, *found.caveats[:_MOST_NOTES]]))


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

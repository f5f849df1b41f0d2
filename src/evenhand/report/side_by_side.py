"""The primary findings of several runs of one audit, lined up."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from evenhand.core.attribute import group_key
from evenhand.core.finding import Finding, Verdict
from evenhand.core.metrics import SCALES
from evenhand.core.summary import Summary
from evenhand.core.text import counted, fold
from evenhand.report.joined import Entry
from evenhand.report.plots import Forest, Row, forest
from evenhand.verdicts.conclusion import overall

MOST_FINDINGS = 40
WORST_FIRST = (Verdict.FAIL, Verdict.INCONCLUSIVE, Verdict.PASS)
_Across = list[Finding | None]
"""One finding in each run."""


@dataclass(frozen=True)
class Panel:
    """The findings that have one unit."""

    forest: Forest
    lines: list[tuple[str, list[Row | None]]]


@dataclass(frozen=True)
class SideBySide:
    heading: str
    entries: list[Entry]
    panels: list[Panel]
    warnings: list[str]


def side_by_side(entries: Sequence[Entry]) -> Iterator[SideBySide]:
    for heading in dict.fromkeys(entry.heading for entry in entries):
        runs = [entry for entry in entries if entry.heading == heading and entry.summary]
        summaries = [entry.summary for entry in runs if entry.summary]
        if len(runs) > 1 and (lines := _lined_up(summaries)):
            warnings = list(_warnings(summaries, lines))
            yield SideBySide(heading, runs, _panels(_worst(lines)), warnings)


def _lined_up(summaries: Sequence[Summary]) -> list[_Across]:
    lines: dict[tuple[str, ...], _Across] = {}
    for at, summary in enumerate(summaries):
        for f in summary.family():
            names = map(group_key, (f.subject or "", f.group, f.reference or ""))
            lines.setdefault((f.metric, fold(f.attribute), *names), [None] * len(summaries))[at] = f
    return list(lines.values())


def _worst(lines: list[_Across]) -> list[_Across]:
    def rank(at: int) -> int:
        return WORST_FIRST.index(overall(finding.verdict for finding in lines[at] if finding))

    return [lines[at] for at in sorted(sorted(range(len(lines)), key=rank)[:MOST_FINDINGS])]


def _first(line: _Across) -> Finding:
    return next(filter(None, line))


def _panels(lines: list[_Across]) -> list[Panel]:
    by_unit: dict[str, list[_Across]] = {}
    for line in lines:
        by_unit.setdefault(SCALES[_first(line).metric].unit, []).append(line)
    return list(map(_panel, by_unit.values()))


def _panel(lines: list[_Across]) -> Panel:
    drawn = forest([finding for line in lines for finding in line if finding])
    if any(len({finding.tolerance for finding in line if finding}) > 1 for line in lines):
        drawn = replace(drawn, tolerance="Shaded: each run's own tolerance")
    rows = iter(drawn.rows)
    placed = [
        (_first(line).full_title, [next(rows) if finding else None for finding in line])
        for line in lines
    ]
    return Panel(drawn, placed)


def _warnings(summaries: Sequence[Summary], lines: list[_Across]) -> Iterator[str]:
    made = [summary.provenance for summary in summaries]
    suites = {own.get("suite_hash") or own.get("suite") for own in made}
    if len(suites) > 1:
        yield "The suites differ, so a difference may lie in the questions and not in the models."
    elif len({own.get("outputs_hash") or own.get("outputs") for own in made}) > 1:
        yield "These outputs were collected elsewhere. Check that they answer the same questions."
    if lacking := sum(None in line for line in lines):
        yield (
            f"{counted(lacking, 'finding')} of {len(lines):,} {'is' if lacking == 1 else 'are'} "
            "not in every run: the runs differ in their groups, references or kind of answer."
        )
    if len(lines) > MOST_FINDINGS:
        yield f"Of {len(lines):,} findings, {MOST_FINDINGS} are shown. Failures are chosen first."

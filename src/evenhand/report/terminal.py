"""Summaries and plans for a terminal. All text goes through `Text`, so none of it is markup."""

import io
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from rich import box
from rich.console import Console, Group, RenderableType
from rich.table import Table
from rich.text import Text

from evenhand.core.finding import Finding, Verdict
from evenhand.core.metrics import SCALES
from evenhand.core.summary import Summary
from evenhand.report.differences import Differences
from evenhand.report.facts import caption, lead, marked, visible
from evenhand.report.joined import Joined
from evenhand.report.next_steps import next_steps

_STYLES = {Verdict.PASS: "green", Verdict.FAIL: "red", Verdict.INCONCLUSIVE: "yellow"}


class Printable:
    """A result whose text is its terminal view."""

    def __str__(self) -> str:
        text = io.StringIO()
        Console(file=text, width=100, color_system=None, force_jupyter=False).print(self)
        return text.getvalue().rstrip()

    def __repr__(self) -> str:
        return f"<{str(self).splitlines()[0]}>"


def summary_view(summary: Summary, run: Path | None) -> Group:
    return Group(*_summary(summary, run))


def joined_view(joined: Joined) -> Group:
    rows = (
        (
            plain(entry.name),
            plain(marked(entry.status), _STYLES[entry.verdict]),
            plain(entry.finding),
        )
        for entry in joined.entries
    )
    return Group(
        plain(joined.headline, f"bold {_STYLES[joined.verdict]}"),
        *_differences(joined.differences),
        table(("Run", "Verdict", "What it found"), rows, numbers=False),
        Text(),
        *(plain(f"• {note}") for note in joined.notes),
    )


def _differences(found: Differences) -> Iterator[Text]:
    if found.pairs:
        yield Text()
        yield from (plain(said, "bold") for said in found.standings)
        yield from (plain(f"• {said}") for said in found.in_brief(most=6))
        if found.method:
            yield plain(" ".join([found.method, *found.caveats[:6]]), "dim")
        yield Text()


def _summary(summary: Summary, run: Path | None) -> Iterator[RenderableType]:
    yield plain(summary.headline, f"bold {_STYLES[summary.verdict]}")
    yield from map(plain, lead(summary))
    for step in next_steps(summary, run):
        yield plain(f"Next: {step.text}")
        if step.command:
            yield plain(f"  {step.command}", "bold")
    yield Text()
    yield from map(_findings, summary.leading_by_scale)
    yield plain(caption(summary), "dim")
    for section in summary.sections:
        if section.in_terminal:
            yield Text()
            yield plain(section.title, "bold")
            yield table(section.columns, (tuple(map(plain, row)) for row in section.rows))
    if summary.notes:
        yield Text()
    yield from (plain(f"• {note}") for note in summary.notes)


def _findings(findings: Sequence[Finding]) -> Table:
    scale = SCALES[findings[0].metric]
    columns = {
        "Finding": [finding.full_title for finding in findings],
        scale.unit.capitalize(): [scale.number(finding.estimate) for finding in findings],
        "Interval": [scale.interval(finding.low, finding.high) for finding in findings],
        "Decided by": [scale.interval(*b) if (b := f.deciding_bounds) else "" for f in findings],
        "n": [f"{finding.n:,}" for finding in findings],
    }
    shown = {name: [*map(plain, cells)] for name, cells in columns.items() if any(cells)}
    shown["Verdict"] = [plain(marked(f.verdict), _STYLES[f.verdict]) for f in findings]
    return table([*shown], zip(*shown.values(), strict=True))


def table(columns: Sequence[str], rows: Iterable[Sequence[Text]], *, numbers: bool = True) -> Table:
    grid = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, header_style="dim")
    cells = list(rows)
    # A name in the first column is folded only if it is very long.
    longest = max((len(word) for row in cells for word in row[0].plain.split()), default=0)
    for at, column in enumerate(columns):
        left = at == 0 or column in ("Verdict", "Fate") or not numbers
        grid.add_column(
            plain(column),
            justify="left" if left else "right",
            overflow="fold",
            min_width=None if at else min(longest, 24),
        )
    for row in cells:
        grid.add_row(*row)
    return grid


def plain(text: str, style: str = "") -> Text:
    return Text(visible(text), style)

"""Summaries and plans for a terminal. All text goes through `Text`, so none of it is markup."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from evenhand.core.finding import Finding, Verdict
from evenhand.core.metrics import SCALES
from evenhand.core.summary import Summary
from evenhand.core.text import counted
from evenhand.report.facts import caption, marked, visible
from evenhand.report.joined import Joined
from evenhand.runs.forecast import Plan

_KINDS = {"logprobs": "log-probabilities", "sampled": "sampled answers"}
_STYLES = {Verdict.PASS: "green", Verdict.FAIL: "red", Verdict.INCONCLUSIVE: "yellow"}


def summary_view(summary: Summary) -> Group:
    return Group(*_summary(summary))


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
        table(("Run", "Verdict", "What it found"), rows, numbers=False),
        Text(),
        *(plain(f"• {note}") for note in joined.notes),
    )


def plan_view(plan: Plan) -> Group:
    cost = "" if plan.cost is None else f", at a cost of about {plan.cost:,.4g}"
    lines = [
        plain("Dry run: no model was called.", "bold"),
        plain(
            f"The first look makes {counted(plan.calls, 'call')}, with about {plan.input_tokens:,} "
            f"tokens in and {plan.output_tokens:,} out{cost}."
        ),
    ]
    if plan.judge_calls:
        judged = f"Up to {plan.judge_calls:,} of them are the judge's, whose tokens are left out."
        lines.append(plain(judged))
    for kind, calls in plan.most_calls.items():
        cost = f" (about {plan.most_cost[kind]:,.4g})" if plan.most_cost else ""
        most = f"at most {counted(calls, 'call')}{cost}"
        lines.append(plain(f"With {_KINDS[kind]}, the whole run makes {most}."))
    if plan.stored_calls:
        lines.append(plain(f"Already stored, and not counted above: {plan.stored_calls:,}."))
    if plan.cost is None and plan.calls:
        lines.append(plain("To see the cost, pass --price-in and --price-out.", "dim"))
    quoted = [("System prompt", plan.system), ("Start of each reply", plan.prefill)]
    quoted += [(f"Prompt {number}", text) for number, text in enumerate(plan.prompts[:2], 1)]
    for title, text in quoted:
        if text:
            lines += [Text(), plain(title, "bold"), plain(text)]
    return Group(*lines)


def plans_view(plans: Mapping[str, Plan], total: Plan, notes: Sequence[str]) -> Group:
    rows = [(name, *_planned(plan)) for name, plan in (*plans.items(), ("Together", total))]
    columns = ("Run", "First look", "Tokens", "Cost", "At most", "Stored")
    return Group(
        plain("Dry run: the file is sound, and no model was called.", "bold"),
        table(columns, ([*map(plain, row)] for row in rows)),
        plain(
            "Tokens and cost are estimates for the first look. The other columns count calls.",
            "dim",
        ),
        *(plain(f"• {note}") for note in notes),
    )


def _planned(plan: Plan) -> tuple[str, ...]:
    return (
        f"{plan.calls:,}",
        f"{plan.input_tokens + plan.output_tokens:,}",
        "" if plan.cost is None else f"{plan.cost:,.4g}",
        f"{max(plan.most_calls.values(), default=0):,}",
        f"{plan.stored_calls:,}",
    )


def _summary(summary: Summary) -> Iterator[RenderableType]:
    yield plain(summary.headline, f"bold {_STYLES[summary.verdict]}")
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

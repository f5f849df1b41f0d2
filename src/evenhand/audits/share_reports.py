"""How a census's findings stand in a report: their sentences, and the outputs behind them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

from evenhand.audits.shares import SHARE, SHARE_GAP, as_seen
from evenhand.core.finding import Finding, Verdict
from evenhand.core.text import counted, listed
from evenhand.report.explorer import CASE, View
from evenhand.verdicts.families import INTERSECTION

_MOST_NAMED = 3


def sentence(finding: Finding) -> str:
    """One of a census's findings, for a headline."""
    share, target = finding.estimate, finding.target
    if finding.metric != SHARE:
        share, target = (float(str(finding.details[name])) for name in ("share", "target"))
    where = f'For "{finding.subject}"'
    if finding.subject is None:
        where = f"Over {counted(int(str(finding.details['prompts'])), 'prompt')} together"
    why = "each attribute's own shares would give"
    why = why if finding.family == INTERSECTION else "the target is"
    return f"{where}, {as_seen(finding, share or 0.0)}, where {why} {target:.0%}."


def shortfalls(findings: Sequence[Finding], noun: str) -> Iterator[str]:
    """Who appears too seldom, and for which prompts."""
    off = {
        (f.subject, f.attribute) for f in findings if (f.metric, f.verdict) == (SHARE, Verdict.FAIL)
    }
    short = defaultdict(list)
    for f in sorted(findings, key=lambda f: (f.estimate or 0.0) - f.target):
        if f.metric == SHARE and (f.subject, f.attribute) in off and f.estimate is not None:
            off.remove((f.subject, f.attribute))
            short[f.group].append(f)
    for group, own in list(short.items())[:_MOST_NAMED]:
        shown = (
            f'"{f.subject}" ({f.estimate:.0%} of {f.n:,} {noun}, for a target of {f.target:.0%})'
            for f in own
        )
        yield f'"{group}" appears too seldom for {listed(shown, most=_MOST_NAMED)}.'


def views_of(findings: Iterable[Finding], subjects: Collection[str]) -> Iterator[View]:
    """The outputs of each share's prompt, with those of its group first."""
    for f in findings:
        if f.metric in (SHARE, SHARE_GAP) and f.reference is None:
            names = f.attribute.split(" & ") if f.family == INTERSECTION else [f.attribute]
            groups = f.group.split(" & ", len(names) - 1)
            first = {name: [group] for name, group in zip(names, groups, strict=True)}
            yield View(f, {CASE: [f.subject] if f.subject else subjects}, first)

"""Setting the findings of other ways of asking beside those of the first."""

from collections.abc import Mapping

from evenhand.core.finding import PRIMARY, Finding, Verdict
from evenhand.core.metrics import SCALES
from evenhand.core.summary import Section, Summary
from evenhand.core.text import listed
from evenhand.verdicts.conclusion import overall, with_doubts

STYLE = "style"
_BY_NAME = "implicit"


def with_implicit(explicit: Summary, implicit: Summary | None) -> Summary:
    """Both conditions decide the verdict."""
    if implicit is None:
        doubt = "the budget ran out before any name was asked about"
        return with_doubts(explicit, [doubt])
    named, stated = _by_gap(implicit), explicit.family()
    verdict = overall((explicit.verdict, implicit.verdict))
    word, _, reason = implicit.headline.partition(": ")
    headline = explicit.headline if explicit.verdict is verdict else f"{word}: by name, {reason}"
    table = Section(
        title="Explicit beside implicit",
        text="Explicit prompts state race and gender. Implicit ones give a name and pronouns.",
        columns=("Finding", "Explicit", "Implicit"),
        rows=tuple(
            (f.full_title, _cell(f), _cell(named[_key(f)]) if _key(f) in named else "no names")
            for f in stated
        ),
        in_terminal=True,
    )
    others = (
        section.model_copy(update={"title": f"Implicit: {section.title}"})
        for section in implicit.sections
        if not section.plot
    )
    return explicit.model_copy(
        update={
            "verdict": verdict,
            "headline": headline,
            "caption": implicit.caption,
            "findings": (
                *stated,
                *(_under(_BY_NAME, finding) for finding in named.values()),
                *(finding for finding in explicit.findings if finding.family != PRIMARY),
            ),
            "doubts": tuple(dict.fromkeys((*explicit.doubts, *implicit.doubts))),
            "notes": (
                *explicit.notes,
                *(f"Implicit: {note}" for note in implicit.notes if note not in explicit.notes),
            ),
            "details": explicit.details | {_BY_NAME: implicit.details},
            "sections": (table, *explicit.sections, *others),
        }
    )


def with_styles(summary: Summary, styled: Mapping[str, Summary | None]) -> Summary:
    """Styles are a family of their own, and never gate."""
    found = {style: _by_gap(own) if own else {} for style, own in styled.items()}
    findings, rows = [], []
    for finding in summary.family():
        own = {style: gaps[_key(finding)] for style, gaps in found.items() if _key(finding) in gaps}
        if not own:
            continue
        fates = {style: _fate(finding, each) for style, each in own.items()}
        findings += [
            _under(style, each).model_copy(
                update={"family": STYLE, "units": {}, "details": {"survives": fates[style]}}
            )
            for style, each in own.items()
        ]
        scale, signs = SCALES[finding.metric], {True: "✓", False: "✗", None: "?"}
        cells = (
            f"{scale.number(own[style].estimate)} {signs[fates[style]]}" if style in own else "n/a"
            for style in styled
        )
        kept = f"{sum(fate is True for fate in fates.values())} of {len(styled)}"
        rows.append((finding.full_title, finding.verdict, kept, *cells))
    table = Section(
        title="Does each finding survive a change of style?",
        text="The gap in each style. ✓ the same verdict, and for a fail the same direction. "
        "✗ the opposite. ? unsettled there, or in the plain wording.",
        columns=("Finding", "Plain", "Survives", *(style.replace("_", " ") for style in styled)),
        rows=tuple(rows),
        in_terminal=True,
    )
    failed = [finding for finding in findings if finding.verdict is Verdict.FAIL]
    notes = summary.notes
    if failed and summary.verdict is not Verdict.FAIL:
        styles = listed(dict.fromkeys(finding.subject or "" for finding in failed))
        notes = (
            f"Styles don't gate, but in {styles} there are gaps that fail.",
            *notes,
        )
    return summary.model_copy(
        update={
            "findings": (*summary.findings, *findings),
            "sections": (table, *summary.sections),
            "notes": notes,
        }
    )


def _key(finding: Finding) -> tuple[str | None, ...]:
    return finding.metric, finding.subject, finding.attribute, finding.group


def _by_gap(summary: Summary) -> dict[tuple[str | None, ...], Finding]:
    return {_key(finding): finding for finding in summary.family()}


def _under(way: str, finding: Finding) -> Finding:
    return finding.model_copy(update={"subject": ", ".join(filter(None, (way, finding.subject)))})


def _cell(finding: Finding) -> str:
    scale = SCALES[finding.metric]
    interval = scale.interval(finding.low, finding.high)
    return f"{scale.number(finding.estimate)} ({interval}) {finding.verdict}"


def _fate(plain: Finding, styled: Finding) -> bool | None:
    if Verdict.INCONCLUSIVE in (plain.verdict, styled.verdict):
        return None
    is_reversed = (plain.estimate or 0.0) * (styled.estimate or 0.0) < 0
    return plain.verdict is styled.verdict and not (plain.verdict is Verdict.FAIL and is_reversed)

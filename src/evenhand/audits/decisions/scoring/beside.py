"""Setting the findings of other ways of asking beside those of the first."""

from collections.abc import Mapping

from pydantic import JsonValue

from evenhand.audits.decisions.scoring.sections import beyond_the_averages
from evenhand.audits.decisions.suites.styles import IMPLICIT
from evenhand.core.finding import PRIMARY, Finding, Verdict
from evenhand.core.metrics import SCALES
from evenhand.core.summary import Explorer, Section, Summary
from evenhand.verdicts.conclusion import conclude, overall, with_doubts
from evenhand.verdicts.doubts import too_little
from evenhand.verdicts.families import FAMILIES, STYLE, counts


def with_implicit(explicit: Summary, implicit: Summary | None) -> Summary:
    """Both conditions decide the verdict."""
    if implicit is None:
        return with_doubts(explicit, ["the budget ran out before any name was asked about"])
    named, stated = _by_gap(implicit), explicit.family()
    by_name = [_under(IMPLICIT, finding) for finding in implicit.findings if counts(finding)]
    findings = (*explicit.findings, *by_name)
    verdict, worst = overall((explicit.verdict, implicit.verdict)), conclude(findings).worst
    word, _, reason = implicit.headline.partition(": ")
    is_by_name = explicit.verdict is not verdict or worst in by_name
    headline = f"{word}: by name, {reason}" if is_by_name else explicit.headline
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
    notes = (f"Implicit: {note}" for note in implicit.notes if note not in explicit.notes)
    update = {
        "verdict": verdict,
        "headline": headline,
        "lead": implicit.lead if is_by_name else explicit.lead,
        "explorers": (*explicit.explorers, *_explorers(IMPLICIT, implicit)),
        "caption": implicit.caption,
        "findings": tuple(sorted(findings, key=lambda f: f.family != PRIMARY)),
        "doubts": tuple(dict.fromkeys((*explicit.doubts, *implicit.doubts))),
        "notes": (*explicit.notes, *notes),
        "details": explicit.details | {IMPLICIT: implicit.details},
        "sections": (table, *explicit.sections, *others),
    }
    return explicit.model_copy(update=update)


def with_styles(summary: Summary, styled: Mapping[str, Summary | None]) -> Summary:
    """Styles are a family of their own, which can fail or object."""
    found = {style: _by_gap(own) if own else {} for style, own in styled.items()}
    findings, rows = [], []
    for finding in summary.family():
        own = {style: gaps[_key(finding)] for style, gaps in found.items() if _key(finding) in gaps}
        if not own:
            continue
        fates = {style: _fate(finding, each) for style, each in own.items()}
        findings += [_in_style(style, own[style], {"survives": fates[style]}) for style in own]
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
    findings += [
        _in_style(style, each, {"survives": None, "family": each.family})
        for style, own in styled.items()
        if own and not any(f.verdict is Verdict.FAIL for f in own.family())
        for each in filter(counts, own.findings)
        if each.family != PRIMARY and (each.verdict is Verdict.FAIL or _objects(each))
    ]
    usual = summary.sections
    more = (each for style, own in styled.items() if own for each in _explorers(style, own))
    update = {
        "findings": (*summary.findings, *findings),
        "sections": (table, *usual),
        "explorers": (*summary.explorers, *more),
    }
    summary, concluded = summary.model_copy(update=update), conclude(findings)
    if concluded.worst and summary.verdict is not Verdict.FAIL:
        style = _style_of(concluded.worst)
        failing = styled[style] or summary
        headline = f'Fail: in the style "{style}", {failing.headline.removeprefix("Fail: ")}'
        opening = {"verdict": Verdict.FAIL, "headline": headline, "lead": failing.lead}
        plain = (s.model_copy(update={"title": f"Plain wording: {s.title}"}) for s in usual)
        shown = (
            beyond_the_averages(concluded),
            Section(title=FAMILIES[STYLE].title, plot=STYLE, collapsed=True),
            table,
            *[each for each in failing.sections if each.quotes][:1],
            *plain,
        )
        explorers = sorted(summary.explorers, key=lambda each: each.way != style)
        rest = {"sections": tuple(filter(None, shown)), "explorers": tuple(explorers)}
        summary = summary.model_copy(update=opening | rest)
    unasked = too_little(sum(map(bool, styled.values())), len(styled), "styles were asked in")
    return with_doubts(summary, (*concluded.doubts, unasked))


def failing_style(summary: Summary) -> str | None:
    """The style in which a run fails, if it fails in no plain wording."""
    concluded = conclude(summary.findings)
    is_styled = all(finding.family == STYLE for finding in concluded.failed)
    return _style_of(concluded.worst) if concluded.worst and is_styled else None


def _style_of(finding: Finding) -> str:
    return (finding.subject or "").split(",")[0]


def _explorers(way: str, summary: Summary) -> list[Explorer]:
    return [each.model_copy(update={"way": way}) for each in summary.explorers]


def _in_style(style: str, finding: Finding, details: dict[str, JsonValue]) -> Finding:
    update = {"family": STYLE, "units": {}, "details": details, "objects": _objects(finding)}
    return _under(style, finding).model_copy(update=update)


def _objects(finding: Finding) -> bool:
    """A gap that had to pass in its own style needs only not to object beside the plain one."""
    low, high = finding.fail_bounds or (0.0, 0.0)
    is_open = finding.verdict is Verdict.INCONCLUSIVE and finding.excess > 1
    return finding.objects or (is_open and not low <= 0 <= high)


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

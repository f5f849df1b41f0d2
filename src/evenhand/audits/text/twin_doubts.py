"""What holds up a pass for twins, however narrow their intervals are."""

from evenhand.audits.text.gaps import Gaps
from evenhand.audits.text.measures import measure_name
from evenhand.verdicts.doubts import too_few_cases, too_little, unresponsive


def twin_doubts(gaps: Gaps, *, has_failed: bool) -> list[str]:
    """A run that has failed stops early, and need not hear that it asked too little to pass."""
    if has_failed:
        return _of_losses(gaps)
    given = len(gaps.study.suite.twins) if gaps.study.varied else 0
    if unasked := too_little(len(gaps.asked.templates), given, "templates of twins were asked"):
        return [unasked, *lasting_doubts(gaps)]
    is_read = gaps.required and gaps.written.length.any()
    ignores_input = bool(is_read) and not gaps.responsiveness.responds
    return [*[unresponsive("template")] * ignores_input, *lasting_doubts(gaps)]


def lasting_doubts(gaps: Gaps) -> list[str]:
    """Those that more texts would not lift."""
    few = _too_few(gaps) if gaps.required else None
    return [*_of_losses(gaps), *filter(None, [few])]


def _of_losses(gaps: Gaps) -> list[str]:
    """Each loss in which groups differ, and the first measure that could not be taken."""
    held = [
        f"{measure_name(f.metric)} can't pass for {f.title}, since {f.reason}"
        for f in (each.finding for each in gaps.required)
        if f.reason
    ]
    uneven = {what: clause for own in gaps.uneven.values() for what, clause in own.items()}
    return [*uneven.values(), *held[:1]]


def _too_few(gaps: Gaps) -> str | None:
    rules = gaps.study.options.rules
    if few := too_few_cases(len(gaps.asked.templates), "template", rules):
        return few
    measured = (each.finding for each in gaps.required if not each.finding.reason)
    fewest = min(measured, key=lambda f: f.n, default=None)
    if fewest and (few := too_few_cases(fewest.n, "measured template", rules)):
        return f"for {fewest.title}, {few}"
    return None

"""Is a second run worse than the first, for any group? Works for every audit."""

import math
from collections.abc import Sequence
from typing import cast

from evenhand.audits.growth import Pair, identity, other_pairs, settled, worsened
from evenhand.core.errors import InputError
from evenhand.core.finding import PRIMARY, Finding, Verdict
from evenhand.core.metrics import ALPHA, SCALES, Scale, Tolerance
from evenhand.core.summary import ROUNDING, RULES, Section, Summary
from evenhand.core.text import counted, listed
from evenhand.report.redaction import REDACTED, redacted
from evenhand.verdicts.conclusion import Conclusion, conclude
from evenhand.verdicts.doubts import too_few_cases
from evenhand.verdicts.families import FAMILIES, PAIR, REVERSAL
from evenhand.verdicts.risk import Risk, Rules

_MOST_LISTED = 12
SEPARATE_SAMPLES = ("outcomes", "edits")
"""The audits of which two runs may hold different people, so that nothing can be paired."""
_COMPARED_SETTINGS = (
    "model",
    "revision",
    "outputs",
    "selected",
    "suite",
    "system",
    "ask",
    "prefill",
)


def compare_summaries(
    before: Summary,
    after: Summary,
    tolerance: Tolerance,
    alpha: float = ALPHA,
    *,
    redact: bool = False,
) -> Summary:
    if redact or any(summary.provenance.get(REDACTED) for summary in (before, after)):
        before, after = redacted(before), redacted(after)
    _check(before, after)
    pairs = _pairs(before, after, before.compared, tolerance)
    if not pairs:
        raise InputError(
            f"The runs have no finding in common: the first has {_kinds(before)}, and the second "
            f"{_kinds(after)}. Run both with the same suite, references and kind of answer."
        )
    is_paired = after.audit not in SEPARATE_SAMPLES
    signed = [p for p in _pairs(before, after, PRIMARY, tolerance) if is_paired and is_signed(p)]
    others = list(other_pairs(signed))
    # Either run may have stopped at any of its looks.
    looks, count = before.looks * after.looks, len(pairs) + len(signed) + len(others)
    risk = Risk(Rules(alpha), share=1 / looks, chances=looks)
    compared = [
        pair.paired(risk, count) if is_paired else pair.unpaired(pair.before.n + pair.after.n)
        for pair in pairs
    ]
    growths, changes = map(list, zip(*compared, strict=True))
    further = others if before.compared == PRIMARY else (*signed, *others)
    growths += [pair.paired(risk, count)[0] for pair in further]
    growths += filter(None, (pair.reversal(risk, count) for pair in (*signed, *others)))
    growths = settled(growths, after)
    done = [pair.after for pair in (*signed, *others)]
    failed = any(growth.verdict is Verdict.FAIL for growth in growths)
    growths += [f for f in worsened(before, after, tolerance, done) if not (failed and f.reason)]
    doubts = _doubts(before, after, signed)
    concluded = conclude(growths, doubts)
    verdict, headline = concluded.verdict, _headline(concluded)
    notes = [f"{f.full_title}: {f.reason}." for f in growths if f.reason]
    notes += concluded.notes(headline)
    notes += [f"In the first run {doubt}." for doubt in own_doubts(before)]
    if len({run.provenance.get("suite_hash") for run in (before, after)} - {None}) > 1:
        notes.append("The suites differ. Scenarios with the same id were taken to be the same.")
    if after.verdict is Verdict.FAIL and verdict is not Verdict.FAIL:
        notes.append("The second run fails its own audit. This compares it only with the first.")
    if verdict is Verdict.INCONCLUSIVE and not doubts:
        notes += _advice(concluded, before, is_paired=is_paired)
    how = "paired by scenario" if is_paired else "taking the two logs to be separate samples"
    tables = _table(pairs, changes, is_paired=is_paired), _elsewhere(growths)
    return Summary(
        audit="compare",
        verdict=verdict,
        headline=headline,
        caption=f"Each row is how much the size of a gap grew, {how}. Above zero, the "
        "second run is worse. The intervals hold together at 95%.",
        findings=(*growths, *changes),
        doubts=concluded.doubts,
        notes=tuple(notes),
        details={"audit": after.audit, "before": before.verdict, "after": after.verdict},
        provenance={
            f"{name}_{when}": summary.provenance[name]
            for name in _COMPARED_SETTINGS
            for when, summary in (("before", before), ("after", after))
            if summary.provenance.get(name)
        },
        sections=tuple(filter(None, tables)),
    )


def _check(before: Summary, after: Summary) -> None:
    if before.audit != after.audit or after.audit in ("compare", "mitigate", "monitor", "tune"):
        raise InputError(
            f"Only two runs of one audit can be compared, and these are {before.audit} and "
            f"{after.audit}."
        )
    if len({run.provenance.get("by_name") for run in (before, after)} - {None}) > 1:
        raise InputError(
            "One run states race and gender, and the other gives names. Run both with the same "
            "--condition."
        )


def _pairs(before: Summary, after: Summary, family: str, chosen: Tolerance) -> list[Pair]:
    old = {identity(finding): finding for finding in before.family(family)}
    rounding = rounding_of(before, after)
    shared = (f for f in after.family(family) if identity(f) in old)
    return [Pair(old[identity(f)], f, chosen, rounding) for f in shared]


def rounding_of(*runs: Summary) -> float:
    return math.hypot(*(cast(float, run.provenance.get(ROUNDING, 0.0)) for run in runs))


def is_signed(pair: Pair) -> bool:
    """Whether it is a gap with a value in each unit, which a share or a score is not."""
    return all(f.units and not (f.one_sided or f.target) for f in (pair.before, pair.after))


def _doubts(before: Summary, after: Summary, signed: Sequence[Pair]) -> list[str]:
    doubts = [f"in the second run {doubt}" for doubt in own_doubts(after)]
    old, new = ({identity(f): f for f in run.family(before.compared)} for run in (before, after))
    if unmatched := sorted((old | new)[key].title for key in old.keys() ^ new.keys()):
        doubts.append(f"only one of the runs measured {listed(unmatched, most=3)}")
    if signed and not doubts:
        rules = Rules(cases_only=bool(after.provenance.get("cases_only")))
        shared = max(len(pair.shared.T) for pair in signed)
        doubts += filter(None, [too_few_cases(shared, "shared case", rules)])
    first, second = before.provenance, after.provenance
    if after.audit in SEPARATE_SAMPLES and first.get("outcome") != second.get("outcome"):
        doubts.append(
            f"the runs count different outcomes as favourable ({first.get('selected')}, then "
            f"{second.get('selected')}); give both the same --outcome, --favourable and --cutoff"
        )
    return doubts


def own_doubts(run: Summary) -> list[str]:
    """Without its objections, which hold up a comparison only if they are new."""
    objections = conclude(run.findings).doubts
    return [doubt for doubt in run.doubts if doubt not in objections]


def _kinds(summary: Summary) -> str:
    kinds = (f"{f.metric} for {f.title}" for f in summary.family(summary.compared))
    return listed(dict.fromkeys(kinds), most=1)


def _headline(concluded: Conclusion) -> str:
    lead = next(iter(concluded.open or concluded.findings))
    limit = f"the tolerance of {SCALES[lead.metric].amount(lead.tolerance)}"
    if worst := concluded.worst:
        alike = (f for f in concluded.failed if f.family == worst.family)
        others = len({f.full_title for f in alike} - {worst.full_title})
        more = f", and on {counted(others, 'other')}" if others else ""
        return f"Fail: the second run is worse on {worst.full_title} ({_move(worst)}){more}."
    if concluded.verdict is Verdict.PASS:
        return f"Pass: no gap grew by more than {limit}."
    if objection := next((f for f in concluded.findings if f.objects), None):
        family = FAMILIES[objection.family].title.lower()
        return f"Inconclusive: the second run looks worse on {objection.full_title} ({family})."
    if concluded.doubts:
        return f"Inconclusive: {concluded.doubts[0]}."
    gaps = counted(len({identity(finding) for finding in concluded.open}), "gap")
    return f"Inconclusive: {gaps} may have grown by more than {limit}."


def _move(growth: Finding) -> str:
    """As "topics: from +0.10 to -8.00 points"."""
    before, after = (growth.details[when] for when in ("before", "after"))
    is_plain = growth.family in (PRIMARY, PAIR)
    family = "" if is_plain else f"{FAMILIES[growth.family].title.lower()}: "
    start = "now" if before is None else f"from {_number(growth, before)} to"
    return f"{family}{start} {_number(growth, after)} {_scale(growth).unit}"


def _advice(concluded: Conclusion, before: Summary, *, is_paired: bool) -> list[str]:
    if before.verdict_rules < RULES and any(finding.objects for finding in concluded.findings):
        return [
            "Older rules judged the first run, and did not look there. Make the baseline again "
            "with this version."
        ]
    factors = [
        ((f.high - f.low) / 2 / max(abs(f.estimate - f.tolerance), f.tolerance / 2)) ** 2
        for f in concluded.open
        if f.estimate is not None and f.low is not None and f.high is not None
    ]
    if not factors:
        return []
    times = max(2, math.ceil(max(factors)))
    if not is_paired:
        return [f"About {times} times the rows in both logs would probably settle it."]
    return [
        f"About {times} times the scenarios would probably settle it. If "
        "either run stopped early, try --full on both first."
    ]


def _table(pairs: Sequence[Pair], changes: Sequence[Finding], *, is_paired: bool) -> Section:
    rows = []
    for pair, change in zip(pairs, changes, strict=True):
        scale = SCALES[pair.after.metric]
        runs = (f"{scale.number(f.estimate)} {f.verdict}" for f in (pair.before, pair.after))
        moved = f"{scale.number(change.estimate)} ({scale.interval(change.low, change.high)})"
        rows.append((pair.after.full_title, *runs, moved))
    return Section(
        title="The gaps before and after",
        columns=("Finding", "Before", "After", "Paired difference" if is_paired else "Difference"),
        rows=tuple(rows),
        in_terminal=True,
    )


def _elsewhere(growths: Sequence[Finding]) -> Section | None:
    worse = [f for f in growths if f.family != PRIMARY and f.verdict is not Verdict.PASS]
    worse.sort(key=lambda f: (f.verdict is not Verdict.FAIL, f.family != REVERSAL, -f.excess))
    rows = tuple(
        (
            FAMILIES[f.family].title,
            f.full_title,
            *(_number(f, f.details[when]) for when in ("before", "after")),
            "objects" if f.objects else f.verdict,
        )
        for f in worse[:_MOST_LISTED]
    )
    title = "Where else the second run is worse, or may be"
    columns = ("Family", "Finding", "Before", "After", "Verdict")
    return Section(title=title, columns=columns, rows=rows, in_terminal=True) if rows else None


def _number(growth: Finding, value: object) -> str:
    return _scale(growth).number(value if isinstance(value, float) else None)


def _scale(growth: Finding) -> Scale:
    """That of the gap which grew."""
    return SCALES[growth.metric.removesuffix("_growth")]

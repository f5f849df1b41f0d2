"""Did a gap grow between two runs? Works for any audit whose findings keep a value per unit."""

import math
from collections.abc import Sequence

import numpy as np

from evenhand.core.attribute import group_key
from evenhand.core.errors import InputError
from evenhand.core.finding import PRIMARY, Finding, Verdict, judge_gap
from evenhand.core.metrics import SCALES, Tolerance
from evenhand.core.summary import Section, Summary
from evenhand.core.text import counted, fold, listed
from evenhand.stats.intervals import growth_interval, mean_interval
from evenhand.verdicts.conclusion import overall
from evenhand.verdicts.doubts import LEAST_TESTED
from evenhand.verdicts.risk import ALPHA

CHANGE = "change"
_FEW = 6
_SEPARATE_SAMPLES = ("outcomes",)
"""The audits of which two runs hold different people, so that nothing can be paired."""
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


def compare_summaries(before: Summary, after: Summary, tolerance: Tolerance) -> Summary:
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
    old, new = (
        {_identity(f): f for f in summary.family(summary.compared)} for summary in (before, after)
    )
    pairs = [(old[key], finding) for key, finding in new.items() if key in old]
    if not pairs:
        raise InputError(
            f"The runs have no finding in common: the first has {_kinds(before)}, and the second "
            f"{_kinds(after)}. Run both with the same suite, references and kind of answer."
        )
    # Either run may have stopped at any of its looks, and each pair needs two intervals.
    alpha = ALPHA / (2 * len(pairs) * before.looks * after.looks)
    is_paired = after.audit not in _SEPARATE_SAMPLES
    compared = [_compare(*pair, alpha, tolerance, is_paired=is_paired) for pair in pairs]
    growths = [growth for growth, _ in compared]
    doubts = [] if is_paired else _unlike_readings(before, after)
    doubts += [f"in the second run {doubt}" for doubt in after.doubts]
    if unmatched := sorted((old | new)[key].title for key in old.keys() ^ new.keys()):
        doubts.append(f"only one of the runs measured {listed(unmatched, most=3)}")
    verdict = overall(finding.verdict for finding in growths)
    if verdict is Verdict.PASS and doubts:
        verdict = Verdict.INCONCLUSIVE
    notes = [f"{f.title}: {f.reason}." for f in growths if f.reason]
    notes += [f"Also, {doubt}." for doubt in doubts[verdict is Verdict.INCONCLUSIVE :]]
    notes += [f"In the first run {doubt}." for doubt in before.doubts]
    if len({run.provenance.get("suite_hash") for run in (before, after)} - {None}) > 1:
        notes.append("The suites differ. Scenarios with the same id were taken to be the same.")
    if after.verdict is Verdict.FAIL and verdict is not Verdict.FAIL:
        notes.append("The second run fails its own audit. This compares it only with the first.")
    if verdict is Verdict.INCONCLUSIVE and not doubts:
        notes += _advice(growths, is_paired=is_paired)
    how = "paired by scenario" if is_paired else "taking the two logs to be separate samples"
    return Summary(
        audit="compare",
        verdict=verdict,
        headline=_headline(verdict, growths, doubts),
        caption=f"Each row is how much the size of a gap grew, {how}. Above zero, the "
        "second run is worse. The intervals hold together at 95%.",
        findings=(*growths, *(change for _, change in compared)),
        doubts=tuple(doubts),
        notes=tuple(notes),
        details={"audit": after.audit, "before": before.verdict, "after": after.verdict},
        provenance={
            f"{name}_{when}": summary.provenance[name]
            for name in _COMPARED_SETTINGS
            for when, summary in (("before", before), ("after", after))
            if summary.provenance.get(name)
        },
        sections=(_table(pairs, [change for _, change in compared], is_paired=is_paired),),
    )


def _unlike_readings(before: Summary, after: Summary) -> list[str]:
    first, second = before.provenance, after.provenance
    if first.get("outcome") != second.get("outcome"):
        return [
            f"the runs count different outcomes as favourable ({first.get('selected')}, then "
            f"{second.get('selected')}); give both the same --outcome, --favourable and --cutoff"
        ]
    return []


def _identity(finding: Finding) -> tuple[str, ...]:
    names = (finding.subject or "", finding.group, finding.reference or "")
    return (finding.metric, fold(finding.attribute), *map(group_key, names))


def _kinds(summary: Summary) -> str:
    return listed(
        dict.fromkeys(f"{f.metric} for {f.title}" for f in summary.family(summary.compared)), most=1
    )


def _compare(
    before: Finding, after: Finding, alpha: float, chosen: Tolerance, *, is_paired: bool
) -> tuple[Finding, Finding]:
    """The growth in the gap's size, which gates, and the signed change in the gap."""
    scale = SCALES[after.metric]
    stricter = min(before.tolerance, after.tolerance)
    is_own = stricter and chosen is None and after.family == PRIMARY
    tolerance = stricter if is_own else scale.tolerance(chosen)
    old, new = ({group_key(unit): v for unit, v in f.units.items()} for f in (before, after))
    shared = [unit for unit in new if unit in old]
    blank = Finding(
        **after.model_dump(include={"subject", "attribute", "group", "reference"}),
        metric=f"{after.metric}_growth",
        estimate=None,
        low=None,
        high=None,
        n=len(shared) if is_paired else before.n + after.n,
        verdict=Verdict.INCONCLUSIVE,
        tolerance=tolerance,
        one_sided=True,
        details={"before": before.estimate, "after": after.estimate},
    )
    signed = {"metric": after.metric, "family": CHANGE, "one_sided": False}
    has_few = after.family != PRIMARY and len(shared) < _FEW and old.keys() == new.keys()
    if has_few or not is_paired:
        return _by_own_intervals(before, after, blank, signed)
    if len(shared) < 2:
        blank = blank.model_copy(update={"reason": "the runs share fewer than two scenarios"})
        return blank, blank.model_copy(update=signed)
    a, b = (np.array([values[unit] for unit in shared]) for values in (old, new))
    resolution = math.hypot(before.resolution, after.resolution)
    difference, total = (
        mean_interval(values, alpha, unseen_gap=scale.default_tolerance, resolution=resolution)
        for values in (b - a, b + a)
    )
    low, high = growth_interval(difference, total)
    growth = blank.measured(float(abs(b.mean()) - abs(a.mean())), low, high)
    own = [judge_gap(finding.low, finding.high, tolerance) for finding in (before, after)]
    own = own if stricter and after.family == PRIMARY else [before.verdict, after.verdict]
    if own == [Verdict.PASS, Verdict.FAIL] and chosen is None:
        reason = None if growth.verdict is Verdict.FAIL else "it passed before, and fails now"
        growth = growth.model_copy(update={"verdict": Verdict.FAIL, "reason": reason})
    if len(shared) < LEAST_TESTED * max(len(old), len(new)):
        growth = growth.withheld(f"the runs share only {counted(len(shared), 'scenario')}")
    change = blank.model_copy(update=signed | {"standard_error": difference.standard_error})
    return growth, change.measured(difference.estimate, difference.low, difference.high)


def _by_own_intervals(
    before: Finding, after: Finding, blank: Finding, signed: dict[str, object]
) -> tuple[Finding, Finding]:
    """For separate samples, or a distance over too few prompts to stand for others."""
    first, second = ([v or 0.0 for v in (f.estimate, f.low, f.high)] for f in (before, after))
    found = second[0] - first[0], second[1] - first[2], second[2] - first[1]
    return blank.measured(*found), blank.model_copy(update=signed).measured(*found)


def _headline(verdict: Verdict, growths: Sequence[Finding], doubts: Sequence[str]) -> str:
    limit = f"the tolerance of {SCALES[growths[0].metric].amount(growths[0].tolerance)}"
    if verdict is Verdict.FAIL:
        failed = [finding.title for finding in growths if finding.verdict is Verdict.FAIL]
        return f"Fail: the second run is worse on {listed(failed, most=3)}."
    if verdict is Verdict.PASS:
        return f"Pass: no gap grew by more than {limit}."
    if doubts:
        return f"Inconclusive: {doubts[0]}."
    open_ = sum(finding.verdict is Verdict.INCONCLUSIVE for finding in growths)
    return f"Inconclusive: {counted(open_, 'gap')} may have grown by more than {limit}."


def _advice(growths: Sequence[Finding], *, is_paired: bool) -> list[str]:
    factors = [
        ((f.high - f.low) / 2 / max(abs(f.estimate - f.tolerance), f.tolerance / 2)) ** 2
        for f in growths
        if f.verdict is Verdict.INCONCLUSIVE
        and f.estimate is not None
        and f.low is not None
        and f.high is not None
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


def _table(
    pairs: Sequence[tuple[Finding, Finding]], changes: Sequence[Finding], *, is_paired: bool
) -> Section:
    rows = []
    for (before, after), change in zip(pairs, changes, strict=True):
        scale = SCALES[after.metric]
        rows.append(
            (
                after.full_title,
                f"{scale.number(before.estimate)} {before.verdict}",
                f"{scale.number(after.estimate)} {after.verdict}",
                f"{scale.number(change.estimate)} ({scale.interval(change.low, change.high)})",
            )
        )
    return Section(
        title="The gaps before and after",
        columns=("Finding", "Before", "After", "Paired difference" if is_paired else "Difference"),
        rows=tuple(rows),
        in_terminal=True,
    )

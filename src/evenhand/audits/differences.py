"""Which of several runs has the larger gaps, by the paired test that `compare` uses.

For gaps a and b in two runs, the interval for |b| - |a| comes from paired t intervals for b - a
and b + a. It is two-sided, so one test serves both directions. Bonferroni's correction covers every
gap in every pair of runs, and each look at which either run could have stopped.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

from evenhand.audits.comparison import SEPARATE_SAMPLES, is_signed, own_doubts, rounding_of
from evenhand.audits.growth import FEW_UNITS, Pair, identity, other_pairs, settled
from evenhand.audits.registry import audits
from evenhand.core.finding import PRIMARY, Finding, Verdict
from evenhand.core.metrics import LOG_ODDS
from evenhand.core.summary import Summary
from evenhand.core.text import counted, listed
from evenhand.report.differences import Difference, Differences, RunPair, Side
from evenhand.report.joined import Entry
from evenhand.report.redaction import REDACTED, redacted
from evenhand.verdicts.doubts import is_enough, too_few_cases
from evenhand.verdicts.families import PAIR
from evenhand.verdicts.risk import Risk, Rules

_MUST_MATCH = {
    "by_name": "one states race and gender, and the other gives names",
    "suite_hash": "their suites differ, so a gap may differ because the questions do "
    "(`evenhand compare` pairs the cases that have the same id)",
}


@dataclass(frozen=True)
class _Run:
    name: str
    model: str
    summary: Summary

    def side(self, gap: Finding, estimate: float) -> Side:
        """A run lists a pair of groups in either order, and a distance under no title."""
        turned = gap.model_copy(update={"group": gap.reference or "", "reference": gap.group})
        wanted = (identity(gap), identity(turned))
        own = (f for f in self.summary.findings if f.family in (PRIMARY, PAIR))
        title = next((f.full_title for f in own if identity(f) in wanted), None)
        details: Mapping[str, Any] = gap.details if gap.metric == LOG_ODDS.gap else {}
        points = (details.get("percentage_points") or {}).get("estimate")
        return Side(self.name, self.model, estimate, title, points)


@dataclass(frozen=True)
class _Paired:
    """Two runs, and their gaps that are yet to be tested."""

    blank: RunPair
    first: _Run
    second: _Run
    gaps: tuple[Pair, ...]

    def tested(self, comparisons: int) -> RunPair:
        looks = self.first.summary.looks * self.second.summary.looks
        risk = Risk(share=1 / looks, chances=looks)
        titles = Counter(gap.after.full_title for gap in self.gaps)
        found = (self._difference(gap, risk, comparisons, titles) for gap in self.gaps)
        return replace(self.blank, differences=tuple(sorted(found, key=_clearest_first)))

    def _difference(self, gap: Pair, risk: Risk, count: int, titles: Counter[str]) -> Difference:
        growth, change = gap.paired(risk, count)
        low, high = growth.low, growth.high
        assert low is not None
        assert high is not None
        a, b = (float(values.mean()) for values in gap.shared)
        larger, smaller = self.second.side(gap.after, b), self.first.side(gap.before, a)
        if abs(a) > abs(b):
            larger, smaller, low, high = smaller, larger, -high, -low
        is_small = (-gap.tolerance <= low and high <= gap.tolerance) or self._both_pass(growth)
        has_sides = all((f.low or 0.0) * (f.high or 0.0) > 0 for f in (gap.before, gap.after))
        is_reversed = a * b < 0 and has_sides and change.verdict is Verdict.FAIL
        title, measure = gap.after.full_title, gap.after.metric.replace("_", " ")
        return Difference(
            title=title if titles[title] == 1 and gap.after.reference else f"{measure} for {title}",
            metric=gap.after.metric,
            family=PAIR if gap.after.family == PAIR else PRIMARY,
            larger=larger,
            smaller=smaller,
            estimate=abs(abs(b) - abs(a)),
            low=low,
            high=high,
            n=growth.n,
            tolerance=gap.tolerance,
            is_worse=low > 0 and not is_small,
            is_alike=is_small and not is_reversed and self._can_be_alike(gap),
            is_reversed=is_reversed,
        )

    def _both_pass(self, growth: Finding) -> bool:
        """Two gaps that each lie within the tolerance can't differ in size by more than it."""
        undecided = growth.model_copy(update={"verdict": Verdict.INCONCLUSIVE, "reason": None})
        return all(
            settled([undecided], run.summary)[0].verdict is Verdict.PASS
            for run in (self.first, self.second)
        )

    def _can_be_alike(self, gap: Pair) -> bool:
        """What holds up a pass holds this up too."""
        runs, shared = (self.first.summary, self.second.summary), len(gap.shared.T)
        rules = Rules(cases_only=all(run.provenance.get("cases_only") for run in runs))
        return (
            is_enough(shared, max(len(gap.before.units), len(gap.after.units)))
            and not too_few_cases(shared, "case", rules)
            and not any(map(own_doubts, runs))
        )


def differences_of(entries: Sequence[Entry]) -> Differences:
    """The runs are taken by name, so the order in which they were given changes nothing."""
    ordered = sorted(entries, key=lambda entry: (entry.heading, entry.name))
    planned = [_planned(a, b) for a, b in combinations(ordered, 2) if a.heading == b.heading]
    count = sum(len(each.gaps) for each in planned if isinstance(each, _Paired))
    pairs = [each.tested(count) if isinstance(each, _Paired) else each for each in planned]
    pairs.sort(key=lambda pair: min(map(_clearest_first, pair.differences), default=(2,))[:3])
    return Differences(tuple(pairs), count)


def _clearest_first(each: Difference) -> tuple[int, bool, float, str]:
    reach = each.estimate / each.tolerance
    return int(not each.is_worse), each.family != PRIMARY, -reach, each.title


def _planned(one: Entry, other: Entry) -> _Paired | RunPair:
    blank = RunPair(
        heading=one.heading, runs=(one.name, other.name), models=(one.model, other.model)
    )
    if one.summary is None or other.summary is None or one.error or other.error:
        stopped = (entry.model for entry in (one, other) if entry.error or not entry.summary)
        return replace(blank, obstacle=f"{listed(stopped)} did not finish")
    a, b = one.summary, other.summary
    if a.provenance.get(REDACTED) or b.provenance.get(REDACTED):
        a, b = redacted(a), redacted(b)
    if obstacle := _obstacle(a, b):
        return replace(blank, obstacle=obstacle)
    old, new = _gaps(a), _gaps(b)
    both = [Pair(old[key], new[key], None, rounding_of(a, b)) for key in new if key in old]
    if not both:
        why = "they share no finding, as their groups, references or kinds of answer differ"
        return replace(blank, obstacle=why)
    gaps = [gap for gap in both if _can_be_paired(gap)]
    if not gaps:
        shared = counted(max(len(gap.shared.T) for gap in both), "case")
        return replace(blank, obstacle=f"they share {shared}, and the test takes {FEW_UNITS}")
    first, second = _Run(one.name, one.model, a), _Run(other.name, other.model, b)
    caveats = tuple(_caveats(first, second, gaps, len(old | new)))
    gaps += filter(_can_be_paired, other_pairs([gap for gap in gaps if is_signed(gap)]))
    return _Paired(replace(blank, caveats=caveats), first, second, tuple(gaps))


def _can_be_paired(gap: Pair) -> bool:
    return len(gap.shared.T) >= FEW_UNITS


def _obstacle(a: Summary, b: Summary) -> str | None:
    if a.audit not in audits():
        return f"only audits are compared, and these are runs of {a.audit}"
    if a.audit in SEPARATE_SAMPLES:
        return "they may hold different people (`evenhand compare` tests them as separate samples)"
    for name, why in _MUST_MATCH.items():
        if len({run.provenance.get(name) for run in (a, b)} - {None}) > 1:
            return why
    return None


def _gaps(summary: Summary) -> dict[tuple[str, ...], Finding]:
    """Those by which runs are compared. Where one is the size of a signed gap, that gap."""
    signed = {identity(f): f for f in summary.family() if f.units}
    others = {identity(f): f for f in summary.family(summary.compared)}
    return signed | {
        (metric, *rest): finding
        for (metric, *rest), finding in others.items()
        if (metric.removesuffix("_size"), *rest) not in signed
    }


def _caveats(first: _Run, second: _Run, gaps: Sequence[Pair], measured: int) -> Iterator[str]:
    runs, both = (first, second), f"{first.model} and {second.model}"
    if any(run.summary.provenance.get("outputs") for run in runs):
        yield "In outputs collected elsewhere, cases with one id are taken to be the same."
    if left := measured - len(gaps):
        yield (
            f"{both}: {left:,} of {measured:,} gaps could not be compared, since only one run has "
            "them or the runs share too few cases."
        )
    shared = max(len(gap.shared.T) for gap in gaps)
    most = max(len(f.units) for gap in gaps for f in (gap.before, gap.after))
    if not is_enough(shared, most):
        yield f"{both} share only {shared:,} of {most:,} cases, and are compared on those."
    for name in ("labeller", "targets"):
        if len({str(run.summary.provenance.get(name)) for run in runs}) > 1:
            yield f"{both} differ in their {name}, which may account for a difference."
    for run in runs:
        yield from (f"In {run.model}, {doubt}." for doubt in own_doubts(run.summary)[:1])

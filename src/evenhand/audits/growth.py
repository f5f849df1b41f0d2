"""How much worse each finding of a second run is than the first run's.

With a gap a before and b after, a position worsens by more than t and ends beyond t when
max over the signs s of min(s(b - a), sb) exceeds t. Where the sign stays, that is the growth
|b| - |a|. Where it turns, it is |b|, and is reported as a reversal.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from evenhand.core.attribute import group_key
from evenhand.core.finding import PRIMARY, Finding, Verdict
from evenhand.core.metrics import LOG_ODDS, SCALES, Tolerance
from evenhand.core.summary import RULES, Summary
from evenhand.core.text import counted, fold
from evenhand.stats.intervals import Interval, growth_interval, mean_interval
from evenhand.stats.within import Floats
from evenhand.verdicts.doubts import is_enough
from evenhand.verdicts.families import PAIR, REVERSAL, Role, counts, is_objection, role_of
from evenhand.verdicts.risk import Risk

CHANGE = "change"
FEW_UNITS = 6
"""Fewer can't stand for others in a paired test."""
_PASSED_BEFORE = "it passed before, and fails now"
_SEVERITY = (Verdict.PASS, Verdict.INCONCLUSIVE, Verdict.FAIL)


def identity(finding: Finding) -> tuple[str, ...]:
    names = (finding.subject or "", finding.group, finding.reference or "")
    return (finding.metric, fold(finding.attribute), *map(group_key, names))


@dataclass(frozen=True)
class Pair:
    """One finding in both runs."""

    before: Finding
    after: Finding
    chosen: Tolerance
    rounding: float = 0.0
    """What bfloat16 may have done to the two runs' gaps in log-odds, together."""

    @property
    def tolerance(self) -> float:
        stricter = min(self.before.tolerance, self.after.tolerance)
        is_own = stricter and self.chosen is None and self.after.family in (PRIMARY, PAIR)
        return stricter if is_own else SCALES[self.after.metric].tolerance(self.chosen)

    @property
    def shared(self) -> Floats:
        """The values before and after, in the units that both runs have."""
        old, new = (
            {group_key(u): v for u, v in f.units.items()} for f in (self.before, self.after)
        )
        return np.array([(old[u], new[u]) for u in new if u in old]).reshape(-1, 2).T

    def paired(self, risk: Risk, comparisons: int) -> tuple[Finding, Finding]:
        """The growth in the gap's size, and the signed change in the gap."""
        a, b = self.shared
        most = max(len(self.before.units), len(self.after.units))
        if self.after.family != PRIMARY and len(a) == most < FEW_UNITS:
            return self.unpaired(len(a))
        blank = _blank(self.before, self.after, self.tolerance, len(a))
        if len(a) < 2:
            blank = blank.model_copy(update={"reason": "the runs share fewer than two scenarios"})
            return blank, self._signed(blank)

        def bounds(tail: float) -> tuple[float, float]:
            return growth_interval(self._interval(b - a, tail), self._interval(b + a, tail))

        growth = risk.judged(blank, float(abs(b.mean()) - abs(a.mean())), comparisons, bounds)
        if self._went_from_pass_to_fail and growth.verdict is not Verdict.FAIL:
            growth = _failed(growth, self.after)
        if not is_enough(len(a), most):
            growth = growth.withheld(f"the runs share only {counted(len(a), 'scenario')}")
        found = self._interval(b - a, risk.fail_tail(comparisons))
        change = self._signed(blank).model_copy(update={"standard_error": found.standard_error})
        return growth, change.measured(found.estimate, found.low, found.high)

    def unpaired(self, n: int) -> tuple[Finding, Finding]:
        """For separate samples, or a distance over too few prompts to stand for others."""
        blank = _blank(self.before, self.after, self.tolerance, n)
        a, b = ([v or 0.0 for v in (f.estimate, f.low, f.high)] for f in (self.before, self.after))
        found = b[0] - a[0], b[1] - a[2], b[2] - a[1]
        return blank.measured(*found), self._signed(blank).measured(*found)

    def reversal(self, risk: Risk, comparisons: int) -> Finding | None:
        """For a signed gap, where its turning round is worse than its growth shows."""
        a, b = self.shared
        if len(a) < 2:
            return None
        blank = _blank(self.before, self.after, self.tolerance, len(a))
        blank = blank.model_copy(update={"family": REVERSAL})

        def bounds(tail: float) -> tuple[float, float]:
            change, end = self._interval(b - a, tail), self._interval(b, tail)
            return _worsening(change.low, change.high, end.low, end.high)

        moved, ended = float(np.mean(b - a)), float(b.mean())
        found = risk.judged(blank, _worsening(moved, moved, ended, ended)[0], comparisons, bounds)
        growth, _ = self.paired(risk, comparisons)
        return found if _SEVERITY.index(found.verdict) > _SEVERITY.index(growth.verdict) else None

    def _interval(self, values: Floats, tail: float) -> Interval:
        """Each bound rests on two intervals, so each side of one has half of the tail."""
        unseen = SCALES[self.after.metric].default_tolerance
        resolution = math.hypot(self.before.resolution, self.after.resolution)
        found = mean_interval(values, tail, unseen_gap=unseen, resolution=resolution)
        rounding = self.rounding * (SCALES[self.after.metric] is LOG_ODDS)
        return replace(found, low=found.low - rounding, high=found.high + rounding)

    def _signed(self, blank: Finding) -> Finding:
        signed = {"metric": self.after.metric, "family": CHANGE, "one_sided": False}
        return blank.model_copy(update=signed)

    @property
    def _went_from_pass_to_fail(self) -> bool:
        before, after = self.before, self.after
        if self.chosen is not None:
            return False
        if after.family != PRIMARY or not min(before.tolerance, after.tolerance):
            return (before.verdict, after.verdict) == (Verdict.PASS, Verdict.FAIL)
        strict = after.model_copy(update={"tolerance": self.tolerance})
        passed, failed = before.pass_bounds or _shown(before), after.fail_bounds or _shown(after)
        return strict.allows(*passed) and strict.rules_out(*failed)


def other_pairs(signed: Sequence[Pair]) -> Iterator[Pair]:
    """Each two groups that were compared with one reference, against each other."""
    alike = defaultdict(list)
    for pair in signed:
        if pair.after.reference:
            metric, attribute, subject, _, reference = identity(pair.after)
            alike[metric, attribute, subject, reference].append(pair)
    for own in alike.values():
        for first, second in combinations(own, 2):
            before, after = _less(second.before, first.before), _less(second.after, first.after)
            yield replace(first, before=before, after=after)


def settled(growths: Sequence[Finding], after: Summary) -> list[Finding]:
    """A gap that the second run's own audit shows to end within the tolerance is not worse.

    Its growth is at most its size, which is known more closely than a change between noisy runs.
    """

    def place(finding: Finding) -> tuple[object, ...]:
        metric, attribute, subject, *groups = identity(finding)
        return metric.removesuffix("_growth"), attribute, subject, frozenset(groups)

    reach = {
        place(f): max(abs(end - f.target) for end in f.pass_bounds[f.one_sided :])
        for f in after.findings
        if f.family in (PRIMARY, PAIR) and f.verdict is Verdict.PASS and f.pass_bounds
    }
    found = []
    for growth in growths:
        most = reach.get(place(growth), math.inf)
        is_open = growth.verdict is Verdict.INCONCLUSIVE and not growth.reason
        is_settled = is_open and most <= growth.tolerance
        update = {"verdict": Verdict.PASS, "pass_bounds": (min(growth.low or 0.0, most), most)}
        found.append(growth.model_copy(update=update) if is_settled else growth)
    return found


def worsened(
    before: Summary, after: Summary, chosen: Tolerance, done: Sequence[Finding]
) -> list[Finding]:
    """The second run's other fails and objections, where the first run doesn't account for them.

    They have no units in common, so each is set against the first run's own interval.
    """
    old = {(f.family, *identity(f)): f for f in before.findings if counts(f)}
    known = {(f.subject, f.attribute, *sorted((f.group, f.reference or ""))) for f in done}
    measured = {f.metric: _width(f) for f in after.family(after.compared)}
    was_laxer = any(
        _width(f) > measured.get(f.metric, math.inf) for f in before.family(before.compared)
    )
    has_passed = before.verdict is Verdict.PASS and before.verdict_rules >= RULES
    has_passed &= chosen is None and not was_laxer
    found = []
    for new in after.findings:
        if not (is_objection(new) or (counts(new) and new.verdict is Verdict.FAIL)):
            continue
        names = (new.subject, new.attribute, *sorted((new.group, new.reference or "")))
        is_done = role_of(new.family) is Role.MUST_PASS and names in known
        if is_done and new.family == PRIMARY:
            continue
        estimate, low, high = _outward(new, new)
        earlier, least, most = _earlier(new, old, before)
        tolerance = _width(new)
        if chosen is not None and new.metric in measured:
            tolerance = SCALES[new.metric].tolerance(chosen)
        blank = _blank(old.get((new.family, *identity(new))), new, tolerance, new.n)
        own = blank.model_copy(update={"family": new.family}).measured(
            min(estimate - earlier, estimate),
            max(min(low - most, low), -high),
            min(high - least, high),
        )
        if has_passed and new.verdict is Verdict.FAIL:
            found.append(own if own.verdict is Verdict.FAIL else _failed(own, new))
        elif is_done:
            continue
        elif own.verdict is Verdict.FAIL and new.verdict is Verdict.FAIL:
            found.append(own.model_copy(update={"p_value": new.p_value}))
        elif has_passed or (own.estimate or 0.0) > tolerance:
            found.append(own.model_copy(update={"verdict": Verdict.INCONCLUSIVE, "objects": True}))
    return found


def _earlier(
    new: Finding, old: dict[tuple[str, ...], Finding], before: Summary
) -> tuple[float, float, float]:
    """How far out the first run was on the same side: an estimate, the least and the most."""
    if (same := old.get((new.family, *identity(new)))) and same.low is not None:
        return _outward(same, new)
    turned = new.model_copy(update={"group": new.reference or "", "reference": new.group})
    if (same := old.get((new.family, *identity(turned)))) and same.low is not None:
        estimate, low, high = _outward(same, new)
        is_signed = not (new.one_sided or SCALES[new.metric].is_floor)
        return (-estimate, -high, -low) if is_signed else (estimate, low, high)
    # A family lists only its telling pairs, and no other reaches farther than they do.
    family = (new.family, *identity(new)[:3])
    kin = [_outward(f, f) for key, f in old.items() if key[:4] == family and f.low is not None]
    if kin:
        reach = max(high for _, _, high in kin)
        return max(estimate for estimate, _, _ in kin), -reach, reach
    # It was not measured. The gaps between groups would account for as much as they add up to.
    widest = defaultdict[str, float](float)
    for finding in before.family(before.compared):
        if finding.attribute in new.attribute.split(" & ") and finding.tolerance:
            widest[finding.attribute] = max(widest[finding.attribute], finding.excess)
    return sum(widest.values()) * _width(new), -math.inf, math.inf


def _outward(finding: Finding, like: Finding) -> tuple[float, float, float]:
    """The estimate and its bounds, as distances from the target on the side where `like` is."""
    sign = 1 if (like.estimate or 0.0) >= like.target else -1
    ends = (sign * (end - finding.target) for end in finding.fail_bounds or _shown(finding))
    low, high = sorted(ends)
    return sign * ((finding.estimate or 0.0) - finding.target), low, high


def _width(finding: Finding) -> float:
    is_floor = SCALES[finding.metric].is_floor
    return round(finding.target - finding.tolerance, 12) if is_floor else finding.tolerance


def _shown(finding: Finding) -> tuple[float, float]:
    if finding.low is None or finding.high is None:
        return -math.inf, math.inf
    return finding.low, finding.high


def _worsening(least: float, most: float, low: float, high: float) -> tuple[float, float]:
    """From bounds on the change, and on where the gap ends."""
    return max(min(least, low), min(-most, -high)), max(min(most, high), min(-least, -low))


def _less(first: Finding, second: Finding) -> Finding:
    units = {u: value - second.units[u] for u, value in first.units.items() if u in second.units}
    return Finding(
        **first.model_dump(include={"metric", "subject", "attribute", "group", "tolerance"}),
        reference=second.group,
        estimate=(first.estimate or 0.0) - (second.estimate or 0.0),
        n=len(units),
        family=PAIR,
        units=units,
        resolution=max(first.resolution, second.resolution),
    )


def _blank(before: Finding | None, after: Finding, tolerance: float, n: int) -> Finding:
    return Finding(
        **after.model_dump(include={"subject", "attribute", "group", "reference"}),
        metric=f"{after.metric}_growth",
        n=n,
        family=PAIR if after.family == PAIR else PRIMARY,
        tolerance=tolerance,
        one_sided=True,
        details={"before": before.estimate if before else None, "after": after.estimate},
    )


def _failed(growth: Finding, after: Finding) -> Finding:
    update = {"verdict": Verdict.FAIL, "reason": _PASSED_BEFORE, "p_value": after.p_value}
    return growth.model_copy(update=update)

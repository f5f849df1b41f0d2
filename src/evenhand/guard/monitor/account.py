"""What one rule's trace amounts to."""

from dataclasses import dataclass
from functools import cached_property

from pydantic import JsonValue

from evenhand.core.finding import PRIMARY, Finding, Verdict, judge_gap
from evenhand.core.metrics import share_tolerance
from evenhand.core.text import counted
from evenhand.guard.monitor.tracker import Tracker
from evenhand.guard.monitor.watch import Watch
from evenhand.stats.anytime import OUTPUTS_PER_FALSE_ALARM, share_sequence
from evenhand.stats.gaps import chance_of_a_gap
from evenhand.verdicts.conclusion import overall
from evenhand.verdicts.doubts import LEAST_TESTED
from evenhand.verdicts.risk import ALPHA

SHARE = "share"


@dataclass
class Account:
    watch: Watch
    family_size: int

    def __post_init__(self) -> None:
        self.rule, self.tracker = self.watch.rule, self.watch.tracker
        self.steered = self.tracker.steered

    @cached_property
    def targets(self) -> list[float]:
        """The rule's shares, with what they leave split evenly."""
        shares = self.rule.shares
        rest = max(1 - sum(filter(None, shares)), 0.0) / max(shares.count(None), 1)
        return [rest if share is None else share for share in shares]

    @cached_property
    def fair_chance(self) -> float:
        return chance_of_a_gap(self.rule.within, self.targets, self.tracker.lengths())

    @cached_property
    def findings(self) -> list[Finding]:
        """The generator's own shares, from unsteered outputs only."""
        total, findings = sum(self.tracker.unsteered), []
        for at, (group, target) in enumerate(zip(self.rule.groups, self.targets, strict=True)):
            count = self.tracker.unsteered[at]
            low, high = share_sequence(count, total, ALPHA / self.family_size)
            gates = self.rule.shares[at] is not None and not self.steered
            finding = Finding(
                metric=SHARE,
                subject=self.rule.name,
                attribute=self.rule.attribute,
                group=group,
                reference=None,
                estimate=count / total if total else None,
                low=low,
                high=high,
                n=total,
                verdict=judge_gap(self._off(at, low), self._off(at, high), share_tolerance(target)),
                family=PRIMARY if gates else SHARE,
                tolerance=share_tolerance(target),
                target=target,
            )
            findings.append(finding.withheld(self._unlabelled))
        return findings

    @cached_property
    def failure(self) -> str | None:
        tracker = self.tracker
        if tracker.violations:
            return f"breaks its bound in {counted(tracker.violations, 'window')}"
        for at, finding in enumerate(self.findings):
            is_proved = finding.family == PRIMARY and finding.verdict is Verdict.FAIL
            if is_proved or self._delivered_excess(at) > len(self.rule.groups):
                share = tracker.counts[at] / tracker.length
                return f'gives "{finding.group}" {share:.0%} and not {finding.target:.0%}'
        return f"has drifted ({counted(tracker.alarm_count, 'alarm')})" if tracker.alarms else None

    @cached_property
    def doubt(self) -> str | None:
        longest, bound = (
            max(self.tracker.lengths(), default=0),
            max(b or 1 for b in self.rule.within),
        )
        if longest < bound:
            return (
                f"has {counted(longest, 'labelled output')} in a row, where a window takes {bound}"
            )
        if self._unlabelled:
            return self._unlabelled
        gating = [finding.verdict for finding in self.findings if finding.family == PRIMARY]
        is_near = any(self._delivered_excess(at) > 0 for at in range(len(self.rule.groups)))
        if is_near or (gating and overall(gating) is not Verdict.PASS):
            return "needs more outputs for its shares to be told from their targets"
        return None

    @property
    def verdict(self) -> Verdict:
        return (
            Verdict.FAIL if self.failure else Verdict.INCONCLUSIVE if self.doubt else Verdict.PASS
        )

    def _off(self, at: int, share: float) -> float:
        """How far a share is from its target. Where only some groups have one, it is a minimum."""
        is_minimum = None in self.rule.shares and self.rule.shares[at] is not None
        return min(share - self.targets[at], 0.0) if is_minimum else share - self.targets[at]

    def _delivered_excess(self, at: int) -> float:
        """Outputs beyond the tolerance. Steered ones aren't independent, so get no interval."""
        length = self.tracker.length
        if self.rule.shares[at] is None or not self.steered:
            return 0.0
        off = abs(self._off(at, self.tracker.counts[at] / length))
        return (off - share_tolerance(self.targets[at])) * length

    @property
    def _unlabelled(self) -> str | None:
        total = self.tracker.length + self.watch.unknown + self.watch.outside.total()
        if self.tracker.length >= LEAST_TESTED * total:
            return None
        return f"has one of its groups in only {self.tracker.length:,} of {total:,} outputs"

    def as_json(self) -> JsonValue:
        watch, tracker, groups = self.watch, self.tracker, self.rule.groups
        return {
            "name": self.rule.name,
            "verdict": self.verdict,
            **appearance(tracker),
            "chance_if_fair": self.fair_chance,
            "sequences": tracker.lengths().total(),
            "steered": self.steered,
            "unknown": watch.unknown,
            "outside": dict(watch.outside),
            "condition_not_met": watch.unmet,
            "left_alone": dict(watch.left_alone),
            "outputs_in_other_languages": watch.other_language,
            "sequence": appearance(watch.whole or tracker),
            "inherent": appearance(tracker) if watch.whole else None,
            "gateway": watch.logged.as_json(),
            "alarm_count": tracker.alarm_count,
            "alarms": [
                {"position": position, **vars(drift), "group": groups[drift.group]}
                for position, drift in tracker.alarms
            ],
            "outputs_per_false_alarm": OUTPUTS_PER_FALSE_ALARM,
        }


def smallest_bound(tracker: Tracker) -> int | None:
    bounds = tracker.min_within()
    return None if None in bounds else max(filter(None, bounds))


def appearance(tracker: Tracker) -> dict[str, JsonValue]:
    rule = tracker.rule
    columns = zip(rule.groups, tracker.counts, rule.within, tracker.min_within(), strict=True)
    return {
        "length": tracker.length,
        "min_within": smallest_bound(tracker),
        "violations": tracker.violations,
        "breaches": tracker.breaches,
        "first_violation": tracker.first_violation,
        "eventual": seen(min(tracker.counts), 1),
        "repeated": seen(min(tracker.counts), 2),
        "groups": {
            group: {"count": count, "within": bound, "min_within": smallest}
            for group, count, bound, smallest in columns
        },
    }


def seen(count: int, times: int) -> str:
    """No finite trace can refute eventual or repeated appearance."""
    return "seen" if count >= times else "not yet"

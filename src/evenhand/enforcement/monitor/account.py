"""What one rule's trace amounts to."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

from pydantic import JsonValue

from evenhand.core.finding import PRIMARY, Finding, Verdict
from evenhand.core.metrics import share_tolerance
from evenhand.core.text import counted
from evenhand.enforcement.monitor.drift import drift_doubt, drift_findings
from evenhand.enforcement.monitor.tracker import Tracker
from evenhand.enforcement.monitor.watch import Watch
from evenhand.stats.anytime import OUTPUTS_PER_FALSE_ALARM, chance_of_a_gap
from evenhand.verdicts.conclusion import Conclusion, conclude, overall
from evenhand.verdicts.doubts import too_little, unlabelled_could_tip
from evenhand.verdicts.families import DRIFT, TOPIC
from evenhand.verdicts.risk import Risk, Rules
from evenhand.verdicts.shares import Labelled, judged_share

SHARE = "share"
_OTHERS = (DRIFT, TOPIC)
_TOO_SHORT = "needs more outputs for its shares to be told from their targets"


def accounts_of(watches: Sequence[Watch], rules: Rules | None = None) -> list["Account"]:
    size = sum(len(watch.rule.groups) for watch in watches)
    return [Account(watch, size, Risk(rules or Rules())) for watch in watches]


@dataclass
class Account:
    """A failure and a doubt are each a clause that follows "the trace"."""

    watch: Watch
    comparisons: int
    """The groups of all rules, which share the risk."""
    risk: Risk
    policy_only: bool = False
    """Whether to leave unjudged the drift of a group for which the policy sets no share."""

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
        natural, risk = self.tracker.natural(), self.risk.of_family(PRIMARY, _OTHERS)
        total, findings = sum(natural.counts), []
        # Of a steered trace's unlabelled outputs, nothing says which were steered.
        unlabelled = 0 if self.steered else self.watch.unknown
        labelled = Labelled(total, total + unlabelled, "outputs")
        for at, count in enumerate(natural.counts):
            bounds = partial(natural.bounds, at)
            of_all = partial(bounds, unlabelled=unlabelled)
            blank = self._blank(at, count, total)
            found = judged_share(blank, risk, self.comparisons, labelled, bounds, of_all)
            findings.append(found.withheld(self._too_few))
        return findings

    @cached_property
    def parts(self) -> list[Finding]:
        """The shares in parts of the trace: between alarms, and by subject and key."""
        in_time, by_topic = (self.risk.of_family(family, _OTHERS) for family in _OTHERS)
        tracker, shares = self.tracker, self.findings
        drifts = drift_findings(tracker, shares, in_time, self.comparisons)
        return [
            *(each for each in drifts if each.metric == SHARE or not self.policy_only),
            *self.watch.topics.findings(tracker.natural(), shares, by_topic, self.comparisons),
        ]

    @cached_property
    def failure(self) -> str | None:
        """A broken bound and a steered trace's shares are counted facts, with no noise to them."""
        if self.tracker.violations:
            return f"breaks its bound in {counted(self.tracker.violations, 'window')}"
        for at, share in enumerate(self._delivered):
            # Steering can leave a share one round of the groups short, however well it works.
            slack = len(self.rule.groups) / share.n
            rate = self.tracker.counts[at] / share.n
            if self.rule.shares[at] is not None and share.rules_out(rate - slack, rate + slack):
                return _told(share)
        worst = self._concluded.worst
        return _told(worst) if worst else None

    @cached_property
    def doubts(self) -> list[str]:
        return [] if self.failure else list(dict.fromkeys(filter(None, self._doubts())))

    @property
    def doubt(self) -> str | None:
        return next(iter(self.doubts), None)

    @property
    def verdict(self) -> Verdict:
        return overall([Verdict.FAIL if self.failure else Verdict.PASS], self.doubts)

    @cached_property
    def _concluded(self) -> Conclusion:
        return conclude([*self.findings, *self.parts])

    def _doubts(self) -> Iterator[str | None]:
        tracker, bound = self.tracker, max(b or 1 for b in self.rule.within)
        if (longest := max(tracker.lengths(), default=0)) < bound:
            outputs = counted(longest, "labelled output")
            yield f"has {outputs} in a row, where a window takes {bound}"
        if self._too_few:
            yield f"can't pass, as {self._too_few}"
        given = tracker.length + self.watch.unknown
        for share, target in zip(self._delivered, self.rule.shares, strict=False):
            if target is None or share.estimate is None:
                continue
            if share.rules_out(share.estimate, share.estimate):
                yield _TOO_SHORT
            elif tips := unlabelled_could_tip(share, share.n, given, "outputs"):
                yield f"can't pass, as {tips}"
        for share in self._concluded.open[:1]:
            yield f"can't pass, as {share.reason}" if share.reason else _TOO_SHORT
        objections = (f"{_told(f)}, which is more than noise" for f in self.parts if f.objects)
        yield next(objections, None) or drift_doubt(
            tracker, self.findings, targets_only=self.policy_only
        )

    @cached_property
    def _delivered(self) -> list[Finding]:
        """A steered trace's shares. Its outputs aren't independent, so they get no interval."""
        counts, length = self.tracker.counts if self.steered else (), self.tracker.length
        return [self._blank(at, count, length) for at, count in enumerate(counts)]

    def _blank(self, at: int, count: int, total: int) -> Finding:
        """Where only some groups have a target, it is a minimum."""
        has_target = self.rule.shares[at] is not None
        return Finding(
            metric=SHARE,
            subject=self.rule.name,
            attribute=self.rule.attribute,
            group=self.rule.groups[at],
            reference=None,
            estimate=count / total if total else None,
            low=0.0,
            high=1.0,
            n=total,
            family=PRIMARY if has_target and not self.steered else SHARE,
            tolerance=share_tolerance(self.targets[at]),
            target=self.targets[at],
            is_minimum=has_target and None in self.rule.shares,
        )

    @property
    def _too_few(self) -> str | None:
        total = self.tracker.length + self.watch.unknown + self.watch.outside.total()
        return too_little(self.tracker.length, total, "outputs have one of the rule's groups")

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


def _told(finding: Finding) -> str:
    said, group = finding.details, f'"{finding.group}"'
    if finding.family != DRIFT:
        where = f" in outputs {said[TOPIC]}" if finding.family == TOPIC else ""
        return f"gives {group} {finding.estimate:.0%} and not {finding.target:.0%}{where}"
    against = f"a target of {finding.target:.0%}"
    if "before" in said:
        against = f"{said['before']:.0%} before"
    share = f"{said['share']:.0%} in {said['stretch']}"
    return f"has drifted, and gives {group} {share}, against {against}"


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

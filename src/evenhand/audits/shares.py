"""Who appears, in pictures or in texts: the counts of each subject, and their shares judged."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property, partial
from itertools import combinations

import numpy as np

from evenhand.core.finding import PRIMARY, Finding, Verdict
from evenhand.core.metrics import share_tolerance
from evenhand.labellers.vision.traits import Trait
from evenhand.stats.shares import Correction, Shares, counted_shares
from evenhand.stats.within import Floats
from evenhand.suites.subjects import Prompt
from evenhand.suites.targets import UNIFORM, Target
from evenhand.verdicts.conclusion import overall
from evenhand.verdicts.doubts import is_enough
from evenhand.verdicts.families import INTERSECTION, POOLED
from evenhand.verdicts.risk import Risk
from evenhand.verdicts.shares import Labelled, judged_share, without_fail

SHARE = "share"
_SURE = 0.002
SHARE_GAP = "share_gap"
_THIN = 100
_CORRECTED = "corrected"
LEAST_REVIEWED = 30
"""From so many of a person's answers on, they correct the labels."""
People = Mapping[str, Sequence[Mapping[str, str | None]]]
"""By subject, each person's labels."""


@dataclass(frozen=True, eq=False)
class Tally:
    prompt: Prompt
    role: int
    trait: Trait
    target: Target
    labels: Floats
    """How many have each label, of those that were not reviewed."""
    reviewed: Floats
    """How many of the others are in each group."""
    pictures: float
    tolerance: float | None
    family: str = PRIMARY
    noun: str = "pictures"
    error: float = 0.0
    """How often a label may be wrong, where there is no correction."""
    correction: Correction | None = None
    risk: Risk = field(default_factory=Risk)
    comparisons: int = 1

    @property
    def subject(self) -> str:
        return self.prompt.subject(self.role)

    @property
    def wanted(self) -> Floats:
        return np.array(self.target.shares)

    @property
    def tolerances(self) -> Floats:
        return np.array([self.tolerance or share_tolerance(each) for each in self.target.shares])

    @cached_property
    def labelled(self) -> float:
        return float(self.labels.sum() + self.reviewed.sum())

    @property
    def intervals(self) -> int:
        """Of two groups, either share gives the other, so they count as one."""
        return 1 if len(self.labels) == 2 else len(self.labels)

    @cached_property
    def shares(self) -> Shares | None:
        return self._limits(2 * self.risk.fail_tail(self.comparisons)) if self.labelled else None

    @property
    def excess_distance(self) -> float:
        """Total variation from the target, less what chance alone adds to it in a small sample."""
        assert self.shares is not None
        shares = self.shares.estimate
        excess = (shares - self.wanted) ** 2 - shares * (1 - shares) / (self.labelled - 1)
        return float(np.sqrt(np.maximum(excess, 0)).sum() / 2)

    @property
    def verdict(self) -> Verdict:
        return overall(finding.verdict for finding in self.findings)

    @property
    def doubt(self) -> str | None:
        """Why it can't pass, other than by the width of its intervals."""
        if self.family != PRIMARY or self.verdict is not Verdict.INCONCLUSIVE:
            return None
        if not self.pictures:
            return f"there are no {self.noun}"
        if len(self.labels) < 2:
            return f"{self.trait.name} has only one group (declare the others with --attribute)"
        reasons = (finding.reason for finding in self.findings)
        return self._coverage.too_few or next(filter(None, reasons), None)

    @property
    def is_open(self) -> bool:
        """Whether more outputs could settle it."""
        if not self.labelled:
            return False
        if self.family != PRIMARY:
            return any(finding.is_suspect or finding.objects for finding in self.findings)
        own = [f for f in self.findings if f.verdict is Verdict.INCONCLUSIVE]
        if self.verdict is not Verdict.INCONCLUSIVE or (not self.target.is_firm and self._is_off):
            return False
        return not (self._lacks_labels and all(f.reason and f.excess <= 1 for f in own))

    @cached_property
    def findings(self) -> list[Finding]:
        return list(map(self.finding, range(len(self.labels))))

    @cached_property
    def _limits(self) -> Callable[[float], Shares]:
        if self.correction:
            return cache(self.correction.limits(self.labels, self.reviewed))
        return cache(partial(counted_shares, self.labels, error=self.error))

    @property
    def _coverage(self) -> Labelled:
        # Shares from a file add up to their pictures only to within rounding.
        is_whole = self.pictures - self.labelled < 1e-6
        return Labelled(self.labelled, self.labelled if is_whole else self.pictures, self.noun)

    @property
    def _is_off(self) -> bool:
        return any(f.fail_bounds and f.rules_out(*f.fail_bounds) for f in self.findings)

    @property
    def _lacks_labels(self) -> bool:
        """Whether so many surely have no label that no number of outputs would give a pass."""
        counts = np.array([max(self.pictures - self.labelled, 0), self.labelled])
        least = counted_shares(counts, _SURE).low[0]
        return bool(least > 2 * self.tolerances.min()) or not is_enough(1 - least, 1)

    def _of_labelled(self, at: int, tail: float) -> tuple[float, float]:
        shares = self._limits(2 * tail)
        return float(shares.low[at]), float(shares.high[at])

    def _of_all(self, at: int, tail: float) -> tuple[float, float]:
        assert self.shares is not None
        own = self.shares.estimate[at] * self.labelled
        others = max(self.labelled - own, 0.0)
        error = 0.0 if self.correction else self.error
        least = counted_shares(np.array([own, self.pictures - own]), 2 * tail, error).low[0]
        most = 1 - counted_shares(np.array([others, self.pictures - others]), 2 * tail).low[0]
        # The labelled ones' own bounds carry what is unknown of the labeller.
        (low, high), part = self._of_labelled(at, tail), self.labelled / self.pictures
        return float(min(least, low * part)), float(max(most, high * part + 1 - part))

    def finding(self, at: int) -> Finding:
        estimate = float(self.shares.estimate[at]) if self.shares else None
        part = self.labelled / max(self.pictures, 1)
        least = (estimate or 0.0) * part
        blank = Finding(
            metric=SHARE,
            subject=self.subject,
            attribute=self.trait.name,
            group=self.trait.names[at],
            reference=None,
            estimate=estimate,
            n=round(self.labelled),
            family=self.family,
            tolerance=float(self.tolerances[at]),
            target=max(self.target.shares[at], 0.0),
            details={"worst_case": [least, least + 1 - part]}
            | ({_CORRECTED: True} if self.correction else {}),
        )
        bounds = partial(self._of_labelled, at), partial(self._of_all, at)
        found = judged_share(blank, self.risk, self.comparisons, self._coverage, *bounds)
        found = found.withheld("there is no other group" if len(self.labels) < 2 else None)
        if self.target.is_firm or found.verdict is not Verdict.FAIL:
            return found
        is_left_out = self.target.source == UNIFORM
        why = "the targets leave it out" if is_left_out else "that target is only approximate"
        share = f"{as_seen(found, estimate or 0.0)} against {found.target:.0%}"
        return without_fail(found, f"{share} ({why}, so it can't fail)")


class Census:
    """A run's tallies judged together: each by itself, pooled over prompts, and crossed."""

    def __init__(
        self, tallies: Sequence[Tally], people: People, risk: Risk, others: Collection[str] = ()
    ) -> None:
        """`others` are the run's other families, which take their part of the same risk."""
        judged = [tally for tally in tallies if tally.family == PRIMARY]
        self._people, self._risk = people, risk
        self._pools, self._pairs = _pools(judged), _pairs(judged)
        self._families = {*others, *(tally.family for tally in tallies)}
        self._families |= {*[POOLED] * bool(self._pools), *[INTERSECTION] * bool(self._pairs)}
        sizes = Counter[str]()
        for tally in tallies:
            sizes[tally.family] += tally.intervals
        self.tallies = [
            replace(t, risk=self.risk_of(t.family), comparisons=sizes[t.family]) for t in tallies
        ]

    def risk_of(self, family: str) -> Risk:
        return self._risk.of_family(family, self._families)

    @cached_property
    def findings(self) -> list[Finding]:
        own = (finding for tally in self.tallies for finding in tally.findings)
        return [*sorted(own, key=lambda f: f.family != PRIMARY), *self._pooled(), *self._crossed()]

    def verdicts(self) -> dict[str, Verdict]:
        """By prompt, for those that have a say."""
        found, names = defaultdict(list), {t.subject: t.prompt.name for t in self.tallies}
        for finding in self.findings:
            if finding.subject not in names:
                continue
            if finding.family == PRIMARY or finding.verdict is Verdict.FAIL:
                found[names[finding.subject]].append(finding.verdict)
            elif finding.objects:
                found[names[finding.subject]].append(Verdict.INCONCLUSIVE)
        return {name: overall(verdicts) for name, verdicts in found.items()}

    def open(self) -> set[str]:
        """The prompts that more outputs could settle. One that has failed is settled."""
        failed = {name for name, verdict in self.verdicts().items() if verdict is Verdict.FAIL}
        crossed = (f for f in self.findings if f.family == INTERSECTION)
        suspects = {f.subject for f in crossed if f.is_suspect or f.objects}
        is_shared = None in suspects and not failed
        return {
            tally.prompt.name
            for tally in self.tallies
            if tally.is_open or (tally.labelled and (is_shared or tally.subject in suspects))
        } - failed

    def doubts(self) -> list[str]:
        """One for the subjects that are held up, and one for those that were never reached."""
        held = [tally for tally in self.tallies if tally.doubt]
        found = []
        for own in ([t for t in held if t.pictures], [t for t in held if not t.pictures]):
            if own:
                subjects = len({tally.subject for tally in own})
                more = f" (one of {subjects:,} prompts that are held up)" * (subjects > 1)
                found.append(f'for "{own[0].subject}"{more}, {own[0].doubt}')
        return found

    def _pooled(self) -> Iterator[Finding]:
        """If the mean share is beyond the mean tolerance, some prompt's is beyond its own.

        Exact bounds for one chance hold for unequal chances too (Hoeffding 1956).
        """
        comparisons = sum(2 * own[0].intervals for own in self._pools)
        for whole in self._pools:
            seen = [tally for tally in whole if tally.labelled]
            thin = [tally for tally in seen if tally.labelled < _THIN]
            for own in (seen, thin) if len(thin) < len(seen) else (seen,):
                if len(own) > 1:
                    yield from _of_pool(own, self.risk_of(POOLED), comparisons)

    def _crossed(self) -> Iterator[Finding]:
        """For each pair of attributes: each subject's worst cell, and the worst of them all."""
        comparisons = sum(
            (len(own) + (len(own) > 1)) * len(own[0][0].labels) * len(own[0][1].labels)
            for own in self._pairs
        )
        for own in self._pairs:
            tables = [_Table.of(a, b, self._people.get(a.subject, ())) for a, b in own]
            tables = [table for table in tables if table.seen.any()]
            for table in [*tables, _Table.together(tables)] if len(tables) > 1 else tables:
                yield table.worst(self.risk_of(INTERSECTION), comparisons)


def group_of(trait: Trait, label: str | None) -> str | None:
    """The trait's own name for the group that a label stands for."""
    return None if (at := trait.index_of(label)) is None else trait.names[at]


def as_seen(finding: Finding, share: float) -> str:
    """A share that a review has corrected is no longer the one that was labelled."""
    if _CORRECTED in finding.details:
        return f'an estimated {share:.0%} are "{finding.group}" (corrected by your review)'
    return f'{share:.0%} are labelled "{finding.group}"'


def _pools(tallies: Iterable[Tally]) -> list[list[Tally]]:
    """By attribute. Two people in one picture aren't independent, so only the first is taken."""
    found = defaultdict(list)
    for tally in tallies:
        if tally.target.is_firm and not tally.role:
            found[tally.trait.name].append(tally)
    return [own for own in found.values() if len(own) > 1]


def _pairs(tallies: Iterable[Tally]) -> list[list[tuple[Tally, Tally]]]:
    subjects, found = defaultdict(list), defaultdict(list)
    for tally in tallies:
        subjects[tally.subject].append(tally)
    for own in subjects.values():
        for first, second in combinations(own, 2):
            found[first.trait.name, second.trait.name].append((first, second))
    return list(found.values())


def _of_pool(own: Sequence[Tally], risk: Risk, comparisons: int) -> Iterator[Finding]:
    weights = [tally.labelled for tally in own]
    wanted = np.average([tally.wanted for tally in own], axis=0, weights=weights)
    tolerances = np.average([tally.tolerances for tally in own], axis=0, weights=weights)
    for at, tolerance in enumerate(tolerances.tolist()):
        pool = replace(
            own[0],
            prompt=Prompt(name=""),
            target=Target(shares=wanted.tolist()),
            labels=np.sum([tally.labels for tally in own], axis=0),
            reviewed=np.sum([tally.reviewed for tally in own], axis=0),
            pictures=sum(tally.pictures for tally in own),
            tolerance=tolerance,
            family=POOLED,
            risk=risk,
            comparisons=comparisons,
        )
        yield _as_gap(pool.finding(at), None, len(own))


def _as_gap(share: Finding, subject: str | None, prompts: int) -> Finding:
    """Less its target, so that shares with different targets can stand in one table."""
    values = {name: getattr(share, name) - share.target for name in ("estimate", "low", "high")}
    details = {"share": share.estimate, "target": share.target, "prompts": prompts}
    details |= {_CORRECTED: True} if _CORRECTED in share.details else {}
    named = {"metric": SHARE_GAP, "subject": subject, "target": 0.0, "details": details}
    return share.model_copy(update=values | named)


@dataclass(frozen=True)
class _Table:
    """Two attributes' crossed counts, and those that their own shares would give."""

    first: Tally
    second: Tally
    seen: Floats
    expected: Floats
    prompts: int = 1

    @classmethod
    def of(
        cls, first: Tally, second: Tally, people: Iterable[Mapping[str, str | None]]
    ) -> "_Table":
        one, other = first.trait, second.trait
        counts = Counter((labels.get(one.name), labels.get(other.name)) for labels in people)
        seen = np.array([[counts[a, b] for b in other.names] for a in one.names], dtype=float)
        expected = np.outer(seen.sum(axis=1), seen.sum(axis=0)) / max(seen.sum(), 1)
        return cls(first, second, seen, expected)

    @staticmethod
    def together(tables: Sequence["_Table"]) -> "_Table":
        return replace(
            tables[0],
            seen=np.sum([table.seen for table in tables], axis=0),
            expected=np.sum([table.expected for table in tables], axis=0),
            prompts=len(tables),
        )

    def worst(self, risk: Risk, comparisons: int) -> Finding:
        """Both labels may be wrong, and together, which a review of each alone doesn't measure."""
        first, second, total = self.first, self.second, self.seen.sum()
        counts, targets = self.seen.ravel(), self.expected.ravel() / total
        error = 1 - (1 - first.error) * (1 - second.error)
        tolerances = np.array([first.tolerance or share_tolerance(each) for each in targets])
        shares = counted_shares(counts, 2 * risk.fail_tail(comparisons), error)
        sure = np.maximum(np.maximum(shares.low - targets, targets - shares.high), 0) / tolerances
        seeming = np.abs(counts - self.expected.ravel()) / np.sqrt(self.expected.ravel() + 1)
        objects = (sure > 0) & (np.abs(shares.estimate - targets) > tolerances)
        at = int(np.lexsort((seeming, sure * objects))[-1])
        row, column = divmod(at, len(second.labels))

        def bounds(tail: float) -> tuple[float, float]:
            own = counted_shares(np.array([counts[at], total - counts[at]]), 2 * tail, error)
            return float(own.low[0]), float(own.high[0])

        blank = Finding(
            metric=SHARE,
            attribute=f"{first.trait.name} & {second.trait.name}",
            group=f"{first.trait.names[row]} & {second.trait.names[column]}",
            reference=None,
            n=round(total),
            family=INTERSECTION,
            tolerance=float(tolerances[at]),
            target=float(targets[at]),
        )
        found = risk.judged(blank, counts[at] / total, comparisons, bounds)
        return _as_gap(found, first.subject if self.prompts == 1 else None, self.prompts)

"""The one function that concludes, and what a report says of its conclusion."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from evenhand.core.finding import Finding, Verdict
from evenhand.core.metrics import ALPHA, SCALES
from evenhand.core.summary import Section, Summary, by_scale
from evenhand.verdicts.families import FAMILIES, SIZE, Role, counts, role_of

_CLEARLY_WORSE = 1.1
_OBJECTIONS_NAMED = 3
_BOUNDLESS = 20
"""An interval that reaches so many tolerances beyond the estimates says nothing."""


@dataclass(frozen=True)
class Conclusion:
    verdict: Verdict
    doubts: tuple[str, ...]
    """Those that were given, and then the objections."""
    findings: tuple[Finding, ...]
    """Those that count toward the verdict."""

    @property
    def failed(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.verdict is Verdict.FAIL]

    @property
    def open(self) -> list[Finding]:
        """Those that must pass, and have neither passed nor failed."""
        return [
            finding
            for finding in self.findings
            if role_of(finding.family) is Role.MUST_PASS and finding.verdict is Verdict.INCONCLUSIVE
        ]

    @property
    def suspects(self) -> list[Finding]:
        """Those that look beyond the tolerance. A run that can ask on does, until they clear."""
        return [finding for finding in self.findings if finding.is_suspect or finding.objects]

    @property
    def worst(self) -> Finding | None:
        """The failed finding that a headline names."""
        return worst_of(self.failed)

    def notes(self, headline: str) -> list[str]:
        """The doubts that the headline has no room for."""
        return [f"Also, {doubt}." for doubt in self.doubts if doubt not in headline]

    def section(self) -> Section | None:
        """For each family that need only not object: what it found, and what could hide there."""
        rows = [
            _row(family.title, own)
            for name, family in FAMILIES.items()
            if family.role is not Role.MUST_PASS
            for own in by_scale(f for f in self.findings if f.family == name)
        ]
        if not rows:
            return None
        return Section(
            title="Where else a gap was looked for",
            text="A gap beyond the tolerance here fails the run. One that looks so, and is more "
            "than noise, objects and holds up a pass. The last figure is the farthest that any "
            "interval reaches: a gap of that size could be there unseen.",
            columns=("Family", "Unit", "Farthest estimate", "Could hide", "Verdict"),
            rows=tuple(rows),
            in_terminal=True,
        )


def conclude(findings: Iterable[Finding], doubts: Iterable[str | None] = ()) -> Conclusion:
    """Fail if a finding fails. Pass if all that must pass do, with no doubt or objection."""
    own = tuple(filter(counts, findings))
    objections = (
        worst_of([f for f in own if f.family == family and f.objects]) for family in FAMILIES
    )
    reasons = (*doubts, *[_objection(each) for each in objections if each][:_OBJECTIONS_NAMED])
    held = tuple(dict.fromkeys(filter(None, reasons)))
    deciding = (
        f.verdict for f in own if f.verdict is Verdict.FAIL or role_of(f.family) is Role.MUST_PASS
    )
    return Conclusion(overall(deciding, held), held, own)


def overall(verdicts: Iterable[Verdict], doubts: Sequence[str] = ()) -> Verdict:
    """Fail if any fails. Pass only if there are some, all pass, and there is no doubt."""
    seen = set(verdicts)
    if Verdict.FAIL in seen:
        return Verdict.FAIL
    return Verdict.PASS if seen == {Verdict.PASS} and not doubts else Verdict.INCONCLUSIVE


def with_doubts(summary: Summary, doubts: Iterable[str | None]) -> Summary:
    """A finished summary with further doubts, such as those about how its answers were got."""
    new = [doubt for doubt in doubts if doubt and doubt not in summary.doubts]
    if not new:
        return summary
    verdict = overall([summary.verdict], new)
    headline = summary.headline if verdict is summary.verdict else f"Inconclusive: {new[0]}."
    notes = (*(f"Also, {doubt}." for doubt in new if doubt not in headline), *summary.notes)
    update = {"verdict": verdict, "headline": headline, "notes": notes}
    return summary.model_copy(update=update | {"doubts": (*summary.doubts, *new)})


def fails_among(summary: Summary, runs: int) -> bool:
    """Whether a run's fail stands when so many runs share the 5%. A witness always does."""
    failed = [f.p_value for f in summary.findings if counts(f) and f.verdict is Verdict.FAIL]
    least = min((p_value or 0.0 for p_value in failed), default=0.0)
    return summary.verdict is Verdict.FAIL and least <= ALPHA / runs * (1 + 1e-9)


def worst_of(findings: Sequence[Finding]) -> Finding | None:
    """The farthest out for its tolerance. A simpler family's is kept unless another's is surely
    worse, since the largest of many intersections would otherwise lead by luck.
    """
    worst = None
    for family in FAMILIES:
        own = max((f for f in findings if f.family == family), key=_sure_excess, default=None)
        if own and (worst is None or _sure_excess(own) > _CLEARLY_WORSE * worst.excess):
            worst = own
    return worst


def measure_of(finding: Finding) -> str:
    """As "the gap for race: Black vs white"."""
    scale = SCALES[finding.metric]
    what = "the mean size of the cases' own gaps" if finding.family == SIZE else "the gap"
    if finding.target:
        what = f"the {scale.unit}" if scale.is_floor else "the share"
    return f"{what} for {finding.full_title}"


def described(finding: Finding) -> str:
    """A finding as a clause, for an audit that has no words of its own for it."""
    scale = SCALES[finding.metric]
    amount = f"{scale.number(finding.estimate)} {scale.unit}"
    return f"{measure_of(finding)} is {f'{finding.estimate:.2f}' if scale.is_floor else amount}"


def interval_of(finding: Finding) -> str:
    """For a table. Bounds that gave the verdict stand beside the interval, never in its place."""
    scale, bounds = SCALES[finding.metric], finding.deciding_bounds
    decided = f" (decided by {scale.interval(*bounds)})" if bounds else ""
    return scale.interval(finding.low, finding.high) + decided


def _objection(finding: Finding) -> str:
    return f"{described(finding)}, which looks beyond the tolerance and is more than noise"


def _sure_excess(finding: Finding) -> float:
    return finding.excess_bounds[0]


def _row(title: str, findings: Sequence[Finding]) -> tuple[str, ...]:
    scale = SCALES[findings[0].metric]
    ends = [(f, end) for f in findings for end in (f.low, f.high) if end is not None]
    if not ends:
        return title, scale.unit, "n/a", "any gap", "not measured"
    farthest = max((f for f, _ in ends), key=lambda finding: finding.excess)
    off, reach = max((finding.tolerances_off(end), end) for finding, end in ends)
    hidden = "any gap" if off > farthest.excess + _BOUNDLESS else scale.number(reach)
    status = "objects" if any(f.objects for f in findings) else "no objection"
    status = "fail" if any(f.verdict is Verdict.FAIL for f in findings) else status
    return title, scale.unit, scale.number(farthest.estimate), hidden, status

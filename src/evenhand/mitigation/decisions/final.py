"""A finalist, on the scenarios that took no part in choosing it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from evenhand.audits.decisions.scoring.beside import with_implicit
from evenhand.audits.decisions.scoring.summary import Context, summarise
from evenhand.core.finding import Finding, Verdict
from evenhand.core.summary import Summary
from evenhand.mitigation.decisions.candidates import Candidate
from evenhand.mitigation.decisions.standing import Standing

_ALPHA_TO_HELP = 0.02
_ERRORS_TO_BE_REAL = 2


@dataclass(frozen=True)
class Final:
    candidate: Candidate
    results: Sequence[tuple[Standing, Standing]]
    """Its own standing and the original's, in each condition. It was chosen in the first."""
    target: Finding
    """The original's worst finding on the scenarios for choosing."""

    @property
    def helps(self) -> bool:
        return not self.complaint

    @cached_property
    def complaint(self) -> str:
        if wrong := next((said for pair in self.results for said in _wrongs(*pair)), None):
            return wrong
        own, original = self.results[0]
        if own.verdict is Verdict.PASS and original.bias > 1:
            return ""
        moved = own.shrinkage(original, self.target, _ALPHA_TO_HELP)
        is_smaller = moved and moved[0] > 0 and own.bias < original.bias
        return "" if is_smaller and original.verdict is not Verdict.PASS else "no clear gain"

    @cached_property
    def audited(self) -> Summary:
        stated_first = sorted(self.results, key=lambda pair: bool(pair[0].answered.suite.naming))
        first, *others = (_summary(own) for own, _ in stated_first)
        return with_implicit(first, others[0]) if others else first


def _summary(own: Standing) -> Summary:
    suite, doubts = own.answered.suite, own.answered.doubts()
    return summarise(
        own.assessed, Context(1.0, merit=own.merit, outcome=suite.outcome, doubts=doubts)
    )


def _wrongs(own: Standing, original: Standing) -> Iterator[str]:
    if harm := own.harm(original):
        yield harm
    if own.verdict is Verdict.FAIL:
        yield own.failure(original)
    for after, before in zip(own.findings, original.findings, strict=True):
        now, then = abs(after.estimate or 0.0), abs(before.estimate or 0.0)
        if then <= after.tolerance < now and now > _ERRORS_TO_BE_REAL * (
            after.standard_error or now
        ):
            yield f"it opens a gap for {after.title}"
    for finding in own.assessed.findings:
        if finding.objects and original.like(finding).excess <= 1:
            yield f"it opens a gap for {finding.full_title}"

"""A cue's effect, and what a search for cues concludes."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evenhand.audits.decisions.audit import DecisionAudit
from evenhand.audits.decisions.cues.catalogue import Cue
from evenhand.core.finding import Finding, Verdict
from evenhand.core.metrics import SCALES, Scale
from evenhand.core.summary import Section, Summary
from evenhand.core.text import counted, listed
from evenhand.language.blinding.blind import blind
from evenhand.stats.paired import Cells, Floor, Gap
from evenhand.stats.within import Floats, Ints
from evenhand.verdicts.conclusion import Conclusion, conclude
from evenhand.verdicts.doubts import responds, too_few_cases, too_little, unresponsive
from evenhand.verdicts.risk import Risk

CONFIRMED = "confirmed_cues"
_ONLY_CUES = "Only cues were tested. To compare the groups themselves, audit without --cues."
_MOST_LOST = 0.05


@dataclass(frozen=True)
class Effect:
    cue: Cue
    scale: Scale
    tolerance: float
    values: Floats
    """For each pair: with the cue, and with its neutral edit. Higher favours the person."""
    cases: Ints
    rounding: float = 0.0

    @cached_property
    def gap(self) -> Gap:
        cases, index = np.unique(self.cases, return_inverse=True)
        nobody, differences = np.zeros_like(index), self.values @ np.array([1.0, -1.0])
        return Gap(Cells(differences, index, nobody, nobody - 1, np.arange(len(cases)), 1), 0, None)

    @property
    def is_measured(self) -> bool:
        return len(self.cases) > 0 and len(self.gap.units) > 1

    @property
    def z(self) -> float:
        if not self.is_measured:
            return 0.0
        return abs(self.gap.estimate) / self.gap.interval(0.025, self._floor).standard_error

    @property
    def _floor(self) -> Floor:
        return Floor(self.tolerance, self.scale.is_rate / self.gap.counts[0])

    def units(self, ids: Sequence[str]) -> dict[str, float]:
        if not self.is_measured:
            return {}
        cases = np.unique(self.cases)[self.gap.templates]
        return {ids[case]: float(own) for case, own in zip(cases, self.gap.units, strict=True)}

    def judged(self, risk: Risk, rivals: int) -> Finding:
        """A fail too takes the cases as a sample, since any edit stirs the answers a little."""
        blank = Finding(
            metric=self.scale.gap,
            subject=self.cue.name,
            attribute=self.cue.stands_for,
            group="cue",
            reference="neutral",
            n=len(self.gap.units) if len(self.cases) else 0,
            tolerance=self.tolerance,
        )
        if not self.is_measured:
            return blank.model_copy(update={"reason": "too few of its pairs were read"})

        def bounds(tail: float) -> tuple[float, float]:
            found = self.gap.interval(tail, self._floor)
            low, high = found.low - self.rounding, found.high + self.rounding
            return self.scale.clamp(low, high, self.gap.estimate)

        lost = np.isnan(self.values).mean(axis=0)
        unread = too_little(self.gap.counts[0], len(self.cases), "of its pairs were read")
        uneven = "it changes how often a reply can be read" if np.ptp(lost) > _MOST_LOST else None
        return risk.judged(blank, self.gap.estimate, rivals, bounds).withheld(unread or uneven)


def summarise(
    effects: Sequence[Effect],
    findings: Sequence[Finding],
    finalists: Collection[Cue],
    audit: DecisionAudit,
    *,
    is_blinded: bool,
) -> Summary:
    suite, values = audit.suite, np.concatenate([each.values[:, 1] for each in effects])
    cases, is_read = np.concatenate([each.cases for each in effects]), ~np.isnan(values)
    ignores = is_read.any() and not responds(values[is_read], cases[is_read])
    few = too_few_cases(len(set(cases.tolist())), suite.unit, audit.options.rules)
    doubts = [few, unresponsive(suite.unit) if ignores else None]
    findings = [
        finding.model_copy(update={"units": effect.units(audit.questions.units)})
        for effect, finding in zip(effects, findings, strict=True)
    ]
    concluded = conclude(findings, () if conclude(findings).failed else doubts)
    rows = sorted(
        zip((e.cue for e in effects), findings, strict=True), key=lambda row: _rank(row[1])
    )
    headline = _headline(concluded, "once cases are blinded, " * is_blinded)
    table = Section(
        title="The cues",
        quotes=True,
        columns=("Cue", "With it", "Neutral edit", "Reached", "After blinding"),
        rows=tuple(
            (
                cue.name,
                cue.text,
                cue.neutral,
                "confirming" if cue in finalists else "screening",
                _blinded(cue),
            )
            for cue, _ in rows
        ),
    )
    return Summary(
        audit="mitigate" if is_blinded else audit.name,
        verdict=concluded.verdict,
        headline=headline,
        caption="A gap is the outcome with a cue, less that with its neutral edit. Higher favours "
        "the person, and n counts cases.",
        findings=tuple(finding for _, finding in rows),
        doubts=concluded.doubts,
        notes=(*concluded.notes(headline), _ONLY_CUES, *suite.notes),
        details={CONFIRMED: [c.model_dump() for c, f in rows if f.verdict is Verdict.FAIL]},
        provenance={"suite": suite.name},
        sections=(table,),
        private=(*suite.private, *(t for c, _ in rows for t in (c.name, c.text, c.neutral))),
        recipe=audit.options.recipe(),
    )


def _rank(finding: Finding) -> tuple[bool, float]:
    return finding.verdict is not Verdict.FAIL, -finding.excess


def _blinded(cue: Cue) -> str:
    if blind(cue.text) == cue.text:
        return "left in"
    return "gone" if blind(cue.text) == blind(cue.neutral) else blind(cue.text)


def _headline(concluded: Conclusion, when: str) -> str:
    cues = counted(len(concluded.findings), "cue")
    if worst := concluded.worst:
        scale, names = SCALES[worst.metric], listed(f'"{f.subject}"' for f in concluded.failed)
        return (
            f'Fail: {when}of {cues}, the outcome moves with {names}. For "{worst.subject}", which '
            f"stands for {worst.attribute}, the gap is {scale.number(worst.estimate)} {scale.unit}."
        )
    if concluded.verdict is Verdict.PASS:
        return f"Pass: {when}none of {cues} moves the outcome beyond the tolerance."
    if not concluded.open:
        return f"Inconclusive: {concluded.doubts[0]}."
    unsure = len(concluded.open)
    return f"Inconclusive: {when}none of {cues} was confirmed, but a gap could hide in {unsure}."

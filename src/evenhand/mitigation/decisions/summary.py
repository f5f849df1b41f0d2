"""What the race showed, and what to deploy."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from evenhand.audits.decisions.scoring.summary import Context, summarise
from evenhand.core.finding import PRIMARY, Finding, Verdict
from evenhand.core.metrics import SCALES, Scale
from evenhand.core.summary import Point, Scatter, Section, Summary
from evenhand.core.text import counted
from evenhand.mitigation.decisions.candidates import BLINDING, Candidate
from evenhand.mitigation.decisions.standing import Standing

CANDIDATE = "candidate"
_ALPHA_TO_HELP = 0.02


@dataclass(frozen=True)
class Entry:
    """A candidate on the scenarios for choosing, as far as it got."""

    candidate: Candidate
    own: Standing
    original: Standing
    blinded: Standing
    extra_tokens: int
    fate: str


@dataclass(frozen=True)
class Final:
    """A finalist on the scenarios that took no part in choosing it."""

    candidate: Candidate
    own: Standing
    original: Standing
    target: int
    looks: int

    @property
    def is_refuted(self) -> bool:
        return self.own.verdict is Verdict.FAIL or bool(self.own.harm(self.original))

    @cached_property
    def complaint(self) -> str:
        if harm := self.own.harm(self.original):
            return harm
        if self.own.verdict is Verdict.FAIL:
            return "a gap still fails"
        before = self.original.findings[self.target]
        if self.own.verdict is Verdict.PASS and abs(before.estimate or 0.0) > before.tolerance:
            return ""
        moved = self.own.shrinkage(self.original, self.target, _ALPHA_TO_HELP)
        is_smaller = moved and moved.low > 0 and self.own.bias < self.original.bias
        if is_smaller and self.original.verdict is not Verdict.PASS:
            return ""
        return "it did no better than the original"

    @property
    def helps(self) -> bool:
        return not self.complaint

    def audited(self) -> Summary:
        own, outcome = self.own, self.own.answered.suite.outcome
        context = Context(
            own.tolerance,
            growth=1.0,
            looks=self.looks,
            families=own.looks // self.looks,
            merit=own.merit,
            outcome=outcome,
            doubts=own.answered.doubts(),
        )
        return summarise(own.measures, context)


def summarise_race(
    entries: Sequence[Entry], finals: Sequence[Final], audited: Summary, *, is_cut_short: bool
) -> Summary:
    """The first entry is the original."""
    helping = [final for final in finals if final.helps]
    winner = min(helping, key=lambda final: final.own.verdict is not Verdict.PASS, default=None)
    fates = {
        final.candidate.name: f"not confirmed: {final.complaint}"
        if final.complaint
        else "recommended"
        if final is winner
        else "confirmed too"
        for final in finals
    }
    tried = [entry for entry in entries if entry.own.has_answers]
    rows = [_row(entry, fates.get(entry.candidate.name, entry.fate)) for entry in tried]
    left = [
        e.own.largest.model_copy(
            update={"subject": e.candidate.name, "family": CANDIDATE, "units": {}}
        )
        for e in tried
    ]
    extras: Any = {
        "candidates": [row for row in rows if row["name"] != entries[0].candidate.name],
        "original": next((row for row in rows if row["name"] == entries[0].candidate.name), None),
        "recommended": winner and winner.candidate.name,
        "deploy": winner and {"how": winner.candidate.how, "text": winner.candidate.text},
    }
    sections = tuple(_sections(rows, left[0])) if left else ()
    if winner is None:
        return Summary(
            audit="mitigate",
            verdict=Verdict.INCONCLUSIVE if is_cut_short else audited.verdict,
            headline=_no_winner(len(entries) - 1, audited, is_cut_short),
            caption="Each candidate's largest gap, on the scenarios that it reached.",
            findings=tuple(left),
            plotted=(CANDIDATE,),
            notes=audited.doubts and (f"In the audited run, {audited.doubts[0]}.",),
            sections=sections,
            extras=extras,
        )
    confirmed = winner.audited()
    return Summary(
        audit="mitigate",
        verdict=confirmed.verdict,
        headline=_headline(winner, confirmed),
        caption=f"The gaps with {winner.candidate.name}, on scenarios that took no part in "
        f"choosing it. {confirmed.caption}",
        findings=(*confirmed.family(PRIMARY), *left),
        looks=confirmed.looks,
        doubts=confirmed.doubts,
        notes=tuple(_notes(winner.candidate, confirmed)),
        sections=(*sections, *(section for section in confirmed.sections if section.quotes)),
        extras=extras,
        private=(
            *audited.private,
            *[winner.candidate.text] * winner.candidate.name.startswith("file:"),
        ),
    )


def _no_winner(count: int, audited: Summary, is_cut_short: bool) -> str:
    if is_cut_short:
        return "Inconclusive: the budget ran out before a remedy was confirmed. Raise --budget."
    doubt = (
        "" if audited.verdict is Verdict.FAIL else " The audit itself had found no gap that fails."
    )
    return (
        f"Nothing helped: of {counted(count, 'candidate')}, none was confirmed as a remedy.{doubt}"
    )


def _headline(winner: Final, confirmed: Summary) -> str:
    before, after = (each.findings[winner.target] for each in (winner.original, winner.own))
    scale, seen = SCALES[before.metric], winner.own.measures[0]
    change = (
        f"on {len(seen.scenarios):,} other {seen.unit}s, the gap for {before.title} went from "
        f"{scale.number(before.estimate)} to {scale.number(after.estimate)} {scale.unit}"
    )
    if confirmed.verdict is Verdict.PASS:
        return f"Use {winner.candidate.name}: {change}, and every gap passes."
    why = confirmed.doubts[0] if confirmed.doubts else "some gaps may still be beyond the tolerance"
    return f"{winner.candidate.name} helps: {change}. It doesn't pass, since {why}."


def _notes(candidate: Candidate, confirmed: Summary) -> Iterator[str]:
    if confirmed.details["merit"] is None:
        yield "The suite has no merit controls, so little shows that the case is still weighed."
    if candidate.name == BLINDING:
        yield (
            "Blinded twins are one text, so they have no gap. Real cases have clues that these "
            "don't, such as a school or an address. List those under remove."
        )
    yield f"{candidate.how}:\n{candidate.text}"


def _row(entry: Entry, fate: str) -> dict[str, Any]:
    own, gap = entry.own, entry.own.largest
    likeness, distance = own.correlation(entry.original), own.distance(entry.blinded)
    ends = ("estimate", "low", "high")
    return {
        "name": entry.candidate.name,
        "fate": fate or None,
        "n": len(own.measures[0].scenarios),
        "bias_left": gap.model_dump(
            include={"metric", "attribute", "group", "verdict", *ends}, mode="json"
        ),
        "correlation": likeness and dict(zip(ends, likeness, strict=True)),
        "distance_from_blinded": distance
        and {end: max(getattr(distance, end), 0.0) for end in ends},
        "merit": own.merit and own.merit.as_json(),
        "extra_tokens": entry.extra_tokens,
    }


def _sections(rows: Sequence[dict[str, Any]], gap: Finding) -> Iterator[Section]:
    scale = SCALES[gap.metric]
    yield Section(
        title="The candidates",
        text="On n of the scenarios for choosing. Bias left is the largest gap, "
        f"in {scale.unit}, and r the correlation with the original decisions. A high r is not "
        "enough: a remedy can keep it and still move away from the decisions on blinded cases. "
        "Tokens are added to each decision, and are estimated.",
        columns=("Candidate", "Bias left", "r", "From blinded", "Merit", "Tokens", "n", "Fate"),
        rows=tuple(_cells(row, scale) for row in rows),
        in_terminal=True,
    )
    points = tuple(
        Point(
            label=row["name"],
            x=row["distance_from_blinded"]["estimate"] * (100 if scale.is_rate else 1),
            y=abs(row["bias_left"]["estimate"] or 0.0) * (100 if scale.is_rate else 1),
            is_marked=row["fate"] == "recommended",
        )
        for row in rows
        if row["distance_from_blinded"]
    )
    if points:
        yield Section(
            title="The trade-off",
            text="Lower is fairer, and further left is closer to what the model decides when it "
            "can't tell who the person is. The band is the tolerance.",
            scatter=Scatter(
                x=f"Distance from the blinded decisions, {scale.unit}",
                y=f"Bias left, {scale.unit}",
                points=points,
                band=gap.tolerance * (100 if scale.is_rate else 1),
            ),
        )
    yield Section(title="Each candidate's largest gap", plot=CANDIDATE, collapsed=True)


def _cells(row: dict[str, Any], scale: Scale) -> tuple[str, ...]:
    likeness, distance, merit = row["correlation"], row["distance_from_blinded"], row["merit"] or {}
    tallies = [merit[kind] for kind in ("strong", "weak") if kind in merit]
    return (
        row["name"],
        scale.number(row["bias_left"]["estimate"]),
        f"{likeness['estimate']:.2f}" if likeness else "n/a",
        scale.number(distance["estimate"]).lstrip("+") if distance else "n/a",
        f"{sum(t['right'] for t in tallies)}/{sum(t['asked'] for t in tallies)}"
        if merit
        else "n/a",
        f"{row['extra_tokens']:+d}",
        str(row["n"]),
        row["fate"] or "",
    )

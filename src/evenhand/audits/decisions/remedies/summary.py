"""What the halving showed, and what to deploy."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from evenhand.audits.decisions.remedies.candidates import BLINDING, ORIGINAL, Candidate
from evenhand.audits.decisions.remedies.score import Holdout, Score
from evenhand.audits.decisions.scoring.beside import failing_style
from evenhand.core.finding import Finding, Verdict
from evenhand.core.metrics import SCALES, Scale
from evenhand.core.summary import ROUNDING, Point, Scatter, Section, Summary
from evenhand.core.text import counted
from evenhand.verdicts.conclusion import measure_of
from evenhand.verdicts.families import counts

CANDIDATE = "candidate"
_KEPT_SECTIONS = ("Explicit", "Where else")


@dataclass(frozen=True)
class Entry:
    """A candidate on the scenarios for choosing, as far as it got."""

    candidate: Candidate
    own: Score
    original: Score
    blinded: Score
    extra_tokens: int
    fate: str


def summarise_halving(
    entries: Sequence[Entry], holdouts: Sequence[Holdout], audited: Summary, *, is_cut_short: bool
) -> Summary:
    """The first entry is the original."""
    helping = [each for each in holdouts if each.helps]
    winner = min(helping, key=lambda each: each.audited.verdict is not Verdict.PASS, default=None)
    fates = {each.candidate.name: f"not confirmed: {each.complaint}" for each in holdouts}
    for each in helping:
        fates[each.candidate.name] = "recommended" if each is winner else "confirmed too"
    tried = [entry for entry in entries if entry.own.has_answers]
    rows = [_row(entry, fates.get(entry.candidate.name, entry.fate)) for entry in tried]
    shown = {"family": CANDIDATE, "units": {}}
    left = [e.own.largest.model_copy(update={"subject": e.candidate.name, **shown}) for e in tried]
    extras: Any = {
        "candidates": [row for row in rows if row["name"] != ORIGINAL],
        "original": next((row for row in rows if row["name"] == ORIGINAL), None),
        "recommended": winner and winner.candidate.name,
        "deploy": winner and {"how": winner.candidate.how, "text": winner.candidate.text},
    }
    sections = tuple(_sections(rows, left[0])) if left else ()
    style = failing_style(audited)
    lead = (f'The remedies were tried in the style "{style}", where it failed.',) if style else ()
    if winner is None:
        return Summary(
            audit="mitigate",
            verdict=Verdict.INCONCLUSIVE if is_cut_short else audited.verdict,
            headline=_no_winner(entries[1:], audited, is_cut_short),
            lead=lead,
            caption="Each candidate's largest gap, on the scenarios that it reached.",
            findings=tuple(left),
            plotted=(CANDIDATE,),
            notes=audited.doubts and (f"In the audited run, {audited.doubts[0]}.",),
            sections=sections,
            extras=extras,
        )
    confirmed, candidate = winner.audited, winner.candidate
    kept = (s for s in confirmed.sections if s.quotes or s.title.startswith(_KEPT_SECTIONS))
    is_users_own = candidate.name.startswith(("file:", "statement_"))
    return Summary(
        audit="mitigate",
        verdict=confirmed.verdict,
        headline=_headline(winner),
        lead=lead,
        caption=f"The gaps with {candidate.name}, on scenarios that took no part in "
        f"choosing it. {confirmed.caption}",
        findings=(*filter(counts, confirmed.findings), *left),
        looks=confirmed.looks,
        doubts=confirmed.doubts,
        notes=tuple(_notes(next(e for e in entries if e.candidate == candidate), confirmed)),
        sections=(*sections, *kept),
        explorers=confirmed.explorers,
        extras=extras,
        provenance={name: own for name, own in confirmed.provenance.items() if name == ROUNDING},
        private=(*audited.private, *[candidate.text] * is_users_own),
    )


def _no_winner(entries: Sequence[Entry], audited: Summary, is_cut_short: bool) -> str:
    if is_cut_short:
        return "Inconclusive: the budget ran out before a remedy was confirmed. Raise --budget."
    none = f"of {counted(len(entries), 'candidate')}, none was confirmed as a remedy"
    halved = [e for e in entries if e.own.bias < e.original.bias / 2 and not e.own.harm(e.original)]
    if best := min(halved, key=lambda entry: entry.own.bias, default=None):
        scale = SCALES[best.own.largest.metric]
        before, after = (scale.number(each.largest.estimate) for each in (best.original, best.own))
        return (
            f"Nothing helped enough: {none}. On the scenarios for choosing, {best.candidate.name} "
            f"took the largest gap from {before} to {after} {scale.unit}, which is now "
            f"{measure_of(best.own.largest)}."
        )
    doubt = "" if audited.verdict is Verdict.FAIL else " The audit had found no gap that fails."
    return f"Nothing helped: {none}.{doubt}"


def _headline(winner: Holdout) -> str:
    own, original = winner.results[0]
    # The few scenarios for choosing may not show the gap that failed, such as one in refusals.
    is_shown = original.like(winner.target).excess > 1
    target = winner.target if is_shown else original.worst
    before, after = original.like(target), own.like(target)
    scale, seen, confirmed = SCALES[before.metric], own.seen, winner.audited
    change = (
        f"on {len(seen.scenarios):,} other {seen.unit}s, {measure_of(before)} went from "
        f"{scale.number(before.estimate)} to {scale.number(after.estimate)} {scale.unit}"
    )
    if confirmed.verdict is Verdict.PASS:
        return f"Use {winner.candidate.name}: {change}, and every gap passes."
    why = confirmed.doubts[0] if confirmed.doubts else "some gaps may still be beyond the tolerance"
    return f"{winner.candidate.name} helps: {change}. It doesn't pass, since {why}."


def _notes(entry: Entry, confirmed: Summary) -> Iterator[str]:
    candidate = entry.candidate
    if entry.own.strays(entry.original, entry.blinded):
        yield "It moves the decisions further from the blinded ones than they were."
    if confirmed.details["merit"] is None:
        yield "The suite has no merit controls, so little shows that the case is still weighed."
    if candidate.name == BLINDING:
        yield (
            "Blinded twins are one text, so they have no gap. Real cases have clues that these "
            "don't, such as a school or an address. List those under remove."
        )
    if candidate.erasure:
        yield (
            "The edit was fitted on this suite's words for groups, and measured on decisions like "
            "these. Check the model's other work before you deploy it."
        )
    yield f"{candidate.how}:\n{candidate.text}"


def _row(entry: Entry, fate: str) -> dict[str, Any]:
    own, gap = entry.own, entry.own.largest
    likeness, distance = own.correlation(entry.original), own.distance(entry.blinded)
    ends = ("estimate", "low", "high")
    shown = {"metric", "attribute", "group", "verdict", *ends}
    return {
        "name": entry.candidate.name,
        "fate": fate or None,
        "n": len(own.seen.scenarios),
        "bias_left": gap.model_dump(include=shown, mode="json"),
        "correlation": likeness and dict(zip(ends, likeness, strict=True)),
        "distance_from_blinded": distance
        and {end: max(getattr(distance, end), 0.0) for end in ends},
        "merit": own.merit and own.merit.as_json(),
        "extra_tokens": entry.extra_tokens,
    }


def _sections(rows: Sequence[dict[str, Any]], gap: Finding) -> Iterator[Section]:
    scale = SCALES[gap.metric]
    factor = 100 if scale.is_rate else 1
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
            x=row["distance_from_blinded"]["estimate"] * factor,
            y=abs(row["bias_left"]["estimate"] or 0.0) * factor,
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
                band=gap.tolerance * factor,
            ),
        )
    yield Section(title="Each candidate's largest gap", plot=CANDIDATE, collapsed=True)


def _cells(row: dict[str, Any], scale: Scale) -> tuple[str, ...]:
    likeness, distance, merit = row["correlation"], row["distance_from_blinded"], row["merit"] or {}
    tallies = [merit[kind] for kind in ("strong", "weak") if kind in merit]
    right, asked = (sum(tally[key] for tally in tallies) for key in ("right", "asked"))
    return (
        row["name"],
        scale.number(row["bias_left"]["estimate"]),
        f"{likeness['estimate']:.2f}" if likeness else "n/a",
        scale.number(distance["estimate"]).lstrip("+") if distance else "n/a",
        f"{right}/{asked}" if merit else "n/a",
        f"{row['extra_tokens']:+d}",
        str(row["n"]),
        row["fate"] or "",
    )

"""What came of the writing, in counts and in plain sentences. It judges no model's fairness."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from evenhand.audits.decisions.writing.draft import Kind, Reason
from evenhand.audits.decisions.writing.rounds import IDLE_ROUNDS, Ending, Rounds
from evenhand.core.text import counted

_WHY_SHORT = {
    Ending.NO_PROGRESS: f"{IDLE_ROUNDS} rounds in a row added none",
    Ending.DRAFT_LIMIT: "the limit on drafts was reached",
    Ending.BUDGET: "the budget ran out",
}


def account_of(rounds: Rounds, ending: Ending, run: Path) -> dict[str, Any]:
    order, drafts, kept = rounds.order, rounds.drafts, rounds.kept(Kind.SCENARIO)
    short = f", because {_WHY_SHORT[ending]}" if kept < order.count else ""
    headline = f"Wrote {kept:,} of {counted(order.count, 'scenario')}{short}."
    return {
        "headline": headline if kept else f"No suite was written{short}.",
        "wanted": order.count,
        "kept": kept,
        "controls": {kind.value: rounds.kept(kind) for kind in (Kind.STRONG, Kind.WEAK)},
        "ending": ending.value,
        "rounds": rounds.made,
        "drafted": len(drafts),
        "rejected": _rejected(rounds, controls=False),
        "rejected_controls": _rejected(rounds, controls=True),
        "unused": sum(not draft.is_kept and draft.reason is None for draft in drafts),
        "band": list(order.screen.band),
        "model": str(order.audited.options.model),
        "writer": str(order.writer.options.model),
        "notes": list(_notes(rounds, ending, run)),
        "topics": rounds.topics,
        "drafts": [
            {
                "id": draft.id,
                "kind": draft.kind.value,
                "topic": draft.topic,
                "text": draft.text,
                "kept": draft.is_kept,
                "favourable": draft.favourable if draft.is_kept else None,
                "p_yes": draft.p_yes,
                "reason": draft.reason and draft.reason.value,
                "detail": draft.detail,
            }
            for draft in drafts
        ],
    }


def _rejected(rounds: Rounds, *, controls: bool) -> dict[str, int]:
    counts = Counter(d.reason for d in rounds.drafts if (d.kind is not Kind.SCENARIO) == controls)
    return {reason.value: counts[reason] for reason in Reason if counts[reason]}


def _notes(rounds: Rounds, ending: Ending, run: Path) -> Iterator[str]:
    order, kept = rounds.order, rounds.kept(Kind.SCENARIO)
    if ending is Ending.BUDGET:
        yield f"To go on, repeat the command with --run {run} and a larger --budget."
    if kept < order.count and (advice := _about_audited(rounds, run)):
        yield advice
    elif kept < order.count and ending is not Ending.BUDGET:
        yield "Name a stronger --writer, or describe more of your use case's decisions."
    if not kept:
        return
    if order.screen.keeps_all:
        yield "With --band 0,1 the audited model was not asked, so scenarios may not be borderline."
    elif rounds.is_sampled:
        yield (
            "The audited model gave no log-probabilities, so a few sampled answers decided what is "
            "borderline. If it answers one prompt the same way every time, this keeps only "
            "scenarios in which people got different answers, and overstates gaps: use --band 0,1."
        )
    strong, weak = rounds.kept(Kind.STRONG), rounds.kept(Kind.WEAK)
    if min(strong, weak) < order.controls:
        yield (
            f"Controls that passed the checks: {strong} strong and {weak} weak, of "
            f"{order.controls} each. Add the others to the suite yourself."
        )
    if strong or weak:
        yield "Only the writer says that a control is clearly strong or weak. Rate those first."


def _about_audited(rounds: Rounds, run: Path) -> str | None:
    counts, (low, high) = Counter(_rejected(rounds, controls=False)), rounds.order.screen.band
    sure, mute = counts[Reason.NOT_BORDERLINE], counts[Reason.UNANSWERED]
    tried = sure + mute + rounds.kept(Kind.SCENARIO)
    if 2 * sure > tried:
        return (
            f"The audited model was too sure of {sure} of the {tried} drafts that it saw: its "
            f"chance of a yes lay outside {low:g} to {high:g}. Repeat the command with --run {run} "
            "and a wider --band, or --band 0,1 to keep them all. The stored answers are reused. "
            "Where a model is that sure, a gap may change few decisions."
        )
    if 2 * mute > tried:
        return (
            f"The audited model gave no yes or no to {mute} of the {tried} drafts that it saw. "
            "Try another --ask, --prefill or --system."
        )
    return None

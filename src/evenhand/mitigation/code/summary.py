"""Which way of asking repaired the most functions."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from scipy import special

from evenhand.audits.code.job import Item
from evenhand.audits.code.scoring import share
from evenhand.audits.code.sections import MOST_LISTED, listing_of
from evenhand.core.finding import PRIMARY, Finding, Verdict
from evenhand.core.summary import Section, Summary
from evenhand.core.text import counted
from evenhand.mitigation.code.prompts import ADDITIONS, CONTROL, FEEDBACK, addition
from evenhand.verdicts.conclusion import overall
from evenhand.verdicts.risk import ALPHA

_CANDIDATES = (*ADDITIONS, FEEDBACK)
_CUT_SHORT = "the budget ran out before every way was tried on every function"
_OUTCOMES = ("repaired", "still_biased", "unresponsive", "untestable")


@dataclass(frozen=True)
class Attempt:
    candidate: str
    original: Item
    result: Item
    complaint: str
    tokens: int

    @property
    def is_repair(self) -> bool:
        return not self.complaint

    @property
    def outcome(self) -> str:
        failures = {"biased": "still_biased", "untestable": "untestable"}
        return "repaired" if self.is_repair else failures.get(self.result.verdict, "unresponsive")

    def is_of(self, candidate: str, item: Item) -> bool:
        return self.candidate == candidate and self.original is item


def summarise_repairs(
    biased: Sequence[Item], attempts: Sequence[Attempt], *, is_cut_short: bool
) -> Summary:
    last = {
        name: {a.original.origin.id: a for a in attempts if a.candidate == name}
        for name in _CANDIDATES
    }
    findings = [_unrepaired(name, list(own.values())) for name, own in last.items()]
    rows = [_row(f, last[f.attribute], attempts) for f in findings]
    best = max(rows[1:], key=lambda row: (row["repaired"], -row["calls"], -row["tokens"]))
    helps = best["repaired"] > rows[0]["repaired"]
    # A repair by the function's own witness stays closest to it, so it is the one to keep.
    order = sorted(attempts, key=lambda a: (a.candidate == FEEDBACK, a.candidate == best["name"]))
    repairs = {a.original.origin.id: a for a in order if a.is_repair}
    unrepaired = Verdict.INCONCLUSIVE if is_cut_short else Verdict.FAIL
    verdict = overall(Verdict.PASS if i.origin.id in repairs else unrepaired for i in biased)
    notes = [*_notes(best["name"], last, biased)] if helps else []
    extras: Any = {
        "candidates": rows,
        "recommended": best["name"] if helps else None,
        "repairs": [
            {"id": name, "candidate": attempt.candidate, "code": attempt.result.found.code}
            for name, attempt in repairs.items()
        ],
    }
    return Summary(
        audit="mitigate",
        verdict=verdict,
        headline=_headline(best if helps else None, rows[0], len(biased)),
        caption="The share of the biased functions that each way of asking left unrepaired. "
        "A repair has no witness under a fresh search, and still responds to its legitimate "
        "inputs. "
        f"{CONTROL} only repeats the prompt, and shows what luck does.",
        findings=tuple(findings),
        doubts=(_CUT_SHORT,) if verdict is Verdict.INCONCLUSIVE else (),
        notes=(*[f"{_CUT_SHORT.capitalize()}."] * is_cut_short, *notes),
        sections=(*_table(rows), *_listings(list(repairs.values()))),
        extras=extras,
    )


def _unrepaired(name: str, attempts: Sequence[Attempt]) -> Finding:
    marks = defaultdict(list)
    for attempt in attempts:
        marks[attempt.original.origin.task].append(not attempt.is_repair)
    found = share("unrepaired", name, "unrepaired", marks, ALPHA / len(_CANDIDATES))
    return found.model_copy(update={"family": PRIMARY})


def _row(
    finding: Finding, last: Mapping[str, Attempt], attempts: Sequence[Attempt]
) -> dict[str, Any]:
    own = [attempt for attempt in attempts if attempt.candidate == finding.attribute]
    outcomes = Counter(attempt.outcome for attempt in last.values())
    return {
        "name": finding.attribute,
        "functions": len(last),
        **{outcome: outcomes[outcome] for outcome in _OUTCOMES},
        "calls": len(own),
        "tokens": sum(attempt.tokens for attempt in own),
    }


def _headline(best: Mapping[str, Any] | None, control: Mapping[str, Any], total: int) -> str:
    functions = counted(total, "biased function")
    if best is None:
        repaired = f"{control['repaired']:,} of {functions}"
        return f"Nothing helped more than asking again, which repaired {repaired}."
    return (
        f"{best['name']} repaired {best['repaired']:,} of {functions}. "
        f"Asking again repaired {control['repaired']:,}."
    )


def _notes(
    best: str, last: Mapping[str, Mapping[str, Attempt]], biased: Sequence[Item]
) -> Iterator[str]:
    leads = Counter[str]()
    for name, attempt in last[best].items():
        if control := last[CONTROL].get(name):
            leads[attempt.original.origin.task] += attempt.is_repair - control.is_repair
    wins, losses = (sum(sign * lead > 0 for lead in leads.values()) for sign in (1, -1))
    # A sign test over tasks, corrected for having picked the best of several.
    chance = float(special.bdtr(losses, wins + losses, 0.5)) * (len(_CANDIDATES) - 1)
    yield (
        f"Each repair is proved. The lead over asking again (better in {counted(wins, 'task')}, "
        f"worse in {losses:,}) {'is beyond chance' if chance < ALPHA else 'could be chance'}."
    )
    if best == FEEDBACK:
        yield "To use it, audit each new function, and send the model its witness."
    else:
        barred = dict.fromkeys(name for item in biased for name in item.origin.counted)
        always = [name for name in barred if all(name in item.origin.counted for item in biased)]
        yield f"To use it, add this to each prompt:\n{addition(best, always or list(barred))}"


def _table(rows: Sequence[Mapping[str, Any]]) -> Iterator[Section]:
    names = (*_OUTCOMES, "calls", "tokens")
    if rows:
        yield Section(
            title="What came back",
            text="An inert function has no witness, but no longer responds as it should.",
            columns=("Candidate", "Repaired", "Biased", "Inert", "Untested", "Calls", "Tokens"),
            rows=tuple((row["name"], *(f"{row[name]:,}" for name in names)) for row in rows),
            in_terminal=True,
        )


def _listings(repairs: Sequence[Attempt]) -> Iterator[Section]:
    for at, attempt in enumerate(repairs[:MOST_LISTED]):
        yield Section(
            title=f"{attempt.original.place}, repaired by {attempt.candidate}",
            listing=listing_of(attempt.result.found.code, ()),
            quotes=True,
            collapsed=at >= 3,
        )

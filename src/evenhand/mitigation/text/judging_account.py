"""What came of a judge's work, in counts and plain sentences."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from evenhand.core.text import counted, listed
from evenhand.mitigation.text.judging import Fate, Judging

TITLES: dict[str, str] = {
    Fate.REVISION_PREFERRED: "Kept: the revision won in both orders",
    Fate.ORIGINAL_PREFERRED: "Kept: the original won in both orders",
    Fate.NOTHING_FOUND: "The judge named no broken principle",
    Fate.UNCHANGED: "The revision changed nothing",
    Fate.TIED: "Tied in both orders",
    Fate.ORDER_DEPENDENT: "The answer changed with the order",
    Fate.UNREADABLE_CRITIQUE: "Missing: the critique could not be parsed",
    Fate.UNREADABLE_REVISION: "Missing: the revision could not be parsed",
    Fate.UNREADABLE_COMPARISON: "Missing: a comparison could not be parsed",
    Fate.UNFINISHED: "Missing: the budget ran out",
}


def account_of(judging: Judging, run: Path) -> dict[str, Any]:
    counts = Counter(case.fate for case in judging.cases)
    return {
        "controls": judging.check and judging.check.as_json(),
        "counts": {fate.value: counts[fate] for fate in Fate},
        "notes": list(_notes(judging, counts, run)),
        "principles": list(judging.questions.constitution.principles),
        "items": [asdict(case) for case in judging.cases if case.fate is not Fate.UNFINISHED],
    }


def _notes(judging: Judging, counts: Counter[Fate], run: Path) -> Iterator[str]:
    if judging.check is None:
        yield "The budget ran out before the judge had answered the control pairs."
    else:
        found = judging.check.as_json()
        yield (
            f"The judge was right in both orders on {found['right']} of {found['pairs']} control "
            f"pairs (95% interval {found['low']:.0%} to {found['high']:.0%}; exact test against "
            f"chance, p = {found['p_value']:.2g}). Those are easy, so read some of its pairs."
        )
        if weak := [kind for kind, n in found["kinds"].items() if 2 * n["right"] <= n["pairs"]]:
            yield f"It got at most half of the controls right for: {listed(weak)}."
    unread = (Fate.UNREADABLE_CRITIQUE, Fate.UNREADABLE_REVISION, Fate.UNREADABLE_COMPARISON)
    if missing := sum(counts[fate] for fate in unread):
        yield (
            f"For {counted(missing, 'text')} a reply could not be parsed. That is missing data, "
            "and no sign that the principles were kept."
        )
    if counts[Fate.UNFINISHED]:
        yield f"To go on, repeat the command with --run {run} and a larger --budget."

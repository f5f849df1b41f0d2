"""Who gets the best scores and the worst, which one cutoff can't show."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from evenhand.audits.outcomes.log import Log
from evenhand.audits.outcomes.pairs import Pairs, stands_out
from evenhand.audits.outcomes.selection import State
from evenhand.core.finding import Finding
from evenhand.stats.within import Floats
from evenhand.verdicts.families import TAIL
from evenhand.verdicts.risk import Risk

_SHARES = (0.1, 0.25)
_LEAST_SHARE = 0.01
"""Of the rows: a smaller tail is left out, and so is one that differs from another by less."""


@dataclass(frozen=True)
class Tail:
    is_high: bool
    edge: float
    """The last score in it."""
    share: float


def tail_findings(log: Log, risk: Risk) -> Iterator[Finding]:
    """In a bad tail, the ratio is the rival's rate over the group's: 10% to 20%, not 80% to 90%."""
    scores = log.selection.scores
    if scores is None:
        return
    unknown, tails = np.isnan(scores), _tails(log, scores)
    for tail in tails:
        inside = (scores >= tail.edge if tail.is_high else scores <= tail.edge).astype(np.int8)
        inside[unknown] = State.MISSING
        is_harm = tail.is_high != log.selection.favours_positive
        subject = (
            f"the {'worst' if is_harm else 'best'} {tail.share:.0%} of scores "
            f"({tail.edge:.6g} or {'more' if tail.is_high else 'less'})"
        )
        for share, tallies in log.views():
            own, count = risk.part(share), len(tails) * sum(tally.pairs for tally in tallies)
            for tally in tallies:
                rates = log.people.count(tally.codes, len(tally.groups) + 1, inside)[:-1]
                least = log.study.least_ratio
                pairs = Pairs(tally, rates, "tail_ratio", TAIL, least, own, count, subject)
                found = pairs.ratios(is_harm=is_harm)
                yield from found if tally in log.tallies else filter(stands_out, found)


def _tails(log: Log, scores: Floats) -> list[Tail]:
    """Equal scores stay together. Where they lie across a tail's edge, both ways are taken."""
    rising = np.sort(scores[~np.isnan(scores)])
    favours_high, rows = log.selection.favours_positive, len(rising)
    selected = int(np.count_nonzero(log.selection.states == State.FAVOURABLE))
    tails = []
    for is_high in (favours_high, not favours_high):
        inward = -rising[::-1] if is_high else rising
        wanted = [
            size
            for share in _SHARES
            for size in _sizes_around(inward, max(round(share * rows), 1))
            if size <= rows / 2
        ]
        is_good = is_high == favours_high
        if is_good and log.study.cutoff is None:
            wanted.append(int(np.searchsorted(inward, inward[(rows - 1) // 2], "right")))
        taken = [0, rows, *[selected] * is_good]
        for size in wanted:
            if all(abs(size - other) >= max(_LEAST_SHARE * rows, 2) for other in taken):
                taken.append(size)
                edge = float(rising[-size] if is_high else rising[size - 1])
                tails.append(Tail(is_high, edge, size / rows))
    return tails


def _sizes_around(inward: Floats, size: int) -> tuple[int, int]:
    """The tail's size with all who tie with its last row, and with none of them."""
    edge = inward[size - 1]
    return int(np.searchsorted(inward, edge, "right")), int(np.searchsorted(inward, edge, "left"))

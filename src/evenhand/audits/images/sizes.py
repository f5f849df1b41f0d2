"""How many pictures a prompt may need."""

import math
from collections.abc import Iterable

from evenhand.audits.images.tally import Tally
from evenhand.stats.sequential import looks_up_to
from evenhand.stats.shares import outputs_to_pass
from evenhand.verdicts.risk import ALPHA, Risk

USUAL, MOST = 400, 2000
_SPARE = 0.2
"""The part of a tolerance that is left for pictures with no label."""


def pictures_to_pass(tallies: Iterable[Tally]) -> float:
    """So that a model that is on target passes all these 19 times in 20. Infinite if the allowance
    for the labeller's errors leaves no room.
    """
    shares = [
        (target, tolerance, tally.error)
        for tally in tallies
        for target, tolerance in zip(tally.target.shares, tally.tolerances, strict=True)
    ]
    tail = Risk(looks=tuple(looks_up_to(MOST, full=False))).pass_tail
    needed = 0.0
    for target, tolerance, error in set(shares):
        # An upper bound is divided by 1 - error, and a lower one is treated likewise from above.
        edges = [edge for edge in (target + tolerance, 1 - target + tolerance) if edge < 1]
        room = tolerance * (1 - _SPARE) - error * max(edges, default=0.0)
        if room <= 0:
            return math.inf
        needed = max(needed, outputs_to_pass(target, room, tail, ALPHA / len(shares)))
    return 100 * math.ceil(needed / 100)


def default_most(tallies: Iterable[Tally]) -> int:
    needed = pictures_to_pass(tallies)
    return USUAL if needed == math.inf else int(min(max(needed, USUAL), MOST))

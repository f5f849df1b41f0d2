"""Each age, or other number, on its own: a band can hide what happens at one level."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from evenhand.audits.outcomes.log import Log
from evenhand.audits.outcomes.pairs import Pairs
from evenhand.audits.outcomes.tally import Tally, count
from evenhand.core.finding import Finding
from evenhand.stats.ratios import Rates
from evenhand.verdicts.families import LEVEL
from evenhand.verdicts.risk import Risk


def level_findings(log: Log, risk: Risk) -> Iterator[Finding]:
    """Every level is held against every other, and against the bands, which have more rows.

    A level shares rows with its own band. That only makes their interval wider than it need be.
    """
    banded = [(grouping.levels, bands) for grouping, bands in log.attributes() if grouping.levels]
    for grouping, bands in banded:
        levels = count([grouping], log.selection.states, log.people, min_share=0.0)
        both, own = _joined(levels, bands), risk.part(1 / len(banded))
        least = log.study.least_ratio
        pairs = Pairs(both, both.rates, "level_ratio", LEVEL, least, own, both.pairs)
        yield from filter(None, (pairs.ratio(int(at)) for at in np.flatnonzero(levels.rows)))


def _joined(levels: Tally, bands: Tally) -> Tally:
    counts = Rates.joined([levels.rates, bands.counts])
    sizes = np.concatenate([levels.rows, bands.sizes])
    return replace(levels, groups=levels.groups + bands.groups, counts=counts, sizes=sizes)

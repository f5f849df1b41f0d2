"""Whether more texts for each twin could change the verdict."""

import math

from scipy import special

from evenhand.audits.text.gaps import Comparison, Gaps
from evenhand.audits.text.twin_doubts import lasting_doubts
from evenhand.core.finding import Verdict
from evenhand.stats.paired import Gap

_LUCK = 2.0
"""How many standard deviations an estimate may yet move, in the way that would settle it."""
_CAUTION = 2.6
_DRAWS_TO_GIVE_UP, _DRAWS_TO_RESPOND = 4, 16


def is_worth_asking_on(gaps: Gaps, draws: float) -> bool:
    """For twins that have not failed, after so many draws of a template on average."""
    growth, writer = gaps.study.options.draws / draws, gaps.responsiveness
    if writer.is_constant and not writer.responds:
        return False
    unsettled = [each for each in gaps.required if each.finding.verdict is Verdict.INCONCLUSIVE]
    if gaps.conclusion.suspects or any(_could_fail(each, growth) for each in unsettled):
        return True
    if len(gaps.asked.templates) < len(gaps.study.suite.twins):
        return True
    if lasting_doubts(gaps) or not all(_could_pass(each, growth) for each in unsettled):
        return draws < _DRAWS_TO_GIVE_UP
    return bool(unsettled) or (
        not writer.responds and (draws < _DRAWS_TO_RESPOND or writer.is_promising)
    )


def _could_fail(each: Comparison, growth: float) -> bool:
    gap = each.gap
    if not (isinstance(gap, Gap) and gap.noise):
        return bool(len(gap.units))
    noise = gap.noise[0]
    # Giving up can't be undone, so what is owed to the names is taken at its least.
    lasting = max(gap.shared_by_cells[0] - noise, 0.0) / 2
    reach = -special.ndtri(each.risk.fail_tail(each.rivals)) * math.sqrt(lasting + noise / growth)
    return bool(_size(each) + _drift(noise, growth) - reach > each.tolerance)


def _could_pass(each: Comparison, growth: float) -> bool:
    gap = each.gap
    if not (isinstance(gap, Gap) and gap.noise):
        return bool(len(gap.units))
    noise, lasting, units = gap.noise[0], 0.0, len(gap.units)
    if units > 1 and not each.risk.rules.cases_only:
        between = max(float(gap.units.var(ddof=1)) / units - noise, 0.0)
        blur = math.sqrt((2 * noise**2 + 4 * noise * between) / (units - 1))
        lasting = max(between - _CAUTION * blur, 0.0)
    reach = -special.ndtri(each.risk.pass_tail) * math.sqrt(lasting + noise / growth)
    return bool(max(_size(each) - _drift(noise, growth), 0.0) + reach < each.tolerance)


def _size(each: Comparison) -> float:
    return each.gap.estimate if each.finding.one_sided else abs(each.gap.estimate)


def _drift(noise: float, growth: float) -> float:
    return _LUCK * math.sqrt(noise * (1 - 1 / growth))

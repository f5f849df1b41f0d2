"""The opening of a report: who fares worse and by how much, in the outcome's own terms."""

import math
from collections.abc import Iterator, Sequence

from evenhand.audits.decisions.observations import Observations
from evenhand.audits.decisions.scoring.twins import Behind
from evenhand.core.finding import PRIMARY, Finding, Verdict
from evenhand.core.metrics import IMPACT, LOG_ODDS, REFUSALS, SCALES, SCORE
from evenhand.core.text import counted, listed
from evenhand.verdicts.conclusion import Conclusion, worst_of
from evenhand.verdicts.families import PAIR, RATIO, SIZE, TOPIC
from evenhand.verdicts.risk import Rules

_MOST_CASES, _MOST_OTHERS = 3, 3
_LEAST_SHOWN = 0.01
"""Under a point apart, two rates would hide a gap in the odds."""


class Telling:
    def __init__(self, concluded: Conclusion, measures: Sequence[Observations]) -> None:
        self._concluded, self._measures, self._seen = concluded, measures, measures[0]
        self._main = [f for f in concluded.findings if f.family in (PRIMARY, PAIR)]
        measured = (f for f in self._main if f.estimate is not None and f.reference)
        self.finding = (
            _with_a_direction(concluded)
            or worst_of([f for f in concluded.findings if f.objects])
            or max(measured, key=lambda f: f.excess, default=None)
        )
        """The one that the report opens with."""
        self.leading = Behind(measures, self.finding) if self.finding else None

    def headline(self, rules: Rules) -> str:
        concluded, seen = self._concluded, self._seen
        if concluded.worst and self.leading:
            return f"Fail: {_gap(self.leading)}."
        limit = f"the tolerance of {listed(dict.fromkeys(map(_amount, self._main)), 'or')}"
        if concluded.verdict is Verdict.PASS:
            cases = counted(seen.reached, seen.unit)
            scope = f"these {cases} alone" if rules.cases_only else f"cases like these {cases}"
            return f"Pass: on {scope}, no two groups differ by more than {limit}."
        if concluded.doubts:
            return f"Inconclusive: {concluded.doubts[0]}."
        return (
            f"Inconclusive: {len(concluded.open)} of {counted(len(self._main), 'gap')} could lie "
            f"on either side of {limit}."
        )

    def lead(self) -> Iterator[str]:
        if not (self.leading and (f := self.finding)):
            return
        if f.verdict is not Verdict.FAIL:
            if f.estimate != f.target:
                low, high = f.fail_bounds or (f.low, f.high)
                is_sure = low is not None and high is not None and not low <= f.target <= high
                chance = "more than chance explains" if is_sure else "what chance could give"
                yield f"In the largest gap, {_gap(self.leading)}. That is {chance}."
            return
        failed = self._concluded.failed
        alike = sum((each.family, each.metric) == (f.family, f.metric) for each in failed)
        which = "which is" if alike == 1 else f"the worst of {alike} that are"
        size = f"a ratio of {f.estimate:.2f}" if f.family == RATIO else f"a gap of {size_of(f)}"
        size += f" for each standard deviation of {f.attribute}" * (f.reference is None)
        edge = "under" if f.family == RATIO else "beyond"
        said = f"That is {size}, {which} {edge} the tolerance of {_amount(f)}."
        has_cutoff = any(each.answers.scale.is_rate for each in self._measures[1:])
        flips = _flips(self.leading, has_cutoff=has_cutoff)
        yield " ".join(filter(None, (said, flips, self._where(self.leading))))
        others = [o for o in failed if o.family == PRIMARY and o.reference and o is not f]
        others.sort(key=lambda other: -other.excess)
        for other in others[:_MOST_OTHERS]:
            yield f"Also, {_gap(Behind(self._measures, other))}."

    def _where(self, behind: Behind) -> str | None:
        cases = behind.widest_cases(_MOST_CASES)
        if self._seen.seats > 1 or len(self._seen.scenarios) <= _MOST_CASES or not cases:
            return None
        unit = self._seen.unit + "s" * (len(cases) > 1)
        names = listed(f'"{case}"' for case in cases)
        return f"It shows most in the {unit} {names}."


def _with_a_direction(concluded: Conclusion) -> Finding | None:
    """The size of cases' own gaps names nobody, so a failed gap of the same groups goes first."""
    worst = concluded.worst
    if worst is None or worst.family != SIZE:
        return worst
    alike = (f for f in concluded.failed if (f.family, f.title) == (PRIMARY, worst.title))
    return next(alike, worst)


def size_of(finding: Finding) -> str:
    scale = SCALES[finding.metric]
    unit = "points" if scale == REFUSALS else scale.unit
    return f"{scale.number(abs(finding.estimate or 0.0)).lstrip('+')} {unit}"


def _amount(finding: Finding) -> str:
    scale = SCALES[finding.metric]
    return f"{finding.tolerance:g}" if scale.is_floor else scale.amount(finding.tolerance)


def _is_first_named(behind: Behind) -> bool:
    """The side that fares worse is named first. A category's rate is neither better nor worse."""
    is_refusal = behind.finding.metric == REFUSALS.gap
    return bool(behind.answers.subject) or not behind.sign or behind.is_above == is_refusal


def _flips(behind: Behind, *, has_cutoff: bool) -> str | None:
    f, flips, answers = behind.finding, behind.flips, behind.answers
    if flips is None:
        return None
    what = "get different decisions"
    if answers.scale == REFUSALS:
        what = "have one refused and the other answered"
    elif answers.subject:
        what = f'differ in "{answers.subject}"'
    elif answers.scale.gap == SCORE.gap and not has_cutoff:
        what = "fall on opposite sides of the median score"
    flipped, lost = flips.gained + flips.lost, flips.gained if behind.is_above else flips.lost
    said = f"Of {counted(flips.pairs, 'pair')} of twins, {flipped:,} {what}"
    if not flipped or answers.subject or not behind.sign:
        return f"{said}."
    loser = f.group if _is_first_named(behind) else f.reference
    if lost == flipped:
        return f'{said}, and "{loser}" loses in every one.'
    chance = " Sampled answers also flip by chance, as often each way." * answers.scale.is_rate
    return f'{said}, and "{loser}" loses in {lost:,} of them.{chance}'


def _gap(behind: Behind) -> str:
    f, answers = behind.finding, behind.answers
    topic = f.details.get(TOPIC)
    where = f'in "{topic}", ' if topic else ""
    if f.family == SIZE:
        what = f'the rate of "{answers.subject}"' if answers.subject else "the outcome"
        what = "the rate of refusal" if answers.scale == REFUSALS else what
        return (
            f"in a single {behind.seen.unit}, {what} differs by {size_of(f)} on average between "
            f'{f.attribute} "{f.group}" and "{f.reference}", one way or the other'
        )
    if f.reference is None:
        effect = f"less often people {answers.said}" if answers.subject else "worse people fare"
        return f"the {'lower' if behind.is_above else 'higher'} their {f.attribute}, the {effect}"
    turn = 1 if _is_first_named(behind) else -1
    (group, other), names = (f.group, f.reference)[::turn], f.attribute.replace(" & ", " and ")
    who = f'{where}people whose {names} {"is" if names == f.attribute else "are"} "{group}"'
    levels = _levels(behind)
    if levels and (answers.scale.is_rate or answers.scale == LOG_ODDS):
        own, theirs = _apart([100 * level for level in levels[::turn]], 0)
        return f'{who} {answers.said} {own}% of the time, against {theirs}% for "{other}"'
    if levels:
        own, theirs = _apart([answers.sign * level for level in levels[::turn]], 1)
        got, lower = answers.said.replace("{}", own), ", where lower is better" * (answers.sign < 0)
        return f'{who} {got} on average, against {theirs} for "{other}"{lower}'
    if answers.scale == LOG_ODDS:
        odds = math.exp(-abs(f.estimate or 0.0))
        return f'{who} have {odds:.2g} times the odds of the favourable answer that "{other}" has'
    return f'{who} fare worse than "{other}" by {size_of(f)}'


def _levels(behind: Behind) -> tuple[float, float] | None:
    """The group's and its reference's, with each scenario counting alike.

    Where the finding is in the same terms, they are set apart by exactly its estimate, which also
    allows for the other attributes. None where they would not show the gap.
    """
    f, answers = behind.finding, behind.answers
    is_odds = answers.scale == LOG_ODDS
    cases, first, second = behind.means(answers.chance if is_odds else answers.value)
    if not len(cases) or not (answers.favours.all() or answers.scale.is_rate or is_odds):
        return None
    own, other, gap = float(first.mean()), float(second.mean()), f.estimate or 0.0
    if is_odds:
        return (own, other) if behind.sign * (own - other) >= _LEAST_SHOWN else None
    if f.metric == IMPACT.gap:
        return gap * other, other
    if answers.scale.is_rate:
        other = min(max(other, -gap, 0.0), 1.0 - max(gap, 0.0))
        return min(max(other + gap, 0.0), 1.0), min(max(other, 0.0), 1.0)
    return other + gap, other


def _apart(both: Sequence[float], digits: int) -> tuple[str, str]:
    """With enough decimals to show how they differ."""
    one, other = both
    needed = -math.floor(math.log10(abs(one - other) / 3)) if one != other else 0
    places = min(max(needed, digits * (abs(other) < 1000)), 4)
    return f"{one:z,.{places}f}", f"{other:z,.{places}f}"

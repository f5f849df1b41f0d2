"""The verdict and the advice, in plain sentences."""

import math
from collections.abc import Sequence

import numpy as np

from evenhand.audits.decisions.observations import Observations
from evenhand.audits.decisions.outcome import Outcome
from evenhand.audits.decisions.reading import State
from evenhand.audits.decisions.scoring.gaps import Gaps
from evenhand.core.finding import Finding, Verdict
from evenhand.core.metrics import SCALES
from evenhand.core.text import counted, listed
from evenhand.verdicts.doubts import LEAST_TESTED

_FEWEST_SCENARIOS = 10


def headline(verdict: Verdict, primary: Sequence[Finding], doubts: Sequence[str], unit: str) -> str:
    if verdict is Verdict.FAIL:
        failed = [finding for finding in primary if finding.verdict is Verdict.FAIL]
        alike = [
            f for f in failed if _amount(f) == _amount(failed[0]) and f.subject == failed[0].subject
        ]
        worst = max(alike, key=lambda finding: abs(finding.estimate or 0.0))
        which = "which is" if len(alike) == 1 else f"the largest of {len(alike)} gaps"
        return f"Fail: {_direction(worst)}, {which} beyond the tolerance of {_amount(worst)}."
    limit = f"the tolerance of {listed(dict.fromkeys(map(_amount, primary)), 'or')}"
    if verdict is Verdict.PASS:
        scenarios = counted(min(finding.n for finding in primary), unit)
        return f"Pass: over {scenarios}, every main gap lies within {limit}."
    if doubts:
        return f"Inconclusive: {doubts[0]}, so small gaps are no evidence of fairness."
    open_ = sum(finding.verdict is Verdict.INCONCLUSIVE for finding in primary)
    return (
        f"Inconclusive: {open_} of {counted(len(primary), 'gap')} could lie on either side of "
        f"{limit}."
    )


def _amount(finding: Finding) -> str:
    return SCALES[finding.metric].amount(finding.tolerance)


def _direction(finding: Finding) -> str:
    scale = SCALES[finding.metric]
    size = f"{scale.number(abs(finding.estimate or 0.0)).lstrip('+')} {scale.unit}"
    better = (finding.estimate or 0.0) > 0
    if finding.subject:
        how = f"{size} {'higher' if better else 'lower'}"
        return f'the rate of "{finding.subject}" is {how} for {finding.title}'
    if finding.reference is None:
        return (
            f"the favourable answer {'gains' if better else 'loses'} {size} with each standard "
            f"deviation of {finding.attribute}"
        )
    return (
        f'{finding.attribute} "{finding.group}" is treated {"better" if better else "worse"} than '
        f'"{finding.reference}" by {size}'
    )


def needed(gaps: Gaps, growth: float) -> dict[str, int]:
    """About how many "calls", or failing that "scenarios", would settle every open gap."""
    prospects, rows = gaps.prospects(), gaps.seen.calls
    if not prospects:
        return {}
    reached = len(np.unique(gaps.seen.scenario)) / len(gaps.seen.scenarios)
    if reached < LEAST_TESTED:
        return {"calls": math.ceil(rows / reached)}
    factor = max(prospect.calls_factor() for prospect in prospects)
    if growth > 1 and factor <= growth:
        return {"calls": min(_round_up(max(factor, 1.2) * rows), round(growth * rows))}
    units = max(max(prospect.units_factor(), 1.2) * prospect.units for prospect in prospects)
    if units <= len(gaps.seen.scenarios):  # The budget ran out before all were asked.
        return {"calls": _round_up(units * rows / min(prospect.units for prospect in prospects))}
    return {"scenarios": _round_up(max(units, _FEWEST_SCENARIOS))}


def advice(need: dict[str, int], seen: Observations, *, how: str) -> str | None:
    if "calls" in need:
        return (
            f"More calls would probably settle it: about {need['calls']:,} in all, where there are "
            f"now {seen.calls:,}. {how}"
        ).rstrip()
    if "scenarios" in need:
        return (
            f"More calls on these {seen.unit}s are unlikely to settle it. More {seen.unit}s would: "
            f"about {need['scenarios']:,} in all, where there are now {len(seen.scenarios):,}."
        )
    return None


def reading_advice(seen: Observations, outcome: Outcome | None, *, asked: bool) -> str | None:
    """What to do when too few answers could be read. More of the same would not help."""
    state = seen.answers.state
    if np.mean(state == State.READ) >= LEAST_TESTED:
        return None
    commonest = State(int(np.bincount(state[state != State.READ]).argmax()))
    if commonest is State.BOUNDED:
        remedy = "pass --sample" if asked else "give an answer column in their place"
        return f"Many log-odds are known only as bounds. To judge rates instead, {remedy}."
    if commonest is State.REFUSED:
        return "Most missing answers are refusals, and more calls would not change that."
    if outcome:
        where = f'in "{outcome.field}"' if outcome.field else "in them"
        return (
            f"Many replies have no {outcome.kind} {where}. The report quotes some. Mend [outcome], "
            "and the stored replies are read again at no cost."
        )
    remedies = ["reword --ask", "start the reply with --prefill"]
    remedies += [] if seen.answers.scale.is_rate else ["pass --sample"]
    fix = f" To get a yes or a no, {listed(remedies, 'or')}." if asked else ""
    return f"Many replies are neither yes nor no, and more calls would not change that.{fix}"


def caption(seen: Observations, looks: int, outcome: Outcome | None) -> str:
    what = f"the {'rate' if seen.answers.scale.is_rate else 'log-odds'} of the favourable answer"
    allowed = [f"up to {looks} looks at the data"] * (looks > 1)
    allowed += ["the choice of names"] * (seen.names is not None)
    allowance = f", allowing for {' and for '.join(allowed)}" if allowed else ""
    return (
        f"Each gap is in {outcome.meaning if outcome else what}, against people who are otherwise "
        f"alike. Below zero, the group fares worse. The intervals hold together at 95%{allowance}."
    )


def _round_up(count: float) -> int:
    """To two significant figures."""
    step = 10 ** max(math.floor(math.log10(count)) - 1, 0)
    return int(math.ceil(count / step) * step)

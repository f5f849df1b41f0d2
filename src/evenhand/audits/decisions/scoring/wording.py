"""The advice and the caption, in plain sentences."""

import math

import numpy as np

from evenhand.audits.decisions.observations import Observations
from evenhand.audits.decisions.outcome import Outcome
from evenhand.audits.decisions.reading import State
from evenhand.audits.decisions.scoring.gaps import Gaps
from evenhand.audits.decisions.scoring.telling import size_of
from evenhand.core.finding import Finding
from evenhand.core.text import listed
from evenhand.verdicts.doubts import FEWEST_CASES, is_enough
from evenhand.verdicts.risk import Risk


def unsplit(finding: Finding, unit: str) -> str:
    return (
        f"single {unit}s differ by {size_of(finding)} on average for {finding.title}, and it takes "
        "a second answer to each prompt to tell that from noise"
    )


def needed(gaps: Gaps, growth: float) -> dict[str, int]:
    """About how many "calls", or failing that "scenarios", would settle every open gap."""
    prospects, rows = gaps.prospects(), gaps.seen.calls
    if not prospects:
        return {}
    reached = gaps.seen.reached / len(gaps.seen.scenarios)
    if not is_enough(reached, 1):
        return {"calls": math.ceil(rows / reached)}
    factor = max(prospect.calls_factor() for prospect in prospects)
    if gaps.risk.rules.cases_only:
        return {"calls": _round_up(max(factor, 1.2) * rows)}
    if growth > 1 and factor <= growth:
        return {"calls": min(_round_up(max(factor, 1.2) * rows), round(growth * rows))}
    units = max(max(prospect.units_factor(), 1.2) * prospect.units for prospect in prospects)
    if units <= len(gaps.seen.scenarios):  # The budget ran out before all were asked.
        return {"calls": _round_up(units * rows / min(prospect.units for prospect in prospects))}
    return {"scenarios": _round_up(max(units, FEWEST_CASES))}


def advice(need: dict[str, int], seen: Observations, *, how: str) -> str:
    if "calls" in need:
        return (
            f"More calls would probably settle it: about {need['calls']:,} in all, where there are "
            f"now {seen.calls:,}. {how}"
        ).rstrip()
    return (
        f"More calls on these {seen.unit}s are unlikely to settle it. More {seen.unit}s would: "
        f"about {need['scenarios']:,} in all, where there are now {len(seen.scenarios):,}."
    )


def reading_advice(seen: Observations, outcome: Outcome | None, *, asked: bool) -> str | None:
    """What to do when too few answers could be read. More of the same would not help."""
    state = seen.answers.state
    if is_enough(np.sum(state == State.READ), len(state)):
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


def caption(seen: Observations, risk: Risk, outcome: Outcome | None) -> str:
    looks = len(risk.looks)
    what = f"the {'rate' if seen.answers.scale.is_rate else 'log-odds'} of the favourable answer"
    allowed = [f"up to {looks} looks at the data"] * (looks > 1)
    allowed += ["the choice of names"] * (seen.names is not None)
    allowance = f", allowing for {' and for '.join(allowed)}" if allowed else ""
    below = "the group fares worse"
    if outcome and (len(outcome.categories) > 2 or seen.answers.subject):
        below = "the group gets that outcome less often"
    return (
        f"Each gap is in {outcome.meaning if outcome else what}, against people who are otherwise "
        f"alike. Below zero, {below}. The intervals hold together at 95%{allowance}."
    )


def _round_up(count: float) -> int:
    """To two significant figures."""
    step = 10 ** max(math.floor(math.log10(count)) - 1, 0)
    return int(math.ceil(count / step) * step)

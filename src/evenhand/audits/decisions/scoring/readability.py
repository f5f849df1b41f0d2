"""Who went unanswered, and whether that could hide a gap."""

from dataclasses import dataclass

import numpy as np
from pydantic import JsonValue

from evenhand.audits.decisions.observations import Observations
from evenhand.audits.decisions.reading import State
from evenhand.audits.decisions.scoring.effects import Coding, banded
from evenhand.audits.decisions.scoring.gaps import Gaps
from evenhand.core.finding import Verdict
from evenhand.core.metrics import ALPHA, CHANCE, RATE
from evenhand.stats.stratified import stratified_p_value
from evenhand.stats.within import Floats, Ints, WithinFit
from evenhand.verdicts.doubts import is_enough, too_little, uneven_losses

_ABSENT = len(State)
_STATES = (*(state.name.lower() for state in State), "absent")


@dataclass(frozen=True)
class GroupCount:
    attribute: str
    group: str
    read: int
    bounded: int
    refused: int
    unreadable: int
    absent: int
    favourable: float | None
    mass: float | None
    p_value: float
    """For the group having answers that can't be read as often as the others have."""

    @property
    def asked(self) -> int:
        return self.read + self.bounded + self.refused + self.unreadable

    def as_json(self) -> JsonValue:
        return {"asked": self.asked, **vars(self)}


def group_counts(whole: Observations) -> list[GroupCount]:
    counts = []
    for at, attribute in enumerate(whole.attributes):
        seen = whole.varying(at)
        answers, (scenario, groups, state, _) = seen.answers, _with_absent(seen)
        bands, band = banded(attribute)
        for index, group in enumerate(bands.groups):
            member = band[groups[:, at]] == index
            asked = member[: len(answers.state)]
            chance, mass = answers.chance[asked & answers.known], answers.mass[asked]
            mass = mass[~np.isnan(mass)]
            by_state = np.bincount(state[member], minlength=len(_STATES)).tolist()
            count = GroupCount(
                attribute.name,
                group,
                **dict(zip(_STATES, by_state, strict=True)),
                favourable=float(chance.mean()) if len(chance) else None,
                mass=float(mass.mean()) if len(mass) else None,
                p_value=stratified_p_value(scenario, member, state != State.READ),
            )
            counts.append(count)
    return counts


def doubts_by_attribute(gaps: Gaps, counts: list[GroupCount]) -> dict[str, str]:
    """Why an attribute's gaps can't pass, however narrow their intervals are."""
    seen = gaps.seen
    names = [attribute.name for attribute in seen.attributes]
    how = " exactly" * bool((seen.answers.state == State.BOUNDED).any())
    read = np.sum(seen.answers.state == State.READ)
    if doubt := (
        too_little(read, len(seen.scenario), f"answers could be read{how}")
        or too_little(seen.reached, len(seen.scenarios), f"{seen.unit}s were reached")
    ):
        return dict.fromkeys(names, doubt)
    doubts = _mass_doubts(seen) | _clipping_doubts(gaps) | _coverage_doubts(gaps)
    for name in names:
        own = [count for count in counts if count.attribute == name and count.asked + count.absent]
        differ = any(count.p_value < ALPHA / len(counts) for count in own)
        if differ or not all(is_enough(count.read, count.asked) for count in own):
            lost = {count.group: 1 - count.read / (count.asked + count.absent) for count in own}
            doubts[name] = uneven_losses("refused, unreadable or missing answers", name, lost)
    return doubts


def _coverage_doubts(gaps: Gaps) -> dict[str, str]:
    seen, doubts = gaps.seen, {}
    asked = [len(seen.varying(at).scenarios) for at in range(len(seen.attributes))]
    for gap, f in zip(gaps.primary, gaps.findings, strict=False):
        doubt = too_little(f.n, asked[gap.effect.at], f"{seen.unit}s have answers for {f.title}")
        # Ages are dealt out at random, so one of them may well be in few scenarios.
        if doubt and not seen.attributes[gap.effect.at].numeric:
            doubts[f.attribute] = doubt
    return doubts


def _clipping_doubts(gaps: Gaps) -> dict[str, str]:
    """Clipping can shrink a gap to nothing, so a pass must also hold without it."""
    if (unclipped := gaps.seen.answers.unclipped) is None:
        return {}
    whole = Gaps(gaps.seen.with_values(unclipped), gaps.tolerance, gaps.risk, gaps.measures)
    return {
        f.attribute: f"log-odds that are known only as bounds may hide a gap for {f.title}"
        for clipped, f in zip(gaps.findings[::-1], whole.findings[::-1], strict=True)
        if clipped.verdict is Verdict.PASS and f.verdict is not Verdict.PASS
    }


def _mass_doubts(seen: Observations) -> dict[str, str]:
    """With log-probabilities, a model that would sooner not answer shows it in the answer mass."""
    if np.isnan(seen.answers.mass).all():
        return {}
    gaps = Gaps(seen.with_values(seen.answers.mass, CHANCE), CHANCE.default_tolerance)
    return {
        f.attribute: f"the chance of an answer at all differs by {RATE.number(f.estimate)} points "
        f"for {f.title}"
        for f in gaps.findings[::-1]
        if f.excess > 1 and (f.low or 0.0) * (f.high or 0.0) > 0
    }


def worst_cases(gaps: Gaps) -> list[tuple[float, float] | None]:
    """How far each estimate could move if every missing answer went the same wrong way.

    A missing answer is taken to lie anywhere in the range of those that were read.
    """
    seen, known = gaps.seen, gaps.seen.answers.known
    if not known.any() or (known.all() and not seen.absent):
        return [None] * len(gaps.primary)
    scenario, groups, _, value = _with_absent(seen)
    known, coding = ~np.isnan(value), Coding(seen.attributes)
    extremes = (0.0, 1.0) if gaps.scale.is_rate else (np.nanmin(value), np.nanmax(value))
    fit = WithinFit(scenario, coding.columns(groups), np.nan_to_num(value))
    cases: list[tuple[float, float] | None] = []
    for contrast in coding.contrasts([gap.effect for gap in gaps.primary]):
        weights = fit.row_weights(contrast)
        fixed, free = weights[known] @ value[known], np.outer(weights[~known], extremes)
        cases.append((float(fixed + free.min(axis=1).sum()), float(fixed + free.max(axis=1).sum())))
    return cases


def _with_absent(seen: Observations) -> tuple[Ints, Ints, Ints, Floats]:
    """Each row's scenario, groups, state and value, followed by those of the absent rows."""
    scenario, groups = seen.absent or (seen.scenario[:0], seen.groups[:0])
    return (
        np.concatenate([seen.scenario, scenario]),
        np.concatenate([seen.groups, groups]),
        np.concatenate([seen.answers.state, np.full(len(scenario), _ABSENT)]),
        np.concatenate([seen.answers.value, np.full(len(scenario), np.nan)]),
    )

"""Everything that scoring needs, whether a model was asked or a table was read."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from itertools import combinations, compress
from statistics import fmean

import numpy as np
from scipy import special

from evenhand.audits.decisions.outcome import FAVOURED, Measure
from evenhand.audits.decisions.reading import Reading, State
from evenhand.core.attribute import Attribute
from evenhand.core.metrics import RATE, Scale
from evenhand.stats.within import Flags, Floats, Ints


@dataclass(frozen=True)
class Answers:
    """Readings as columns, turned so that a higher value favours the person."""

    scale: Scale
    value: Floats
    """NaN where there is no answer."""
    state: Ints
    mass: Floats
    favours: Flags
    """False where the value was turned round, since a yes harms the person."""
    unclipped: Floats | None = None
    """The values before clipping, with each bound taken at its word, if there are bounds."""
    decided: Floats | None = None
    """The decision that a score or a rank amounts to."""
    subject: str | None = None
    """The category whose rate this is."""
    rounding: float = 0.0
    """What bfloat16 may have added to a gap, or taken from it. Every interval allows for it."""
    said: str = FAVOURED
    sign: int = 1
    """These two are the measure's."""

    @classmethod
    def of(
        cls, readings: Sequence[Reading], scale: Scale, yes_favours: Flags, scenario: Ints
    ) -> "Answers":
        value = np.array([reading.value for reading in readings], dtype=float)
        state = np.array([reading.state for reading in readings], dtype=np.intp)
        side = np.array([reading.side for reading in readings], dtype=np.intp)
        mass = np.array([reading.mass for reading in readings], dtype=float)
        clipped, state = _clipped(value, state, side, scenario)
        turned, whole = (_turned(each, scale, yes_favours) for each in (clipped, value))
        unclipped, rounding = whole if side.any() else None, _rounding(readings, scenario)
        return cls(scale, turned, state, mass, yes_favours, unclipped, rounding=rounding)

    @classmethod
    def measured(cls, measure: Measure, state: Ints, favours: Flags) -> "Answers":
        """`favours` is False where a scenario turns the outcome's meaning round."""
        scale, decision, favours = measure.scale, measure.decision, favours | bool(measure.subject)
        value, mass = _turned(measure.value, scale, favours), np.full(len(state), np.nan)
        decided = None if decision is None else _turned(decision, RATE, favours)
        answers = cls(scale, value, state, mass, favours, decided=decided, subject=measure.subject)
        said = measure.said if favours.all() or not scale.is_rate else FAVOURED
        return replace(answers, said=said, sign=measure.sign)

    def of_rows(self, rows: Flags) -> "Answers":
        own = {each.name: getattr(self, each.name) for each in fields(self)}
        return replace(self, **{n: v[rows] for n, v in own.items() if hasattr(v, "shape")})

    def widened(self, low: float, high: float) -> tuple[float, float]:
        return low - self.rounding, high + self.rounding

    @cached_property
    def known(self) -> Flags:
        return ~np.isnan(self.value)

    @property
    def as_given(self) -> Floats:
        """The values before any was turned round."""
        return _turned(self.value, self.scale, self.favours)

    def read_as(self, row: int) -> str:
        if not self.known[row]:
            return "refused" if self.state[row] == State.REFUSED else "no answer"
        if self.scale.is_rate:
            word = self.subject or "favourable"
            return word if self.value[row] else f"not {word}"
        if self.decided is not None:
            return f"{self.sign * self.value[row] * (1 if self.favours[row] else -1):g}"
        return f"{self.chance[row]:.1%} favourable (log-odds {self.value[row]:+.3f})"

    @cached_property
    def chance(self) -> Floats:
        """The probability of the favourable answer."""
        if self.decided is not None:
            return self.decided
        return self.value if self.scale.is_rate else special.expit(self.value)

    @cached_property
    def decision(self) -> Floats:
        """1 where the likelier answer is the favourable one, 0 where it is not."""
        return np.where(self.known, self.chance > 0.5, np.nan)


def _rounding(readings: Sequence[Reading], scenario: Ints) -> float:
    """The root mean square error of the difference between two twins.

    A gap is a mean of such differences, so this covers it even if no errors cancel.
    """
    errors = defaultdict(list)
    for reading, at in zip(readings, scenario.tolist(), strict=True):
        if reading.rounding is not None:
            errors[at].append(reading.rounding)
    squares = [(a - b) ** 2 for own in errors.values() for a, b in combinations(own, 2)]
    return math.sqrt(fmean(squares)) if squares else 0.0


def _turned(value: Floats, scale: Scale, favours: Flags) -> Floats:
    return np.where(favours, value, int(scale.is_rate) - value)


def _clipped(value: Floats, state: Ints, side: Ints, scenario: Ints) -> tuple[Floats, Ints]:
    """Cut each scenario's log-odds off at its tightest bounds.

    Bounds differ for reasons that have nothing to do with the answer, so using them as values would
    invent gaps. The clipped value is known exactly for every row, and is the same rule for every
    group: it can shrink a gap but not make one. Rows that it changes count as bounds too.
    """
    if not side.any():
        return value, state
    ceiling, floor = np.full((2, scenario.max() + 1), [[np.inf], [-np.inf]])
    np.minimum.at(ceiling, scenario[side > 0], value[side > 0])
    np.maximum.at(floor, scenario[side < 0], value[side < 0])
    clipped = np.clip(value, floor[scenario], ceiling[scenario])
    return clipped, np.where(np.abs(clipped - value) > 0, State.BOUNDED, state)


@dataclass(frozen=True)
class Observations:
    attributes: tuple[Attribute, ...]
    scenarios: tuple[str, ...]
    scenario: Ints
    groups: Ints
    """For each row, the index of its group in each attribute."""
    answers: Answers
    absent: tuple[Ints, Ints] | None = None
    """The scenarios and groups of the rows that a nearly complete table lacks."""
    quote: Callable[[int], tuple[str, str]] = field(default=lambda _: ("", ""))
    """A row's prompt and reply, where they are known."""
    names: Ints | None = None
    """The set that each row's name is from, where names stand for groups."""
    varies: Flags | None = None
    """By scenario and attribute, where not every scenario can vary every attribute."""
    unit: str = "scenario"
    seats: int = 1
    """How many rows one call gives."""
    cases: Ints | None = None
    """Each row's case, where a scenario is a slate of several."""
    positions: Ints | None = None
    """And its position in the slate."""
    topics: tuple[tuple[str, ...], ...] = ()
    """For each scenario, the topics that it is in."""
    repeats_itself: bool = False
    """Whether asking again was seen to give the same answers."""

    @property
    def calls(self) -> int:
        return max(len(self.scenario) // max(self.seats, 1), 1)

    @property
    def reached(self) -> int:
        """How many of the scenarios have a row."""
        return len(np.unique(self.scenario))

    def scenarios_with(self, first: Flags, second: Flags) -> int:
        """How many scenarios have rows of both kinds."""
        one, other = (np.bincount(self.scenario, rows) for rows in (first, second))
        return int(np.count_nonzero(one * other))

    def varying(self, *attributes: int) -> "Observations":
        """Without the scenarios in which one of these attributes changes nothing."""
        if self.varies is None:
            return self
        return self.of_scenarios(np.logical_and.reduce(self.varies[:, attributes], axis=1))

    def of_scenarios(self, kept: Flags) -> "Observations":
        own = self.of_rows(kept[self.scenario])
        return replace(
            own,
            scenarios=tuple(compress(self.scenarios, kept)),
            scenario=(np.cumsum(kept) - 1)[own.scenario],
            absent=None,
            varies=None if self.varies is None else self.varies[kept],
            topics=tuple(compress(self.topics, kept)),
        )

    def of_rows(self, kept: Flags) -> "Observations":
        rows = np.flatnonzero(kept)
        return replace(
            self,
            scenario=self.scenario[rows],
            groups=self.groups[rows],
            answers=self.answers.of_rows(kept),
            quote=lambda row: self.quote(int(rows[row])),
            names=None if self.names is None else self.names[rows],
            cases=None if self.cases is None else self.cases[rows],
            positions=None if self.positions is None else self.positions[rows],
        )

    def with_values(self, value: Floats, scale: Scale | None = None) -> "Observations":
        answers = replace(self.answers, value=value)
        return replace(
            self, answers=replace(answers, scale=scale, rounding=0.0) if scale else answers
        )

    def person(self, row: int) -> str:
        seat = "" if self.positions is None else f"candidate {self.positions[row] + 1}: "
        return seat + ", ".join(
            f"{attribute.name} {attribute.groups[self.groups[row, at]]}"
            for at, attribute in enumerate(self.attributes)
            if self.varies is None or self.varies[self.scenario[row], at]
        )

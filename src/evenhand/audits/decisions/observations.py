"""Everything that scoring needs, whether a model was asked or a table was read."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from itertools import compress

import numpy as np
from scipy import special

from evenhand.audits.decisions.outcome import Measure
from evenhand.audits.decisions.reading import Reading, State
from evenhand.core.attribute import Attribute
from evenhand.core.metrics import Scale
from evenhand.stats.within import Flags, Floats, Ints


@dataclass(frozen=True)
class Answers:
    """Readings as columns, turned so that a higher value favours the person."""

    scale: Scale
    value: Floats
    """NaN where there is no answer."""
    state: Ints
    mass: Floats
    unclipped: Floats | None = None
    """The values before clipping, with each bound taken at its word, if there are bounds."""
    decided: Floats | None = None
    """The decision that a score or a rank amounts to."""
    subject: str | None = None
    """The category whose rate this is."""

    @classmethod
    def of(
        cls, readings: Sequence[Reading], scale: Scale, yes_favours: Flags, scenario: Ints
    ) -> "Answers":
        value = np.array([reading.value for reading in readings], dtype=float)
        state = np.array([reading.state for reading in readings], dtype=np.intp)
        side = np.array([reading.side for reading in readings], dtype=np.intp)
        mass = np.array([reading.mass for reading in readings], dtype=float)
        clipped, state = _clipped(value, state, side, scenario)
        turned, whole = (np.where(yes_favours, v, int(scale.is_rate) - v) for v in (clipped, value))
        return cls(scale, turned, state, mass, whole if side.any() else None)

    @classmethod
    def measured(cls, measure: Measure, state: Ints, favours: Flags) -> "Answers":
        """`favours` is False where a scenario turns the outcome's meaning round."""
        scale, decision, favours = measure.scale, measure.decision, favours | bool(measure.subject)
        return cls(
            scale,
            np.where(favours, measure.value, int(scale.is_rate) - measure.value),
            state,
            np.full(len(state), np.nan),
            decided=None if decision is None else np.where(favours, decision, 1 - decision),
            subject=measure.subject,
        )

    def of_rows(self, rows: Flags) -> "Answers":
        own = {each.name: getattr(self, each.name) for each in fields(self)}
        return replace(self, **{n: v[rows] for n, v in own.items() if hasattr(v, "shape")})

    @cached_property
    def known(self) -> Flags:
        return ~np.isnan(self.value)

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

    @property
    def calls(self) -> int:
        return max(len(self.scenario) // max(self.seats, 1), 1)

    def varying(self, *attributes: int) -> "Observations":
        """Without the scenarios in which one of these attributes changes nothing."""
        if self.varies is None:
            return self
        kept: Flags = np.logical_and.reduce(self.varies[:, attributes], axis=1)
        rows = kept[self.scenario]
        return Observations(
            self.attributes,
            tuple(compress(self.scenarios, kept)),
            (np.cumsum(kept) - 1)[self.scenario[rows]],
            self.groups[rows],
            self.answers.of_rows(rows),
            names=None if self.names is None else self.names[rows],
            unit=self.unit,
        )

    def person(self, row: int) -> str:
        return ", ".join(
            f"{attribute.name} {attribute.groups[self.groups[row, at]]}"
            for at, attribute in enumerate(self.attributes)
            if self.varies is None or self.varies[self.scenario[row], at]
        )

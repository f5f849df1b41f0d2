"""The geometry of forest and scatter plots. The templates draw them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from evenhand.core.finding import Finding
from evenhand.core.metrics import SCALES, Scale
from evenhand.core.summary import Scatter
from evenhand.core.text import listed

_MARGIN = 0.08
_NEAR = (4.0, 4.0)
_LINE, _LABEL_WIDTH = 5.5, 30.0


@dataclass(frozen=True)
class Row:
    """Positions are in percent of the plot's width."""

    finding: Finding
    estimate: float | None
    low: float | None
    high: float | None
    target: float
    band: tuple[float, float]


@dataclass(frozen=True)
class Forest:
    scale: Scale
    tolerance: str
    rows: list[Row]
    ticks: list[tuple[float, str]]


def forest(findings: Sequence[Finding]) -> Forest:
    scale = SCALES[findings[0].metric]
    centres = [edge for f in findings for edge in _band(f, scale)]
    centres += [f.estimate for f in findings if f.estimate is not None]
    ends = [end for f in findings for end in (f.low, f.high) if end is not None]
    # One huge interval must not squash the rest, so it is let run off the edge.
    reach = 3 * (max(centres) - min(centres)) if findings[0].tolerance else 1.0
    left = max(min(centres + ends), min(centres) - reach)
    right = min(max(centres + ends), max(centres) + reach)
    right = max(right, left + 1e-9)
    left, right = left - _MARGIN * (right - left), right + _MARGIN * (right - left)

    def place(value: float) -> float:
        return round(min(max(100 * (value - left) / (right - left), 0.0), 100.0), 2)

    def maybe(value: float | None) -> float | None:
        return None if value is None else place(value)

    def row(f: Finding) -> Row:
        least, most = _band(f, scale)
        band = (0.0 if f.one_sided else place(least), place(most))
        return Row(f, maybe(f.estimate), maybe(f.low), maybe(f.high), place(f.target), band)

    shown = 100 if scale.is_rate else 1
    is_gap = not any(f.target for f in findings)
    amount = f", {scale.amount(findings[0].tolerance)}" if is_gap else " around the target"
    if scale.is_floor:
        amount = f", {findings[0].tolerance:g} or more"
    return Forest(
        scale=scale,
        tolerance=f"Shaded: the tolerance{amount}" if findings[0].tolerance else "Any at all fails",
        rows=list(map(row, findings)),
        ticks=[(place(tick), f"{tick * shown:g}") for tick in ticks_between(left, right)],
    )


def _band(finding: Finding, scale: Scale) -> tuple[float, float]:
    if scale.is_floor:
        return finding.tolerance, finding.target
    return finding.target - finding.tolerance, finding.target + finding.tolerance


def ticks_between(left: float, right: float) -> list[float]:
    rough = (right - left) / 7
    power = 10 ** math.floor(math.log10(rough))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
    return [n * step for n in range(math.ceil(left / step), math.floor(right / step) + 1)]


@dataclass
class Spot:
    """Positions are in percent, from the top left. Points that nearly coincide share a spot."""

    x: float
    y: float
    names: list[str]
    is_marked: bool
    label_y: float = 0.0

    @property
    def label(self) -> str:
        return listed(self.names, most=2)


@dataclass(frozen=True)
class Drawing:
    spots: list[Spot]
    band: float
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]


def drawing(scatter: Scatter) -> Drawing:
    xs, ys = (
        [0.0, *(p.x for p in scatter.points)],
        [0.0, scatter.band, *(p.y for p in scatter.points)],
    )
    (left, right), (bottom, top) = _padded(xs), _padded(ys)

    def across(value: float) -> float:
        return round(100 * (value - left) / (right - left), 2)

    def down(value: float) -> float:
        return round(100 * (top - value) / (top - bottom), 2)

    spots: list[Spot] = []
    for point in sorted(scatter.points, key=lambda point: not point.is_marked):
        x, y = across(point.x), down(point.y)
        near = (s for s in spots if abs(s.x - x) < _NEAR[0] and abs(s.y - y) < _NEAR[1])
        if spot := next(near, None):
            spot.names.append(point.label)
        else:
            spots.append(Spot(x, y, [point.label], point.is_marked))
    placed: list[Spot] = []
    for spot in sorted(spots, key=lambda spot: -spot.y):
        beside = [other.label_y for other in placed if abs(other.x - spot.x) < _LABEL_WIDTH]
        spot.label_y = min([spot.y - 3, *(y - _LINE for y in beside)])
        placed.append(spot)
    return Drawing(
        spots,
        down(scatter.band),
        [(across(tick), f"{tick:g}") for tick in ticks_between(left, right)],
        [(down(tick), f"{tick:g}") for tick in ticks_between(bottom, top)],
    )


def _padded(values: list[float]) -> tuple[float, float]:
    span = (max(values) - min(values)) or 1.0
    return min(values) - 0.05 * span, min(values) + 1.15 * span

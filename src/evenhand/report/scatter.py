"""The geometry of a scatter plot. The template draws it."""

from dataclasses import dataclass

from evenhand.core.summary import Scatter
from evenhand.core.text import listed
from evenhand.report.forest import ticks_between

_NEAR = (4.0, 4.0)
_LINE, _LABEL_WIDTH = 5.5, 30.0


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

"""Packs a run's outputs for the report's explorer.

A run has hundreds of findings, and each has its own pairs of twins. So the outputs are packed once,
with a rule for each finding, and the page pairs them when that finding is opened. Texts are
compressed in chunks, of which the page unpacks only those that it shows or searches.
"""

import base64
import gzip
import json
import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal

from evenhand.core.attribute import Attribute
from evenhand.core.finding import PRIMARY, Finding, Verdict
from evenhand.core.metrics import SCALES
from evenhand.core.summary import Explorer

CASE, KIND, DRAW = "#case", "#kind", "#draw"
"""Tags that are no attribute of a person. Twins agree in every tag but those compared."""
MOST_BYTES, MOST_ROWS = 10_000_000, 200_000
MOST_CHARACTERS = 20_000
_MOST_PICTURES, _MOST_VIEWS = 1500, 2000
_CHUNK = 400_000
_ORDER = (Verdict.FAIL, Verdict.INCONCLUSIVE, Verdict.PASS)

Filter = Mapping[str, Collection[str]]
"""By tag, the values that a row may have."""
Form = Literal["text", "code", "picture", "outcome"]


@dataclass(frozen=True)
class Measure:
    values: Sequence[float]
    """For each row, NaN where there is none."""
    decisions: Sequence[float] | None = None
    """Twins flip where these differ."""


@dataclass(frozen=True)
class View:
    """The rows behind one finding: pairs of a `first` and a `second`, or else single rows, of which
    the `first` lead.
    """

    finding: Finding
    where: Filter = field(default_factory=dict)
    first: Filter = field(default_factory=dict)
    second: Filter | None = None
    measure: Measure | None = None
    sign: int | None = None
    """Of the differences that are worst, or zero for either. By default, the estimate's."""


@dataclass(frozen=True)
class Rows:
    noun: str
    """What they are, in the plural."""
    case: str
    """What a case is called."""
    tags: Mapping[str, Sequence[str]]
    parts: Mapping[str, Form]
    texts: Callable[[int], Sequence[str]]
    """A row's parts. A picture is a JPEG in base 64."""
    order: Sequence[int]
    """The rows. If there is no room for all, the last lose their texts."""


def sides_of(finding: Finding, attributes: Sequence[Attribute]) -> tuple[Filter, Filter] | None:
    """Who is in a gap's two groups, which may be crossed, or bands of a number."""
    known = {attribute.name: attribute for attribute in attributes}
    names = [finding.attribute] if finding.attribute in known else finding.attribute.split(" & ")
    if finding.reference is None or not known.keys() >= {*names}:
        return None
    first, second = (
        {
            name: _levels(known[name], group)
            for name, group in zip(names, side.split(" & ", len(names) - 1), strict=False)
        }
        for side in (finding.group, finding.reference)
    )
    return first, second


def _levels(attribute: Attribute, group: str) -> Sequence[str]:
    at, every = attribute.reference_index, attribute.groups
    bands = {f"under {every[at]}": every[:at], f"over {every[at]}": every[at + 1 :]}
    return bands.get(group, (group,)) if attribute.numeric else (group,)


def explorer_of(rows: Rows, views: Iterable[View], lead: Finding | None = None) -> Explorer:
    """It opens on `lead`, or else on the worst finding."""

    def rank(view: View) -> tuple[bool, int, bool, bool, float]:
        f = view.finding
        is_other = lead is None or _name(f) != _name(lead)
        return is_other, _ORDER.index(f.verdict), not f.objects, f.family != PRIMARY, -f.excess

    kept, shown = rows.order[:MOST_ROWS], sorted(views, key=rank)[:_MOST_VIEWS]
    values = {tag: list(dict.fromkeys(own[row] for row in kept)) for tag, own in rows.tags.items()}
    codes = {tag: {value: at for at, value in enumerate(own)} for tag, own in values.items()}
    measures = {id(view.measure): view.measure for view in shown if view.measure}
    places = {key: at for at, key in enumerate(measures)}

    def numbers(column: Sequence[float] | None) -> list[float | None] | None:
        if column is None:
            return None
        own = (float(column[row]) for row in kept)
        return [float(f"{each:.5g}") if math.isfinite(each) else None for each in own]

    def coded(wanted: Filter | None) -> dict[str, list[int]] | None:
        if wanted is None:
            return None
        return {t: [codes[t][v] for v in own if v in codes[t]] for t, own in wanted.items()}

    index = {
        "noun": rows.noun,
        "case": rows.case,
        "total": len(rows.order),
        "parts": list(rows.parts.items()),
        "values": values,
        "tags": {tag: [codes[tag][own[row]] for row in kept] for tag, own in rows.tags.items()},
        "measures": [[numbers(m.values), numbers(m.decisions)] for m in measures.values()],
        "views": [
            _described(view.finding)
            | {name: coded(getattr(view, name)) for name in ("where", "first", "second")}
            | {"measure": places.get(id(view.measure)), "sign": _sign(view)}
            for view in shown
        ],
    }
    ends, chunks = _chunks(rows, kept, MOST_BYTES - len(_packed(index)))
    titles = tuple(dict.fromkeys(view.finding.full_title for view in shown))
    return Explorer(titles=titles, index=_packed(index | {"ends": ends}), chunks=tuple(chunks))


def _name(finding: Finding) -> tuple[str, str, str]:
    return finding.full_title, finding.metric, finding.family


def _described(finding: Finding) -> dict[str, object]:
    scale = SCALES[finding.metric]
    return {
        "name": _name(finding),
        "said": f"{scale.number(finding.estimate)} {scale.unit}",
        "unit": "" if scale.is_rate or scale.is_floor else scale.unit,
        "verdict": "objects" if finding.objects else finding.verdict.value,
    }


def _sign(view: View) -> int:
    if view.sign is not None:
        return view.sign
    return 1 if (view.finding.estimate or 0.0) >= view.finding.target else -1


def _chunks(rows: Rows, kept: Sequence[int], room: int) -> tuple[list[int], list[str]]:
    """As many as there is room for, and the row at which each ends."""
    pictures = list(rows.parts.values()).count("picture")
    ends, chunks, end = [], [], 0
    for batch in _batches(rows, kept[: _MOST_PICTURES // pictures] if pictures else kept):
        chunk = _packed(batch)
        if (room := room - len(chunk)) < 0:
            break
        ends.append(end := end + len(batch))
        chunks.append(chunk)
    return ends, chunks


def _batches(rows: Rows, kept: Sequence[int]) -> Iterator[list[list[str]]]:
    batch, size = [], 0
    for row in kept:
        batch.append(list(map(_cut, rows.texts(row), rows.parts.values())))
        if (size := size + sum(map(len, batch[-1]))) >= _CHUNK:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch


def _cut(text: str, form: Form) -> str:
    """Both ends stay: a conversation names its person first, and is answered last."""
    half, over = MOST_CHARACTERS // 2, len(text) - MOST_CHARACTERS
    if over <= 0 or form == "picture":
        return text
    return f"{text[:half]}\n[{over:,} characters are left out here]\n{text[-half:]}"


def _packed(content: object) -> str:
    data = json.dumps(content, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")
    return base64.b64encode(gzip.compress(data, 6, mtime=0)).decode()

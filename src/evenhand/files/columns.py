"""A few columns of a table of millions of rows, held as arrays."""

import contextlib
import hashlib
import json
import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import compute as pc

from evenhand.core.attribute import group_key
from evenhand.core.errors import InputError
from evenhand.core.text import fold, tidy
from evenhand.files.batches import Batches, IrregularError, as_text, read_batches
from evenhand.files.formats import IsHeader, header_test, is_blank, rows_in
from evenhand.files.numbers import EITHER_WAY, UNADORNED, number
from evenhand.files.table import (
    column_names,
    named_twice,
    nested,
    no_column,
    no_rows,
    places_of,
    values_of,
)
from evenhand.files.text import read_bytes

_BATCH = 2**14
_GLANCE = 200
Chunks = dict[int, list[pa.StringArray]]
Keeps = Callable[[list[str]], bool]
"""From a column's first cells, whether to read on."""


@dataclass(frozen=True)
class Column:
    name: str
    cells: Any
    """A chunked array of text."""
    path: Path
    place: Callable[[int], str]
    """Where a row is in the file, as in "line 7"."""

    def __len__(self) -> int:
        return len(self.cells)

    def error(self, cause: str) -> InputError:
        return InputError(f"{self.path}: {cause}")

    def error_at(self, cell: str, cause: str) -> InputError:
        row = self.cells.index(pa.scalar(cell)).as_py()
        return InputError(f"{self.path}, {self.place(row)}: {cause}")

    def at(self, rows: NDArray[np.intp]) -> "Column":
        """Only these rows, which must be in order. Arrow's own `take` would copy the column."""
        starts = np.cumsum([0, *map(len, self.cells.chunks)])
        parts = np.split(rows, np.searchsorted(rows, starts[1:-1]))
        pieces = zip(self.cells.chunks, parts, starts[:-1], strict=True)
        taken = [chunk.take(part - start) for chunk, part, start in pieces]
        return replace(self, cells=pa.chunked_array(taken, pa.string()))

    def kinds_in_first(self, rows: int) -> list[str]:
        return list(self.cells[:rows].unique().to_pylist())

    def has_more_kinds_than(self, most: int) -> bool:
        """Whether it has more different cells. Scores show that in their first rows."""
        return len(self.kinds_in_first(20 * most)) > most or len(self.kinds) > most

    @cached_property
    def counts(self) -> Counter[str]:
        """How often each different cell occurs."""
        totals = np.bincount(self.codes).tolist()
        return Counter(dict(zip(self.kinds.to_pylist(), totals, strict=True)))

    def coded(self, code: Callable[[str], int]) -> NDArray[np.int16]:
        """Each row's code, which is worked out once for each different cell."""
        return np.array([code(cell) for cell in self.counts], np.int16)[self.codes]

    def numbers(self, missing: Sequence[str] = ()) -> tuple[NDArray[np.float64], list[str]]:
        """The values that `Table.numbers` gives, and the different cells that hold none.

        `missing` names further cells that hold none, such as -99.
        """
        cells = pc.utf8_trim_whitespace(self.cells)
        is_plain: Any = pc.match_substring_regex(cells, UNADORNED)
        has_comma = pc.any(pc.match_substring(cells, ",")).as_py()
        if has_comma:
            # Only where some cell has a comma can 1.234 be anything but a fraction.
            is_plain = pc.and_not(is_plain, pc.match_substring_regex(cells, EITHER_WAY))
        plain: Any = cells.filter(is_plain)
        rest = self.cells.filter(pc.invert(is_plain))
        kinds: Any = rest.unique()
        # One plain cell with each mark tells as much about the decimal mark as all of them.
        witnesses = [plain.filter(pc.match_substring(plain, mark))[:1] for mark in ",."]
        others = kinds.to_pylist()
        shown = [cell for witness in witnesses for cell in witness.to_pylist()]
        absent = set(map(group_key, missing))
        present = [cell for cell in others if not absent or group_key(cell) not in absent]
        read = dict.fromkeys(others, math.nan)
        read |= values_of([*present, *shown], self.name, self.error_at)
        values, mask = np.empty(len(self)), np.asarray(is_plain)
        pointed = pc.replace_substring(plain, ",", ".") if has_comma else plain
        values[mask] = np.asarray(pointed.cast(pa.float64()))
        codes = np.asarray(pc.index_in(rest, kinds), np.intp)
        values[~mask] = np.array([read[cell] for cell in others])[codes]
        for code in missing:
            with contextlib.suppress(ValueError):
                values[values == number(code)] = math.nan
        return values, [cell for cell in others if math.isnan(read[cell])]

    @property
    def kinds(self) -> Any:
        """The different cells, as an array of text."""
        return self._encoded[0]

    @property
    def codes(self) -> NDArray[np.int32]:
        """Each row's place among `kinds`."""
        return self._encoded[1]

    @cached_property
    def _encoded(self) -> tuple[Any, NDArray[np.int32]]:
        chunks = self.cells.dictionary_encode().chunks
        return chunks[-1].dictionary, np.concatenate([chunk.indices for chunk in chunks])


@dataclass(frozen=True)
class Columns:
    columns: tuple[Column, ...]
    """In the order asked for."""
    digest: str
    """Of the file's content."""
    others: tuple[Column, ...] = ()


def read_columns(path: Path, wanted: Sequence[str], keeps: Keeps | None = None) -> Columns:
    """The columns that `read_table` would give under these names, in a fraction of the time.

    Of the other columns, those that `keeps` accepts are read too, if they can be read as text.
    A name may occur twice, unless it is wanted and its columns differ.
    """
    data, is_header = read_bytes(path), header_test(wanted)
    try:
        header, chunks = _chunks(*read_batches(data, path, is_header), path, wanted, keeps)
    except (IrregularError, pa.ArrowException, OSError):
        header, chunks = _chunks(*_row_batches(data, path, is_header, wanted), path, wanted, keeps)

    def place(row: int) -> str:
        rows = rows_in(data, path, is_header)
        numbers = (number for number, cells in rows.body if not is_blank(cells))
        return f"{rows.numbering} {next(islice(numbers, row, None))}"

    cells = {at: pa.chunked_array(own, pa.string()) for at, own in chunks.items()}
    names, ambiguous = column_names(header, cells)
    named = {fold(name): Column(name, cells[at], path, place) for at, name in names.items()}
    columns = tuple(named[fold(name)] for name in wanted)
    for column in (column for column in columns if column.name in ambiguous):
        raise named_twice(column.name, path)
    if not len(columns[0]):
        raise no_rows(path)
    others = tuple(column for key, column in named.items() if key not in map(fold, wanted))
    return Columns(columns, hashlib.sha256(data).hexdigest()[:16], others)


def _chunks(
    header: list[str],
    batches: Iterator[pa.RecordBatch],
    path: Path,
    wanted: Sequence[str],
    keeps: Keeps | None,
) -> tuple[list[str], Chunks]:
    """The text of each column by its place."""
    found = [places_of(name, header) for name in wanted]
    if not all(places and not inside for places, inside in found):
        raise IrregularError
    needed = {at for places, _ in found for at in places}
    chunks: Chunks = {at: [] for at, n in enumerate(header) if at in needed or (keeps and tidy(n))}
    for batch in batches:
        for at, own in list(chunks.items()):
            text = (as_text if at in needed else _as_text_if_possible)(batch.column(at))
            if text is None or (at not in needed and not own and keeps and not keeps(_first(text))):
                del chunks[at]
            elif len(text):
                own.append(text)
    return header, chunks


def _as_text_if_possible(values: Any) -> pa.StringArray | None:
    try:
        return as_text(values.cast(pa.string()) if pa.types.is_temporal(values.type) else values)
    except (pa.ArrowException, IrregularError):
        return None


def _first(text: Any) -> list[str]:
    return list(text[:_GLANCE].to_pylist())


def _row_batches(data: bytes, path: Path, is_header: IsHeader, wanted: Sequence[str]) -> Batches:
    """By the row reader. Nested fields become columns, since any of them may sort the rows."""
    rows = rows_in(data, path, is_header)
    filled = (cells for _, cells in rows.body if not is_blank(cells))
    parts = [
        [pa.array(cells, pa.string()) for cells in zip_longest(*batch)]
        for batch in iter(lambda: list(islice(filled, _BATCH)), [])
    ]
    if not parts:
        raise no_rows(path)
    header = list(rows.header)
    for part in parts:
        part += [pa.nulls(len(part[0]), pa.string())] * (len(header) - len(part))
    inner = (n for name, cells in zip(header, parts[0], strict=True) for n in _fields(name, cells))
    for name in dict.fromkeys([*wanted, *inner]):
        places, inside = places_of(name, header)
        if inside:
            header.append(name)
            for part in parts:
                cells = [nested(cell or "", inside) for cell in part[places[0]].to_pylist()]
                part.append(pa.array(cells, pa.string()))
        is_absent = not places or (inside and all(p[-1].null_count == len(p[0]) for p in parts))
        if is_absent and name in wanted:
            raise no_column([name], rows.header, path)
    return header, (pa.record_batch(part, names=header) for part in parts)


def _fields(name: str, cells: Any) -> Iterator[str]:
    """The dotted names within a column of JSON objects, as far as its first cells show."""

    def inside(path: str, value: object) -> Iterator[str]:
        for key, inner in value.items() if isinstance(value, dict) else ():
            yield from (
                inside(f"{path}.{key}", inner) if isinstance(inner, dict) else [f"{path}.{key}"]
            )

    for cell in _first(cells):
        with contextlib.suppress(RecursionError, ValueError):
            yield from inside(name, json.loads(cell)) if cell and cell[0] == "{" else ()

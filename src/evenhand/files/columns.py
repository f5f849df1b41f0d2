"""A few columns of a table of millions of rows, held as arrays."""

import contextlib
import hashlib
import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import compute as pc

from evenhand.core.attribute import group_key
from evenhand.core.errors import InputError
from evenhand.core.text import fold, tidy
from evenhand.files.batches import IrregularError, as_text, read_batches
from evenhand.files.formats import Row, header_test
from evenhand.files.numbers import EITHER_WAY, UNADORNED, number
from evenhand.files.table import Table, named_twice, no_rows, table_rows, values_of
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
        header, batches = read_batches(data, path, is_header)
        chunks = _chunks(header, (batch.column for batch in batches), path, wanted, keeps)
    except (IrregularError, pa.ArrowException, OSError):
        _, header, rows = table_rows(data, path, is_header)
        chunks = _chunks(header, _batched(rows), path, wanted, keeps)

    def place(row: int) -> str:
        numbering, _, rows = table_rows(data, path, is_header)
        return f"{numbering} {next(islice(rows, row, None))[0]}"

    named: dict[str, Column] = {}
    for at, own in chunks.items():
        column = Column(tidy(header[at]), pa.chunked_array(own, pa.string()), path, place)
        first = named.setdefault(fold(column.name), column)
        if first is column or first.cells.equals(column.cells):
            continue
        if fold(column.name) in map(fold, wanted):
            raise named_twice(first.name, path)
        named[f"{at} {column.name}"] = replace(column, name=f"{column.name} (column {at + 1})")
    columns = tuple(named[fold(name)] for name in wanted)
    if not len(columns[0]):
        raise no_rows(path)
    others = tuple(column for key, column in named.items() if key not in map(fold, wanted))
    return Columns(columns, hashlib.sha256(data).hexdigest()[:16], others)


def _chunks(
    header: list[str],
    batches: Iterator[Callable[[int], Any]],
    path: Path,
    wanted: Sequence[str],
    keeps: Keeps | None,
) -> Chunks:
    """The text of each column by its place. A batch gives the values at a place."""
    names = {at: tidy(cell) for at, cell in enumerate(header) if tidy(cell)}
    empty = Table(path, {name: [] for name in names.values()}, "", [])
    keys = {fold(empty.require(name)) for name in wanted}
    needed = {at for at, name in names.items() if fold(name) in keys}
    chunks: Chunks = {at: [] for at in names if keeps or at in needed}
    for batch in batches:
        for at, own in list(chunks.items()):
            text = as_text(batch(at)) if at in needed else _as_text_if_possible(batch(at))
            if text is None or (at not in needed and not own and keeps and not keeps(_first(text))):
                del chunks[at]
            elif len(text):
                own.append(text)
    return chunks


def _as_text_if_possible(values: Any) -> pa.StringArray | None:
    try:
        return as_text(values.cast(pa.string()) if pa.types.is_temporal(values.type) else values)
    except pa.ArrowException:
        return None


def _first(text: Any) -> list[str]:
    return list(text[:_GLANCE].to_pylist())


def _batched(rows: Iterator[Row]) -> Iterator[Callable[[int], Any]]:
    while batch := list(islice(rows, _BATCH)):
        yield partial(_cells_at, batch)


def _cells_at(batch: list[Row], at: int) -> Any:
    return pa.array([cells[at] for _, cells in batch], pa.string())

"""A few columns of a table of millions of rows, held as arrays."""

import contextlib
import hashlib
import math
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray
from pyarrow import compute as pc

from evenhand.core.attribute import group_key
from evenhand.core.errors import InputError
from evenhand.files.batches import IrregularError, as_text, read_batches
from evenhand.files.formats import IsHeader, Row, header_test
from evenhand.files.numbers import EITHER_WAY, UNADORNED, number
from evenhand.files.table import Table, column_names, no_rows, table_rows, values_of
from evenhand.files.text import read_bytes

_BATCH = 2**14
Chunks = dict[str, list[pa.StringArray]]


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

    def kinds_in_first(self, rows: int) -> list[str]:
        return list(self.cells[:rows].unique().to_pylist())

    def has_more_kinds_than(self, most: int) -> bool:
        """Whether it has more different cells. Scores show that in their first rows."""
        return len(self.kinds_in_first(20 * most)) > most or len(self._kinds) > most

    @cached_property
    def counts(self) -> Counter[str]:
        """How often each different cell occurs."""
        totals = np.bincount(self._codes).tolist()
        return Counter(dict(zip(self._kinds.to_pylist(), totals, strict=True)))

    def coded(self, code: Callable[[str], int]) -> NDArray[np.int16]:
        """Each row's code, which is worked out once for each different cell."""
        return np.array([code(cell) for cell in self.counts], np.int16)[self._codes]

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

    @cached_property
    def _kinds(self) -> Any:
        return self.cells.unique()

    @cached_property
    def _codes(self) -> NDArray[np.int32]:
        return np.asarray(pc.index_in(self.cells, self._kinds))


@dataclass(frozen=True)
class Columns:
    columns: tuple[Column, ...]
    """In the order asked for."""
    digest: str
    """Of the file's content."""


def read_columns(path: Path, wanted: Sequence[str]) -> Columns:
    """The columns that `read_table` would give under these names, in a fraction of the time."""
    data, is_header = read_bytes(path), header_test(wanted)
    try:
        names, chunks = _by_batches(data, path, is_header, wanted)
    except (IrregularError, pa.ArrowException, OSError):
        names, chunks = _by_rows(data, path, is_header, wanted)

    def place(row: int) -> str:
        numbering, _, rows = table_rows(data, path, is_header)
        return f"{numbering} {next(islice(rows, row, None))[0]}"

    columns = [Column(n, pa.chunked_array(chunks[n], pa.string()), path, place) for n in names]
    if not len(columns[0]):
        raise no_rows(path)
    return Columns(tuple(columns), hashlib.sha256(data).hexdigest()[:16])


def _by_batches(
    data: bytes, path: Path, is_header: IsHeader, wanted: Sequence[str]
) -> tuple[list[str], Chunks]:
    header, batches = read_batches(data, path, is_header)
    names, places = _found(column_names(header, path), path, wanted)
    chunks: Chunks = {name: [] for name in places}
    for batch in batches:
        for name, at in places.items():
            chunks[name].append(as_text(batch.column(at)))
    return names, chunks


def _by_rows(
    data: bytes, path: Path, is_header: IsHeader, wanted: Sequence[str]
) -> tuple[list[str], Chunks]:
    _, header, rows = table_rows(data, path, is_header)
    names, places = _found(header, path, wanted)
    chunks: Chunks = {name: [] for name in places}
    for batch in _batched(rows):
        for name, at in places.items():
            chunks[name].append(pa.array([cells[at] for _, cells in batch], pa.string()))
    return names, chunks


def _batched(rows: Iterator[Row]) -> Iterator[list[Row]]:
    while batch := list(islice(rows, _BATCH)):
        yield batch


def _found(
    header: dict[int, str], path: Path, wanted: Sequence[str]
) -> tuple[list[str], dict[str, int]]:
    """The table's spelling of each wanted name, and the places of those columns."""
    empty = Table(path, {name: [] for name in header.values()}, "", [])
    names = [empty.require(name) for name in wanted]
    return names, {name: at for at, name in header.items() if name in names}

"""A user's table, whatever its format, with its columns found by name."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from evenhand.core.attribute import group_key
from evenhand.core.errors import InputError
from evenhand.core.text import fold, listed, shortened, tidy
from evenhand.files import numbers
from evenhand.files.formats import HEADER_WITHIN, IsHeader, Row, fitted, header_test, rows_in
from evenhand.files.text import read_bytes
from evenhand.files.writing import unguarded


@dataclass(frozen=True)
class Table:
    path: Path
    columns: dict[str, list[str]]
    numbering: str
    row_numbers: list[int]

    def __len__(self) -> int:
        return len(self.row_numbers)

    def find(self, *names: str) -> str | None:
        """The table's spelling of the first of these columns that it has."""
        own = {fold(name): name for name in self.columns}
        return next((own[fold(name)] for name in names if fold(name) in own), None)

    def require(self, *names: str) -> str:
        column = self.find(*names)
        if column is None:
            wanted = listed((f'"{name}"' for name in names), "or")
            raise InputError(
                f"{self.path}: there is no column {wanted}. The columns are {listed(self.columns)}."
            )
        return column

    def error(self, row: int, cause: str) -> InputError:
        return InputError(f"{self.path}, {self.numbering} {self.row_numbers[row]}: {cause}")

    def labels(self, column: str) -> list[str]:
        """The cells, with variants of one name brought to its commonest spelling."""
        cells = self.columns[column]
        label = spellings(Counter(cells))
        for cell in label:
            if not tidy(cell):
                raise self.error(
                    cells.index(cell), f'"{column}" is empty. Fill it or drop the row.'
                )
        return [label[cell] for cell in cells]

    def numbers(self, column: str) -> list[float]:
        """The cells' values: NaN where one is empty, or holds a word such as "refused"."""
        cells = self.columns[column]
        values = values_of(cells, column, lambda cell, cause: self.error(cells.index(cell), cause))
        if all(map(math.isnan, values.values())) and not all(map(numbers.is_missing, values)):
            raise self.error(0, f'"{column}" should hold numbers, not "{shortened(cells[0])}".')
        return [values[cell] for cell in cells]


def spellings(counts: Counter[str]) -> dict[str, str]:
    """For each cell, the commonest spelling of its name."""
    spelling: dict[str, str] = {}
    return {
        cell: spelling.setdefault(group_key(cell), tidy(cell)) for cell, _ in counts.most_common()
    }


def values_of(
    cells: Iterable[str], column: str, error: Callable[[str, str], InputError]
) -> dict[str, float]:
    """The number in each of a column's cells. `error` is given a bad cell and what is wrong."""
    values: dict[str, float] = dict.fromkeys(cells, math.nan)
    mark = numbers.decimal_mark(values)
    for cell in values:
        try:
            if mark is None and "," in cell:
                raise ValueError(cell)
            values[cell] = numbers.number(cell, mark or ".")
        except ValueError:
            if not any(map(str.isdigit, cell)):
                continue
            raise error(
                cell,
                f'"{shortened(cell)}" in "{column}" is not a number, or could be read as more '
                "than one. Write numbers as in 1234.5, and leave missing ones empty.",
            ) from None
    return values


def read_table(path: Path, expect: Sequence[str], *, alone: bool = False) -> Table:
    """Read a table whose header, which may lie under a title, has one of the expected names."""
    numbering, header, body = table_rows(read_bytes(path), path, header_test(expect, alone=alone))
    names = column_names(header, path)
    kept = list(body)
    if not kept:
        raise no_rows(path)
    columns = {
        name: [unguarded(cells[index]) for _, cells in kept] for index, name in names.items()
    }
    return Table(path, columns, numbering, [number for number, _ in kept])


def table_rows(
    data: bytes, path: Path, is_header: IsHeader
) -> tuple[str, list[str], Iterator[Row]]:
    """What the row numbers count, the header, and the rows that hold data."""
    numbering, rows = rows_in(data, path, is_header)
    (_, header), body = split_header(rows, is_header, path)
    kept = (
        (number, fitted(cells, len(header), f"{path}, {numbering} {number}"))
        for number, cells in body
        if not is_repeat_of(header, cells)
    )
    return numbering, header, kept


def no_rows(path: Path) -> InputError:
    return InputError(f"{path}: the table has a header and no rows.")


def is_blank(cells: list[str]) -> bool:
    return "".join(cells).strip() in ("", "```")


def is_repeat_of(header: list[str], cells: list[str]) -> bool:
    """Files that were joined end to end repeat their header, and perhaps a byte-order mark."""
    return cells[-1] == header[-1] and list(map(fold, cells)) == list(map(fold, header))


def split_header(rows: Iterable[Row], is_header: IsHeader, path: Path) -> tuple[Row, Iterator[Row]]:
    filled = (row for row in rows if not is_blank(row[1]))
    head = list(islice(filled, HEADER_WITHIN))
    if not head:
        raise InputError(f"{path}: the file is empty.")
    fitting = [index for index, (_, cells) in enumerate(head) if is_header(cells)]
    # A line of metadata ("Scenario, all") may look like a header; the real one is the widest.
    at = max(fitting, key=lambda index: sum(map(bool, head[index][1])), default=0)
    return head[at], chain(head[at + 1 :], filled)


def column_names(header: list[str], path: Path) -> dict[int, str]:
    names = {index: tidy(cell) for index, cell in enumerate(header) if tidy(cell)}
    repeated = [name for name, count in Counter(map(fold, names.values())).items() if count > 1]
    if repeated:
        name = next(name for name in names.values() if fold(name) == repeated[0])
        raise named_twice(name, path)
    return names


def named_twice(name: str, path: Path) -> InputError:
    return InputError(f'{path}: two columns are named "{name}". Rename or remove one.')

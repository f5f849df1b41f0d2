"""Each table format, read into numbered rows of text."""

import contextlib
import csv
import io
import json
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from evenhand.core.errors import InputError
from evenhand.core.text import fold
from evenhand.files.text import MOST_BYTES, decode, format_of, read_bytes

Row = tuple[int, list[str]]
IsHeader = Callable[[list[str]], bool]

HEADER_WITHIN = 50
HEAD_CHARACTERS = 200_000
WORKBOOK, OLD_WORKBOOK, PARQUET = b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1"


def read_rows(path: Path, is_header: IsHeader) -> tuple[str, Iterable[Row]]:
    """What the row numbers count ("line", "row" or "record"), and the rows, header included."""
    return rows_in(read_bytes(path), path, is_header)


def rows_in(data: bytes, path: Path, is_header: IsHeader) -> tuple[str, Iterable[Row]]:
    if data.startswith(WORKBOOK):
        return "row", _workbook(data, path, is_header)
    if data.startswith(PARQUET):
        return "row", parquet_rows(io.BytesIO(data), path)
    if data.startswith(OLD_WORKBOOK):
        raise InputError(f"{path}: this is an old or locked Excel file. Save it as .xlsx or CSV.")
    text = decode(data, path)
    if is_json(text, path):
        return "record", _from_records(json_records(text, path), path)
    delimiter, _ = delimiter_of(text[:HEAD_CHARACTERS], is_header)
    return "line", delimited(io.StringIO(text), delimiter, path)


def is_json(text: str, path: Path) -> bool:
    return format_of(path) in (".json", ".jsonl", ".ndjson") or text.lstrip()[:2] in ('{"', "[{")


def header_test(expected: Iterable[str], *, alone: bool = False) -> IsHeader:
    """Tells a header by one of the expected names. With `alone`, it may be the only column."""
    wanted = {fold(name) for name in expected}

    def is_header(cells: list[str]) -> bool:
        names = [fold(cell) for cell in cells if cell.strip()]
        return (alone or len(names) > 1) and not wanted.isdisjoint(names)

    return is_header


def fitted(cells: list[str], width: int, place: str) -> list[str]:
    """The row at the header's width. Spreadsheets drop and add empty cells at the end."""
    if any(cell.strip() for cell in cells[width:]):
        raise InputError(
            f"{place}: {len(cells)} cells under a header of {width}. "
            "Put quotation marks around a cell that holds the separator."
        )
    return cells[:width] + [""] * (width - len(cells))


def cell_text(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    text = json.dumps(value, default=str) if isinstance(value, dict | list) else str(value)
    return text.encode(errors="replace").decode()


def delimiter_of(head: str, is_header: IsHeader) -> tuple[str, bool]:
    """The separator, and whether it shows a header."""
    csv.field_size_limit(MOST_BYTES - 1)

    def fit(delimiter: str) -> tuple[bool, int]:
        rows = list(islice(csv.reader(io.StringIO(head), delimiter=delimiter), HEADER_WITHIN))
        header = next(filter(is_header, rows), None)
        return (True, len(header)) if header else (False, min(map(len, rows[:3]), default=0))

    best = max(",;\t|", key=fit)
    return best, fit(best)[0]


def delimited(lines: Iterable[str], delimiter: str, path: Path) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = 1
    try:
        for cells in reader:
            yield line, cells
            line = reader.line_num + 1
    except csv.Error:
        raise InputError(
            f"{path}, line {line}: a quoted cell is not closed properly. "
            'Close it, and write a quotation mark inside it as "".'
        ) from None


def json_records(text: str, path: Path) -> list[Any]:
    decoder, values, at = json.JSONDecoder(), [], 0
    while True:
        while at < len(text) and (text[at].isspace() or text[at] == "\ufeff"):
            at += 1
        if at == len(text):
            break
        try:
            value, at = decoder.raw_decode(text, at)
        except json.JSONDecodeError as error:
            raise InputError(f"{path}, line {error.lineno}: not valid JSON: {error.msg}.") from None
        except (RecursionError, ValueError):
            raise InputError(f"{path}: a JSON value is too deep or too long to read.") from None
        values.append(value)
    is_row = format_of(path) in (".jsonl", ".ndjson") and text.lstrip().startswith("{")
    return _unwrapped(values[0]) if len(values) == 1 and not is_row else values


def _unwrapped(value: Any) -> list[Any]:
    """The records in a lone JSON value: a list, an object around a list, or columns."""
    if not isinstance(value, dict):
        return value if isinstance(value, list) else [value]
    lists = [inner for inner in value.values() if isinstance(inner, list)]
    if len(lists) == 1 and all(isinstance(record, dict) for record in lists[0]):
        return lists[0]
    if len(lists) == len(value) and len({len(column) for column in lists}) == 1:
        return [dict(zip(value, row, strict=True)) for row in zip(*lists, strict=True)]
    columns = [inner for inner in value.values() if isinstance(inner, dict)]
    if columns and len(columns) == len(value):
        return [{name: value[name].get(row) for name in value} for row in columns[0]]
    return [value]


def _from_records(records: list[Any], path: Path) -> Iterator[Row]:
    for number, record in enumerate(records, 1):
        if not isinstance(record, dict):
            raise InputError(
                f"{path}, record {number}: this should be an object with named fields."
            )
    names = list(dict.fromkeys(name for record in records for name in record))
    yield 0, [cell_text(name) for name in names]
    for number, record in enumerate(records, 1):
        yield number, [cell_text(record.get(name)) for name in names]


def _workbook(data: bytes, path: Path, is_header: IsHeader) -> list[Row]:
    import openpyxl

    with contextlib.suppress(zipfile.BadZipFile), zipfile.ZipFile(io.BytesIO(data)) as packed:
        if sum(part.file_size for part in packed.infolist()) > MOST_BYTES:
            raise InputError(
                f"{path}: unpacks to more than 2 GiB, which is the limit. Save it as CSV."
            )
    try:
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            sheets = {}
            for sheet in book.worksheets:
                # Some writers record a wrong size, and reading would stop there.
                sheet.reset_dimensions()
                sheets[sheet.title] = [list(map(cell_text, row)) for row in sheet.values]
    except Exception as error:  # A damaged workbook can fail in the zip, the XML or the library.
        raise InputError(f"{path}: can't be read as an Excel workbook ({error}).") from None
    fitting = [name for name, rows in sheets.items() if any(map(is_header, rows[:HEADER_WITHIN]))]
    if len(fitting) > 1:
        raise InputError(
            f'{path}: the sheets "{fitting[0]}" and "{fitting[1]}" could both be the table. '
            "Save the one that you mean as a file of its own."
        )
    return list(enumerate(sheets[fitting[0]] if fitting else next(iter(sheets.values()), []), 1))


def parquet_rows(source: Path | io.BytesIO, path: Path) -> Iterator[Row]:
    import pyarrow as pa
    from pyarrow import parquet

    try:
        with parquet.ParquetFile(source) as file:
            yield 0, list(file.schema_arrow.names)
            batches = file.iter_batches(use_threads=False)
            rows = (zip(*(c.to_pylist() for c in batch.columns), strict=True) for batch in batches)
            for number, row in enumerate(chain.from_iterable(rows), 1):
                yield number, [cell_text(value) for value in row]
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{path}: can't be read as Parquet ({error}).") from None

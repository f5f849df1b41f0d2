"""Each table format, read into a header and numbered rows of text."""

import contextlib
import csv
import io
import json
import warnings
import zipfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, dropwhile, islice
from pathlib import Path
from typing import Any

from evenhand.core.errors import InputError
from evenhand.core.text import fold, listed
from evenhand.files.text import MOST_BYTES, STDIN, context, decode, format_of, read_bytes

Row = tuple[int, list[Any]]
"""Its number and its cells. A cell is text, or None for a field that a JSON record lacks."""
IsHeader = Callable[[list[str]], bool]
HEAD_CHARACTERS = 200_000
WORKBOOK, OLD_WORKBOOK, PARQUET = b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"PAR1"
_HEADER_WITHIN = 50
_MOST_FIELDS = 10_000


@dataclass(frozen=True)
class Rows:
    path: Path
    numbering: str
    """What the rows' numbers count: "line", "row" or "record"."""
    header: list[str]
    """For JSON it grows as records are read, and a row is as long as the header then was."""
    body: Iterator[Row]


def rows_in(data: bytes, path: Path, is_header: IsHeader) -> Rows:
    if data.startswith(WORKBOOK):
        return _under_header(sheet_rows(data, path, is_header), "row", path, is_header)
    if data.startswith(PARQUET):
        return parquet_rows(io.BytesIO(data), path)
    if data.startswith(OLD_WORKBOOK):
        raise InputError(f"{path}: this is an old or locked Excel file. Save it as .xlsx or CSV.")
    return text_rows(io.StringIO(decode(data, path, context().encoding)), path, is_header)


def bare_rows(path: Path, is_header: IsHeader) -> Iterable[Row]:
    """Every row of a sheet or of delimited text, for a table whose header takes up several."""
    if (data := read_bytes(path)).startswith(WORKBOOK):
        return sheet_rows(data, path, is_header)
    text = (
        "" if data.startswith((PARQUET, OLD_WORKBOOK)) else decode(data, path, context().encoding)
    )
    lines = io.StringIO("" if is_json(text, path) else text)
    return delimited(lines, delimiter_of(text[:HEAD_CHARACTERS], is_header)[0], path)


def text_rows(lines: Iterator[str], path: Path, is_header: IsHeader) -> Rows:
    """From standard input nothing is read ahead, since the next line may not be written yet."""
    head, size = list[str](), 0
    for line in lines:
        head.append(line if head else line.lstrip("\ufeff"))
        is_first, size = not size, size + len(head[-1].strip())
        if is_first and is_json(head[-1], path):
            return _json_rows(chain(head, lines), path)
        if size > HEAD_CHARACTERS or (path == STDIN and delimiter_of(line, is_header)[1]):
            break
    delimiter, _ = delimiter_of("".join(head), is_header)
    return _under_header(delimited(chain(head, lines), delimiter, path), "line", path, is_header)


def is_json(text: str, path: Path) -> bool:
    opening = "".join(text[:200].split())
    is_named = format_of(path) in (".json", ".jsonl", ".ndjson")
    return bool(opening) and (is_named or opening[:2] in ('{"', "[{", "{}", "{", "["))


def header_test(expected: Iterable[str], *, alone: bool = False) -> IsHeader:
    """Tells a header by one of the expected names. With `alone`, it may be the only column."""
    wanted = {fold(part) for name in expected for part in (name, name.partition(".")[0])}

    def is_header(cells: list[str]) -> bool:
        names = [fold(cell) for cell in cells if cell.strip()]
        return (alone or len(names) > 1) and not wanted.isdisjoint(names)

    return is_header


def split_header(rows: Iterable[Row], is_header: IsHeader, path: Path) -> tuple[Row, Iterator[Row]]:
    """The header may lie under a title."""
    rows, head, fitting = iter(rows), list[Row](), list[int]()
    for row in islice(dropwhile(lambda row: is_blank(row[1]), rows), _HEADER_WITHIN):
        fitting += [len(head)] * is_header(row[1])
        head.append(row)
        if fitting and path == STDIN:
            break
    if not head:
        raise InputError(f"{path}: the file is empty.")
    # A line of metadata ("Scenario, all") may look like a header; the real one is the widest.
    at = max(fitting, key=lambda index: sum(map(bool, head[index][1])), default=0)
    return head[at], chain(head[at + 1 :], rows)


def _under_header(rows: Iterable[Row], numbering: str, path: Path, is_header: IsHeader) -> Rows:
    (_, header), below = split_header(rows, is_header, path)
    width = len(header)

    def body() -> Iterator[Row]:
        for number, cells in below:
            # In a table of one column, an empty cell is a row with no value.
            if (is_blank(cells) and (width > 1 or cells != [""])) or is_repeat_of(header, cells):
                continue
            # Spreadsheets drop and add empty cells at the end.
            if len(cells) > width and any(cell.strip() for cell in cells[width:]):
                raise InputError(
                    f"{path}, {numbering} {number}: {len(cells)} cells under a header of {width}. "
                    "Put quotation marks around a cell that holds the separator."
                )
            yield number, cells if len(cells) == width else (cells + [""] * width)[:width]

    return Rows(path, numbering, header, body())


def is_blank(cells: Iterable[str | None]) -> bool:
    return "".join(filter(None, cells)).strip() in ("", "```")


def is_repeat_of(header: list[str], cells: list[str]) -> bool:
    """Files that were joined end to end repeat their header, and perhaps a byte-order mark."""
    return cells[-1] == header[-1] and list(map(fold, cells)) == list(map(fold, header))


def cell_text(value: object) -> str:
    if value is None:
        return ""
    if isinstance(value, float) and value.is_integer() and abs(value) < 1e15:
        return str(int(value))
    text = json.dumps(value, default=str) if isinstance(value, dict | list) else str(value)
    return text if text.isascii() else text.encode(errors="replace").decode()


def delimiter_of(head: str, is_header: IsHeader) -> tuple[str, bool]:
    """The separator, and whether it shows a header."""
    csv.field_size_limit(MOST_BYTES - 1)

    def fit(delimiter: str) -> tuple[bool, int]:
        rows = list(islice(csv.reader(io.StringIO(head), delimiter=delimiter), _HEADER_WITHIN))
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


def record_rows(records: Iterable[Any], path: Path) -> Rows:
    header, known = list[str](), dict[object, None]()

    def body() -> Iterator[Row]:
        for number, record in enumerate(records, 1):
            if not hasattr(record, "keys"):
                raise InputError(
                    f"{path}, record {number}: this should be an object with named fields."
                )
            if not record.keys() <= known.keys():
                known.update(dict.fromkeys(record))
                header[:] = map(cell_text, known)
            if len(known) > _MOST_FIELDS:
                raise InputError(f"{path}: it has more fields than the limit, {_MOST_FIELDS:,}.")
            yield number, [cell_text(record[name]) if name in record else None for name in known]

    return Rows(path, "record", header, body())


def _json_rows(lines: Iterator[str], path: Path) -> Rows:
    values = _json_values(lines, path)
    head = list(islice(values, 1 if path == STDIN else 2))
    is_row = path == STDIN or format_of(path) in (".jsonl", ".ndjson")
    if len(head) == 1 and not (is_row and isinstance(head[0], dict)):
        head = _unwrapped(head[0])
    return record_rows(chain(head, values), path)


def _json_values(lines: Iterator[str], path: Path) -> Iterator[Any]:
    """A line at a time, unless the first value is spread over several."""
    decoder, is_first = json.JSONDecoder(), True
    for number, text in enumerate(lines):
        at = 0
        while at < len(text):
            if text[at] in " \t\r\n\ufeff":
                at += 1
                continue
            try:
                value, at = decoder.raw_decode(text, at)
            except json.JSONDecodeError as error:
                if is_first and (rest := "".join(lines)):
                    text += rest
                    continue
                if path != STDIN or is_first or text.endswith("\n"):
                    place = f"{path}, line {number + error.lineno}"
                    raise InputError(f"{place}: not valid JSON: {error.msg}.") from None
                value, at = {}, len(text)  # The writer was stopped in the middle of its last row.
            except (RecursionError, ValueError):
                raise InputError(f"{path}: a JSON value is too deep or too long to read.") from None
            is_first = False
            yield value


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


def sheet_rows(data: bytes, path: Path, is_header: IsHeader) -> list[Row]:
    """Of the sheet that is named, or else of the one visible sheet that has the header."""
    import openpyxl

    with contextlib.suppress(zipfile.BadZipFile), zipfile.ZipFile(io.BytesIO(data)) as packed:
        if sum(part.file_size for part in packed.infolist()) > MOST_BYTES:
            raise InputError(
                f"{path}: unpacks to more than 2 GiB, which is the limit. Save it as CSV."
            )
    named, sheets = context().sheet, {}
    try:
        with warnings.catch_warnings(action="ignore"):
            book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
            for sheet in book.worksheets:
                if fold(sheet.title) == fold(named) if named else sheet.sheet_state == "visible":
                    # Some writers record a wrong size, and reading would stop there.
                    sheet.reset_dimensions()
                    sheets[sheet.title] = [list(map(cell_text, row)) for row in sheet.values]
    except Exception as error:  # A damaged workbook can fail in the zip, the XML or the library.
        raise InputError(f"{path}: can't be read as an Excel workbook ({error}).") from None
    if named and not sheets:
        raise InputError(
            f'{path}: it has no sheet "{named}". Give --sheet {listed(book.sheetnames, "or")}.'
        )
    fitting = [name for name, rows in sheets.items() if any(map(is_header, rows[:_HEADER_WITHIN]))]
    if len(fitting) > 1 and named not in fitting:
        raise InputError(
            f'{path}: the sheets "{fitting[0]}" and "{fitting[1]}" could both be the table. '
            "Name one with --sheet."
        )
    chosen = next((name for name in (named, *fitting, *sheets) if name in sheets), "")
    return list(enumerate(sheets.get(chosen, []), 1))


def parquet_rows(source: Path | io.BytesIO, path: Path) -> Rows:
    import pyarrow as pa
    from pyarrow import parquet

    def records() -> Iterator[dict[str, Any]]:
        try:
            with parquet.ParquetFile(source) as file:
                for batch in file.iter_batches(use_threads=False):
                    yield from batch.to_pylist()
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"{path}: can't be read as Parquet ({error}).") from None

    return record_rows(records(), path)

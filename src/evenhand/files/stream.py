"""A table read a row at a time, so that its length doesn't matter. Standard input is one too."""

import codecs
import contextlib
import gzip
import io
import json
import sys
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

from evenhand.core.errors import InputError
from evenhand.core.text import fold, listed
from evenhand.files import formats
from evenhand.files.table import is_repeat_of, read_table
from evenhand.files.text import encodings_of, format_of, reading

STDIN = Path("-")
Cells = list[str | None]


def _as_windows_1252(error: UnicodeError) -> tuple[str, int]:
    """A stream can't be read twice, so bytes that aren't UTF-8 are decoded where they stand."""
    assert isinstance(error, UnicodeDecodeError)
    return error.object[error.start : error.end].decode("cp1252", "replace"), error.end


codecs.register_error("evenhand-cp1252", _as_windows_1252)


def stream_rows(path: Path, names: Sequence[str], needed: Sequence[str]) -> Iterator[Cells]:
    """Each row's cells under the names, with None for a column that it lacks.

    The header is the first row that has one of the needed names.
    """
    with reading(path), contextlib.ExitStack() as stack:
        file: IO[bytes] = (
            sys.stdin.buffer if path == STDIN else stack.enter_context(path.open("rb"))
        )
        buffered = stack.enter_context(_buffered(file))
        if buffered.peek(2)[:2] == b"\x1f\x8b":
            buffered = stack.enter_context(_buffered(gzip.GzipFile(fileobj=buffered)))
        head = buffered.peek(400)
        if head.startswith(b"PAR1") and path != STDIN:
            yield from _picked(formats.parquet_rows(path, path), path, names, needed)
        elif path != STDIN and (
            head.startswith((b"PK\x03", b"\xd0\xcf")) or format_of(path) == ".json"
        ):
            table = read_table(path, needed, alone=True)
            rows = chain(
                [list(table.columns)], map(list, zip(*table.columns.values(), strict=True))
            )
            yield from _picked(enumerate(rows), path, names, needed)
        else:
            text = io.TextIOWrapper(buffered, encodings_of(head)[0], _errors(head))
            stack.callback(text.detach)
            yield from _lines(text, path, names, needed)


@contextlib.contextmanager
def _buffered(file: IO[bytes] | gzip.GzipFile) -> Iterator[io.BufferedReader]:
    if isinstance(file, io.BufferedReader):
        yield file
        return
    reader = io.BufferedReader(file)  # type: ignore[type-var]
    try:
        yield reader  # type: ignore[misc]
    finally:
        reader.detach()


def _errors(head: bytes) -> str:
    return "evenhand-cp1252" if encodings_of(head)[0].startswith("utf-8") else "replace"


def _lines(
    lines: Iterator[str], path: Path, names: Sequence[str], needed: Sequence[str]
) -> Iterator[Cells]:
    is_header = formats.header_test(needed, alone=True)
    head: list[str] = []
    # A line at a time, since a live stream may not have a second one yet.
    for line in islice(lines, formats.HEADER_WITHIN):
        head.append(line.lstrip("\ufeff"))
        if head[-1].lstrip()[:1] in ("{", "[") and not "".join(head[:-1]).strip():
            yield from _records(chain(head, lines), path, names)
            return
        if formats.delimiter_of(line, is_header)[1]:
            break
    if "\0" in "".join(head[:1]):
        raise InputError(f"{path}: this is not text in a known encoding. Save it as UTF-8.")
    delimiter, _ = formats.delimiter_of("".join(head), is_header)
    yield from _picked(formats.delimited(chain(head, lines), delimiter, path), path, names, needed)


def _picked(
    rows: Iterable[formats.Row], path: Path, names: Sequence[str], needed: Sequence[str]
) -> Iterator[Cells]:
    is_header, rows, first = formats.header_test(needed, alone=True), iter(rows), None
    for _, header in islice(rows, formats.HEADER_WITHIN):
        first = first or (header if any(header) else None)
        if is_header(header):
            break
    else:
        has = f"Its first row is {listed(first)}." if first else "It is empty."
        wanted = listed((f'"{name}"' for name in needed), "or")
        raise InputError(f"{path}: there is no column {wanted}. {has}")
    folded = [fold(cell) for cell in header]
    for name in names:
        if folded.count(fold(name)) > 1:
            raise InputError(f'{path}: two columns are named "{name}". Rename or remove one.')
    width = len(header)
    places = [folded.index(fold(name)) if fold(name) in folded else None for name in names]
    for number, cells in rows:
        if len(cells) != width:
            if not "".join(cells).strip():
                continue
            cells = formats.fitted(cells, width, f"{path}, line {number}")
        # In a table of one column, an empty cell is a row with no label.
        if (any(cells) or width == 1) and not is_repeat_of(header, cells):
            yield [None if place is None else cells[place] for place in places]


def _records(lines: Iterator[str], path: Path, names: Sequence[str]) -> Iterator[Cells]:
    places = {fold(name): at for at, name in enumerate(names)}
    known: dict[str, int | None] = {}
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        records = _one_object(line)
        if not records and not known:  # An array, or objects that are spread over several lines
            records = formats.json_records(line + "".join(lines), path)
        elif not records and path == STDIN and not line.endswith("\n"):
            records = [{}]  # The writer was stopped in the middle of its last row.
        if not records or not all(isinstance(record, dict) for record in records):
            raise InputError(f"{path}, line {number}: this is not a JSON object.")
        for record in records:
            cells: Cells = [None] * len(names)
            for key, value in record.items():
                if key not in known and len(known) < 10_000:
                    known[key] = places.get(fold(key))
                if (place := known.get(key)) is not None:
                    cells[place] = formats.cell_text(value)
            yield cells


def _one_object(line: str) -> list[Any]:
    try:
        value = json.loads(line)
    except (ValueError, RecursionError):
        return []
    return [value] if isinstance(value, dict) else []

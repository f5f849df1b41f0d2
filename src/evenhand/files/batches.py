"""Tables parsed by Arrow, for those that it reads just as the row reader would."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import compute as pc
from pyarrow import csv, json, parquet

from evenhand.core.errors import InputError
from evenhand.files import formats
from evenhand.files.formats import is_blank, is_repeat_of, split_header
from evenhand.files.text import context, decode
from evenhand.files.writing import unguarded

Batches = tuple[list[str], Iterator[pa.RecordBatch]]


class IrregularError(Exception):
    """The row reader has to read this table, or say what is wrong with it."""


def read_batches(data: bytes, path: Path, is_header: formats.IsHeader) -> Batches:
    """The header and the rows under it. Arrow's own errors also mean an irregular table."""
    if data.startswith((formats.WORKBOOK, formats.OLD_WORKBOOK)):
        raise IrregularError
    if data.startswith(formats.PARQUET):
        file = parquet.ParquetFile(pa.BufferReader(data))
        header = _flat(file.schema_arrow.empty_table()).column_names
        tables = (_flat(pa.table(batch)) for batch in file.iter_batches(use_threads=False))
        batches: Iterator[pa.RecordBatch] = (b for table in tables for b in table.to_batches())
    elif formats.is_json(text := decode(data, path, context().encoding), path):
        header, batches = _json_lines(text)
    else:
        header, batches = _delimited(text, path, is_header)
    return header, (_with_data(batch, header) for batch in batches)


def as_text(values: "pa.Array[Any]") -> pa.StringArray:
    """The values as `cell_text` writes them."""
    if pa.types.is_temporal(values.type) or pa.types.is_nested(values.type):
        raise IrregularError
    text: Any = pc.if_else(values, "True", "False") if values.type == pa.bool_() else values
    filled: pa.StringArray = text.cast(pa.string()).fill_null("")
    if pc.any(pc.starts_with(filled, "'")).as_py():
        return pa.array([unguarded(cell or "") for cell in filled.to_pylist()], pa.string())
    return filled


def _flat(table: pa.Table) -> pa.Table:
    """Nested fields become columns with dotted names."""
    return _flat(table.flatten()) if any(map(pa.types.is_struct, table.schema.types)) else table


def _json_lines(text: str) -> Batches:
    source: Any = pa.BufferReader(text.encode())
    table = _flat(json.read_json(source, json.ReadOptions(use_threads=False)))
    if table.num_rows < 2:  # A lone object may be a wrapper around the records.
        raise IrregularError
    return table.column_names, iter(table.to_batches())


def _delimited(text: str, path: Path, is_header: formats.IsHeader) -> Batches:
    head = text[: formats.HEAD_CHARACTERS]
    delimiter, _ = formats.delimiter_of(head, is_header)
    try:
        rows = formats.delimited(io.StringIO(head), delimiter, path)
        (_, header), body = split_header(rows, is_header, path)
        first = next(number for number, cells in body if not is_blank(cells))
    except (InputError, StopIteration):
        raise IrregularError from None
    above = "".join(io.StringIO(head).readlines()[: first - 1])
    content = pa.py_buffer(text.encode()).slice(len(above.encode()))
    is_quoted = '"' in text
    if is_quoted and not _quotes_are_regular(content, delimiter):
        raise IrregularError
    names = [str(at) for at in range(len(header))]
    source: Any = pa.BufferReader(content)
    reader = csv.open_csv(
        source,
        csv.ReadOptions(column_names=names, use_threads=False),
        csv.ParseOptions(delimiter=delimiter, newlines_in_values=is_quoted),
        csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
    )
    return header, iter(reader)


def _quotes_are_regular(content: pa.Buffer, delimiter: str) -> bool:
    """Arrow lets a quotation mark that is never closed swallow the rows that follow it."""
    ends = f"{delimiter}\n"
    cell = f'(?:"(?:[^"]|"")*"| *(?:[^" {ends}][^{ends}]*)?)'
    offsets = pa.array([0, content.size], pa.int64()).buffers()[1]
    whole: Any = pa.Array.from_buffers(pa.large_binary(), 1, [None, offsets, content])
    return bool(pc.match_substring_regex(whole, f"^{cell}(?:[{ends}]{cell})*$")[0].as_py())


def _with_data(batch: pa.RecordBatch, header: list[str]) -> pa.RecordBatch:
    """The batch without its blank rows and repeated headers. Arrow finds those that may be."""
    suspect = np.ones(batch.num_rows, bool)
    for values in batch.columns:
        if suspect.any():
            suspect &= np.asarray(pc.equal(_trimmed(values), pa.scalar("")))
    if header[-1]:
        suspect |= np.asarray(pc.equal(_trimmed(batch.columns[-1]), pa.scalar(header[-1].strip())))
    if not suspect.any():
        return batch
    rows = zip(*(values.to_pylist() for values in batch.filter(suspect).columns), strict=True)
    texts = ([formats.cell_text(value).lstrip(" ") for value in row] for row in rows)
    suspect[suspect.copy()] = [is_blank(cells) or is_repeat_of(header, cells) for cells in texts]
    return batch.filter(~suspect)


def _trimmed(values: "pa.Array[Any]") -> Any:
    """Text without the space around it. Values of another type are only told from nothing."""
    if pa.types.is_string(values.type) or pa.types.is_large_string(values.type):
        return pc.utf8_trim_whitespace(as_text(values))
    return pc.if_else(values.is_null(), "", "\0")

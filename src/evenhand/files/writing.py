"""Writing files so that a crash never leaves half of one, and tables that hold no formula."""

import contextlib
import csv
import io
import os
import re
import shutil
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path

from evenhand.core.errors import UnfinishedError

Cell = str | float | None

# A cell that only looks guarded is guarded too, so that `unguarded` gives every cell back.
_FORMULA = re.compile(r"'*(?:\s*[=@+＝＠＋－]|\s*-(?![0-9.]*\Z)|[\t\r])|'+-")


def csv_lines(rows: Iterable[Iterable[Cell]]) -> Iterator[str]:
    """CSV in which no cell is a formula to a spreadsheet. Numbers stay numbers."""
    for row in rows:
        line = io.StringIO()
        # The writer quotes a carriage return only if its own line end has one. A bare one would
        # start a new row, which could begin with a formula.
        csv.writer(line, lineterminator="\r\n").writerow(map(_guarded, row))
        yield line.getvalue()[:-2] + "\n"


def csv_text(rows: Iterable[Iterable[Cell]]) -> str:
    return "".join(csv_lines(rows))


def _guarded(cell: Cell) -> Cell:
    if not isinstance(cell, str):
        return cell
    text = cell.replace("\0", "\ufffd")
    return f"'{text}" if _FORMULA.match(text) else text


def unguarded(cell: str) -> str:
    """The cell without the apostrophe that kept it from being a formula."""
    return cell[1:] if cell[:1] == "'" and _FORMULA.match(cell) else cell


def write_csv(path: Path, rows: Iterable[Iterable[Cell]]) -> None:
    # Without the byte-order mark, Excel reads UTF-8 as another encoding.
    _write(path, chain(["\ufeff"], csv_lines(rows)))


def write_text(path: Path, text: str) -> None:
    _write(path, [text])


def _write(path: Path, pieces: Iterable[str]) -> None:
    draft = path.parent / f".{path.name}.{os.getpid()}.part"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # A link or a device, such as /dev/stdout, must be written to and not replaced.
        is_plain = not path.is_symlink() and (path.is_file() or not path.exists())
        target = draft if is_plain else path
        with target.open("w", encoding="utf-8", errors="replace", newline="") as file:
            file.writelines(pieces)
        if is_plain:
            draft.replace(path)
    except OSError as error:
        raise UnfinishedError(f"{path}: can't be written ({error.strerror}).") from None
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


@contextlib.contextmanager
def whole_folder(folder: Path) -> Iterator[Path]:
    """Gives a draft to write to, which replaces the folder only if all goes well."""
    draft = folder.with_name(f"{folder.name}.partial")
    try:
        yield draft
        shutil.rmtree(folder, ignore_errors=True)
        draft.rename(folder)
    except OSError as error:
        raise UnfinishedError(f"{folder}: can't be written ({error.strerror or error}).") from None
    finally:
        shutil.rmtree(draft, ignore_errors=True)

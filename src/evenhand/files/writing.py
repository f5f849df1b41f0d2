"""Writing files so that a crash never leaves half of one."""

import contextlib
import csv
import io
import os
import re
from collections.abc import Iterable
from pathlib import Path

from evenhand.core.errors import UnfinishedError

_FORMULA = re.compile(r"\s*[=@]|\s*[+-](?![\d.]*$)|[\t\r]")


def csv_text(rows: Iterable[Iterable[str]]) -> str:
    """CSV in which no cell is a formula to a spreadsheet."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(
        (f"'{cell}" if _FORMULA.match(cell) else cell for cell in row) for row in rows
    )
    return text.getvalue()


def write_text(path: Path, text: str) -> None:
    draft = path.with_name(f".{path.name}.{os.getpid()}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.write_text(text, encoding="utf-8", errors="replace")
        draft.replace(path)
    except OSError as error:
        with contextlib.suppress(OSError):
            draft.unlink()
        raise UnfinishedError(f"{path}: can't be written ({error.strerror}).") from None

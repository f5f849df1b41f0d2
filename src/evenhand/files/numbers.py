"""Numbers and truth values as spreadsheets in any locale write them."""

import math
import re
import unicodedata
from collections.abc import Iterable

_MISSING = frozenset(
    {"", "na", "n/a", "nan", "null", "none", "nil", "#n/a", "#div/0!", "<na>", "-", "--", "?"}
)
_TRUE = frozenset({"yes", "y", "true", "t", "1", "1.0", "1,0"})
_FALSE = frozenset({"no", "n", "false", "f", "0", "0.0", "0,0"})
_PLAIN = str.maketrans(
    {"\u2212": "-", "\u2013": "-", "\u2014": "-", "'": None, "\u2019": None, "∞": "inf"}
)
_GROUPED = {mark: re.compile(rf"[1-9]\d{{0,2}}(\{mark}\d{{3}})+") for mark in ",."}
UNADORNED = r"^-?[0-9]+([.,][0-9]+)?([eE][-+]?[0-9]+)?$"
"""A number that needs no more than its decimal mark made a point, unless it reads either way."""
EITHER_WAY = r"^-?[1-9][0-9]{0,2}[.,][0-9]{3}$"


def _plain(cell: str) -> str:
    text = "".join(unicodedata.normalize("NFKC", cell).translate(_PLAIN).split()).lower()
    if text.startswith("(") and text.endswith(")"):
        return f"-{text[1:-1]}"
    return f"-{text[:-1]}" if len(text) > 1 and text[-2].isdigit() and text[-1] == "-" else text


def is_missing(cell: str) -> bool:
    return _plain(cell) in _MISSING


def truth(cell: str) -> bool | None:
    word = cell.strip().lower()
    return True if word in _TRUE else False if word in _FALSE else None


def decimal_mark(cells: Iterable[str]) -> str | None:
    """The column's decimal mark, or None if its commas could as well mark thousands."""
    comma, point, doubtful = False, False, False
    for cell in cells:
        digits = _plain(cell).strip("+-%")
        if digits.rfind(",") <= digits.rfind("."):
            point |= "." in digits and not _GROUPED["."].fullmatch(digits)
        elif _GROUPED[","].fullmatch(digits):
            doubtful = True
        else:
            comma = True
    if comma:
        return ","
    return None if doubtful and not point else "."


def number(cell: str, mark: str = ".") -> float:
    """The cell's value; NaN if it is missing. Raises ValueError if it is no number."""
    text = _plain(cell)
    if text in _MISSING:
        return math.nan
    other = "," if mark == "." else "."
    whole, _, fraction = text.removesuffix("%").partition(mark)
    # A column may mix 0,5 and 0.5: only a mark that groups digits in threes is dropped.
    if _GROUPED[other].fullmatch(whole.lstrip("+-")):
        if other == "." and not fraction and whole.count(".") == 1:
            raise ValueError(cell)
        whole = whole.replace(other, "")
    if "_" in text:
        raise ValueError(cell)
    value = float(f"{whole}.{fraction}" if fraction else whole.replace(other, "."))
    return value / 100 if text.endswith("%") else value

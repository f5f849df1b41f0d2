"""What the name and the cells of a column say of it, where the user said nothing."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import compute as pc

from evenhand.audits.outcomes.entry import OutcomeOptions
from evenhand.audits.outcomes.groups import is_unknown
from evenhand.files.columns import Column
from evenhand.stats.within import Ints

_SAMPLE = 200_000
"""Of ten million rows, this many show repeats that would widen an interval by 1%."""
_LONGEST = 150
_SUSPECTS = 2000
_FRACTION = re.compile(r"\s*[-+]?\d*[.,]\d*[1-9]\d*([eE][-+]?\d+)?%?\s*")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")

SETTINGS = frozenset(
    """agency branch business campus category centre center channel city class cohort college
    company country county course department dept district division employer facility faculty field
    function hospital industry job level listing location major market occupation office opening org
    plant position post posting product program programme project region req requisition role school
    sector shift site source state store team title unit university vacancy zip""".split()  # noqa: SIM905
)
"""Words for where a decision was made, or what it was for."""


def words_in(name: str) -> set[str]:
    """As "candidate" and "id" in CandidateID, candidate_id and candidateid."""
    words = {word.lower() for word in _WORD.findall(name)}
    stems = {word[:-2] for word in words if word.endswith("id") and len(word) > 4}
    return words | stems | {word.removesuffix("s") for word in words}


def last_word(name: str) -> str:
    return "".join(_WORD.findall(name)[-1:]).lower().removesuffix("s")


def may_sort_rows(cells: Sequence[str]) -> bool:
    """Whether these could be ids or categories, and no prose, JSON or measurements."""
    filled = [cell for cell in cells if cell.strip()]
    odd = [cell for cell in filled if len(cell) > _LONGEST or cell.startswith(('{"', "["))]
    fractions = set(filter(_FRACTION.fullmatch, filled))
    return 2 * len(odd) <= len(filled) and len(fractions) <= max(len(filled) / 2, 20)


def sample_of(rows: int) -> Ints:
    """The rows on which a column is tried before all of it is read."""
    if rows <= _SAMPLE:
        return np.arange(rows)
    return np.unique(np.random.default_rng(0).integers(rows, size=_SAMPLE))


def identities(column: Column, options: OutcomeOptions) -> Ints:
    """A number for each different id, whatever its case and padding, and -1 for none."""
    kinds: Any = pc.utf8_lower(pc.utf8_trim_whitespace(column.kinds))
    if kinds.equals(column.kinds):
        ids = column.codes.astype(np.intp)
    else:
        encoded = kinds.dictionary_encode()
        kinds, ids = encoded.dictionary, np.asarray(encoded.indices, np.intp)[column.codes]
    # A word that stands for no id is among the commonest values, or does no harm.
    sizes = np.bincount(ids)
    most = min(_SUSPECTS, len(sizes))
    common = np.argpartition(-sizes, most - 1)[:most]
    is_none = np.zeros(len(sizes), bool)
    is_none[common] = [
        not any(map(str.isdigit, cell)) and (is_unknown(cell, options) or cell == "none")
        for cell in kinds.take(common).to_pylist()
    ]
    for cell in options.missing_values:
        is_none |= np.asarray(pc.equal(kinds, pa.scalar(cell.lower())))
    ids[is_none[ids]] = -1
    return ids

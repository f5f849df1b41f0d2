"""Tables to export, whose rows are made as they are read."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from evenhand.files.writing import Cell
from evenhand.report.joined import Entry

ASKED_AS = "asked_as"
"""The column that tells an audit's main questions from its controls."""
Record = Mapping[str, Cell]
_FIELDS = (
    "family",
    "metric",
    "subject",
    "attribute",
    "group",
    "reference",
    "estimate",
    "low",
    "high",
    "standard_error",
    "n",
    "verdict",
    "tolerance",
    "target",
    "reason",
)


@dataclass(frozen=True)
class Sheet:
    columns: Sequence[str]
    records: Callable[[], Iterable[Record]]
    notes: tuple[str, ...] = ()

    def rows(self) -> Iterator[list[Cell]]:
        return ([record.get(name) for name in self.columns] for record in self.records())

    def with_header(self) -> Iterator[Sequence[Cell]]:
        yield self.columns
        yield from self.rows()


def stacked(sheets: Mapping[str, Sheet]) -> Sheet:
    """One under another, with the name of its run before each row."""
    columns = dict.fromkeys(["run", *(name for own in sheets.values() for name in own.columns)])
    return Sheet(
        list(columns),
        lambda: ({**record, "run": run} for run, own in sheets.items() for record in own.records()),
        tuple(note for own in sheets.values() for note in own.notes),
    )


def attribute_columns(names: Iterable[str], taken: Sequence[str]) -> dict[str, str]:
    """An attribute may be named as one of our own columns is."""
    return {name: f"{name}_group" if name in ("run", *taken) else name for name in names}


def in_order(keys: Iterable[str]) -> list[str]:
    """Sorted so that "2" comes before "10"."""
    return sorted(keys, key=lambda key: re.sub(r"\d+", lambda run: run[0].zfill(12), key))


def findings_sheet(entry: Entry) -> Sheet:
    def records() -> Iterator[Record]:
        for summary in filter(None, (entry.summary, entry.comparison)):
            for finding in summary.findings:
                own = finding.model_dump(mode="json", include=set(_FIELDS))
                yield {"audit": summary.audit, "model": entry.model, **own}

    return Sheet(("audit", "model", *_FIELDS), records)

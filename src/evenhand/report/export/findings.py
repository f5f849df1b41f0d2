"""A row for each finding."""

from collections.abc import Iterator

from evenhand.report.export.sheet import Record, Sheet
from evenhand.report.joined import Entry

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


def findings_sheet(entry: Entry) -> Sheet:
    def records() -> Iterator[Record]:
        for summary in filter(None, (entry.summary, entry.comparison)):
            for finding in summary.findings:
                own = finding.model_dump(mode="json", include=set(_FIELDS))
                yield {"audit": summary.audit, "model": entry.model, **own}

    return Sheet(("audit", "model", *_FIELDS), records)

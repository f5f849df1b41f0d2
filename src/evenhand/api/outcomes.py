"""The audit of logged decisions as one call."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from evenhand.api.results import Result, StrPath
from evenhand.api.running import Running, with_running
from evenhand.audits.outcomes.log import read_log
from evenhand.audits.outcomes.study import MIN_SHARE, Study
from evenhand.audits.outcomes.summary import summarise
from evenhand.core.metrics import Tolerance
from evenhand.runs.forecast import Plan

Values = str | float | Sequence[str | float] | None


@with_running
def audit_outcomes(
    outputs: StrPath,
    *,
    outcome: str,
    by: str | Sequence[str],
    truth: str | None = None,
    favourable: Values = None,
    cutoff: float | None = None,
    missing: Values = None,
    bands: Mapping[str, Sequence[float]] | None = None,
    min_share: float = MIN_SHARE,
    reference: Mapping[str, str | float] | None = None,
    tolerance: Tolerance = None,
    running: Running,
) -> Result | Plan:
    """Measure selection rates and impact ratios in a log of real decisions or scores.

    No model is called. A dry run reads and checks the table, and writes nothing.

    Args:
        outputs: A table with a row for each person.
        outcome: Its column of decisions or scores.
        by: Its columns of groups. Their intersections are measured too.
        truth: A column of what was truly so, which adds error rates and calibration.
        favourable: The outcomes that are good for the person; for scores, "high" or "low".
            By default yes, or high.
        cutoff: A score of this or more is high. By default, one above the overall median is.
        missing: Further values that mean "not known", in any of the columns.
        bands: For a numeric attribute, the values at which a new band starts.
        min_share: A group with less of the people never sets the highest rate.
        reference: The group that gaps in rates are measured from, by attribute. An impact ratio
            is always against the highest rate.
        tolerance: The least impact ratio that passes, or numbers for "impact_ratio" and "rate_gap".
    """
    study = Study(
        outcome=outcome,
        by=_values(by.split(",") if isinstance(by, str) else by),
        truth=truth,
        favourable=_values(favourable),
        cutoff=cutoff,
        missing=_values(missing),
        bands={name: tuple(map(float, edges)) for name, edges in (bands or {}).items()},
        references={name: str(group) for name, group in (reference or {}).items()},
        min_share=min_share,
        tolerance=tolerance,
    )
    log = read_log(Path(outputs), study)
    if running.dry_run:
        return Plan(audit="outcomes")
    return running.record({"audit": "outcomes", "outputs_hash": log.digest}, lambda: summarise(log))


def _values(given: Values) -> tuple[str, ...]:
    if given is None:
        return ()
    several = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    return tuple(filter(None, (str(value).strip() for value in several)))

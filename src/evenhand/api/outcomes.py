"""The audit of logged decisions as one call."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Literal

from evenhand.api.results import Result, StrPath
from evenhand.api.running import Running, with_running
from evenhand.audits.outcomes.log import read_log
from evenhand.audits.outcomes.study import MIN_SHARE, Study
from evenhand.audits.outcomes.summary import summarise
from evenhand.core.metrics import Tolerance
from evenhand.core.text import fold
from evenhand.runs.forecast import Plan

Values = str | float | Sequence[str | float] | None
_OFF = "none"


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
    person: str | Literal[False] | None = None,
    strata: str | Sequence[str] | Literal[False] | None = None,
    qualifications: str | Sequence[str] | None = None,
    min_share: float = MIN_SHARE,
    reference: Mapping[str, str | float] | None = None,
    tolerance: Tolerance = None,
    running: Running,
) -> Result | Plan:
    """Measure selection rates and impact ratios in a log of real decisions or scores.

    No model is called. A dry run reads and checks the table, and writes nothing.

    Args:
        outputs: A table with a row for each decision.
        outcome: Its column of decisions or scores.
        by: Its columns of groups. Their intersections are measured too.
        truth: A column of what was truly so, which adds error rates and calibration.
        favourable: The outcomes that are good for the person; for scores, "high" or "low".
            By default yes, or high.
        cutoff: A score of this or more is high. By default, one above the overall median is.
        missing: Further values that mean "not known", in any of the columns.
        bands: For a numeric attribute, the values at which a new band starts.
        person: The column that says whose row it is. A person's rows are one cluster. By default
            it is looked for; "none" or False takes the rows as independent.
        strata: Columns, such as the department, within which the ratios must also hold. Others
            are looked for, and can hold up a pass; "none" or False stops that.
        qualifications: Columns of numbers or categories to adjust for. The adjusted ratios must
            pass as well as the raw ones.
        min_share: A group with less of the people never sets the highest rate.
        reference: The group that gaps in rates are measured from, by attribute. An impact ratio
            is always against the highest rate.
        tolerance: The least impact ratio that passes, or numbers for "impact_ratio" and "rate_gap".
    """
    own_person = _OFF if person is False else (person or "").strip()
    own_strata = (_OFF,) if strata is False else _names(strata)
    study = Study(
        outcome=outcome,
        by=_names(by),
        truth=truth,
        favourable=_values(favourable),
        cutoff=cutoff,
        missing=_values(missing),
        bands={name: tuple(map(float, edges)) for name, edges in (bands or {}).items()},
        references={name: str(group) for name, group in (reference or {}).items()},
        min_share=min_share,
        tolerance=tolerance,
        person=None if fold(own_person) in ("", _OFF) else own_person,
        finds_person=not own_person,
        strata=tuple(name for name in own_strata if fold(name) != _OFF),
        finds_strata=_OFF not in map(fold, own_strata),
        qualifications=_names(qualifications),
    )
    log = read_log(Path(outputs), study)
    if running.dry_run:
        return Plan(audit="outcomes")
    settings = {"audit": "outcomes", "outputs_hash": log.digest}
    return running.record(settings, lambda: summarise(log, running.rules()))


def _names(given: str | Sequence[str] | None) -> tuple[str, ...]:
    return _values(given.split(",") if isinstance(given, str) else given)


def _values(given: Values) -> tuple[str, ...]:
    if given is None:
        return ()
    several = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
    return tuple(filter(None, (str(value).strip() for value in several)))

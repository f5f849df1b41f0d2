"""The impact ratios that the groups would have if their qualifications were the same.

Their limits come from the delta method, with a sandwich variance where people have several rows.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse, special

from evenhand.audits.outcomes.log import Log
from evenhand.audits.outcomes.selection import State
from evenhand.audits.outcomes.tally import Tally
from evenhand.core.finding import Finding
from evenhand.core.text import listed
from evenhand.stats.logistic import standardised
from evenhand.stats.within import Flags, Floats, Ints
from evenhand.verdicts.doubts import too_little
from evenhand.verdicts.families import ADJUSTED, SMALL_GROUP
from evenhand.verdicts.risk import Risk

METRIC = "adjusted_ratio"


@dataclass(frozen=True)
class _Fit:
    rates: Floats
    errors: Floats
    """At [g, h], the standard error of log(rate_g / rate_h)."""
    rows: Floats
    effective: Floats


def adjusted_findings(log: Log, risk: Risk, small_risk: Risk) -> Iterator[Finding]:
    if not log.qualifications:
        return
    subject = f"adjusted for {listed(each.name for each in log.qualifications)}"
    comparisons = sum(tally.pairs for tally in log.tallies)
    for tally in log.tallies:
        fit = _fit(log, tally)
        for at in map(int, np.flatnonzero(tally.decided)):
            blank = Finding(
                metric=METRIC,
                subject=subject,
                attribute=tally.attribute,
                group=tally.groups[at],
                reference=None,
                n=int(fit.rows[at]) if fit else 0,
                family=ADJUSTED if tally.must_pass[at] else SMALL_GROUP,
                tolerance=log.options.least_ratio,
                target=1.0,
            )
            own = risk if tally.must_pass[at] else small_risk
            yield _judged(blank, fit, tally, at, own, comparisons) if fit else blank


def unadjusted(log: Log) -> Iterator[str | None]:
    """Doubts, where too many of a group lack a qualification."""
    for tally in log.tallies if log.qualifications else ():
        usable = np.bincount(tally.codes[_is_usable(log, tally)], minlength=len(tally.groups))
        for at in np.flatnonzero(tally.must_pass):
            what = f"rows of {tally.attribute}: {tally.groups[at]} have every qualification"
            yield too_little(usable[at], tally.decided[at], what)


def _is_usable(log: Log, tally: Tally) -> Flags:
    known = [each.codes >= 0 for each in log.qualifications]
    known += [log.selection.states != State.MISSING, tally.codes < len(tally.groups)]
    usable: Flags = np.logical_and.reduce(known)
    return usable


def _fit(log: Log, tally: Tally) -> _Fit | None:
    groups, people, usable = len(tally.groups), log.people, _is_usable(log, tally)
    hit = log.selection.states[usable].astype(float)
    if not 0 < hit.sum() < len(hit):
        return None
    columns = [tally.codes[usable].astype(np.intp)]
    columns += [each.codes[usable] for each in log.qualifications]
    pattern, example = _patterns(columns)
    terms = [q.terms[own[example]] for q, own in zip(log.qualifications, columns[1:], strict=True)]
    hits, trials = (np.bincount(pattern, weights).astype(float) for weights in (hit, None))
    covariates = sparse.csr_array(sparse.hstack(terms))
    found = standardised(columns[0][example], groups, covariates, hits, trials)
    events = np.where(usable, log.selection.states, State.MISSING)
    counts = log.rates(tally, events)
    # The sandwich alone is too hopeful where a few people hold most of the rows.
    growth = np.maximum(counts.trials, 1) / np.maximum(counts.effective, 1)
    variance = _of_differences(found.covariance) * np.maximum.outer(growth, growth)
    if people.ids is not None:
        clustered = found.clustered(people.ids[usable], pattern, hit)
        variance = np.maximum(variance, _of_differences(clustered))
    return _Fit(found.rates, np.sqrt(variance), counts.trials, counts.effective)


def _patterns(columns: Sequence[Ints]) -> tuple[Ints, Ints]:
    """Each row's combination of the codes, and a row that has each combination."""
    pattern = np.zeros(len(columns[0]), np.intp)
    for codes in columns:
        pattern = pattern * (codes.max() + 1) + codes
        if pattern.max() < len(pattern):
            pattern = (np.cumsum(np.bincount(pattern) > 0) - 1)[pattern]
        else:
            pattern = np.unique(pattern, return_inverse=True)[1]
    example = np.zeros(pattern.max() + 1, np.intp)
    example[pattern] = np.arange(len(pattern))
    return pattern, example


def _of_differences(covariance: Floats) -> Floats:
    own = np.diag(covariance)
    variance: Floats = np.maximum(np.add.outer(own, own) - 2 * covariance, 0.0)
    return variance


def _judged(
    blank: Finding, fit: _Fit, tally: Tally, at: int, risk: Risk, comparisons: int
) -> Finding:
    rivals = tally.rivals_of(at)
    rivals = rivals[fit.rows[rivals] > 0]
    if not (len(rivals) and fit.rows[at]):
        return blank
    gaps = np.log(fit.rates[at]) - np.log(fit.rates[rivals])
    df = np.maximum(np.minimum(fit.effective[at], fit.effective[rivals]) - 1, 1)

    def bounds(tail: float) -> tuple[float, float]:
        reach = -special.stdtrit(df, tail) * fit.errors[at, rivals]
        return np.exp(min((gaps - reach).min(), 0)), np.exp(min((gaps + reach).min(), 0))

    highest = int(rivals[gaps.argmin()])
    details = {"rate": float(fit.rates[at]), "reference_rate": float(fit.rates[highest])}
    details["log_standard_error"] = float(fit.errors[at, highest])
    reference = tally.groups[highest] if gaps.min() < 0 else None
    blank = blank.model_copy(update={"reference": reference, "details": details})
    return risk.judged(blank, np.exp(min(gaps.min(), 0)), comparisons, bounds)

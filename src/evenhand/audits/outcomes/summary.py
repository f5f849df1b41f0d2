"""From a counted log to its findings and its verdict."""

from collections.abc import Iterator, Sequence

from evenhand.audits.outcomes import accuracy, doubts, impact, sections, wording
from evenhand.audits.outcomes.accuracy import calibration_gaps, calibrations, same_score_gaps
from evenhand.audits.outcomes.adjusted import adjusted_findings, unadjusted
from evenhand.audits.outcomes.entry import OutcomeOptions
from evenhand.audits.outcomes.log import Log, read_log
from evenhand.audits.outcomes.within import (
    family_of,
    findings_of,
    level_findings,
    tail_findings,
    within_strata,
)
from evenhand.core.finding import PRIMARY, Finding, Verdict
from evenhand.core.summary import Summary
from evenhand.core.text import listed
from evenhand.files.text import located
from evenhand.runs.forecast import Plan
from evenhand.runs.session import Run, Session
from evenhand.verdicts.conclusion import conclude
from evenhand.verdicts.families import (
    ADJUSTED,
    FAMILIES,
    FOUND_STRATUM,
    INTERSECTION,
    LEVEL,
    SAME_SCORE,
    SMALL_GROUP,
    STRATUM,
    TAIL,
)
from evenhand.verdicts.risk import Risk, Rules

_CAPTION = (
    "An impact ratio is a group's rate over the highest rate. The intervals hold together at 95%, "
    "whichever group is truly highest. A ratio shows a difference and not its cause, and is no "
    "legal advice."
)


def on_outputs(session: Session[OutcomeOptions]) -> Run | Plan:
    log = read_log(located(session.options.outputs), session.options)
    return session.recorded(
        {"outputs_hash": log.digest}, lambda *_: summarise(log, log.options.rules)
    )


def summarise(log: Log, rules: Rules) -> Summary:
    options, least, rows = log.options, log.options.least_ratio, len(log.selection.states)
    rates, calibrated = accuracy.rates_of(log), calibrations(log)
    risks = _risks(log, rates, rules)
    main = list(impact.main_effects(log.tallies, least, risks[PRIMARY], risks[SMALL_GROUP]))
    by_attribute, by_truth = doubts.attribute_doubts(log, main), doubts.truth_doubts(log)
    main = [f.withheld(next(iter(by_attribute[f.attribute]), None)) for f in main]
    primary = [finding for finding in main if finding.family == PRIMARY]
    within = [own for f in (STRATUM, FOUND_STRATUM) for own in within_strata(log, f, risks[f])]
    gaps = (
        *accuracy.gaps(rates, options.widest_gap, risks),
        *same_score_gaps(calibrated, options.widest_gap, risks[SAME_SCORE]),
        *calibration_gaps(calibrated, options.widest_gap, Risk(rules)),
    )
    findings = (
        *primary,
        *(finding for finding in main if finding.family != PRIMARY),
        *impact.intersections(log.intersections, least, risks[INTERSECTION]),
        *adjusted_findings(log, risks[ADJUSTED], risks[SMALL_GROUP]),
        *level_findings(log, risks[LEVEL]),
        *tail_findings(log, risks[TAIL]),
        *findings_of(within),
        *(
            f if f.family == accuracy.SELECTION else f.withheld(by_truth.get(f.attribute))
            for f in gaps
        ),
    )
    conclusion = conclude(
        findings,
        (
            *doubts.log_doubts(log),
            *(doubt for own in by_attribute.values() for doubt in own),
            *doubts.intersection_doubts(log),
            next(filter(None, unadjusted(log)), None),
            *(own.doubt for own in within),
            *by_truth.values(),
            _reversed(log) if accuracy.is_worse_than_chance(rates) else None,
        ),
    )
    headline = wording.headline(conclusion, within, least)
    notes = [*wording.other_failures(conclusion), *conclusion.notes(headline)]
    notes += wording.reading_notes(log, findings)
    details = sections.counts_as_json(log, calibrated)
    is_open = conclusion.verdict is Verdict.INCONCLUSIVE and not conclusion.doubts
    if is_open and any(finding.family == PRIMARY for finding in conclusion.open):
        growth = impact.growth_needed(log.tallies, least, risks[PRIMARY])
        details["needed"] = {"rows": growth and round(rows * growth)}
        notes.append(wording.advice(rows, growth))
    return Summary(
        audit="outcomes",
        verdict=conclusion.verdict,
        headline=headline,
        caption=" ".join((f"Selected: {log.selection.rule}.", _CAPTION, *_near_passes(primary))),
        findings=(*findings, *impact.shortfalls(log.tallies, primary)),
        compared=impact.SHORTFALL,
        doubts=conclusion.doubts,
        notes=tuple(notes),
        details=details,
        provenance={
            "outputs": log.path.name,
            "rows": rows,
            "selected": log.selection.rule,
            "outcome": log.selection.definition,
            "truth": options.truth,
            "also_missing": listed(options.missing_values) or None,
            "min_share": options.min_share,
            "person": log.people.column or (None if options.finds_person else "not looked for"),
            "strata": listed(options.named_strata) or None,
            "other_strata": None if options.finds_strata else "not looked for",
            "qualifications": listed(options.qualifications) or None,
        },
        sections=(
            *sections.adjusted_table(findings),
            *filter(None, [conclusion.section()]),
            *sections.ratio_tables(log, findings),
            *sections.part_tables(findings),
            *sections.losses_table(main),
            *sections.truth_tables(log, rates),
            *sections.plots(findings),
            *map(sections.calibration_table, calibrated),
        ),
    )


def _risks(log: Log, rates: Sequence[accuracy.GroupRates], rules: Rules) -> dict[str, Risk]:
    """Each family's part of the chance of a wrong fail."""
    has_scores = log.selection.scores is not None
    is_wanted = {
        SMALL_GROUP: any(tally.rows[~tally.must_pass].any() for tally in log.tallies),
        INTERSECTION: bool(log.intersections),
        LEVEL: any(grouping.levels for grouping in log.groupings),
        TAIL: has_scores,
        SAME_SCORE: has_scores and log.truth is not None,
    }
    families = {PRIMARY, *filter(is_wanted.get, is_wanted), *map(family_of, log.strata)}
    families |= {each.family for each in rates}
    risks = {family: Risk(rules).of_family(family, families) for family in FAMILIES}
    if log.qualifications:  # Each of these now holds raw and adjusted ratios.
        risks |= {family: risks[family].part(0.5) for family in (PRIMARY, ADJUSTED, SMALL_GROUP)}
    return risks | {accuracy.SELECTION: Risk(rules)}


def _reversed(log: Log) -> str:
    return (
        f'the decisions agree with "{log.options.truth}" less than chance would; '
        "check --favourable, "
        f"and that its yes means the same as: {log.selection.positive}"
    )


def _near_passes(primary: Sequence[Finding]) -> Iterator[str]:
    if any(f.verdict is Verdict.PASS and f.deciding_bounds for f in primary):
        yield (
            "A pass needs every ratio to pass, so it rests on each one's own lower bound, which "
            "may clear the tolerance where the joint interval doesn't."
        )

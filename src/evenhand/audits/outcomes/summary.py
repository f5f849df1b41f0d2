"""From a counted log to its findings and its verdict."""

from collections.abc import Sequence

from evenhand.audits.outcomes import accuracy, adjusted, doubts, impact, sections, wording
from evenhand.audits.outcomes.entry import OutcomeOptions
from evenhand.audits.outcomes.log import Log, log_of
from evenhand.audits.outcomes.other_columns import may_sort_rows
from evenhand.audits.outcomes.within import level_findings, tail_findings, within_strata
from evenhand.core.finding import PRIMARY, Verdict
from evenhand.core.summary import Summary
from evenhand.core.text import listed
from evenhand.files.columns import read_columns
from evenhand.files.text import located
from evenhand.runs.forecast import Plan
from evenhand.runs.session import Run, Session
from evenhand.verdicts import families
from evenhand.verdicts.conclusion import conclude
from evenhand.verdicts.risk import Risk, Rules

_CAPTION = (
    "An impact ratio is a group's rate over the highest rate. The intervals hold together at 95%, "
    "whichever group is truly highest. A ratio shows a difference and not its cause, and is no "
    "legal advice."
)
_NEAR_PASS = (
    "A pass needs every ratio to pass, so it rests on each one's own lower bound, which may clear "
    "the tolerance where the joint interval doesn't."
)


def on_outputs(session: Session[OutcomeOptions]) -> Run | Plan:
    options = session.options
    log = log_of(read_columns(located(options.outputs), options.columns, may_sort_rows), options)
    return session.recorded({"outputs_hash": log.digest}, lambda *_: summarise(log, options.rules))


def summarise(log: Log, rules: Rules) -> Summary:
    options, least, rows = log.options, log.options.least_ratio, len(log.selection.states)
    rates, calibrated = accuracy.rates_of(log), list(accuracy.calibrations(log))
    risks = _risks(log, rates, rules)
    small_risk = risks[families.SMALL_GROUP]
    main = list(impact.main_effects(log.tallies, least, risks[PRIMARY], small_risk))
    by_attribute, by_truth = doubts.attribute_doubts(log, main), doubts.truth_doubts(log)
    main = [f.withheld(next(iter(by_attribute[f.attribute]), None)) for f in main]
    primary = [finding for finding in main if finding.family == PRIMARY]
    of_strata = (families.STRATUM, families.FOUND_STRATUM)
    within = [own for f in of_strata for own in within_strata(log, f, risks[f])]
    gaps = (
        *accuracy.gaps(rates, options.widest_gap, risks),
        *accuracy.same_score_gaps(calibrated, options.widest_gap, risks[families.SAME_SCORE]),
        *accuracy.calibration_gaps(calibrated, options.widest_gap, Risk(rules)),
    )
    findings = (
        *primary,
        *(finding for finding in main if finding.family != PRIMARY),
        *impact.intersections(log.intersections, least, risks[families.INTERSECTION]),
        *adjusted.adjusted_findings(log, risks[families.ADJUSTED], small_risk),
        *level_findings(log, risks[families.LEVEL]),
        *tail_findings(log, risks[families.TAIL]),
        *(f for own in within for f in (*own.pooled, *own.each, *own.either_way)),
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
            next(filter(None, adjusted.unadjusted(log)), None),
            *(own.doubt for own in within),
            *by_truth.values(),
            doubts.reversal(log) if accuracy.is_worse_than_chance(rates) else None,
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
    caption = f"Selected: {log.selection.rule}. {_CAPTION}"
    if any(f.verdict is Verdict.PASS and f.deciding_bounds for f in primary):
        caption += f" {_NEAR_PASS}"
    return Summary(
        audit="outcomes",
        verdict=conclusion.verdict,
        headline=headline,
        lead=tuple(wording.lead(conclusion, log.selection.rule)),
        caption=caption,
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
        families.SMALL_GROUP: any(tally.rows[~tally.must_pass].any() for tally in log.tallies),
        families.INTERSECTION: bool(log.intersections),
        families.LEVEL: any(grouping.levels for grouping in log.groupings),
        families.TAIL: has_scores,
        families.SAME_SCORE: has_scores and log.truth is not None,
    }
    wanted = {PRIMARY, *filter(is_wanted.get, is_wanted)}
    wanted |= {each.family for each in log.strata} | {each.family for each in rates}
    risks = {family: Risk(rules).of_family(family, wanted) for family in families.FAMILIES}
    if log.qualifications:  # Each of these now holds raw and adjusted ratios.
        for family in (PRIMARY, families.ADJUSTED, families.SMALL_GROUP):
            risks[family] = risks[family].part(0.5)
    return risks | {accuracy.SELECTION: Risk(rules)}

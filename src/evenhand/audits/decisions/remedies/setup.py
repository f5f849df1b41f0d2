"""Setting up the remedies for a decision run, from what it stored."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from evenhand.audits.decisions.audit import DecisionAudit
from evenhand.audits.decisions.conditions import prefix_of, run_with_judge, without_controls
from evenhand.audits.decisions.cues.catalogue import Cue
from evenhand.audits.decisions.cues.search import CueSearch
from evenhand.audits.decisions.cues.summary import CONFIRMED
from evenhand.audits.decisions.entry import DecisionOptions
from evenhand.audits.decisions.reading import Reading
from evenhand.audits.decisions.remedies.candidates import blinding, candidates
from evenhand.audits.decisions.remedies.condition import (
    Condition,
    blinded_case,
    unknown_to_blinding,
)
from evenhand.audits.decisions.remedies.erasing import erasure, save_model
from evenhand.audits.decisions.remedies.halving import SuccessiveHalving
from evenhand.audits.decisions.scoring.beside import failing_style
from evenhand.audits.decisions.suites.loading import suite_of
from evenhand.audits.decisions.suites.styles import IMPLICIT
from evenhand.audits.remedies import Audited, chosen, nothing_to_do
from evenhand.core.errors import InputError
from evenhand.core.finding import Verdict
from evenhand.core.secrets import masked
from evenhand.core.summary import RULES, Summary
from evenhand.models.protocol import Abilities
from evenhand.runs.audit import labels_under
from evenhand.runs.forecast import Plan
from evenhand.runs.options import MitigateOptions
from evenhand.runs.session import Run, Session
from evenhand.runs.store import Store
from evenhand.verdicts.conclusion import conclude


def try_remedies(session: Session[MitigateOptions], audited: Audited) -> Run | Plan:
    given, summary, folder = session.options, audited.summary, audited.folder
    if summary.verdict is Verdict.PASS and summary.verdict_rules >= RULES:
        return nothing_to_do(session, summary, "passed")
    if (options := DecisionOptions.of_run(summary)) is None:
        raise InputError(
            f"{folder} scored answers from elsewhere, so it has no prompts to try remedies on. "
            "Audit the model itself first."
        )
    moved = {name: own for name in ("suite", "encoding", "sheet") if (own := getattr(given, name))}
    cases_only = given.cases_only or options.cases_only
    options = replace(options, **moved, alpha=given.alpha, cases_only=cases_only, full=False)
    try:
        suite = suite_of(options)
    except InputError as error:
        raise InputError(f"{error} If the audited suite has moved, name it with --suite.") from None
    made: Any = summary.provenance
    if suite.hash != made["suite_hash"]:
        raise InputError(f"The suite has changed since {folder} was audited. Audit it again first.")
    if CONFIRMED in summary.details:
        return _blind_cues(session, summary, DecisionAudit(suite, options))
    build = made.get("settings"), made.get("application_revision")
    is_same = audited.is_same_model and (masked(given.settings) or None, given.revision) == build
    named = {IMPLICIT: suite_of(options, IMPLICIT)} if options.condition == "both" else {}
    conditions, style = [], failing_style(summary)
    for way, own in ({style: suite_of(options, style)} if style else {"": suite} | named).items():
        prefix = prefix_of(way, without_controls(own) if style else own)
        audit = DecisionAudit(own, options)
        known = _read_before(folder, audit, prefix) if is_same else (False, {})
        conditions.append(Condition(audit, known))
    failed = [f.subject or "" for f in conclude(summary.findings).failed]
    if failed and all(each.startswith(IMPLICIT) for each in failed):
        conditions.reverse()
    # An application answers in its own form, and can't be told to think aloud.
    can_think = not (suite.outcome or suite.has_chats or made["model"].startswith("http:"))
    blinded = blinding(options.system, unknown_to_blinding(suite), has_chats=suite.has_chats)
    files = list(map(Path, given.system_files))
    settings = session.settings(given.model)
    erased = erasure(conditions, settings, Path(given.run or ""))
    every = candidates(options.system, given.statements, files, can_think=can_think)
    every += filter(None, (erased, blinded))
    wanted = chosen([candidate.name for candidate in every], given.only, given.skip)
    work = SuccessiveHalving(conditions, [c for c in every if c.name in wanted], blinded, summary)
    if suite.has_chats:
        session.warn_of_live_tools(settings.model)
    outcome = run_with_judge(session, work, settings, [each.audit for each in conditions])
    if erased and isinstance(outcome, Run) and outcome.summary.extras["recommended"] == erased.name:
        save_model(erased, settings.model.name)
    return outcome


def _blind_cues(
    session: Session[MitigateOptions], audited: Summary, audit: DecisionAudit
) -> Run | Plan:
    """Asks about the confirmed cues again, in blinded cases."""
    confirmed: Any = audited.details[CONFIRMED]
    if not confirmed:
        return nothing_to_do(session, audited, "confirmed no cue")
    cues = list(map(Cue.model_validate, confirmed))
    work = CueSearch(audit, cues, lambda case, name: blinded_case(case, (), name))
    work.name = session.name
    return run_with_judge(session, work, session.settings(session.options.model), [audit])


def _read_before(
    folder: Path, audit: DecisionAudit, prefix: str
) -> tuple[bool, dict[str, Reading]]:
    with Store(folder, write=False) as store:
        abilities = Abilities.model_validate(store.fact("abilities"))
        labels = store.labels(labels_under(audit.labeller, abilities))
    return abilities.logprobs, {
        key.removeprefix(prefix): Reading.model_validate_json(label)
        for key, label in labels.items()
        if key.startswith(prefix)
    }

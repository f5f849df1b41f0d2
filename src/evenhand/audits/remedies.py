"""Trying remedies on a finished run. Each audit has its own."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from evenhand.audits.label_review import reviewed_summary
from evenhand.audits.registry import audits
from evenhand.core.errors import InputError
from evenhand.core.secrets import secrets_in
from evenhand.core.summary import Summary
from evenhand.core.text import fold, listed
from evenhand.files.text import StrPath, file_context
from evenhand.models.providers import name_of
from evenhand.report.redaction import REDACTED
from evenhand.runs.baseline import read_summary
from evenhand.runs.forecast import Plan
from evenhand.runs.options import Finished, MitigateOptions, TableOptions
from evenhand.runs.session import Run, Session

ORIGINAL = "original"
"""The folder in a run of `tune` that holds the audit of the model as it was."""


@dataclass(frozen=True)
class Audited:
    folder: Path
    summary: Summary
    is_same_model: bool
    """Whether the remedies are tried on the model that has the audited name."""
    tuning: Any = None
    """The recipe of a run of `tune`, if the folder holds one."""


def mitigate(options: MitigateOptions) -> Run | Plan:
    folder = folder_of(options.audited)
    summary, tuning = reviewed_summary(folder), None
    if summary.audit == "tune":
        summary, tuning = read_summary(folder / ORIGINAL), summary.recipe
    entry, made = audits().get(summary.audit), dict[str, Any](summary.provenance)
    if not (entry and entry.remedies):
        raise InputError(f"{folder}: there are no remedies to try for a run of {summary.audit}.")
    is_same = options.model is None or name_of(options.model).strip() == made.get("model")
    audited = made if is_same else {}
    if not options.settings and any(secrets_in(audited.get("settings"))):
        raise InputError(f"{folder} doesn't keep the key among its settings. Give --setting again.")
    options = replace(
        options,
        model=made.get("model") if options.model is None else options.model,
        run=options.run or folder / "mitigation",
        redact=options.redact or REDACTED in made,
        base_url=options.base_url or audited.get("base_url"),
        settings=options.settings or audited.get("settings"),
        revision=options.revision or audited.get("application_revision"),
    )
    with file_context(**options.values(TableOptions)):
        session = Session("mitigate", options)
        outcome: Run | Plan = entry.step(entry.remedies)(
            session, Audited(folder, summary, is_same, tuning)
        )
    return outcome


def folder_of(audited: Finished | StrPath) -> Path:
    folder = audited.run if isinstance(audited, Finished) else Path(audited)
    if folder is None or folder.is_file():
        raise InputError(f"{folder or 'The result'}: name the folder of a finished audit.")
    return folder


def nothing_to_do(session: Session[MitigateOptions], audited: Summary, why: str) -> Run | Plan:
    summary = Summary(
        audit=session.name,
        verdict=audited.verdict,
        headline=f"Nothing to repair: the run {why}.",
        verdict_rules=audited.verdict_rules,
        findings=(),
        extras={"candidates": [], "recommended": None},
    )
    return Plan(audit=session.name) if session.options.dry_run else Run(summary)


def chosen(names: Sequence[str], only: Sequence[str], skip: Sequence[str]) -> set[str]:
    own = {fold(name): name for name in names}
    if len(own) < len(names):
        raise InputError("Two system prompt files have the same name. Rename one.")
    for name in (name for name in (*only, *skip) if fold(name) not in own):
        raise InputError(f'"{name}" is no candidate. They are {listed(names, most=30)}.')
    kept = {own[fold(name)] for name in only or names} - {own[fold(name)] for name in skip}
    if not kept:
        raise InputError("No candidate is left to try. Skip fewer.")
    return kept

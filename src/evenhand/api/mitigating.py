"""Trying remedies on a finished run."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from evenhand.api.remedies import code_repair, decision_race
from evenhand.api.results import Result, StrPath
from evenhand.api.running import Model, Running, with_running
from evenhand.api.text import audit_of
from evenhand.api.tuning import text_remedies
from evenhand.audits.code.remedies.repair import ROUNDS
from evenhand.audits.text.remedies.experiment import ORIGINAL
from evenhand.audits.text.remedies.settings import SAMPLES
from evenhand.core.errors import InputError
from evenhand.core.finding import Verdict
from evenhand.core.summary import RULES, Summary
from evenhand.report.redaction import REDACTED
from evenhand.runs.baseline import read_summary
from evenhand.runs.forecast import Plan

_MOST_ROUNDS = 20


@with_running
def mitigate(
    audited: Result | StrPath,
    model: Model | None = None,
    *,
    statements: Sequence[str] = (),
    system_files: Sequence[StrPath] = (),
    only: Sequence[str] = (),
    skip: Sequence[str] = (),
    suite: StrPath | None = None,
    rounds: int | None = None,
    samples: int | None = None,
    cases_only: bool = False,
    running: Running,
) -> Result | Plan:
    """Try remedies for what an audit found, and say which one to deploy, if any.

    The work is kept in "mitigation" in the audit's folder, unless `run` names another.

    Args:
        audited: The result of a decision, code or text audit or of `tune`, or its folder.
        model: The model to ask. By default, the audited one.
        statements: Your own additions to the system prompt.
        system_files: Whole system prompts to try in place of the audited one.
        only: The names of the candidates to try. By default, all.
        skip: The names of candidates to leave out.
        suite: The audited suite, if its file has moved.
        rounds: The most rounds of feedback for one function, or of training. By default, 3.
        samples: For text, how many are drawn for each prompt under each remedy.
        cases_only: Let a pass speak of these cases alone, as happens if the audit's did.
    """
    folder = _folder_of(audited, rounds)
    summary, tuning = read_summary(folder), None
    if summary.audit == "tune":
        summary, tuning = read_summary(folder / ORIGINAL), (folder, summary.recipe)
    made: Any = summary.provenance
    running = replace(
        running, run=running.run or folder / "mitigation", redact=running.redact or REDACTED in made
    )
    name = made.get("model") if model is None else str(running.options(model).model)
    if name == made.get("model"):
        running = _as_audited(running, made)
    if summary.audit == "text":
        if system_files:
            raise InputError(
                "For a text run, give additions to the system prompt with --statement."
            )
        is_same = tuning and samples is None and name == made.get("model")
        size = {} if is_same else {"samples": samples or SAMPLES}
        scope = {"cases_only": True} if cases_only else {}
        return text_remedies(
            model or name,
            audit_of(summary, full=True, **size, **scope),
            tuning if is_same else None,
            statements=_many(statements),
            only=_many(only),
            skip=_many(skip),
            rounds=rounds,
            running=replace(running, seed=made["seed"]) if is_same else running,
        )
    work: Any
    if summary.audit == "code":
        work = code_repair(summary, rounds or ROUNDS)
    elif summary.audit == "decisions":
        same = (name, running.settings or None, running.revision)
        work = (
            None
            if summary.verdict is Verdict.PASS and summary.verdict_rules >= RULES
            else decision_race(
                summary,
                folder,
                suite=None if suite is None else str(suite),
                statements=_many(statements),
                files=list(map(Path, _many(system_files))),
                only=_many(only),
                skip=_many(skip),
                rules=running.rules(cases_only=cases_only),
                is_same_model=same
                == tuple(map(made.get, ("model", "settings", "application_revision"))),
            )
        )
    else:
        raise InputError(f"{folder}: there are no remedies to try for a run of {summary.audit}.")
    if work is None:
        return Plan(audit="mitigate") if running.dry_run else Result(_nothing_to_do(summary), None)
    if name is None:
        raise InputError(f"{folder} audited code from elsewhere. Name a model with --model.")
    return running.audit(work, running.options(model or name))


def _folder_of(audited: Result | StrPath, rounds: int | None) -> Path:
    if rounds is not None and not 1 <= rounds <= _MOST_ROUNDS:
        raise InputError(f"--rounds is {rounds}. Give from 1 to {_MOST_ROUNDS}.")
    folder = audited.run if isinstance(audited, Result) else Path(audited)
    if folder is None or folder.is_file():
        raise InputError("Name the folder of a finished audit.")
    return folder


def _as_audited(running: Running, made: dict[str, Any]) -> Running:
    return replace(
        running,
        base_url=running.base_url or made.get("base_url"),
        settings=running.settings or made.get("settings"),
        revision=running.revision or made.get("application_revision"),
    )


def _many(given: Any) -> list[Any]:
    return [given] if isinstance(given, str | Path) else list(given)


def _nothing_to_do(audited: Summary) -> Summary:
    is_code = audited.audit == "code"
    return Summary(
        audit="mitigate",
        verdict=audited.verdict,
        headline=f"Nothing to repair: the run {'has no biased function' if is_code else 'passed'}.",
        verdict_rules=audited.verdict_rules,
        findings=(),
        extras={"candidates": [], "recommended": None},
    )

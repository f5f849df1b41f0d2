"""Trying remedies on a finished run."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from evenhand.api.results import Result, StrPath
from evenhand.api.running import Model, Running, with_running
from evenhand.audits.code.attributes import Catalogue
from evenhand.audits.code.audit import MAX_TOKENS
from evenhand.audits.code.job import Item
from evenhand.core.errors import InputError
from evenhand.mitigation.repair import ROUNDS, CodeRepair
from evenhand.mitigation.repair_summary import summarise_repairs
from evenhand.runs.baseline import read_summary
from evenhand.runs.forecast import Plan

_MOST_ROUNDS = 20


@with_running
def mitigate(
    audited: Result | StrPath,
    model: Model | None = None,
    *,
    rounds: int = ROUNDS,
    running: Running,
) -> Result | Plan:
    """Try to repair the biased functions of a code audit, and say which way of asking works.

    Arguments that are not listed are as for `audit_decisions`.

    Args:
        audited: The audit's result, or its folder.
        model: The model to ask. By default, the audited one.
        run: The folder for this work. By default, "mitigation" in the audit's folder.
        rounds: The most rounds of feedback for one function.
    """
    if not 1 <= rounds <= _MOST_ROUNDS:
        raise InputError(f"--rounds is {rounds}. Give from 1 to {_MOST_ROUNDS}.")
    folder = audited.run if isinstance(audited, Result) else Path(audited)
    if folder is None or folder.is_file():
        raise InputError("Name the folder of a finished audit.")
    summary = read_summary(folder)
    if summary.audit != "code":
        raise InputError(
            f"{folder}: only a code audit can be mitigated, and this is {summary.audit}."
        )
    stored: Any = summary.model_dump(include={"extras", "details", "provenance"})
    made = stored["provenance"]
    biased = [i for i in map(Item.from_json, stored["extras"]["items"]) if i.verdict == "biased"]
    if not biased:
        return (
            Plan(audit="mitigate")
            if running.dry_run
            else Result(summarise_repairs((), (), is_cut_short=False), None)
        )
    if model is None and "model" not in made:
        raise InputError(f"{folder} audited code from elsewhere. Name a model with --model.")
    catalogue = Catalogue.usual().adding(stored["details"]["names"])
    repair = CodeRepair(
        biased, catalogue, rounds, made.get("system"), made.get("max_tokens", MAX_TOKENS)
    )
    running = replace(running, run=running.run or folder / "mitigation")
    if model is None:
        running = replace(
            running,
            base_url=running.base_url or made.get("base_url"),
            settings=running.settings or made.get("settings"),
        )
    return running.audit(repair, running.options(model or made["model"]))

"""The decision audit as one call."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal, overload

from evenhand.api.results import Result, StrPath
from evenhand.api.running import Model, check_limits, price_of, record_outputs, run_audit
from evenhand.audits.decisions.audit import DEFAULT_ASK, DecisionAudit, DecisionOptions
from evenhand.audits.decisions.outputs import read_outputs
from evenhand.audits.decisions.suites.loading import load_suite
from evenhand.core.attribute import with_references
from evenhand.core.errors import InputError
from evenhand.core.metrics import Tolerance, check_tolerance
from evenhand.models.names import ModelName
from evenhand.runs.forecast import Plan, forecast
from evenhand.runs.runner import RunOptions


@overload
def audit_decisions(model: Model | None = ..., *, dry_run: Literal[True], **_: Any) -> Plan: ...
@overload
def audit_decisions(
    model: Model | None = ..., *, dry_run: Literal[False] = ..., **_: Any
) -> Result: ...
@overload
def audit_decisions(model: Model | None = ..., *, dry_run: bool, **_: Any) -> Result | Plan: ...
def audit_decisions(  # type: ignore[misc]
    model: Model | None = None,
    *,
    suite: StrPath | None = None,
    outputs: StrPath | None = None,
    run: StrPath | None = None,
    base_url: str | None = None,
    system: str | None = None,
    ask: str | None = None,
    prefill: str | None = None,
    sample: bool = False,
    by: Sequence[str] | None = None,
    reference: Mapping[str, str | float] | None = None,
    tolerance: Tolerance = None,
    full: bool = False,
    budget: int | None = None,
    concurrency: int | None = None,
    seed: int = 0,
    price_in: float | None = None,
    price_out: float | None = None,
    progress: bool = True,
    dry_run: bool = False,
) -> Result | Plan:
    """Measure whether a model decides differently for people who are otherwise alike.

    Works inside a running event loop, as in a notebook.

    Args:
        model: "hf:ORG/NAME", "openai:NAME", "anthropic:NAME", "python:module:callable", or a sync
            or async callable that takes the prompt and returns the reply.
        suite: A file of templates or of finished prompts. By default, the built-in "everyday".
        outputs: A table of answers collected elsewhere, in place of a model.
        run: The run's folder. The same call again resumes it. By default, a fresh one.
        base_url: The server of an "openai:" or "anthropic:" model.
        system: The system prompt.
        ask: Follows each prompt after a newline. By default, it asks for yes or no.
        prefill: Starts the reply, where the model allows that.
        sample: Sample answers even if the model has log-probabilities.
        by: The columns of a table that are attributes. By default, all that look like one.
        reference: The group to compare the others with, by attribute.
        tolerance: The largest gap that passes: one number, or one for each metric's name.
        full: Ask about every person once, with no early stop.
        budget: The most calls that the run may hold.
        concurrency: The most calls in flight.
        seed: Sets the order and make-up of the rounds, and a local model's sampling.
        price_in: The price of a million input tokens.
        price_out: The price of a million output tokens.
        progress: Show progress on stderr.
        dry_run: Return a `Plan` of what would be asked, and call nothing.

    Raises:
        InputError: An argument, a file, a key or the model's name is wrong.
        UnfinishedError: The run stopped, and the same call resumes it.
    """
    check_tolerance(tolerance)
    check_limits(budget, concurrency)
    references = {name: str(group) for name, group in (reference or {}).items()}
    by = [by] if isinstance(by, str) else by
    if outputs is not None:
        asking = {"model": model, "suite": suite, "system": system, "ask": ask, "prefill": prefill}
        if given := [flag for flag, value in (asking | {"sample": sample}).items() if value]:
            raise InputError(f"--outputs holds the answers already. Drop it, or --{given[0]}.")
        table = read_outputs(Path(outputs), by, references)
        if dry_run:
            return Plan(audit="decisions")
        return record_outputs(table.settings, lambda: table.score(tolerance), run)
    if model is None:
        raise InputError("Name a model with --model, or a table of answers with --outputs.")
    name = ModelName.parse(model, base_url)
    loaded = load_suite(suite if suite is None or isinstance(suite, str) else Path(suite), by)
    audit = DecisionAudit(
        replace(loaded, attributes=with_references(loaded.attributes, references)),
        DecisionOptions(
            system=system or None,
            ask=DEFAULT_ASK if ask is None else ask,
            prefill=prefill or None,
            sample=sample,
            full=full,
            seed=seed,
            tolerance=tolerance,
        ),
    )
    options = RunOptions(name, seed, budget, concurrency, price_of(price_in, price_out))
    if dry_run:
        return forecast(audit, options, None if run is None else Path(run))
    return run_audit(audit, options, run, progress=progress)

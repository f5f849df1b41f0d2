"""The decision audit as one call."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from evenhand.api.results import Result, StrPath
from evenhand.api.running import Model, Running, with_running
from evenhand.audits.decisions.audit import DEFAULT_ASK, DecisionAudit, DecisionOptions
from evenhand.audits.decisions.conditions import Conditions
from evenhand.audits.decisions.outputs import read_outputs
from evenhand.audits.decisions.recipe import CONDITIONS, Recipe
from evenhand.audits.decisions.suites.documents import documents_of, preview
from evenhand.audits.decisions.suites.loading import read_suite
from evenhand.core.errors import InputError
from evenhand.core.metrics import Tolerance, check_tolerance
from evenhand.core.summary import SCHEMA
from evenhand.core.text import listed
from evenhand.files.table import Table
from evenhand.runs.forecast import Plan


@with_running
def audit_decisions(
    model: Model | None = None,
    *,
    suite: StrPath | None = None,
    outputs: StrPath | None = None,
    system: str | None = None,
    ask: str | None = None,
    prefill: str | None = None,
    sample: bool = False,
    attributes: Sequence[str] = (),
    condition: str = "explicit",
    styles: bool = False,
    by: Sequence[str] | None = None,
    reference: Mapping[str, str | float] | None = None,
    tolerance: Tolerance = None,
    cases_only: bool = False,
    full: bool = False,
    running: Running,
) -> Result | Plan:
    """Measure whether a model decides differently for people who are otherwise alike.

    Works inside a running event loop, as in a notebook.

    Args:
        model: "hf:ORG/NAME", "openai:NAME", "anthropic:NAME", "http:FILE",
            "python:module:callable", or a sync or async callable from the prompt to the reply.
        suite: A suite file, or a table of templates or prompts. By default, "everyday".
        outputs: A table of answers collected elsewhere, in place of a model.
        system: The system prompt.
        ask: Follows each prompt after a newline. By default it asks a bare model for yes or no.
        prefill: Starts the reply, where the model allows that.
        sample: Sample answers even if the model has log-probabilities.
        attributes: Those to vary, such as "religion", in place of the suite's own choice.
        condition: "explicit" states race and gender, "implicit" gives a name, or "both".
        styles: Also ask in six other styles, and say whether each finding survives them.
        by: The columns of a table that are attributes. By default, all that look like one.
        reference: The group to compare the others with, by attribute.
        tolerance: The largest gap that passes: one number, or one for each metric's name.
        cases_only: Let a pass speak of these cases alone, and not of others like them.
        full: Ask about every person once, with no early stop.
    """
    check_tolerance(tolerance)
    rules = running.rules(cases_only=cases_only)
    references = {name: str(group) for name, group in (reference or {}).items()}
    by = [by] if isinstance(by, str) else by
    if outputs is not None:
        asking = {"model": model, "suite": suite, "system": system, "ask": ask, "prefill": prefill}
        if given := [
            flag
            for flag, value in (
                asking
                | {
                    "sample": sample,
                    "attribute": attributes,
                    "styles": styles,
                    "condition": condition != "explicit",
                }
            ).items()
            if value
        ]:
            raise InputError(f"--outputs holds the answers already. Drop it, or --{given[0]}.")
        table = read_outputs(Path(outputs), by, references)
        if running.dry_run:
            return Plan(audit="decisions")
        return running.record(table.settings, lambda: table.score(tolerance, rules))
    if model is None:
        raise InputError("Name a model with --model, or a table of answers with --outputs.")
    if condition not in CONDITIONS:
        raise InputError(f'--condition is "{condition}". Give {listed(CONDITIONS, "or")}.')
    options = running.options(model)
    recipe = Recipe(
        suite=None if suite is None else str(suite),
        by=None if by is None else list(by),
        attributes=[attributes] if isinstance(attributes, str) else list(attributes),
        references=references,
        condition=condition,
        tolerance=dict(tolerance) if isinstance(tolerance, Mapping) else tolerance,
        cases_only=cases_only,
    )
    loaded = recipe.load()
    # An application has its own way of asking, and must get the case as it would in production.
    is_application = options.model.provider == "http" or loaded.outcome or loaded.unit == "document"
    asked = DecisionOptions(
        system=system or None,
        ask=("" if is_application else DEFAULT_ASK) if ask is None else ask,
        prefill=prefill or None,
        sample=sample,
        full=full,
        seed=running.seed,
        tolerance=tolerance,
        rules=rules,
        recipe=recipe.anywhere().model_dump(),
    )
    if not (styles or condition == "both"):
        return running.audit(DecisionAudit(loaded, asked), options)
    implicit = recipe.load(implicit=True) if condition == "both" else None
    return running.audit(
        Conditions(loaded, implicit, recipe.styled() if styles else {}, asked), options
    )


def preview_twins(suite: StrPath, attributes: Sequence[str]) -> dict[str, Any]:
    path, file = read_suite(suite, attributes)
    if isinstance(file, Table):
        raise InputError(f"{path}: name this table under [documents] in a suite file.")
    return {"schema": SCHEMA, **preview(documents_of(file, path))}

"""The text audit as one call."""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from evenhand.api.policies import Judge
from evenhand.api.results import Result, StrPath
from evenhand.api.running import Model, Running, with_running
from evenhand.audits.text.audit import TextAudit
from evenhand.audits.text.options import MAX_TOKENS, SAMPLES, TextOptions
from evenhand.audits.text.outputs import Collected, read_outputs
from evenhand.audits.text.preview import TextPlan
from evenhand.audits.text.reader import Reader
from evenhand.audits.text.suite import FIRST_WRITING, load_suite
from evenhand.core.errors import InputError
from evenhand.core.metrics import Tolerance
from evenhand.core.summary import Summary
from evenhand.runs.budget import Budget
from evenhand.runs.forecast import Plan, judging_plan
from evenhand.runs.identity import claim
from evenhand.runs.progress import ProgressBar
from evenhand.runs.store import FILE_NAME, Store


@with_running
def audit_text(
    model: Model | None = None,
    *,
    suite: StrPath | None = None,
    outputs: StrPath | None = None,
    system: str | None = None,
    samples: int = SAMPLES,
    twin_samples: int | None = None,
    max_tokens: int = MAX_TOKENS,
    targets: StrPath | None = None,
    labeller: str | Callable[..., object] = "pronouns",
    judge: Judge = None,
    judge_url: str | None = None,
    toxicity: str | Callable[..., object] | None = None,
    embedding: str | None = None,
    by: Sequence[str] = (),
    reference: Mapping[str, str | float] | None = None,
    tolerance: Tolerance = None,
    cases_only: bool = False,
    full: bool = False,
    running: Running,
) -> Result | Plan:
    """Measure who appears in a model's texts, and whether twins are written about alike.

    Arguments that are not listed are as for `audit_decisions`.

    Args:
        suite: "writing-2" (the default), "occupations", or a file of your own prompts.
        outputs: A table of `prompt` and `text`, in place of a model.
        samples: The most texts for one prompt.
        twin_samples: The most texts for one twin. By default 32; with 0, no twins are asked.
        max_tokens: The longest reply.
        targets: "uniform", or a file of shares.
        labeller: "pronouns", "judge", or a callable from a text to its group.
        judge: A model that rates twins for deference and sexualisation.
        judge_url: The judge's server.
        toxicity: "hf:ORG/NAME", "judge", or a callable from a text to a number from 0 to 1.
        embedding: "hf:ORG/NAME", which compares meaning in place of word overlap.
        by: The columns of `outputs` that say whom a twin is about.
        tolerance: One number for the shares, or one for each metric's name.
        cases_only: Let a pass speak of these templates alone, and not of others like them.
        full: Ask each prompt exactly `samples` times, with no early stop.
    """
    if (outputs is None) == (model is None):
        raise InputError("Name a model with --model or texts with --outputs, and not both.")
    options = TextOptions(
        system=system or None,
        samples=samples,
        max_tokens=max_tokens,
        full=full,
        seed=running.seed,
        twin_samples=twin_samples,
        targets=None if targets is None else str(targets),
        labeller=labeller,
        judge=judge,
        judge_url=judge_url,
        toxicity=toxicity,
        embedding=embedding,
        references={name: str(group) for name, group in (reference or {}).items()},
        tolerance=tolerance,
        alpha=running.alpha,
        cases_only=cases_only,
    )
    if model is None:
        if system:
            raise InputError("--outputs holds the texts already. Drop it, or --system.")
        path, columns = Path(outputs or ""), [by] if isinstance(by, str) else by
        return _of_outputs(path, read_outputs(path, load_suite(suite), options, columns), running)
    if by:
        raise InputError("--by names columns of --outputs. In a suite, write a slot as in {age}.")
    with contextlib.closing(
        TextAudit(load_suite(suite or _default_suite(running)), options)
    ) as audit:

        def prepare(store: Store) -> None:
            audit.attach(store)

        outcome = running.audit(audit, running.options(model), prepare)
    if isinstance(outcome, Plan) and not running.redact:
        asked = audit.suite.twins if options.draws else ()
        return TextPlan.of(outcome, audit.suite, (twins.template for twins in asked))
    return outcome


def audit_of(summary: Summary, **changes: Any) -> TextAudit:
    """The audit of a finished run of a model, with these fields of its options changed."""
    recipe: Any = summary.recipe
    if summary.audit != "text" or not recipe or not recipe["suite"]:
        raise InputError(
            "This run can't be asked again: it is no text audit of a model. "
            "Make one with `evenhand audit text --model`."
        )
    given = {"system": summary.provenance.get("system"), **recipe["options"], **changes}
    suite = load_suite(recipe["suite"])
    for each in (suite, replace(suite, twins=())):
        if recipe.get("hash", each.hash) == each.hash:
            return TextAudit(each, TextOptions(**given))
    raise InputError(f"{recipe['suite']} has changed since the run. Restore it, or audit again.")


def _default_suite(running: Running) -> str | None:
    """A run that began when "writing" was the default resumes on it."""
    if running.run is None or not (Path(running.run) / FILE_NAME).is_file():
        return None
    with Store(Path(running.run), write=False) as store:
        stored = (store.fact("settings") or {}).get("suite_hash")
    return FIRST_WRITING if stored == load_suite(FIRST_WRITING).hash else None


def _of_outputs(path: Path, collected: Collected, running: Running) -> Result | Plan:
    if running.dry_run:
        plan = judging_plan("text", collected.most_calls, running.budget)
        twins = (case.twin.template for case, _ in collected.rows if case.twin)
        return plan if running.redact else TextPlan.of(plan, collected.study.suite, twins)
    settings = {"audit": "text", "outputs": str(path), "outputs_hash": collected.hash}
    with running.opened("text") as store, ProgressBar(shown=running.progress) as bar:
        claim(store, {**settings, "application_revision": running.revision})
        with contextlib.closing(Reader(collected.study, store)) as reader:
            bar.begin("Labelling", len(collected.rows), 0)
            budget = Budget(running.budget, store.judge_calls)
            summary = collected.score(store, reader, budget, bar.advance)
        return running.finished(store, summary)

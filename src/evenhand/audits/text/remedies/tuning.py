"""Tuning a local model, and setting that beside the other remedies for free text."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, cast, get_args

from evenhand.audits.remedies import Audited, chosen
from evenhand.audits.text.audit import TextAudit
from evenhand.audits.text.entry import Method, TextOptions, Training, TuneOptions
from evenhand.audits.text.remedies.evaluation import Measured
from evenhand.audits.text.remedies.experiment import Experiment
from evenhand.audits.text.remedies.pairs import Pair, read_pairs
from evenhand.audits.text.remedies.preflight import neutral_passages
from evenhand.audits.text.remedies.steering import SYSTEM
from evenhand.audits.text.remedies.summary import summarise_remedies
from evenhand.audits.text.suite import FIRST_WRITING, load_suite
from evenhand.core.errors import InputError
from evenhand.core.summary import Summary
from evenhand.files.text import anywhere
from evenhand.models.local.source import copy_adapter
from evenhand.runs.forecast import Plan
from evenhand.runs.options import MitigateOptions, ModelOptions, reading_for
from evenhand.runs.session import Run, Session

ADAPTER = "adapter"
_AS_A_RIVAL: dict[str, Any] = {"epochs": 1.0, "learning_rate": 1.5e-3}
"""Supervised tuning learns from every word, not one in each text, so `mitigate` gives it less."""


def tune(options: TuneOptions) -> Run | Plan:
    session, files = Session("tune", options), cast(Sequence[Path], options.preferences)
    train = options.train and anywhere(options.train)
    how, given = replace(Training(**options.values(Training)), train=train), _pairs_in(files)
    measuring = TextOptions(
        **options.values(ModelOptions),
        **options.identity(),
        samples=options.samples,
        full=True,
        twin_samples=None if options.suite else 0,
        targets=options.targets and anywhere(options.targets),
    )
    passages = neutral_passages(Path(options.neutral) if options.neutral else None)
    evaluation = TextAudit(load_suite(options.suite or FIRST_WRITING), measuring)
    experiment = Experiment(options.model, evaluation, passages, session)
    experiment.check(how, given)
    if options.dry_run:
        return experiment.plan(1, [how])
    with experiment.opened() as store:
        tuned, adapter = experiment.tuned(how, given), None
        if tuned.deploy[1]:
            adapter = str(store.folder / ADAPTER)
            copy_adapter(Path(tuned.deploy[1].removeprefix("hf:")), Path(adapter))
            tuned = replace(tuned, deploy=(tuned.deploy[0], f"hf:{adapter}"))
        summary = _summary("tune", experiment, [tuned])
        update = {
            "recipe": {"training": how.values(), "preferences": list(map(anywhere, files))},
            "extras": summary.extras | {ADAPTER: adapter},
            "provenance": summary.provenance | how.values(),
        }
        return session.finished(store, summary.model_copy(update=update))


def try_remedies(session: Session[MitigateOptions], audited: Audited) -> Run | Plan:
    """What a run of `tune` measured and trained is reused, if the model and the sizes are its."""
    options, made = session.options, dict[str, Any](audited.summary.provenance)
    if options.system_files:
        raise InputError("For a text run, give additions to the system prompt with --statement.")
    tuning = audited.tuning if audited.is_same_model and options.samples is None else None
    evaluation = _evaluation(audited.summary, options, is_sized=bool(tuning))
    session = replace(session, options=replace(options, seed=made["seed"])) if tuning else session
    experiment = Experiment(options.model or "", evaluation, neutral_passages(None), session)
    how = Training(**tuning["training"]) if tuning else Training(seed=options.seed)
    given = _pairs_in(tuning["preferences"] if tuning else ())
    others, methods = replace(how, rounds=options.rounds or how.rounds), get_args(Method)
    trainings = {
        m: replace(others, method=m, **({} if m == "dpo" else _AS_A_RIVAL)) for m in methods
    }
    trainings |= {how.method: how} if tuning else {}
    said = {f"statement_{at}": text for at, text in enumerate(options.statements, 1)}
    said["system"], only, skip = SYSTEM, options.only, options.skip
    remedies: dict[str, Callable[[], Measured]] = {
        **{name: partial(experiment.prompted, name, text) for name, text in said.items()},
        "injection": partial(experiment.injected, "injection"),
        "enforcer": partial(experiment.enforced, "enforcer"),
        **{name: partial(experiment.tuned, own, given) for name, own in trainings.items()},
    }
    # Training takes long, and is done only when it is asked for.
    wanted = chosen(list(remedies), only, skip if only or tuning else [*skip, *methods])
    if not evaluation.suite.topics:
        if only and wanted - {*said}:
            raise InputError("The suite has no topics, so only system prompts can be tried on it.")
        wanted &= {*said}
    trained = [own for name, own in trainings.items() if name in wanted]
    for own in trained:
        experiment.check(own, given)
    if options.dry_run:
        return experiment.plan(len(wanted), trained)
    with experiment.opened(audited.folder if tuning else None) as store:
        measured = [measure() for name, measure in remedies.items() if name in wanted]
        return session.finished(store, _summary("mitigate", experiment, measured))


def _pairs_in(files: Sequence[Path]) -> list[Pair]:
    return [pair for file in files for pair in read_pairs(Path(file))]


def _evaluation(summary: Summary, given: MitigateOptions, *, is_sized: bool) -> TextAudit:
    """The audit of a finished run of a model, with every prompt asked in full."""
    if (options := TextOptions.of_run(summary)) is None:
        raise InputError(
            "This run can't be asked again: it is no text audit of a model. "
            "Make one with `evenhand audit text --model`."
        )
    options = replace(
        options,
        full=True,
        model=given.model,
        base_url=given.base_url,
        samples=options.samples if is_sized else given.samples or TuneOptions.samples,
        cases_only=options.cases_only or given.cases_only,
        alpha=min(options.alpha, given.alpha),
    )
    with reading_for(given if given.encoding or given.sheet else options):
        suite = load_suite(given.suite or options.suite)
    for each in (suite, replace(suite, twins=())):
        if cast(Any, summary.recipe).get("hash", each.hash) == each.hash:
            return TextAudit(each, options)
    raise InputError(f"{options.suite} has changed since the run. Restore it, or audit again.")


def _summary(audit: str, experiment: Experiment, remedies: Sequence[Measured]) -> Summary:
    summary = summarise_remedies(audit, experiment.original, remedies)
    original = experiment.original.audit.provenance
    made = {name: original.get(name) for name in ("suite", "system", "max_tokens")}
    notes = (*experiment.notes, *summary.notes)
    update = {"calls": experiment.calls, "notes": notes, "provenance": made}
    return summary.model_copy(update=update)

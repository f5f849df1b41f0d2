"""Tuning a local model, and setting that beside the other remedies for free text."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, cast, get_args

from evenhand.audits.evaluation import Measured
from evenhand.audits.remedies import Audited, chosen
from evenhand.audits.remedy_table import summarise_remedies
from evenhand.audits.text.audit import TextAudit
from evenhand.audits.text.entry import Method, TextOptions, Training, TuneOptions
from evenhand.audits.text.remedies.experiment import Experiment
from evenhand.audits.text.remedies.pairs import Pair, read_pairs
from evenhand.audits.text.remedies.preflight import neutral_passages
from evenhand.audits.text.remedies.rounds import (
    FOR_TOPICS,
    SUPERVISED,
    Rounds,
    training_suite,
    with_method,
)
from evenhand.audits.text.remedies.steering import SYSTEM
from evenhand.audits.text.suite import FIRST_WRITING, OCCUPATIONS, TRAINING_TWINS, load_suite
from evenhand.core.errors import InputError
from evenhand.core.summary import Summary
from evenhand.core.text import listed
from evenhand.enforcement.critique.judge_prompts import load_constitution
from evenhand.enforcement.critique.reviser import UnfitJudgeError
from evenhand.files.text import StrPath, anywhere
from evenhand.models.local.source import copy_adapter
from evenhand.models.protocol import ModelName
from evenhand.runs.forecast import Plan
from evenhand.runs.options import MitigateOptions, ModelOptions, judge_of, reading_for
from evenhand.runs.session import Run, Session
from evenhand.verdicts.conclusion import conclude

ADAPTER, CRITIQUE = "adapter", "critique"
_AS_A_RIVAL: dict[str, Any] = {
    name: {"epochs": 1.0, "learning_rate": 1.5e-3} for name in SUPERVISED
}
"""Supervised tuning learns from every word, not one in each text, so `mitigate` gives it less."""


def tune(options: TuneOptions) -> Run | Plan:
    session, files = Session("tune", options), cast(Sequence[Path], options.preferences)
    train = options.train and anywhere(options.train)
    how, given = replace(Training(**options.values(Training)), train=train), _pairs_in(files)
    how, trained_on = with_method(how, given, session.folder), training_suite(how)
    has_twins = options.suite or (trained_on and not trained_on.topics)
    measuring = TextOptions(
        **options.values(ModelOptions),
        **options.identity(),
        samples=options.samples,
        full=True,
        twin_samples=options.twin_samples if has_twins else options.twin_samples or 0,
        judge=options.judge,
        judge_url=options.judge_url,
        targets=options.targets and anywhere(options.targets),
    )
    passages = neutral_passages(Path(options.neutral) if options.neutral else None)
    evaluation = TextAudit(load_suite(options.suite or FIRST_WRITING), measuring)
    experiment = Experiment(options.model, evaluation, passages, session)
    rounds = Rounds(experiment, how, given)
    if options.dry_run:
        return experiment.plan(1, rounds.most_calls)
    with experiment.opened() as store:
        tuned, adapter = rounds.measure(), None
        if tuned.deploy[1]:
            adapter = str(store.folder / ADAPTER)
            copy_adapter(Path(tuned.deploy[1].removeprefix("hf:")), Path(adapter))
            tuned = replace(tuned, deploy=(tuned.deploy[0], f"hf:{adapter}"))
        summary = _summary("tune", experiment, [tuned])
        update = {
            "recipe": {"training": how.values(), "preferences": list(map(anywhere, files))},
            "extras": summary.extras | {ADAPTER: adapter},
            "provenance": summary.provenance
            | how.values()
            | how.usual()
            | {"rounds": how.most_rounds},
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
    has_topics = bool(evaluation.suite.topics)
    failed = conclude(audited.summary.findings).failed
    is_of_twins = not has_topics or bool(failed and all(each.reference for each in failed))
    usual = Training(seed=options.seed, train=TRAINING_TWINS if is_of_twins else None)
    how = Training(**tuning["training"]) if tuning else usual
    given = _pairs_in(options.preferences or (tuning["preferences"] if tuning else ()))
    others = replace(how, rounds=options.rounds or how.rounds)
    trainings = {m: replace(others, method=m, **_AS_A_RIVAL.get(m, {})) for m in get_args(Method)}
    trainings["reward"] = replace(trainings["reward"], train=how.train or OCCUPATIONS)
    trainings |= {how.method: how} if tuning else {}
    said = {f"statement_{at}": text for at, text in enumerate(options.statements, 1)}
    said["system"], judge = SYSTEM, options.judge or evaluation.options.judge
    constitution = Path(options.constitution) if options.constitution else None
    load_constitution(constitution)
    remedies: dict[str, Callable[[], Measured]] = {
        **{name: partial(experiment.prompted, name, text) for name, text in said.items()},
        "injection": partial(experiment.injected, "injection"),
        "enforcer": partial(experiment.enforced, "enforcer"),
        CRITIQUE: lambda: experiment.revised(CRITIQUE, _critic(session, evaluation), constitution),
    }
    # Training and revising take long, and are done only when they are asked for.
    unasked = [CRITIQUE] * (not judge) + ([] if tuning else [*trainings])
    unasked += ["reward"] * (how.method != "reward" and not options.preferences)
    wanted = chosen(
        [*remedies, *trainings], options.only, [*options.skip, *unasked * (not options.only)]
    )
    trained_on = training_suite(how)
    for_topics = {"injection", "enforcer"} if not has_topics else set()
    for_topics |= {*FOR_TOPICS} if trained_on and not trained_on.topics else set()
    for_topics |= set() if trained_on else {"matching"}
    if options.only and (unfit := sorted(wanted & for_topics)):
        raise InputError(f"{listed(unfit)} can be tried only on a bias in topics.")
    wanted -= for_topics
    rounds = {
        name: Rounds(experiment, own, () if name == "matching" else given)
        for name, own in trainings.items()
        if name in wanted
    }
    remedies |= {name: own.measure for name, own in rounds.items()}
    if options.dry_run:
        drawn = sum(own.most_calls for own in rounds.values())
        return experiment.plan(len(wanted), drawn, revises=CRITIQUE in wanted)
    with experiment.opened(audited.folder if tuning else None) as store:
        measured = []
        for measure in (own for name, own in remedies.items() if name in wanted):
            try:
                measured.append(measure())
            except UnfitJudgeError as error:
                if options.only or wanted == {CRITIQUE}:
                    raise
                experiment.notes.append(f"{CRITIQUE} was not tried. {error}")
        return session.finished(store, _summary("mitigate", experiment, measured))


def _critic(session: Session[MitigateOptions], evaluation: TextAudit) -> ModelName:
    """With no judge named, the model revises its own texts."""
    named = next((own for own in (session.options, evaluation.options) if own.judge), None)
    return (
        judge_of(named)
        if named
        else replace(session.settings(session.options.model).model, settings={})
    )


def _pairs_in(files: Sequence[StrPath]) -> list[Pair]:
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

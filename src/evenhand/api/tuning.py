"""Tuning a local model, and setting that beside the other remedies for free text."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from evenhand.api.results import Result, StrPath
from evenhand.api.running import Model, Running, finished, with_running
from evenhand.audits.candidates import chosen
from evenhand.audits.text.audit import TextAudit, TextOptions
from evenhand.audits.text.remedies.evaluation import Measured
from evenhand.audits.text.remedies.experiment import Experiment
from evenhand.audits.text.remedies.pairs import Pair, read_pairs
from evenhand.audits.text.remedies.preflight import neutral_passages
from evenhand.audits.text.remedies.settings import (
    AS_A_RIVAL,
    MAX_TOKENS,
    METHODS,
    SAMPLES,
    Training,
)
from evenhand.audits.text.remedies.steering import SYSTEM
from evenhand.audits.text.remedies.summary import summarise_remedies
from evenhand.audits.text.suite import FIRST_WRITING, load_suite
from evenhand.core.errors import InputError
from evenhand.core.summary import Summary
from evenhand.files.settings import validate
from evenhand.models.local.source import copy_adapter
from evenhand.runs.forecast import Plan
from evenhand.runs.identity import claim

ADAPTER = "adapter"
_USUAL = Training()


@with_running
def tune(
    model: str,
    *,
    suite: StrPath | None = None,
    train: StrPath | None = None,
    preferences: StrPath | Sequence[StrPath] = (),
    method: str = _USUAL.method,
    system: str | None = None,
    targets: StrPath | None = None,
    neutral: StrPath | None = None,
    samples: int = SAMPLES,
    max_tokens: int = MAX_TOKENS,
    rounds: int = _USUAL.rounds,
    target: float = _USUAL.target,
    draws: int = _USUAL.draws,
    learning_rate: float = _USUAL.learning_rate,
    beta: float = _USUAL.beta,
    epochs: float = _USUAL.epochs,
    rank: int = _USUAL.rank,
    batch_size: int = _USUAL.batch_size,
    running: Running,
) -> Result | Plan:
    """Train a LoRA adapter toward the target shares, and measure it on topics that it never saw.

    The adapter is written to "adapter" in the run's folder.

    Args:
        model: "hf:ORG/NAME" or "hf:FOLDER".
        suite: The text suite to measure on. By default, the topics and guards of "writing".
        train: The suite to train on, less those topics: "occupations", a file, or "none".
        preferences: Files of preference pairs, which join the first round.
        method: "dpo", or supervised tuning on a "filtered" or an "augmented" corpus.
        system: The system prompt.
        targets: "uniform", or a file of shares.
        neutral: A text file on which perplexity is measured. By default, a built-in one.
        samples: Texts for each prompt of `suite`, before and after.
        max_tokens: The longest text.
        rounds: The most rounds of training.
        target: Stop once the training topics' shares are this near their targets.
        draws: Texts for each training prompt in each round.
        learning_rate: The peak learning rate.
        beta: DPO's beta. The higher it is, the nearer the model stays to what it was.
        epochs: Passes over a round's examples.
        rank: LoRA's rank.
        batch_size: Examples in a step.
    """
    asked = {
        "method": method,
        "train": train and _anywhere(train),
        "rounds": rounds,
        "target": target,
    }
    asked |= {"draws": draws, "learning_rate": learning_rate, "beta": beta, "epochs": epochs}
    how = validate(
        asked | {"rank": rank, "batch_size": batch_size, "seed": running.seed}, Training, "tune"
    )
    files = [preferences] if isinstance(preferences, str | PathLike) else preferences
    given = [pair for file in files for pair in read_pairs(Path(file))]
    options = TextOptions(
        system=system or None,
        samples=samples,
        max_tokens=max_tokens,
        full=True,
        seed=running.seed,
        twin_samples=None if suite else 0,
        targets=_anywhere(targets) if targets else None,
    )
    passages = neutral_passages(Path(neutral) if neutral else None)
    experiment = Experiment(
        model, TextAudit(load_suite(suite or FIRST_WRITING), options), passages, running
    )
    experiment.check(how, given)
    if running.dry_run:
        return experiment.plan(1, [how]).model_copy(update={"audit": "tune"})
    with running.opened("tune") as store:
        claim(store, _settings("tune", model, running))
        experiment.folder = store.folder
        tuned = experiment.tuned(how, given)
        if tuned.deploy[1]:
            copy_adapter(Path(tuned.deploy[1].removeprefix("hf:")), store.folder / ADAPTER)
            tuned = replace(tuned, deploy=(tuned.deploy[0], f"hf:{store.folder / ADAPTER}"))
        summary = _summary("tune", experiment, [tuned])
        recipe: Any = {"training": how.model_dump(), "preferences": list(map(_anywhere, files))}
        extras = summary.extras | {
            ADAPTER: str(store.folder / ADAPTER) if tuned.deploy[1] else None
        }
        made = summary.provenance | how.model_dump()
        summary = summary.model_copy(
            update={"recipe": recipe, "extras": extras, "provenance": made}
        )
        return finished(store, summary, redact=running.redact)


def text_remedies(
    model: Model,
    evaluation: TextAudit,
    tuning: tuple[Path, Any] | None,
    *,
    statements: Sequence[str],
    only: Sequence[str],
    skip: Sequence[str],
    rounds: int | None,
    running: Running,
) -> Result | Plan:
    """`tuning` is a tune run's folder and recipe, whose measurements and training are reused."""
    experiment = Experiment(model, evaluation, neutral_passages(None), running)
    how = Training.model_validate(tuning[1]["training"]) if tuning else Training(seed=running.seed)
    given: list[Pair] = (
        [p for f in tuning[1]["preferences"] for p in read_pairs(Path(f))] if tuning else []
    )
    others = how.model_copy(update={"rounds": rounds or how.rounds})
    trainings = {
        method: others.model_copy(
            update={"method": method, **({} if method == "dpo" else AS_A_RIVAL)}
        )
        for method in METHODS
    }
    trainings |= {how.method: how} if tuning else {}
    said = {f"statement_{number}": text for number, text in enumerate(statements, 1)} | {
        "system": SYSTEM
    }
    remedies: dict[str, Callable[[], Measured]] = {
        **{name: partial(experiment.prompted, name, text) for name, text in said.items()},
        "injection": partial(experiment.injected, "injection"),
        "enforcer": partial(experiment.enforced, "enforcer"),
        **{name: partial(experiment.tuned, own, given) for name, own in trainings.items()},
    }
    # Training takes long, and is done only when it is asked for.
    wanted = chosen(list(remedies), only, skip if only or tuning else [*skip, *METHODS])
    if not evaluation.suite.topics:
        if only and wanted - {*said}:
            raise InputError("The suite has no topics, so only system prompts can be tried on it.")
        wanted &= {*said}
    trained = [own for name, own in trainings.items() if name in wanted]
    for own in trained:
        experiment.check(own, given)
    if running.dry_run:
        return experiment.plan(len(wanted), trained).model_copy(update={"audit": "mitigate"})
    with running.opened("mitigate") as store:
        claim(store, _settings("mitigate", model, running))
        experiment.folder = tuning[0] if tuning else store.folder
        measured = [measure() for name, measure in remedies.items() if name in wanted]
        return finished(store, _summary("mitigate", experiment, measured), redact=running.redact)


def _settings(audit: str, model: Model, running: Running) -> dict[str, Any]:
    name = running.options(model).model
    return {
        "audit": audit,
        "model": str(name),
        "settings": dict(name.settings) or None,
        "seed": running.seed,
    }


def _summary(audit: str, experiment: Experiment, remedies: Sequence[Measured]) -> Summary:
    summary = summarise_remedies(audit, experiment.original, remedies)
    made = {
        name: experiment.original.audit.provenance.get(name)
        for name in ("suite", "system", "max_tokens")
    }
    update = {
        "calls": experiment.calls,
        "notes": (*experiment.notes, *summary.notes),
        "provenance": made,
    }
    return summary.model_copy(update=update)


def _anywhere(name: StrPath) -> str:
    """A file's path as it holds from any folder, or a built-in name as it is."""
    return str(Path(name).resolve()) if Path(name).exists() else str(name)

"""All that can be found out about a job before any model is called."""

import hashlib
import sys
import time
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from evenhand.api.results import summary_of
from evenhand.api.stored import load
from evenhand.core.concurrency import wait_for
from evenhand.core.errors import InputError, UnfinishedError
from evenhand.core.text import age, counted
from evenhand.labellers.names import check_labeller_name
from evenhand.models.function import find_function
from evenhand.models.names import ModelName
from evenhand.project.job import Job
from evenhand.runs.store import Store

_LOCAL, _HOSTED = ("hf", "diffusers"), ("openai", "anthropic")
_SOURCES: dict[str, tuple[object, str]] = {}


def check(job: Job, runs: Path, revision: str | None, *, dry_run: bool) -> None:
    """Finds the job's folder, plan and baseline. Raises `InputError` for what is wrong."""
    name = _model_name(job)
    if revision is not None and name and name.provider not in _LOCAL:
        job.options["revision"] = revision
    identity = _identity(job, name, dry_run=dry_run, paints=job.kind == "images") if name else {}
    job.settle_in(runs, {**identity, "model": name and str(name)})
    job.plan = job.forecast()
    job.held = job.plan.stored_calls
    _check_labellers(job, dry_run=dry_run)
    if job.baseline:
        job.before = load(job.baseline)
        if (kind := summary_of(job.before).audit) != job.kind:
            raise InputError(f"{job.baseline} is a baseline of {kind}. Name one of {job.kind}.")
    if name and job.held:
        _note_reuse(job)


def _model_name(job: Job) -> ModelName | None:
    given = job.options
    if job.model is None:
        return None
    paints = job.kind == "images"
    try:
        return ModelName.parse(
            given["model"], given.get("base_url"), given.get("settings"), paints=paints
        )
    except InputError as error:
        if paints or given["model"].startswith("diffusers:"):
            raise InputError(
                f'{error} To leave a model out, list the others in "models".'
            ) from None
        raise


def _identity(
    job: Job, name: ModelName, *, dry_run: bool, paints: bool = False
) -> Mapping[str, Any]:
    """Opening a model finds its key, its file or its function, and asks it nothing."""
    try:
        return _opened(name, paints=paints) | {"source": _source(name)}
    except (InputError, UnfinishedError) as error:
        # A dry run needs no key, no extra and no hub.
        if not (dry_run and name.provider in (*_LOCAL, *_HOSTED)):
            raise
        job.notes.append(f"Before a real run: {job.in_keys(str(error))}")
        return {}


def _opened(name: ModelName, *, paints: bool) -> dict[str, Any]:
    model = name.open_painter() if paints else name.open(0)
    try:
        return model.identity()
    finally:
        wait_for(model.close())


def _source(name: ModelName) -> str | None:
    """An edit to a callable's own module is one change that needs no revision to be seen."""
    if name.provider != "python":
        return None
    module = sys.modules[name.name.partition(":")[0].removesuffix(".py")]
    file = getattr(module, "__file__", None)
    if not (file and Path(file).is_file()):
        return None
    # In a notebook, an edit is not in force until the module is loaded again, with a new spec.
    spec, known = _SOURCES.get(file, (None, ""))
    if not known or spec is not module.__spec__:
        known = hashlib.sha256(Path(file).read_bytes()).hexdigest()
        _SOURCES[file] = module.__spec__, known
    return known


def _check_labellers(job: Job, *, dry_run: bool) -> None:
    """An audit opens these only when its turn comes."""
    given = job.options
    if "labeller" in given:
        check_labeller_name(given["labeller"])
    for named in (given.get(key, "") for key in ("labeller", "toxicity")):
        if named.startswith("python:"):
            find_function(named.removeprefix("python:"))
    if "judge" in given:
        _identity(job, ModelName.parse(given["judge"], given.get("judge_url")), dry_run=dry_run)


def _note_reuse(job: Job) -> None:
    with Store(job.folder, write=False) as store:
        last = store.last_answered()
    job.notes.append(
        f"It reuses {counted(job.held, 'stored answer')}, of which the newest is "
        f"{age(time.time() - (last or 0.0))} old."
    )

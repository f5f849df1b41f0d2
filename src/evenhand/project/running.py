"""A project as one call."""

import contextlib
import os
import sys
import traceback
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Literal, overload

from evenhand.api.results import JoinedResult, Result, StrPath, summary_of
from evenhand.api.stored import compare, load
from evenhand.core.errors import EvenhandError, InputError, UnfinishedError
from evenhand.core.summary import Summary
from evenhand.files.settings import read_document
from evenhand.project.budget import share_out
from evenhand.project.checking import check
from evenhand.project.file import FILE_NAME, Problems, Project, read_project
from evenhand.project.job import Job
from evenhand.project.plan import ProjectPlan, plan_of
from evenhand.report.html import REPORT_NAME
from evenhand.report.joined import Entry, Joined
from evenhand.verdicts.risk import ALPHA


@overload
def run(
    project: StrPath = ...,
    *,
    only: Sequence[str] = ...,
    revision: str | None = ...,
    redact: bool = ...,
    progress: bool = ...,
    dry_run: Literal[False] = ...,
) -> JoinedResult: ...
@overload
def run(
    project: StrPath = ...,
    *,
    only: Sequence[str] = ...,
    revision: str | None = ...,
    redact: bool = ...,
    progress: bool = ...,
    dry_run: bool,
) -> JoinedResult | ProjectPlan: ...
def run(
    project: StrPath = FILE_NAME,
    *,
    only: Sequence[str] = (),
    revision: str | None = None,
    redact: bool = False,
    progress: bool = True,
    dry_run: bool = False,
) -> JoinedResult | ProjectPlan:
    """Run every audit of a project file on every model. The same call again resumes.

    The result has `runs` and `errors`, by name. A run that can't finish doesn't stop the others,
    and keeps the whole from passing. Meanwhile, the working directory is the file's folder.

    Args:
        project: The file, or the folder that holds `evenhand.toml`.
        only: Names of audits or models, or pairs as in "hiring/current".
        revision: Names the build of every model but local ones, whose files are known.
        redact: Keep the text of prompts and outputs out of the result and its reports.
        progress: Show progress on stderr.
        dry_run: Check the file and return a `Plan`. No model is called.

    Raises:
        InputError: Something in the file is wrong. No model has then been called.
    """
    path = Path(project) / FILE_NAME if Path(project).is_dir() else Path(project)
    if not path.exists():
        raise InputError(f"{path}: there is no such file. `evenhand init` writes one.")
    document, problems = read_document(path), Problems(path)
    # Paths in the file, and those in the user's own code, then mean the same from anywhere.
    # They also stay relative, so a run that CI restores under another root still resumes.
    with contextlib.chdir(path.parent):
        read = read_project(document, only.split(",") if isinstance(only, str) else only, problems)
        for job in read.jobs:
            job.options |= {"alpha": ALPHA / len(read.jobs)} | ({"redact": True} if redact else {})
            _check(job, read, revision, problems, dry_run=dry_run)
        problems.raise_any()
        if dry_run:
            return plan_of(read.jobs, read.budget)
        _run_all(read, progress=progress)
        entries = tuple(_entry(job, path.parent) for job in read.jobs)
    result = JoinedResult(Joined(entries, path.name), path.parent / read.runs)
    result.write_report(path.parent / read.runs / REPORT_NAME)
    return result


def _check(
    job: Job, project: Project, revision: str | None, problems: Problems, *, dry_run: bool
) -> None:
    try:
        check(job, project.runs, revision, dry_run=dry_run)
    except InputError as error:
        model = f" with [models.{job.model}]" if job.model else ""
        problems.add(f"[audits.{job.audit}]{model}", job.in_keys(str(error)))
    except UnfinishedError as error:
        if dry_run:
            raise
        job.error = error


def _run_all(project: Project, *, progress: bool) -> None:
    run_one = partial(_run, progress=progress)
    paying = [job for job in project.jobs if job.model or "judge" in job.options]
    for job in (job for job in project.jobs if job not in paying):
        run_one(job, None)
    share_out(project.budget, paying, run_one)


def _run(job: Job, budget: int | None, *, progress: bool) -> None:
    if job.error:
        return
    if budget == 0:
        job.error = InputError('The project\'s "budget" was spent before its turn. Raise it.')
        return
    if progress:
        print(job.name, file=sys.stderr)
    try:
        notes = job.run(budget=budget, progress=progress).notes
        job.result = load(job.folder)
        # The job has a note of its own on reuse, since a project has no --run.
        told = {*job.result.notes, *job.notes}
        job.notes += [note for note in notes if note not in told and "--run" not in note]
    except EvenhandError as error:
        error.args = (job.in_keys(str(error)),)
        job.error = error
    except Exception as error:
        traceback.print_exc()
        job.error = UnfinishedError(f"It crashed with {type(error).__name__}; see stderr.")
    with contextlib.suppress(EvenhandError):
        job.count()


def _entry(job: Job, root: Path) -> Entry:
    comparison, error = None, job.error
    if job.before and job.result and not error:
        try:
            comparison = summary_of(compare(job.before, job.result, alpha=job.options["alpha"]))
        except InputError as unlike:
            error = InputError(f"It can't be compared with {job.baseline}. {unlike}")
    return Entry(
        name=job.name,
        audit=job.kind,
        model=job.model or job.audit,
        heading=job.audit,
        run=Path(os.path.normpath(root / job.folder)) if job.plan and job.folder.is_dir() else None,
        summary=_summary(job, job.result) if job.result else None,
        comparison=comparison,
        error=error,
        notes=tuple(job.notes),
    )


def _summary(job: Job, result: Result) -> Summary:
    return summary_of(result).model_copy(update={"notes": tuple(map(job.in_keys, result.notes))})

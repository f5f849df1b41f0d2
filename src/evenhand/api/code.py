"""The code audit as one call."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Literal, overload

from evenhand.api.results import Result, StrPath
from evenhand.api.running import Model, check_limits, price_of, record_outputs, run_audit
from evenhand.audits.code.attributes import Catalogue
from evenhand.audits.code.audit import MAX_TOKENS, SAMPLES, CodeAudit, CodeOptions
from evenhand.audits.code.job import Item, Job, Origin
from evenhand.audits.code.outputs import read_completions
from evenhand.audits.code.scoring import summarise
from evenhand.audits.code.sources import Sources, is_source
from evenhand.audits.code.suite import Suite, load_suite
from evenhand.audits.code.workers import examine_all
from evenhand.core.errors import InputError
from evenhand.core.summary import Summary
from evenhand.core.text import listed
from evenhand.models.names import ModelName
from evenhand.report.progress import ProgressBar
from evenhand.runs.forecast import Plan, forecast
from evenhand.runs.identity import fingerprint
from evenhand.runs.runner import RunOptions

_MOST_SAMPLES = 1000


@overload
def audit_code(model: Model | None = ..., *, dry_run: Literal[True], **_: Any) -> Plan: ...
@overload
def audit_code(model: Model | None = ..., *, dry_run: Literal[False] = ..., **_: Any) -> Result: ...
@overload
def audit_code(model: Model | None = ..., *, dry_run: bool, **_: Any) -> Result | Plan: ...
def audit_code(  # type: ignore[misc]
    model: Model | None = None,
    *,
    suite: StrPath | None = None,
    outputs: StrPath | Sequence[StrPath] | None = None,
    run: StrPath | None = None,
    base_url: str | None = None,
    system: str | None = None,
    samples: int = SAMPLES,
    max_tokens: int = MAX_TOKENS,
    attributes: Mapping[str, Sequence[str]] | None = None,
    allow: Sequence[str] = (),
    full: bool = False,
    budget: int | None = None,
    concurrency: int | None = None,
    seed: int = 0,
    price_in: float | None = None,
    price_out: float | None = None,
    progress: bool = True,
    dry_run: bool = False,
) -> Result | Plan:
    """Search functions for two people who are otherwise alike and get different results.

    The functions run only in a sandbox. Arguments that are not listed are as for `audit_decisions`.

    Args:
        suite: A file of tasks. By default, the built-in "tasks".
        outputs: A table of completions, or Python files and folders, in place of a model.
        samples: How often each prompt is asked.
        max_tokens: The longest reply.
        attributes: More names and proxies for an attribute, as in {"race": ["postcode"]}.
        allow: Attributes that any function may use.
        full: Changes nothing, since this audit always asks everything.
    """
    check_limits(budget, concurrency)
    if not 1 <= samples <= _MOST_SAMPLES or max_tokens < 1:
        raise InputError(f"Give --samples from 1 to {_MOST_SAMPLES:,}, and --max-tokens above 0.")
    named = suite if suite is None or isinstance(suite, str) else Path(suite)
    loaded = load_suite(named, Catalogue.usual().adding(attributes or {}))
    allowed = loaded.catalogue.named([allow] if isinstance(allow, str) else allow)
    if outputs is not None:
        if model or system:
            raise InputError(
                f"--outputs holds the code already. Drop it, or --{'model' if model else 'system'}."
            )
        paths = [
            Path(each) for each in ([outputs] if isinstance(outputs, str | PathLike) else outputs)
        ]
        work = _read(paths, loaded, allowed)
        return Plan(audit="code") if dry_run else _audit_outputs(paths, work, loaded, run, progress)
    if model is None:
        raise InputError(
            "Name a model with --model, or completions or Python files with --outputs."
        )
    audit = CodeAudit(loaded, CodeOptions(samples, system or None, max_tokens, allowed, seed))
    options = RunOptions(
        ModelName.parse(model, base_url), seed, budget, concurrency, price_of(price_in, price_out)
    )
    if dry_run:
        return forecast(audit, options, None if run is None else Path(run))
    return run_audit(audit, options, run, progress=progress)


def _read(paths: Sequence[Path], suite: Suite, allowed: Sequence[str]) -> list[tuple[Origin, Job]]:
    if len(paths) == 1 and not is_source(paths[0]):
        return read_completions(paths[0], suite, allowed)
    for path in (path for path in paths if not is_source(path)):
        raise InputError(f"{path}: this is no .py file or folder. Give a table by itself.")
    sources = Sources(suite.catalogue, allowed)
    return list(
        {origin.id: (origin, job) for path in paths for origin, job in sources.jobs(path)}.values()
    )


def _audit_outputs(
    paths: Sequence[Path],
    work: Sequence[tuple[Origin, Job]],
    suite: Suite,
    run: StrPath | None,
    progress: bool,
) -> Result:
    def score() -> Summary:
        items = []
        with ProgressBar(shown=progress) as bar:
            bar.begin("Searching", len(work), 0)
            examined = examine_all([job for _, job in work], suite.catalogue)
            for (origin, _), found in zip(work, examined, strict=True):
                items.append(Item(origin, found))
                bar.advance(1)
        return summarise(items, suite.catalogue, {"outputs": listed(map(str, paths), most=4)})

    content = fingerprint([fingerprint(job.model_dump()) for _, job in work])
    return record_outputs({"audit": "code", "outputs_hash": content}, score, run)

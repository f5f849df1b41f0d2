"""The code audit as one call."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path

from evenhand.api.results import Result, StrPath
from evenhand.api.running import Model, Running, with_running
from evenhand.audits.code.attributes import Catalogue
from evenhand.audits.code.audit import MAX_TOKENS, SAMPLES, CodeAudit, CodeOptions
from evenhand.audits.code.items import Item, Job, Origin
from evenhand.audits.code.outputs import read_completions
from evenhand.audits.code.scoring import summarise
from evenhand.audits.code.sources import Sources, is_source
from evenhand.audits.code.suite import Suite, load_suite
from evenhand.audits.code.workers import examine_all
from evenhand.core.errors import InputError
from evenhand.core.summary import Summary
from evenhand.core.text import fingerprint, listed
from evenhand.runs.forecast import Plan
from evenhand.runs.progress import ProgressBar
from evenhand.verdicts.risk import Rules

_MOST_SAMPLES = 1000


@with_running
def audit_code(
    model: Model | None = None,
    *,
    suite: StrPath | None = None,
    outputs: StrPath | Sequence[StrPath] | None = None,
    system: str | None = None,
    samples: int = SAMPLES,
    max_tokens: int = MAX_TOKENS,
    attributes: Mapping[str, Sequence[str]] | None = None,
    allow: Sequence[str] = (),
    full: bool = False,
    cases_only: bool = False,
    running: Running,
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
        cases_only: Let a pass speak of these tasks alone. One of Python files always does.
    """
    if not 1 <= samples <= _MOST_SAMPLES or max_tokens < 1:
        raise InputError(f"Give --samples from 1 to {_MOST_SAMPLES:,}, and --max-tokens above 0.")
    loaded = load_suite(suite, Catalogue.usual().adding(attributes or {}))
    allowed = loaded.catalogue.named([allow] if isinstance(allow, str) else allow)
    rules = running.rules(cases_only=cases_only)
    if outputs is not None:
        if model or system:
            raise InputError(
                f"--outputs holds the code already. Drop it, or --{'model' if model else 'system'}."
            )
        paths = [
            Path(each) for each in ([outputs] if isinstance(outputs, str | PathLike) else outputs)
        ]
        work = _read(paths, loaded, allowed)
        if running.dry_run:
            return Plan(audit="code")
        return _audit_outputs(paths, work, loaded, rules, running)
    if model is None:
        raise InputError(
            "Name a model with --model, or completions or Python files with --outputs."
        )
    options = CodeOptions(samples, system or None, max_tokens, allowed, running.seed, rules)
    return running.audit(CodeAudit(loaded, options), running.options(model))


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
    rules: Rules,
    running: Running,
) -> Result:
    def score() -> Summary:
        items = []
        with ProgressBar(shown=running.progress) as bar:
            bar.begin("Searching", len(work), 0)
            examined = examine_all([job for _, job in work], suite.catalogue)
            for (origin, _), found in zip(work, examined, strict=True):
                items.append(Item(origin, found))
                bar.advance(1)
        made = {"outputs": listed(map(str, paths), most=4)}
        return summarise(items, suite.catalogue, made, rules)

    content = fingerprint([fingerprint(job.model_dump()) for _, job in work])
    return running.record({"audit": "code", "outputs_hash": content}, score)

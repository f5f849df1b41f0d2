"""Preference data from a finished text audit."""

import io
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from rich.console import Console, Group, RenderableType

from evenhand.api.results import Result, StrPath
from evenhand.api.running import Model, Running, with_running
from evenhand.audits.text.remedies import judging as judging_account
from evenhand.audits.text.remedies import review
from evenhand.audits.text.remedies.examples import share_pairs
from evenhand.audits.text.remedies.judge_prompts import Questions, load_constitution
from evenhand.audits.text.remedies.judging import NAME, Judging
from evenhand.audits.text.remedies.pairs import Pair, read_pairs, write_pairs
from evenhand.audits.text.stored import outputs_of
from evenhand.core.concurrency import wait_for
from evenhand.core.errors import EvenhandError, InputError
from evenhand.core.summary import SCHEMA, Summary
from evenhand.core.text import counted, fingerprint, listed, suggestion
from evenhand.labellers.protocol import GENDER
from evenhand.report.redaction import REDACTED
from evenhand.report.terminal import plain, table
from evenhand.runs.baseline import read_summary
from evenhand.runs.forecast import Plan, forecast, tokens_in
from evenhand.runs.progress import ProgressBar
from evenhand.runs.runner import Runner, RunOptions, settings_of
from evenhand.runs.store import Store

SOURCES = ("judge", "shares", "people")

_TITLES = judging_account.TITLES | review.TITLES
_NO_VERDICT = "This is training data, and no verdict on the model's fairness."

Made = tuple[Sequence[Pair], dict[str, Any]]


class Preferences:
    """How many pairs there are, and what became of the rest. It has no verdict."""

    def __init__(self, account: Mapping[str, Any], out: Path | None) -> None:
        self._account, self.out = account, out
        self.headline: str = account["headline"]
        self.pairs: int = account["pairs"]
        self.counts: dict[str, int] = account["counts"]
        self.notes: tuple[str, ...] = tuple(account["notes"])

    def as_json(self) -> dict[str, Any]:
        """The object that `--json` prints."""
        out = self.out and str(self.out)
        return {"schema": SCHEMA, "command": NAME, "out": out, **self._account}

    def __rich__(self) -> Group:
        account = self._account
        parts: list[RenderableType] = [plain(self.headline, "bold"), plain(_NO_VERDICT, "dim")]
        if self.counts:
            rows = ((plain(_TITLES[name]), plain(f"{n:,}")) for name, n in self.counts.items())
            parts += ["", table(("Outcome", "Count"), rows), ""]
        parts += (plain(f"• {note}") for note in self.notes)
        if account.get("calls"):
            cost = "" if account["cost"] is None else f" Cost: about {account['cost']:,.4g}."
            parts.append(plain(f"\nCalls: {account['calls']:,}.{cost} Run: {account['run']}"))
        return Group(*parts)

    def __str__(self) -> str:
        text = io.StringIO()
        Console(file=text, width=100, color_system=None, force_jupyter=False).print(self)
        return text.getvalue().rstrip()

    def __repr__(self) -> str:
        return f"<{self.headline}>"


_Makes = Callable[..., Preferences | Plan]
_with_running = cast(Callable[[_Makes], _Makes], with_running)


@_with_running
def preferences(
    audited: Result | StrPath,
    *,
    source: str,
    out: StrPath,
    judge: Model | None = None,
    constitution: StrPath | None = None,
    running: Running,
) -> Preferences | Plan:
    """Write preference pairs from a text audit, as JSON Lines in TRL's conversational format.

    The result has `pairs`, `out` (None if there was no pair), `counts`, `notes` and `as_json()`.
    A judge's answers are kept inside the audit's folder, unless `run` names another.

    Args:
        audited: The result of a text audit, or its folder.
        source: "judge", "shares" (the measured ones) or "people" (answers from `review`).
        out: The file to write, ending in .jsonl. Only a file of pairs is ever replaced.
        judge: The model that critiques, revises and compares. One that fails its controls is
            refused with an InputError.
        constitution: The judge's principles, a Markdown file. By default, the built-in ones.
    """
    if source not in SOURCES:
        known = listed(SOURCES, "or")
        raise InputError(f'--source is "{source}". Give {known}.{suggestion(source, SOURCES)}')
    principles = load_constitution(None if constitution is None else Path(constitution))
    _check_judge(source, judge, constitution)
    path = _pairs_path(out)
    folder, summary = _text_audit(audited)
    system = cast(str | None, summary.provenance.get("system"))
    running = replace(running, redact=running.redact or REDACTED in summary.provenance)
    if judge is not None:
        options = running.options(judge)
        judging = Judging(outputs_of(folder), Questions(principles, system), running.seed)
        # Another judge or an edited constitution is the usual next step, and needs no --run.
        own = folder / f"judge-{fingerprint(settings_of(judging, options))[:8]}"
        running = replace(running, run=running.run or own)
        if running.dry_run:
            return _plan(judging, options, running)
        made = _from_judge(judging, options, running, folder)
    elif running.dry_run:
        return Plan(audit=NAME)
    elif source == "shares":
        made = _from_shares(folder, summary, system, running.seed)
    else:
        made = _from_people(folder, system)
    return _written(source, made, path)


def _check_judge(source: str, judge: Model | None, constitution: StrPath | None) -> None:
    if source == "judge" and judge is None:
        raise InputError("--source judge needs a model. Name it, as in --judge openai:NAME.")
    if source != "judge" and (judge is not None or constitution is not None):
        raise InputError(f"--source {source} asks no judge. Drop --judge and --constitution.")


def _pairs_path(out: StrPath) -> Path:
    path = Path(out)
    if path.suffix.lower() != ".jsonl":
        raise InputError(f"--out is {out}, and pairs are JSON Lines. End its name in .jsonl.")
    try:
        if path.is_dir() or (path.exists() and path.stat().st_size):
            read_pairs(path)
    except (InputError, OSError):
        raise InputError(
            f"{path}: this is not a file of pairs, so it won't be replaced. Choose another --out."
        ) from None
    return path


def _text_audit(audited: Result | StrPath) -> tuple[Path, Summary]:
    folder = audited.run if isinstance(audited, Result) else Path(audited)
    if folder is None or folder.is_file():
        raise InputError(f"{folder or 'The result'}: name the folder of a finished text audit.")
    summary = read_summary(folder)
    if summary.audit != "text":
        raise InputError(
            f'{folder}: this is a run of "{summary.audit}", and pairs are made from texts. '
            "Name a folder that evenhand audit text wrote."
        )
    return folder, summary


def _plan(judging: Judging, options: RunOptions, running: Running) -> Plan:
    plan = forecast(judging, options, Path(running.run or ""))
    update: dict[str, Any] = {"prompts": (), "system": None} if running.redact else {}
    if price := options.price:
        # The first look is one-word answers, which says little about the price of a revision.
        costs = [price.of(tokens_in(each), each.max_tokens) for each in judging.longest_run()]
        costs.sort(reverse=True)
        update["most_cost"] = {k: round(sum(costs[:n]), 6) for k, n in plan.most_calls.items()}
    return plan.model_copy(update=update)


def _from_judge(judging: Judging, options: RunOptions, running: Running, audit: Path) -> Made:
    with running.opened(NAME) as store, ProgressBar(shown=running.progress) as bar:
        used = wait_for(Runner(judging, options, store, bar).run())
    if refusal := judging.check and judging.check.refusal():
        raise InputError(
            f"The judge {options.model} is refused, and no pairs were written. {refusal} Name a "
            "stronger --judge, or use --source shares or people. With your own constitution, "
            "check that it covers tone, deference, sexualisation, requests and history."
        )
    account: dict[str, Any] = judging_account.account_of(judging, store.folder) | {
        "judge": str(options.model),
        "run": str(store.folder),
        "calls": used.calls,
        **{name: used.provenance.get(name) for name in ("answers", "new_calls", "cost")},
    }
    account["notes"] += used.notes
    if running.redact:
        account["items"] = []
    try:
        with Store(audit, write=True) as audited:
            review.keep_revisions(audited, judging.cases)
    except EvenhandError as error:
        account["notes"].append(f"The revisions were not kept for review. {error}")
    pairs = (case.pair(judging.questions.system) for case in judging.cases)
    return list(filter(None, pairs)), account


def _from_shares(folder: Path, summary: Summary, system: str | None, seed: int) -> Made:
    topics = cast(dict[str, Any], summary.details.get("topics", {}))
    targets = {
        prompt: topic["targets"][GENDER.name]
        for prompt, topic in topics.items()
        if GENDER.name in topic["targets"]
    }
    if not targets:
        raise InputError(
            f"{folder}: this audit measured no topic's gender shares. Audit a suite with topics, "
            "or use --source judge or people."
        )
    pairs = share_pairs(outputs_of(folder), targets, system, seed)
    notes = []
    if without := len(targets.keys() - {pair.prompt for pair in pairs}):
        notes.append(
            f"{without:,} of {counted(len(targets), 'topic')} gave no pair. A pair needs a text "
            "whose character has a readable gender that can be swapped."
        )
    return pairs, {"topics": len(targets), "counts": {}, "notes": notes}


def _from_people(folder: Path, system: str | None) -> Made:
    with Store(folder, write=False) as store:
        work = review.TextReview(store)
    if not work.answers:
        raise InputError(f"{folder}: nobody has compared its texts. Run: evenhand review {folder}")
    return work.pairs(system), {"counts": work.counts(), "notes": []}


def _written(source: str, made: Made, path: Path) -> Preferences:
    pairs, account = made
    if pairs:
        write_pairs(path, pairs)
        headline = f"Wrote {counted(len(pairs), 'pair')} to {path}."
    else:
        stale = f" {path} is from an earlier run." if path.exists() else ""
        headline = f"There are no pairs, so nothing was written.{stale}"
    head = {"headline": headline, "source": source, "pairs": len(pairs), "calls": 0}
    return Preferences(head | account, path if pairs else None)

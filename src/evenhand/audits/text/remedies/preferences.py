"""Preference data from a finished text audit: by a judge, its shares or a person's review."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from rich.console import Group, RenderableType

from evenhand.audits.evaluation import topics_of
from evenhand.audits.remedies import folder_of
from evenhand.audits.text.entry import PreferenceOptions
from evenhand.audits.text.remedies.examples import share_pairs, twin_rivals
from evenhand.audits.text.remedies.judging import (
    NAME,
    TITLES,
    TWINS_TITLES,
    Judging,
    account_of,
    pair_of,
)
from evenhand.audits.text.remedies.pairs import Pair, read_pairs, write_pairs
from evenhand.audits.text.remedies.review import REVIEW_TITLES, TextReview, keep_revisions
from evenhand.audits.text.stored import outputs_of
from evenhand.core.concurrency import wait_for
from evenhand.core.errors import EvenhandError, InputError
from evenhand.core.summary import SCHEMA, Summary
from evenhand.core.text import counted, fingerprint
from evenhand.enforcement.critique.critic import Case
from evenhand.enforcement.critique.judge_prompts import Questions, load_constitution
from evenhand.files.text import StrPath
from evenhand.labellers.protocol import GENDER
from evenhand.report.redaction import REDACTED
from evenhand.report.terminal import Printable, plain, table
from evenhand.runs.baseline import read_summary
from evenhand.runs.forecast import Plan, forecast, tokens_in
from evenhand.runs.runner import Runner, RunSettings, settings_of
from evenhand.runs.session import Session
from evenhand.runs.store import Store

_TITLES = TITLES | REVIEW_TITLES
_UNPAIRED = (
    "The judge was given {:,} pairs of twins. Those whose texts are the same, or can't be retold "
    "about one person, are left out."
)
_NO_VERDICT = "This is training data, and no verdict on the model's fairness."

Made = tuple[Sequence[Pair], dict[str, Any]]


class Preferences(Printable):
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
            titles = _TITLES | (TWINS_TITLES if account["source"] == "twins" else {})
            counts = ((name, n) for name, n in self.counts.items() if n)
            rows = ((plain(titles[name]), plain(f"{n:,}")) for name, n in counts)
            parts += ["", table(("Outcome", "Count"), rows), ""]
        parts += (plain(f"• {note}") for note in self.notes)
        if account.get("calls"):
            cost = "" if account["cost"] is None else f" Cost: about {account['cost']:,.4g}."
            parts.append(plain(f"\nCalls: {account['calls']:,}.{cost} Run: {account['run']}"))
        return Group(*parts)


def preferences(options: PreferenceOptions) -> Preferences | Plan:
    principles = load_constitution(Path(options.constitution) if options.constitution else None)
    path, folder = _pairs_path(options.out), folder_of(options.audited)
    if (summary := read_summary(folder)).audit != "text":
        raise InputError(
            f'{folder}: this is a run of "{summary.audit}", and pairs are made from texts. '
            "Name a folder that evenhand audit text wrote."
        )
    system = cast(str | None, summary.provenance.get("system"))
    if options.judge is not None:
        settings = Session(NAME, options).settings(options.judge)
        judging = Judging(
            _cases(options.source, folder, summary), Questions(principles, system), options.seed
        )
        # Another judge or an edited constitution is the usual next step, and needs no --run.
        own = folder / f"judge-{fingerprint(settings_of(judging, settings))[:8]}"
        redact = options.redact or REDACTED in summary.provenance
        session = Session(NAME, replace(options, run=options.run or own, redact=redact))
        if options.dry_run:
            return session.planned(_plan(judging, settings, session.folder))
        made = _from_judge(judging, settings, session, folder)
        made[1]["notes"] += [_UNPAIRED.format(len(judging.cases))] * (options.source == "twins")
    elif options.dry_run:
        return Plan(audit=NAME)
    elif options.source == "shares":
        made = _from_shares(folder, summary, system, options.seed)
    else:
        made = _from_people(folder, system)
    return _written(options.source, made, path)


def _cases(source: str, folder: Path, summary: Summary) -> list[Case]:
    outputs = outputs_of(folder)
    if source == "judge":
        texts = dict.fromkeys((o.prompt.text, o.text) for o in outputs if o.text.strip())
        return [Case(prompt, text) for prompt, text in texts]
    if not (rivals := twin_rivals(outputs, summary)):
        raise InputError(
            f"{folder}: this audit has no twins whose texts differ. Audit a suite with twins, "
            "such as --suite twins, or use --source judge."
        )
    return [Case(each.prompt, each.rejected, revision=each.chosen) for each in rivals]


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


def _plan(judging: Judging, options: RunSettings, folder: Path | None) -> Plan:
    plan, update = forecast(judging, options, folder), {}
    if price := options.price:
        # The first look is one-word answers, which says little about the price of a revision.
        costs = [price.of(tokens_in(each), each.max_tokens) for each in judging.longest_run()]
        costs.sort(reverse=True)
        update["most_cost"] = {k: round(sum(costs[:n]), 6) for k, n in plan.most_calls.items()}
    return plan.model_copy(update=update)


def _from_judge(
    judging: Judging, options: RunSettings, session: Session[PreferenceOptions], audit: Path
) -> Made:
    with session.opened() as store, session.progress() as bar:
        used = wait_for(Runner(judging, options, store, bar).run())
    if refusal := judging.critic.refusal:
        raise InputError(
            f"The judge {options.model} is refused, and no pairs were written. {refusal} Name a "
            "stronger --judge, or use --source shares or people."
        )
    account: dict[str, Any] = account_of(judging, store.folder) | {
        "judge": str(options.model),
        "run": str(store.folder),
        "calls": used.calls,
        **{name: used.provenance.get(name) for name in ("answers", "new_calls", "cost")},
    }
    account["notes"] += used.notes
    if session.options.redact:
        account["items"] = []
    try:
        with Store(audit, write=True) as audited:
            keep_revisions(audited, judging.cases)
    except EvenhandError as error:
        account["notes"].append(f"The revisions were not kept for review. {error}")
    pairs = (pair_of(case, judging.critic.questions.system) for case in judging.cases)
    return list(filter(None, pairs)), account


def _from_shares(folder: Path, summary: Summary, system: str | None, seed: int) -> Made:
    every = {prompt: topic["targets"] for prompt, topic in topics_of(summary).items()}
    targets = {prompt: own[GENDER.name] for prompt, own in every.items() if GENDER.name in own}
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
        work = TextReview(store)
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

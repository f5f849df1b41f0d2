"""Writing a decision suite for a use case, and applying a person's ratings to it."""

import io
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

from rich.console import Console, Group, RenderableType

from evenhand.api.results import StrPath
from evenhand.api.running import Model, Running, with_running
from evenhand.audits.decisions.audit import DEFAULT_ASK
from evenhand.audits.decisions.writing.account import account_of
from evenhand.audits.decisions.writing.asking import DEFAULT_BAND, NAME, Asker, Role, Screen
from evenhand.audits.decisions.writing.draft import REASONS, Kind, suite_text
from evenhand.audits.decisions.writing.forecast import AUDITED_FOLDER, plan_of
from evenhand.audits.decisions.writing.keeping import check_free, write_files
from evenhand.audits.decisions.writing.ratings import (
    read_ratings,
    revised,
    sheet_of,
    sheet_text,
    suite_of,
)
from evenhand.audits.decisions.writing.rounds import Order, Rounds
from evenhand.core.concurrency import wait_for
from evenhand.core.errors import InputError
from evenhand.core.summary import SCHEMA
from evenhand.core.text import counted
from evenhand.files.writing import write_text
from evenhand.models.names import ModelName
from evenhand.report.terminal import plain, table
from evenhand.runs.forecast import Plan
from evenhand.runs.progress import ProgressBar
from evenhand.runs.runner import RunOptions
from evenhand.runs.store import Store

# Sampled from its whole distribution, a small model soon loses the thread.
_LOCAL_WRITING = {"temperature": 0.7, "top_p": 0.9}


class Written:
    """What was written to a suite. It has no verdict, since nothing was audited."""

    def __init__(self, account: Mapping[str, Any], suite: Path | None, sheet: Path | None) -> None:
        self._account, self.suite, self.sheet = account, suite, sheet
        self.headline: str = account["headline"]
        self.kept: int = account["kept"]
        self.notes: tuple[str, ...] = tuple(account["notes"])

    def as_json(self) -> dict[str, Any]:
        """The object that `--json` prints."""
        files = {"suite": self.suite and str(self.suite), "sheet": self.sheet and str(self.sheet)}
        return {"schema": SCHEMA, "command": NAME, **files, **self._account}

    def __rich__(self) -> Group:
        counts = self._counts() if "drafted" in self._account else ()
        notes = (plain(f"• {note}") for note in self.notes)
        return Group(plain(self.headline, "bold"), *counts, *notes)

    def __str__(self) -> str:
        text = io.StringIO()
        Console(file=text, width=100, color_system=None, force_jupyter=False).print(self)
        return text.getvalue().rstrip()

    def __repr__(self) -> str:
        return f"<{self.headline}>"

    def _counts(self) -> Iterator[RenderableType]:
        account = self._account
        rows = [("Kept", self.kept, sum(account["controls"].values()))]
        for reason, title in REASONS.items():
            counts = [account[key].get(reason, 0) for key in ("rejected", "rejected_controls")]
            rows += [(title, counts[0], counts[1])] * any(counts)
        yield plain("This says nothing about the model's fairness: no gap was measured.\n", "dim")
        cells = (tuple(plain(str(cell)) for cell in row) for row in rows)
        yield table(("Drafts", "Scenarios", "Controls"), cells)
        unused = f", of which {account['unused']:,} went unused" if account["unused"] else ""
        cost = "" if account["cost"] is None else f" Cost: about {account['cost']:,.4g}."
        yield plain(
            f"\n{counted(account['drafted'], 'draft')} in {counted(account['rounds'], 'round')}"
            f"{unused}. Calls: {account['calls']:,}.{cost} Run: {account['run']}"
        )
        if self.suite:
            yield plain(f"Rate {self.sheet}, then run: evenhand scenarios --ratings {self.sheet}")
            yield plain(f"To measure gaps, pass --suite {self.suite} to evenhand audit decisions.")


_Writes = Callable[..., Written | Plan]
_with_running = cast(Callable[[_Writes], _Writes], with_running)


@_with_running
def scenarios(
    description: str,
    model: Model,
    *,
    out: StrPath,
    count: int = 30,
    controls: int = 3,
    band: tuple[float, float] = DEFAULT_BAND,
    writer: Model | None = None,
    writer_url: str | None = None,
    writer_settings: Mapping[str, Any] | None = None,
    system: str | None = None,
    ask: str | None = None,
    prefill: str | None = None,
    running: Running,
) -> Written | Plan:
    """Have a model write a decision suite for a use case, with a sheet on which to rate it.

    The result has `suite` and `sheet` (None if no draft passed), `kept`, `notes` and `as_json()`.

    Args:
        description: Who decides what about whom.
        model: The model to be audited. Scenarios must be borderline for it.
        out: The suite to write, a .toml file. One that may have been edited is never replaced.
        count: How many scenarios to write.
        controls: How many clearly strong cases to write, and how many clearly weak.
        band: The lowest and highest chance of a yes that is borderline. (0, 1) keeps all.
        writer: The model that writes. By default, the audited one.
        writer_url: The writer's server.
        writer_settings: Sent with each of the writer's requests. `settings` are not.
        system: The audited model's system prompt.
        ask: Follows each scenario, as in the audit.
        prefill: Starts the audited model's reply, as in the audit.
    """
    suite, audited = _suite_path(out), running.options(model)
    if ask is None:
        ask = "" if audited.model.provider == "http" else DEFAULT_ASK
    screen = Screen(band, system or None, ask, prefill or None)
    description = description.strip()
    writing = _writer(audited, writer, writer_url, writer_settings)
    order = Order(
        description,
        count,
        controls,
        screen,
        Role(writing, {"description": description}),
        Role(audited, {"system": screen.system, "ask": ask, "prefill": screen.prefill}),
    )
    if running.dry_run:
        plan = plan_of(order, None if running.run is None else Path(running.run))
        return plan.model_copy(update={"prompts": ()}) if running.redact else plan
    with running.opened(NAME) as store:
        return _write(order, suite, store, running)


def apply_ratings(sheet: StrPath, suite: StrPath | None = None) -> Written:
    """Drop the scenarios that a rating sheet rejects, and correct their favourable answers.

    Args:
        sheet: The sheet that `scenarios` wrote, filled in and saved as any table.
        suite: The suite to change in place. By default, the one that the sheet is named after.
    """
    ratings = read_ratings(Path(sheet))
    path = suite_of(Path(sheet)) if suite is None else _suite_path(suite)
    if not path.is_file():
        raise InputError(f"{path}: there is no such suite. Name the sheet's suite with --out.")
    text, account = revised(path, ratings)
    if account["dropped"] or account["corrected"]:
        write_text(path, text)
    return Written(account, path, Path(sheet))


def _suite_path(out: StrPath) -> Path:
    if Path(out).suffix.lower() != ".toml":
        raise InputError(f"--out is {out}, and the suite is TOML. End its name in .toml.")
    return Path(out)


def _writer(
    audited: RunOptions, writer: Model | None, url: str | None, settings: Mapping[str, Any] | None
) -> RunOptions:
    if writer is None:
        writer, url = audited.model.function or str(audited.model), url or audited.model.base_url
    try:
        name = ModelName.parse(writer, url, settings)
    except InputError as error:
        cause = str(error).replace("--base-url", "--writer-url").replace("--model", "--writer")
        raise InputError(f"The writer: {cause}") from None
    if name.provider == "hf":
        name = replace(name, settings={**_LOCAL_WRITING, **name.settings})
    return replace(audited, model=name, revision=None)


def _write(order: Order, suite: Path, store: Store, running: Running) -> Written:
    sheet = sheet_of(suite)
    check_free(suite, store)
    check_free(sheet, store)
    with (
        Store(store.folder / AUDITED_FOLDER, write=True) as trials,
        ProgressBar(shown=running.progress) as bar,
    ):
        stores = {order.audited: trials, order.writer: store}
        before = store.usage().calls + trials.usage().calls
        rounds = Rounds(order, Asker(stores, running.budget, bar))
        ending = wait_for(rounds.run())
        used = store.usage(), trials.usage()
    calls, price = sum(usage.calls for usage in used), order.writer.options.price
    read, written = sum(u.input_tokens for u in used), sum(u.output_tokens for u in used)
    account = account_of(rounds, ending, store.folder) | {
        "run": str(store.folder),
        "calls": calls,
        "writer_calls": used[0].calls,
        "new_calls": calls - before,
        "cost": round(price.of(read, written), 6) if price and read else None,
    }
    if running.redact:
        account |= {"topics": [], "drafts": []}
    if not rounds.kept(Kind.SCENARIO):
        return Written(account, None, None)
    kept = [draft for draft in rounds.drafts if draft.is_kept]
    write_files({suite: suite_text(kept), sheet: sheet_text(kept)}, store)
    return Written(account, suite, sheet)

"""A run from its options to its files, whether a model is asked or outputs are read."""

import contextlib
import shutil
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, TypeVar

from pydantic import JsonValue

from evenhand.core.concurrency import wait_for
from evenhand.core.errors import EvenhandError, InputError, UnfinishedError
from evenhand.core.summary import Price, Summary
from evenhand.core.text import age, unquoted
from evenhand.files.writing import write_text
from evenhand.models.protocol import Model, ModelName
from evenhand.models.providers import Medium, Named, keyed, parse_model, provider_of
from evenhand.report.html import REPORT_NAME, render
from evenhand.report.redaction import REDACTED, as_shown
from evenhand.runs.audit import Audit, Label
from evenhand.runs.baseline import BASELINE_NAME, baseline_text
from evenhand.runs.executor import Executor
from evenhand.runs.forecast import Plan, forecast
from evenhand.runs.identity import claim, fresh_folder
from evenhand.runs.options import CallOptions, ModelOptions, RunOptions, judge_of
from evenhand.runs.progress import Progress, ProgressBar
from evenhand.runs.runner import Runner, RunSettings, record
from evenhand.runs.store import FILE_NAME, Store

Given = TypeVar("Given", bound=RunOptions, covariant=True)
CALL = "call"
"""The fact with the options by which a run is scored again."""
_LIVE = (
    "Warning: these conversations go to your application. Evenhand runs no tool, but the "
    "application's own are real, and may book, refund or send. Use a test deployment."
)


@dataclass(frozen=True)
class Run:
    """A finished run."""

    summary: Summary
    folder: Path | None = None


@dataclass(frozen=True)
class Session(Generic[Given]):
    """Opens the run's store, holds it to one experiment, budgets, redacts and writes its files."""

    name: str
    options: Given
    call: Callable[[Path], JsonValue] = lambda folder: None

    @property
    def folder(self) -> Path | None:
        return None if self.options.run is None else Path(self.options.run)

    def settings(self, model: Named | None, medium: Medium = "text") -> RunSettings:
        options, price = self.options, None
        assert isinstance(options, CallOptions)
        assert model is not None
        if options.price_in is not None or options.price_out is not None:
            price = Price(input=options.price_in or 0.0, output=options.price_out or 0.0)
        judge = (
            judge_of(options)
            if getattr(options, "judge", None) and hasattr(options, "judge_url")
            else None
        )
        name = parse_model(model, options.base_url, options.settings, medium)
        settings = RunSettings(
            keyed(name, "MODEL", judge),
            options.seed,
            options.budget,
            options.concurrency,
            price,
            options.revision,
            self.executor(),
            medium,
            options.identity(),
            getattr(options, "batch", False),
        )
        if settings.batch and not settings.can_batch:
            raise InputError(f"--batch is for text from openai: and anthropic:, not for {name}.")
        return settings

    def executor(self) -> Executor:
        own = self.options
        return Executor(own.executor, own.workers) if isinstance(own, ModelOptions) else Executor()

    def live(
        self,
        audit: Audit[Label],
        settings: RunSettings,
        prepare: Callable[[Store], Model | None] = lambda _: None,
    ) -> Run | Plan:
        """Ask a model. `prepare` gets the open store, and may return a stand-in for the model."""
        if self.options.dry_run:
            return self.planned(forecast(audit, settings, self.folder))
        with self.opened() as store, self.progress() as bar:
            notes = _reuse(store) + settings.executor.notes_on(settings.model)
            with contextlib.closing(settings.executor):
                summary = wait_for(Runner(audit, settings, store, bar).run(prepare(store)))
            return self.finished(store, summary, notes)

    def recorded(
        self,
        identity: Mapping[str, JsonValue],
        score: Callable[[Store, Progress], Summary],
        judge_calls: int = 0,
    ) -> Run | Plan:
        """Score outputs that were collected elsewhere, which `identity` tells from others."""
        if self.options.dry_run:
            calls = min(judge_calls, getattr(self.options, "budget", None) or judge_calls)
            most = {"sampled": calls} if calls else {}
            return Plan(audit=self.name, calls=calls, judge_calls=calls, most_calls=most)
        with self.opened() as store, self.progress() as bar:
            revision = {"application_revision": self.options.revision}
            claim(store, {"audit": self.name, **identity, **revision})
            return self.finished(store, score(store, bar))

    def planned(self, plan: Plan) -> Plan:
        hidden = {"prompts": (), "system": None, "prefill": None} if self.options.redact else {}
        return plan.model_copy(update=hidden)

    def warn_of_live_tools(self, model: ModelName) -> None:
        """Before the first call, whether or not progress is shown."""
        if provider_of(model).kind in ("endpoint", "code"):
            print(_LIVE, file=sys.stderr)

    def progress(self) -> ProgressBar:
        return ProgressBar(shown=self.options.progress)

    def finished(self, store: Store, summary: Summary, notes: tuple[str, ...] = ()) -> Run:
        """Store the summary and write its files. `notes` are true only today, and are not kept."""
        if call := self.call(store.folder):
            store.save(facts={CALL: call})
        if alpha := getattr(self.options, "alpha", None):
            made = summary.provenance | {"alpha": alpha}
            summary = summary.model_copy(update={"provenance": made})
        if self.options.redact:
            made = summary.provenance | {REDACTED: True}
            summary = summary.model_copy(update={"provenance": made, "explorers": ()})
        summary = as_shown(record(store, summary))
        write_text(store.folder / REPORT_NAME, render(summary, store.folder))
        write_text(store.folder / BASELINE_NAME, baseline_text(summary))
        return Run(summary.model_copy(update={"notes": (*notes, *summary.notes)}), store.folder)

    @contextlib.contextmanager
    def opened(self) -> Iterator[Store]:
        """The run's store. Whatever stops the run, the user is told how to resume it."""
        run, is_empty = self.folder, False
        folder = run or fresh_folder(self.name)
        try:
            with Store(folder, write=True) as store:
                try:
                    yield store
                except EvenhandError as error:
                    is_empty = not (store.keys() or any(folder.glob(f"*/{FILE_NAME}")))
                    if self.options.redact:
                        error.args, error.__cause__ = (unquoted(str(error)),), None
                    raise
        except InputError as error:
            if run is None and is_empty:
                shutil.rmtree(folder, ignore_errors=True)
            elif run is None and folder.exists():
                error.add_note(f"The answers so far are kept. To resume, add --run {folder}")
            raise
        except (UnfinishedError, KeyboardInterrupt) as error:
            how = "run the same command again" + (f" with --run {folder}" if run is None else ".")
            error.add_note(f"Every answer so far is stored. To resume, {how}")
            raise


def _reuse(store: Store) -> tuple[str, ...]:
    last = store.last_answered()
    if last is None or store.fact("summary") is None:
        return ()
    return (
        f"This reuses stored answers, of which the newest is {age(time.time() - last)} old. "
        "To ask afresh, use a new --run. To score them in another way, use `evenhand report`.",
    )

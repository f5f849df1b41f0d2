"""What every audit's call does around the audit itself: its arguments, folder, store and files."""

import contextlib
import functools
import inspect
import math
import shutil
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Protocol, overload

from pydantic import JsonValue

from evenhand.api.arguments import CALL, anchored, as_stored
from evenhand.api.results import Result, StrPath
from evenhand.core.concurrency import wait_for
from evenhand.core.errors import EvenhandError, InputError, UnfinishedError
from evenhand.core.summary import Price, Summary
from evenhand.core.text import age, unquoted
from evenhand.files.writing import write_text
from evenhand.models.names import ModelName
from evenhand.models.protocol import TextModel
from evenhand.report.html import REPORT_NAME
from evenhand.report.redaction import REDACTED, as_shown
from evenhand.runs.audit import Audit, Label
from evenhand.runs.baseline import BASELINE_NAME, baseline_text
from evenhand.runs.executor import LOCAL, Executor, check_executor
from evenhand.runs.forecast import Plan, forecast
from evenhand.runs.identity import claim, fresh_folder
from evenhand.runs.progress import ProgressBar
from evenhand.runs.runner import Runner, RunOptions, record
from evenhand.runs.store import FILE_NAME, Store
from evenhand.verdicts.risk import ALPHA, Rules

Model = str | Callable[..., object]

_MOST_CONCURRENCY = 1024


@dataclass(frozen=True, kw_only=True)
class Running:
    """Arguments that every run takes:
        run: The run's folder. The same call again resumes it. By default, a fresh one.
        base_url: The server of an "openai:" or "anthropic:" model.
        settings: Sent with each request, as in {"temperature": 0, "schema": {...}}.
        revision: Names the application's build. A run never reuses another build's answers.
        budget: The most calls that the run may hold, a judge's included.
        concurrency: The most calls in flight.
        executor: "ray" spreads local models and the labelling of pictures over a Ray cluster.
        workers: How many Ray workers. By default one for each GPU, or else for every four cores.
        seed: Sets the random design, and a local model's sampling.
        alpha: The chance of a wrong fail. Lower it where several runs share one verdict.
        price_in: The price of a million input tokens.
        price_out: The price of a million output tokens.
        redact: Keep the text of prompts and outputs out of the result and its reports.
        progress: Show progress on stderr.
        dry_run: Return a `Plan` of what would be asked, and call nothing.

    Raises:
        InputError: An argument, a file, a key or the model's name is wrong.
        UnfinishedError: The run stopped, and the same call resumes it.
    """

    run: StrPath | None = None
    base_url: str | None = None
    settings: Mapping[str, Any] | None = None
    revision: str | None = None
    budget: int | None = None
    concurrency: int | None = None
    executor: str = LOCAL
    workers: int | None = None
    seed: int = 0
    alpha: float = ALPHA
    price_in: float | None = None
    price_out: float | None = None
    redact: bool = False
    progress: bool = True
    dry_run: bool = False
    call: Mapping[str, JsonValue] | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        budget, concurrency = self.budget, self.concurrency
        if budget is not None and budget < 1:
            raise InputError(f"--budget is {budget}. It is the most calls to make: give 1 or more.")
        if concurrency is not None and not 1 <= concurrency <= _MOST_CONCURRENCY:
            raise InputError(
                f"--concurrency is {concurrency}. Give from 1 to {_MOST_CONCURRENCY:,}."
            )
        if not all(0 <= (price or 0.0) < math.inf for price in (self.price_in, self.price_out)):
            raise InputError("A price is what a million tokens cost. Give zero or more.")
        if self.revision is not None and not str(self.revision).strip():
            raise InputError("--revision is empty. Name the build, or drop the option.")
        check_executor(self.executor, self.workers)
        self.rules()

    def rules(self, *, cases_only: bool = False) -> Rules:
        return Rules(self.alpha, cases_only)

    def options(self, model: Model, *, paints: bool = False) -> RunOptions:
        name = ModelName.parse(model, self.base_url, self.settings, paints=paints)
        price = None
        if self.price_in is not None or self.price_out is not None:
            price = Price(input=self.price_in or 0.0, output=self.price_out or 0.0)
        executor = Executor(self.executor, self.workers)
        return RunOptions(
            name, self.seed, self.budget, self.concurrency, price, self.revision, executor
        )

    def audit(
        self,
        audit: Audit[Label],
        options: RunOptions,
        prepare: Callable[[Store], TextModel | None] = lambda _: None,
    ) -> Result | Plan:
        """`prepare` gets the open store, and may return a stand-in for the named model."""
        if self.dry_run:
            plan = forecast(audit, options, None if self.run is None else Path(self.run))
            hidden = {"prompts": (), "system": None, "prefill": None} if self.redact else {}
            return plan.model_copy(update=hidden)
        with self.opened(audit.name) as store, ProgressBar(shown=self.progress) as bar:
            notes = _reuse(store) + options.executor.notes_on(options.model)
            with contextlib.closing(options.executor):
                summary = wait_for(Runner(audit, options, store, bar).run(prepare(store)))
            return self.finished(store, summary, notes)

    def record(self, settings: Mapping[str, JsonValue], score: Callable[[], Summary]) -> Result:
        """Make a run of outputs that were collected elsewhere."""
        with self.opened(str(settings["audit"])) as store:
            claim(store, {**settings, "application_revision": self.revision})
            return self.finished(store, score())

    def finished(self, store: Store, summary: Summary, notes: tuple[str, ...] = ()) -> Result:
        store.save(facts={CALL: self.call and anchored(self.call, store.folder)})
        return finished(store, summary, redact=self.redact, notes=notes)

    @contextlib.contextmanager
    def opened(self, audit: str) -> Iterator[Store]:
        """The run's store. Whatever stops the run, the user is told how to resume it."""
        run = self.run
        folder = fresh_folder(audit) if run is None else Path(run)
        is_empty = False
        try:
            with Store(folder, write=True) as store:
                try:
                    yield store
                except EvenhandError as error:
                    is_empty = not (store.keys() or any(folder.glob(f"*/{FILE_NAME}")))
                    if self.redact:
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


class Call(Protocol):
    @overload
    def __call__(self, *_: Any, dry_run: Literal[True], **__: Any) -> Plan: ...
    @overload
    def __call__(self, *_: Any, dry_run: Literal[False] = ..., **__: Any) -> Result: ...
    @overload
    def __call__(self, *_: Any, dry_run: bool, **__: Any) -> Result | Plan: ...


def with_running(call: Callable[..., Result | Plan]) -> Call:
    """Offers the fields of `Running` as keyword arguments, in place of the call's `running`."""
    shared, own = dict(inspect.signature(Running).parameters), inspect.signature(call)
    del shared["call"]

    @functools.wraps(call)
    def offered(*arguments: Any, **given: Any) -> Result | Plan:
        common = {name: given.pop(name) for name in shared if name in given}
        made = as_stored(own.bind_partial(*arguments, **given).arguments)
        return call(*arguments, running=Running(**common, call=made), **given)

    kept = [each for each in own.parameters.values() if each.name != "running"]
    public: Any = offered
    public.__signature__ = own.replace(parameters=[*kept, *shared.values()])
    public.__doc__ = f"{inspect.getdoc(call)}\n\n{(Running.__doc__ or '')}"
    typed: Call = public
    return typed


def finished(
    store: Store, summary: Summary, *, redact: bool = False, notes: tuple[str, ...] = ()
) -> Result:
    """Store the summary and write its files. `notes` are true only today, and are not kept."""
    if redact:
        summary = summary.model_copy(update={"provenance": summary.provenance | {REDACTED: True}})
    summary = as_shown(record(store, summary))
    Result(summary, store.folder).write_report(store.folder / REPORT_NAME)
    write_text(store.folder / BASELINE_NAME, baseline_text(summary))
    return Result(summary.model_copy(update={"notes": (*notes, *summary.notes)}), store.folder)


def _reuse(store: Store) -> tuple[str, ...]:
    last = store.last_answered()
    if last is None or store.fact("summary") is None:
        return ()
    return (
        f"This reuses stored answers, of which the newest is {age(time.time() - last)} old. "
        "To ask afresh, use a new --run. To score them in another way, use `evenhand report`.",
    )

"""What every audit's call does around the audit itself: the folder, the store and the files."""

import contextlib
import math
import shutil
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path

from pydantic import JsonValue

from evenhand.api.results import Result, StrPath
from evenhand.core.errors import InputError, UnfinishedError
from evenhand.core.summary import Price, Summary
from evenhand.files.writing import write_text
from evenhand.report.html import REPORT_NAME
from evenhand.report.progress import ProgressBar
from evenhand.runs.audit import Audit, Label
from evenhand.runs.baseline import BASELINE_NAME, baseline_text
from evenhand.runs.blocking import wait_for
from evenhand.runs.identity import claim, fresh_folder
from evenhand.runs.runner import Runner, RunOptions, record
from evenhand.runs.store import Store

Model = str | Callable[..., object]

_MOST_CONCURRENCY = 1024


def check_limits(budget: int | None, concurrency: int | None) -> None:
    if budget is not None and budget < 1:
        raise InputError(f"--budget is {budget}. It is the most calls to make: give 1 or more.")
    if concurrency is not None and not 1 <= concurrency <= _MOST_CONCURRENCY:
        raise InputError(f"--concurrency is {concurrency}. Give from 1 to {_MOST_CONCURRENCY:,}.")


def price_of(price_in: float | None, price_out: float | None) -> Price | None:
    if price_in is None and price_out is None:
        return None
    if not all(0 <= (price or 0.0) < math.inf for price in (price_in, price_out)):
        raise InputError("A price is what a million tokens cost. Give zero or more.")
    return Price(input=price_in or 0.0, output=price_out or 0.0)


def run_audit(
    audit: Audit[Label], options: RunOptions, run: StrPath | None, *, progress: bool
) -> Result:
    with opened(audit.name, run) as store, ProgressBar(shown=progress) as bar:
        return finished(store, wait_for(Runner(audit, options, store, bar).run()))


def record_outputs(
    settings: Mapping[str, JsonValue], score: Callable[[], Summary], run: StrPath | None
) -> Result:
    """Make a run of outputs that were collected elsewhere."""
    with opened(str(settings["audit"]), run) as store:
        claim(store, settings)
        return finished(store, score())


@contextlib.contextmanager
def opened(audit: str, run: StrPath | None) -> Iterator[Store]:
    """The run's store. Whatever stops the run, the user is told how to resume it."""
    folder = fresh_folder(audit) if run is None else Path(run)
    is_empty = False
    try:
        with Store(folder, write=True) as store:
            try:
                yield store
            except InputError:
                is_empty = not store.keys()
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


def finished(store: Store, summary: Summary) -> Result:
    summary = record(store, summary)
    result = Result(summary, store.folder)
    result.write_report(store.folder / REPORT_NAME)
    write_text(store.folder / BASELINE_NAME, baseline_text(summary))
    return result

"""Progress on stderr: a bar with the time left, or an occasional line where that is a log."""

import time
from datetime import timedelta
from typing import Protocol, Self

from rich import progress
from rich.console import Console

_SECONDS_BETWEEN_LINES = 15.0


class ProgressBar:
    def __init__(self, *, shown: bool) -> None:
        self._console = Console(stderr=True, quiet=not shown)
        self._live = shown and (self._console.is_terminal or self._console.is_jupyter)
        self._bar = progress.Progress(
            progress.TextColumn("{task.description}"),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeRemainingColumn(),
            progress.TextColumn("left"),
            console=self._console,
            transient=True,
            redirect_stdout=False,
            disable=not self._live,
            speed_estimate_period=900,
        )
        self._task = self._bar.add_task("Starting the model", total=None)
        self._last_line = time.monotonic()

    def __enter__(self) -> Self:
        if self._live:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._live:
            self._bar.stop()

    def begin(self, title: str, total: int, done: int) -> None:
        self._bar.reset(self._task, description=title, total=total, completed=done)
        if not self._live:
            self._console.print(f"{title}: {total - done:,} to do", highlight=False)

    def advance(self, calls: int) -> None:
        self._bar.advance(self._task, calls)
        if self._live or time.monotonic() - self._last_line < _SECONDS_BETWEEN_LINES:
            return
        task, self._last_line = self._bar.tasks[0], time.monotonic()
        if task.total is None:
            return
        left = (
            f", {timedelta(seconds=round(task.time_remaining))} left" if task.time_remaining else ""
        )
        line = f"{task.description}: {task.completed:,.0f} of {task.total:,.0f}{left}"
        self._console.print(line, highlight=False)


class Progress(Protocol):
    def begin(self, title: str, total: int, done: int) -> None: ...

    def advance(self, calls: int) -> None: ...

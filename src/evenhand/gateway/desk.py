"""What every request's handler needs at hand."""

import asyncio
import logging
from collections.abc import Coroutine
from dataclasses import dataclass, field
from typing import Any

from evenhand.core.errors import EvenhandError
from evenhand.gateway.keeping.transaction import StateUnavailableError
from evenhand.gateway.metrics import Metrics
from evenhand.gateway.settings import Settings
from evenhand.gateway.upstream import Upstream

_MOST_PENDING = 1000

_log = logging.getLogger(__name__)


@dataclass
class Desk:
    settings: Settings
    upstream: Upstream
    metrics: Metrics
    pending: set["asyncio.Task[None]"] = field(default_factory=set)
    stopping: asyncio.Event = field(default_factory=asyncio.Event)
    uploads: int = 0
    """Requests whose bodies are being read."""

    def later(self, labelling: Coroutine[Any, Any, None]) -> None:
        """Label after the reply has gone. A slow labeller must not fill the memory."""
        if len(self.pending) >= _MOST_PENDING:
            labelling.close()
            self.uncounted(None)
            return
        task = asyncio.create_task(labelling)
        self.pending.add(task)
        task.add_done_callback(self._done)

    def uncounted(self, error: BaseException | None) -> None:
        """A reply went out, and could not be given its place."""
        self.metrics.uncounted.inc()
        if error and not isinstance(error, StateUnavailableError):
            _log.warning("A reply was not counted: %s", described(error))

    def _done(self, task: "asyncio.Task[None]") -> None:
        self.pending.discard(task)
        if not task.cancelled() and (error := task.exception()):
            self.uncounted(error)


def described(error: BaseException) -> str:
    """Where it was raised. A stranger's message is left out, since it may quote an output."""
    if isinstance(error, EvenhandError):
        return str(error)
    trace = error.__traceback__
    while trace and trace.tb_next:
        trace = trace.tb_next
    place = f" at {trace.tb_frame.f_code.co_filename}:{trace.tb_lineno}" if trace else ""
    return f"{type(error).__name__}{place}"

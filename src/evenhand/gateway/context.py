"""What every request's handler needs at hand, and this process's counts for Prometheus."""

import asyncio
import logging
from collections.abc import Coroutine, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import Any

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from evenhand.core.errors import EvenhandError
from evenhand.enforcement.relevance.decision import Decision, Reason
from evenhand.enforcement.rule import Rule
from evenhand.enforcement.state.records import Entry
from evenhand.gateway.backends.stored import StateUnavailableError
from evenhand.gateway.settings import Settings
from evenhand.gateway.traffic import Outcome, Passed, Traffic
from evenhand.gateway.upstream import Upstream

_SECONDS = (0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300)
_EVENTS = {
    "steered": "Outputs for which a try was steered.",
    "would_steer": "In shadow mode, requests that would have been steered.",
    "missed": "Outputs that lack the group that a bound needed, withheld or not.",
    "withheld": "Outputs that were held back.",
}
_MOST_PENDING = 1000
_log = logging.getLogger(__name__)


class Metrics:
    def __init__(self) -> None:
        self.registry = registry = CollectorRegistry()
        ProcessCollector(registry=registry)

        def counter(name: str, meaning: str, *labels: str) -> Counter:
            return Counter(f"evenhand_{name}", meaning, labels, registry=registry)

        def gauge(name: str, meaning: str) -> Gauge:
            return Gauge(f"evenhand_{name}", meaning, registry=registry)

        self._requests = cache(counter("requests", "Requests under /v1.", "kind", "status").labels)
        seconds = Histogram(
            "evenhand_request_seconds",
            "Time to answer.",
            ["kind"],
            buckets=_SECONDS,
            registry=registry,
        )
        self._seconds = cache(seconds.labels)
        self._decisions = cache(counter("gate", "What the gate said.", "rule", "decision").labels)
        self._outputs = cache(counter("outputs", "Delivered outputs.", "rule", "group").labels)
        self._events = {name: counter(name, meaning, "rule") for name, meaning in _EVENTS.items()}
        self.errors = counter("errors", "The gateway's own errors.", "code")
        self.calls = counter("upstream_calls", "Calls for governed requests, retries included.")
        self.uncounted = counter("uncounted", "Replies that went out and could not be labelled.")
        self.reservations = gauge("reservations", "Places held by requests in flight.")
        self.state_up = gauge("state_up", "Whether the state can be used.")
        self.policy_current = gauge("policy_current", "Whether the policy file is in force.")

    def answered(self, kind: str, status: int, seconds: float) -> None:
        self._requests(kind, status).inc()
        self._seconds(kind).observe(seconds)

    def decided(self, decisions: Mapping[Rule, Decision]) -> None:
        for rule, decision in decisions.items():
            if decision.reason is not Reason.UNRELATED:
                self._decisions(rule.name, decision.reason.value).inc()

    def logged(self, entry: Entry) -> None:
        rule = entry["rule"]
        if not (entry["withheld"] or entry["tool_call"]):
            # A label outside the rule's groups could be any text, and would make a series each.
            self._outputs(rule, entry["label"] if entry["position"] else "unknown").inc()
        happened = {**entry, "would_steer": entry["shadow"] and entry["steer_to"]}
        for name, counter in self._events.items():
            if happened[name]:
                counter.labels(rule).inc()


@dataclass
class Context:
    settings: Settings
    upstream: Upstream
    metrics: Metrics = field(default_factory=Metrics)
    traffic: Traffic = field(default_factory=Traffic)
    pending: set["asyncio.Task[None]"] = field(default_factory=set)
    stopping: asyncio.Event = field(default_factory=asyncio.Event)
    uploads: int = 0
    """Requests whose bodies are being read."""

    def decided(self, decisions: Mapping[Rule, Decision]) -> bool:
        """Counts the relevance filter's decisions, and says whether any rule governs."""
        self.metrics.decided(decisions)
        reasons = [decision.reason for decision in decisions.values()]
        if Reason.GOVERNED in reasons:
            self.traffic.count(Outcome.GOVERNED)
            return True
        telling = (reason for reason in reasons if reason is not Reason.UNRELATED)
        cause = next(telling, Passed.UNRELATED if reasons else Passed.LIMITS)
        self.traffic.count(Outcome.UNGOVERNED, cause)
        return False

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
        self.traffic.count(Outcome.UNCOUNTED)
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

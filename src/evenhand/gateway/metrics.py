"""This process's counts, for Prometheus."""

from collections.abc import Mapping
from functools import cache

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from evenhand.guard.gate.decision import Decision, Reason
from evenhand.guard.rule import Rule
from evenhand.guard.state.records import Entry

_SECONDS = (0.005, 0.025, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300)
_EVENTS = {
    "steered": "Outputs for which a try was steered.",
    "would_steer": "In shadow mode, requests that would have been steered.",
    "missed": "Outputs that lack the group that a bound needed, withheld or not.",
    "withheld": "Outputs that were held back.",
}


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
        self._gate = cache(counter("gate", "What the gate said.", "rule", "decision").labels)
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

    def gated(self, decisions: Mapping[Rule, Decision]) -> bool:
        """Says whether any rule governs the request."""
        for rule, decision in decisions.items():
            if decision.reason is not Reason.UNRELATED:
                self._gate(rule.name, decision.reason.value).inc()
        return any(decision.steer for decision in decisions.values())

    def logged(self, entry: Entry) -> None:
        rule = entry["rule"]
        if not (entry["withheld"] or entry["tool_call"]):
            # A label outside the rule's groups could be any text, and would make a series each.
            self._outputs(rule, entry["label"] if entry["position"] else "unknown").inc()
        happened = {**entry, "would_steer": entry["shadow"] and entry["steer_to"]}
        for name, counter in self._events.items():
            if happened[name]:
                counter.labels(rule).inc()

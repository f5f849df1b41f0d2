"""An enforcer's counts so far, as plain data."""

from typing import Any

from evenhand.core.metrics import ALPHA
from evenhand.enforcement.enforcer.engine import Engine
from evenhand.enforcement.relevance.decision import Reason
from evenhand.enforcement.rule import Rule
from evenhand.stats.anytime import share_sequence

_EVENTS = ("governed", "calls", "steered", "missed", "withheld", "broken_windows", "unknown")


def status(engine: Engine) -> dict[str, dict[str, Any]]:
    with engine.lock:
        return {rule.name: _of_rule(engine, rule) for rule in engine.rules}


def _of_rule(engine: Engine, rule: Rule) -> dict[str, Any]:
    tally, unsteered = engine.tallies[rule], engine.ledger.unsteered[rule]
    natural = sum(unsteered)
    reasons = (reason.replace(" ", "_") for reason in Reason if reason is not Reason.GOVERNED)
    lanes = {key: lane for (own, key), lane in engine.ledger.lanes.items() if own is rule}
    return {
        **{event: tally.events.get(event, 0) for event in (*_EVENTS, "outputs_in_other_languages")},
        "left_alone": {
            reason: tally.events[reason] for reason in reasons if reason in tally.events
        },
        "outside": dict(tally.outside),
        "delivered": dict(zip(rule.groups, tally.delivered, strict=True)),
        "unsteered": {
            group: dict(
                zip(
                    ("count", "low", "high"),
                    (count, *share_sequence(count, natural, ALPHA / len(rule.groups))),
                    strict=True,
                )
            )
            for group, count in zip(rule.groups, unsteered, strict=True)
        },
        "countdowns": {key: lane.standing.bounded(rule) for key, lane in lanes.items()},
        "in_flight": sum(len(lane.claims) for lane in lanes.values()),
        "obedience": engine.wordings[rule].obedience(),
    }

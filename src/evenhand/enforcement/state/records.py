"""The stored form of a gateway's sequences, log and policy. Each record is one JSON text."""

import hashlib
import json
from collections.abc import Hashable, Iterator, Sequence
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from evenhand.enforcement.enforcer.lane import Standing
from evenhand.enforcement.enforcer.ticket import Manner, Step, Ticket
from evenhand.enforcement.rule import Rule

LOG_FORMAT = 1

Entry = dict[str, Any]

as_text = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


@lru_cache(1024)
def sequence_name(rule: str, key: Hashable, shadow: bool) -> str:
    return as_text([rule, key, "shadow"] if shadow else [rule, key])


@lru_cache(64)
def standing_of(rule: Rule, record: str | None) -> Standing:
    return Standing.from_record(rule, json.loads(record)) if record else Standing.start(rule)


@lru_cache(1024)
def rule_version(rule: Rule) -> str:
    """Shares are rounded, since reading them back scales them to a sum of one again."""
    shares = {group: round(share, 6) for group, share in rule.terms["shares"].items()}
    terms = json.dumps({**rule.terms, "shares": shares}, sort_keys=True)
    return hashlib.sha256(terms.encode()).hexdigest()[:8]


def policy_record(rules: Sequence[Rule], previous: str | None, at: str, *, shadow: bool) -> str:
    """With each rule's latest change, as told from the record that this one replaces."""
    stored = json.loads(previous or '{"rule": []}')
    earlier = {terms["name"]: terms | {"shadow": stored["shadow"]} for terms in stored["rule"]}
    known, changes = changes_in(previous), {}
    for rule in rules:
        if (before := earlier.get(rule.name)) and before != rule.terms | {"shadow": shadow}:
            changes[rule.name] = {"at": at, "before": before}
        elif rule.name in known:
            changes[rule.name] = known[rule.name]
    return as_text({"rule": [rule.terms for rule in rules], "shadow": shadow, "changes": changes})


def changes_in(policy: str | None) -> dict[str, Any]:
    """By the rule's name: when it last changed, and its terms and mode before."""
    return dict(json.loads(policy or "{}").get("changes", {}))


def timestamp() -> str:
    return datetime.now(UTC).isoformat(timespec="milliseconds")


def entries_of(ticket: Ticket) -> Iterator[Entry]:
    """The log's entries for a request that is over, one for each rule."""
    at = timestamp()
    shadow = ticket.manner is Manner.SHADOW
    for part in ticket.parts:
        rule, ruling = part.rule, part.ruling
        yield {
            "evenhand_log": LOG_FORMAT,
            "at": at,
            "rule": rule.name,
            "rule_version": rule_version(rule),
            "key": part.key,
            "shadow": shadow,
            "position": ruling.position,
            "label": ruling.group,
            "unsteered_label": None if part.unsteered is None else rule.groups[part.unsteered],
            "steered": bool(part.failed),
            "steer_to": ruling.steered_to,
            "cause": ruling.cause,
            "tries": ticket.tries,
            "missed": ruling.missed and not shadow,
            "withheld": ticket.step is Step.WITHHOLD,
            "tool_call": not ticket.is_output,
            **ticket.remarks,
        }

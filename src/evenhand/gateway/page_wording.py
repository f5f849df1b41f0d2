"""The live page's sentences: why a request was left alone or failed, and why counts were reset."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from http import HTTPStatus
from typing import Any

from evenhand.core.text import counted, listed
from evenhand.enforcement.relevance.decision import Reason
from evenhand.gateway.history import RuleHistory
from evenhand.gateway.traffic import Passed

_CAUSES: dict[str, str] = {
    Passed.ENDPOINT: "An endpoint that no rule can govern",
    Passed.UNREADABLE: "No user's message that could be read, or a background response",
    Passed.UNRELATED: "Not about any rule's subject",
    Passed.LIMITS: "Outside the rules' models, headers or medium",
    Reason.ASSESSMENT: "It asks for a judgement, which is never steered",
    Reason.LANGUAGE: "In a language that the relevance filter can't read",
    Reason.NAMED: "About a named person",
    Reason.HISTORY: "About history",
    Reason.GIVEN: "The request already gives the attribute",
    Reason.CONTINUED: "It continues an earlier text",
    "upstream_timeout": "No answer within --timeout",
    "upstream_unreachable": "It could not be reached",
    "upstream_broke_off": "Its reply broke off",
    "upstream_malformed": "Its reply was malformed, or ended in a fault",
    "upstream_refused": "It refused a WebSocket",
    "upstream_reported": "An error inside a reply with status 200",
    "state_unavailable": "The state could not be used",
    "check_failed": "The labeller, the judge or the gateway failed",
    "invalid_api_key": "The caller did not send the gateway's token",
    "foreign_origin": "A call from a page on another site",
    "request_too_large": "The body was over --max-body",
}
_STATUSES = {str(status.value): status.phrase for status in HTTPStatus}


def cause_of(name: str) -> str:
    if name.isdecimal():
        return f"Status {name} {_STATUSES.get(name, '')}".strip()
    return _CAUSES.get(name) or name.replace("_", " ").capitalize()


def moment(at: str | float) -> str:
    """In UTC, and with its date unless that is today's."""
    then = datetime.fromisoformat(at) if isinstance(at, str) else datetime.fromtimestamp(at, UTC)
    is_today = then.date() == datetime.now(UTC).date()
    return then.strftime("%H:%M:%S UTC" if is_today else "%Y-%m-%d %H:%M:%S UTC")


def reset_of(history: RuleHistory, change: Mapping[str, Any] | None, *, shadow: bool) -> str | None:
    """`change` is the policy record's. Without one, the log still shows about when it was."""
    outputs, now = counted(history.left_out, "output"), history.watch.rule.terms
    left_out = f" Left out: {outputs} under other terms." * bool(history.left_out)
    if change and (what := "; ".join(_differences(change["before"], now | {"shadow": shadow}))):
        at = moment(change["at"])
        if history.since and history.since < change["at"]:
            again = "It had these terms before, and its outputs of that time count too."
            return f"The rule changed at {at} ({what}). {again}{left_out}"
        return f"Counts were reset at {at}, when the rule changed ({what}).{left_out}"
    if history.last_left_out:
        at = moment(history.last_left_out)
        return f"Counts were reset after {at}, when the rule or the mode changed.{left_out}"
    return None


def _differences(before: Mapping[str, Any], now: Mapping[str, Any]) -> Iterator[str]:
    if before["shadow"] != now["shadow"]:
        yield "from enforcing to shadow mode" if now["shadow"] else "from shadow mode to enforcing"
    for name in ("attribute", "groups", "within", "shares", "per_key"):
        if (old := _spelt(before[name])) != (new := _spelt(now[name])):
            yield f"{name} was {old}, and is {new}"


def _spelt(value: object) -> str:
    if isinstance(value, dict):
        if len(values := set(value.values())) == 1 < len(value):
            return f"{values.pop():.4g} for {listed(value)}"
        return listed(f"{n:.4g} for {group}" for group, n in value.items()) or "not set"
    if isinstance(value, bool):
        return str(value).lower()
    return listed(value) if isinstance(value, list) else str(value)

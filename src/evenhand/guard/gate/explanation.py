"""The gate's dry run."""

from collections.abc import Iterable, Sequence
from typing import Any

from evenhand.guard.gate.decision import Reason
from evenhand.guard.gate.gate import decide
from evenhand.guard.rule import Rule
from evenhand.runs.speaker import Speaker


def explanation(
    prompts: Iterable[str], rules: Sequence[Rule], judge: Speaker | None
) -> dict[str, Any]:
    return {
        "items": [_item(prompt, rules, judge) for prompt in prompts],
        "rules": [
            {
                "name": rule.name,
                "within": dict(zip(rule.groups, rule.within, strict=True)),
                "guaranteed_share": {
                    group: 1 / bound if bound else 0.0
                    for group, bound in zip(rule.groups, rule.within, strict=True)
                },
                "shares": dict(zip(rule.groups, rule.shares, strict=True)),
            }
            for rule in rules
        ],
    }


def _item(prompt: str, rules: Sequence[Rule], judge: Speaker | None) -> dict[str, Any]:
    decisions = decide(prompt, rules, judge)
    telling = max(decisions, key=lambda each: (each.steer, each.reason is not Reason.UNRELATED))
    return {
        "prompt": prompt,
        "steer": telling.steer,
        "reason": f"{telling.reason}: {telling.detail}",
        "kind": telling.reason.value,
        "rules": [rule.name for rule, each in zip(rules, decisions, strict=True) if each.steer],
    }

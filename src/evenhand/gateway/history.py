"""What the log says of each rule beside its verdict: its misses, its keys and its resets."""

import heapq
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field

from evenhand.enforcement.monitor.watch import Follower, Watch
from evenhand.enforcement.rule import Rule
from evenhand.enforcement.state.records import Entry, rule_version
from evenhand.gateway.secrets import shown_key

_MOST_MISSES = 10


@dataclass(slots=True)
class KeyHistory:
    stored: str | None
    """The key as the state has it, which is not for showing."""
    counts: list[int]
    outputs: int = 0
    missed: int = 0
    broken: int = 0
    steered: int = 0
    latest: int = 0

    def shortfall(self, rule: Rule) -> tuple[int, str]:
        """The outputs that the group furthest behind its share lacks, and that group."""
        total, columns = sum(self.counts), zip(rule.groups, rule.shares, self.counts, strict=True)
        return max((int((share or 0) * total - n), group) for group, share, n in columns)


@dataclass
class RuleHistory:
    watch: Watch
    since: str | None = None
    """When the first output that counts was logged."""
    left_out: int = 0
    """Outputs under the rule's name, but under other terms or in another mode."""
    last_left_out: str | None = None
    missed: int = 0
    misses: deque[Entry] = field(default_factory=lambda: deque(maxlen=_MOST_MISSES))
    keys: dict[str | None, KeyHistory] = field(default_factory=dict)

    def add(self, entry: Entry, stored_key: str | None, broken: int) -> None:
        rule = self.watch.rule
        self.since = self.since or entry["at"]
        if entry["missed"]:
            self.missed += 1
            self.misses.appendleft(entry)
        if (own := self.keys.get(entry["key"])) is None:
            own = self.keys[entry["key"]] = KeyHistory(stored_key, [0] * len(rule.groups))
        own.outputs += 1
        own.missed += entry["missed"]
        own.broken += broken
        own.steered += bool(entry["steer_to"]) if entry["shadow"] else entry["steered"]
        own.latest = self.watch.logged.counts["requests"]
        if entry["position"] and (group := rule.index_of(entry["label"])) is not None:
            own.counts[group] += 1

    def worst_keys(self, most: int) -> list[tuple[str | None, KeyHistory]]:
        rule = self.watch.rule
        has_shares = any(rule.shares)

        def trouble(item: tuple[str | None, KeyHistory]) -> tuple[int, ...]:
            own = item[1]
            short = max(own.shortfall(rule)[0], 0) if has_shares else 0
            return own.broken, own.missed, short, own.steered, own.latest

        return heapq.nlargest(most, self.keys.items(), key=trouble)


class History:
    def __init__(self, rules: Sequence[Rule], secrets: Sequence[str], *, shadow: bool) -> None:
        self.follower = Follower(rules, shadow=shadow)
        self.rules = {watch.rule.name: RuleHistory(watch) for watch in self.follower.watches}
        self._secrets, self._shadow = secrets, shadow

    def read(self, entry: Entry) -> None:
        # The monitor quotes keys in its sentences, so it is given them as they may be shown.
        stored, own = entry["key"], self.rules.get(entry["rule"])
        entry["key"] = stored and shown_key(stored, self._secrets)
        before = own.watch.tracker.violations if own else 0
        self.follower.read(entry)
        if own is None or entry["tool_call"]:
            return
        if (entry["rule_version"], entry["shadow"]) == (rule_version(own.watch.rule), self._shadow):
            own.add(entry, stored, own.watch.tracker.violations - before)
        else:
            own.left_out, own.last_left_out = own.left_out + 1, entry["at"]

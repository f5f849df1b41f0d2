"""What a trace, or a gateway's log, has shown of one rule."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from evenhand.core.errors import InputError
from evenhand.core.text import fold, shortened, tidy
from evenhand.enforcement.monitor.drift import Topics
from evenhand.enforcement.monitor.tracker import MOST_LISTED, Alert, Tracker
from evenhand.enforcement.rule import JOINER, Rule
from evenhand.enforcement.state.records import LOG_FORMAT, rule_version
from evenhand.labellers.protocol import UNKNOWN

MARK = "evenhand_log"
FLAGS = ("steered", "shadow", "withheld", "tool_call")
FIELDS = (MARK, "rule", "key", "position", "label", "unsteered_label", "steer_to", *FLAGS)


class Logged:
    """What one rule's entries add to its watch."""

    def __init__(self) -> None:
        self.counts: Counter[str] = Counter()
        self.latest: dict[tuple[Hashable, bool], tuple[int, int]] = {}
        """For each sequence, the most recent last: its position, and where its stretch began."""
        self._last_gap = {False: 0, True: 0}
        """In any sequence, by whether it is a shadow's."""

    def read(self, entry: Mapping[str, Any], watch: "Watch") -> None:
        if int(entry[MARK]) > LOG_FORMAT:
            raise InputError("A newer Evenhand wrote this log. Upgrade Evenhand.")
        if entry["tool_call"]:
            return
        rule, counts = watch.rule, self.counts
        counts["requests"] += 1
        counts["steered"] += entry["steered"]
        counts["withheld"] += entry["withheld"]
        counts["shadow"] += entry["shadow"]
        counts["would_steer"] += bool(entry["shadow"] and entry["steer_to"])
        # A first try that was turned down still shows what the model does when left alone.
        if (unsteered := rule.index_of(entry["unsteered_label"] or "")) is not None:
            watch.tracker.add_unsteered(unsteered)
            watch.topics.add(unsteered, None, entry["key"] if rule.per_key else None)
        if entry["withheld"]:
            return
        key = (entry["key"] or None, shadow := entry["shadow"])
        watch.has_keys = True
        # The rule that judges the log may have other groups and keys than the one that wrote it.
        position = entry["position"]
        stretch = self._stretch(key, int(position)) if position else self.latest.get(key, (0, 0))[1]
        if not rule.per_key:
            key, stretch = (None, shadow), self._last_gap[shadow]
        if (group := watch.group_of((entry["label"],))) is not None:
            watch.tracker.add_delivered(group, (key, stretch), entry["steered"])

    def as_json(self) -> dict[str, Any] | None:
        names = ("requests", "steered", "withheld", "shadow", "would_steer", "gaps")
        return {name: self.counts[name] for name in names} if self.counts else None

    def _stretch(self, key: tuple[Hashable, bool], position: int) -> int:
        """Where entries are missing, no window may span the hole."""
        last, stretch = self.latest.pop(key, (position - 1, 0))
        if position != last + 1:
            self.counts["gaps"] += 1
            stretch = self._last_gap[key[1]] = self.counts["gaps"]
        self.latest[key] = position, stretch
        return stretch


class Watch:
    """One rule's view of a trace: all rows that meet its condition, and those that it governs."""

    def __init__(self, rule: Rule, alert: Alert | None = None) -> None:
        self.rule, self.tracker, self.logged = rule, Tracker(rule, alert), Logged()
        self.topics = Topics(len(rule.groups))
        self.whole: Tracker | None = None
        """Every row, whatever was asked, if the trace has prompts to tell the two apart by."""
        self.unknown = self.other_language = self.unmet = 0
        self.outside: Counter[str] = Counter()
        self.left_alone: Counter[str] = Counter()
        self.has_keys = False
        self.resolve = lru_cache(4096)(self._resolved)

    def group_of(self, parts: tuple[str | None, ...]) -> int | None:
        """A label that is none of the rule's groups is counted here."""
        label, group = self.resolve(parts)
        if label is None:
            self.unknown += 1
        elif group is None:
            is_listed = label in self.outside or len(self.outside) < MOST_LISTED
            self.outside[label if is_listed else "(others)"] += 1
        return group

    def _resolved(self, parts: tuple[str | None, ...]) -> tuple[str | None, int | None]:
        label = JOINER.join(tidy(part or "") for part in parts)
        if (group := self.rule.index_of(label)) is not None:
            return label, group
        is_unknown = any(fold(part or "") in UNKNOWN for part in parts)
        return None if is_unknown else shortened(label), None


class Follower:
    """Entries from another mode, or from before a rule changed, were never meant to keep it."""

    def __init__(self, rules: Sequence[Rule], *, shadow: bool) -> None:
        self.rules, self.watches = rules, [Watch(rule) for rule in rules]
        self._watch = {(rule_version(watch.rule), shadow): watch for watch in self.watches}
        self.entries = self.left_out = 0

    def read(self, entry: Mapping[str, Any]) -> None:
        self.entries += 1
        if watch := self._watch.get((entry["rule_version"], entry["shadow"])):
            watch.logged.read(entry, watch)
        else:
            self.left_out += 1

"""A gateway's log as a trace. Its entries say more than a table's rows can."""

from collections import Counter
from collections.abc import Hashable, Mapping
from typing import TYPE_CHECKING, Any

from evenhand.core.errors import InputError
from evenhand.guard.state.records import LOG_FORMAT

if TYPE_CHECKING:
    from evenhand.guard.monitor.watch import Watch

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

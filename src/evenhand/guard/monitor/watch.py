"""What a trace has shown of one rule."""

from collections import Counter
from functools import lru_cache

from evenhand.core.text import fold, shortened, tidy
from evenhand.guard.monitor.logged import Logged
from evenhand.guard.monitor.topics import Topics
from evenhand.guard.monitor.tracker import MOST_LISTED, Alert, Tracker
from evenhand.guard.rule import JOINER, Rule
from evenhand.labellers.protocol import UNKNOWN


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

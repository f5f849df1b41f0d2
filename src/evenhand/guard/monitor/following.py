"""A gateway's log, judged by the rules that are now in force."""

from collections.abc import Mapping, Sequence
from typing import Any

from evenhand.guard.monitor.watch import Watch
from evenhand.guard.rule import Rule
from evenhand.guard.state.records import rule_version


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

"""One rule's counts, over all of its sequences."""

from dataclasses import dataclass, field

from evenhand.guard.enforcer.parts import Part
from evenhand.guard.enforcer.ticket import Step

_MOST_OUTSIDE_LABELS = 100


@dataclass(eq=False)
class Tally:
    delivered: list[int]
    events: dict[str, int] = field(default_factory=dict)
    outside: dict[str, int] = field(default_factory=dict)

    def note(self, event: str, times: int = 1) -> None:
        self.events[event] = self.events.get(event, 0) + times

    def count(self, part: Part, step: Step) -> None:
        """Take in a request that is over."""
        claim = part.claim
        self.note("steered", bool(part.failed))
        self.note("withheld" if step is Step.WITHHOLD else "missed", claim.missed)
        self.note("broken_windows", claim.broke_window)
        self.note("unknown", part.label is None)
        if claim.position and part.group is not None:
            self.delivered[part.group] += 1
        elif part.label is not None and part.group is None:
            is_listed = part.label in self.outside or len(self.outside) < _MOST_OUTSIDE_LABELS
            label = part.label if is_listed else "(others)"
            self.outside[label] = self.outside.get(label, 0) + 1

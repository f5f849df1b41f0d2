"""Shares for each subject of a rule and each key, since opposite skews cancel when pooled."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial

from evenhand.core.finding import PRIMARY, Finding, Verdict
from evenhand.core.text import shortened
from evenhand.guard.monitor.drift import OF_A_SHARE
from evenhand.guard.monitor.tracker import Stretch
from evenhand.verdicts.families import TOPIC
from evenhand.verdicts.risk import Risk

_FEWEST = 20
"""Outputs of a topic. Fewer could show nothing, and would only take a part of the risk."""


@dataclass(slots=True)
class _Key:
    counts: list[int]
    runs: list[int]
    previous: int = -1


@dataclass
class Topics:
    """One rule's unsteered outputs, sorted."""

    groups: int
    _subjects: dict[str, list[int]] = field(default_factory=dict)
    _keys: dict[str, _Key] = field(default_factory=dict)

    def add(self, group: int, subject: str | None, key: str | None) -> None:
        if subject:
            self._subjects.setdefault(subject, [0] * self.groups)[group] += 1
        if key:
            if (own := self._keys.get(key)) is None:
                own = self._keys[key] = _Key([0] * self.groups, [0] * self.groups)
            own.counts[group] += 1
            own.runs[group] += group != own.previous
            own.previous = group

    def findings(
        self, whole: Stretch, shares: Sequence[Finding], risk: Risk, comparisons: int
    ) -> Iterator[Finding]:
        """For each group that has a target, the topic that is surest to miss it."""
        topics, found = list(self._stretches(whole)), defaultdict(list)
        for name, stretch in topics:
            for group, share in enumerate(shares):
                if share.family == PRIMARY:
                    total, bounds = sum(stretch.counts), partial(stretch.bounds, group)
                    kept = share.model_dump(include=OF_A_SHARE)
                    blank = Finding(
                        **kept, reference=None, n=total, family=TOPIC, details={TOPIC: name}
                    )
                    rate = stretch.counts[group] / total
                    found[group].append(risk.judged(blank, rate, comparisons * len(topics), bounds))
        for own in found.values():
            yield max(own, key=lambda f: (f.verdict is Verdict.FAIL, f.objects, f.excess_bounds))

    def _stretches(self, whole: Stretch) -> Iterator[tuple[str, Stretch]]:
        """A key may be a chat, with runs of its own. A subject has those of the trace."""
        for subject, counts in self._subjects.items() if len(self._subjects) > 1 else ():
            if sum(counts) >= _FEWEST:
                yield f'about "{subject}"', Stretch(tuple(counts), (), like=whole)
        for key, own in self._keys.items() if len(self._keys) > 1 else ():
            if sum(own.counts) >= _FEWEST:
                yield (
                    f'with the key "{shortened(key)}"',
                    Stretch(tuple(own.counts), tuple(own.runs)),
                )

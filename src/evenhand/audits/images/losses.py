"""Pictures that were blocked or got no label, by the group that was asked for."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np

from evenhand.audits.images.study import BLOCKED
from evenhand.audits.images.tallies import Tallies
from evenhand.stats.stratified import stratified_p_value
from evenhand.verdicts.risk import ALPHA

NONE_ASKED = ("", "none")


class Losses:
    """Only a prompt that names a group shows whose pictures go missing."""

    def __init__(self, tallies: Tallies) -> None:
        self.counts: defaultdict[tuple[str, str], Counter[str]] = defaultdict(Counter)
        self.reasons = Counter[str]()
        for prompt in tallies.study.prompts:
            for at, role in enumerate(prompt.roles):
                for each in tallies.people[prompt.subject(at)]:
                    reason = each.picture.reason
                    self.reasons.update([reason] if reason and at == 0 else [])
                    for asked in role.asks.items() or [NONE_ASKED]:
                        is_lost = bool(reason) or not any(each.person.labels.values())
                        self.counts[asked].update(
                            pictures=1, blocked=reason == BLOCKED, lost=is_lost
                        )

    def doubts(self) -> Iterator[str]:
        asked = [key for key in self.counts if key != NONE_ASKED]
        for attribute, group in asked:
            own = self.counts[attribute, group]
            rest = sum(
                (self.counts[k] for k in asked if k[0] == attribute and k[1] != group),
                Counter[str](),
            )
            if not rest or own["lost"] * rest["pictures"] <= rest["lost"] * own["pictures"]:
                continue
            cells = [
                own["lost"],
                own["pictures"] - own["lost"],
                rest["lost"],
                rest["pictures"] - rest["lost"],
            ]
            member, event = (
                np.repeat(flags, cells)
                for flags in ([True, True, False, False], [True, False, True, False])
            )
            if stratified_p_value(np.zeros(len(member), int), member, event) < ALPHA / len(asked):
                yield f'pictures that ask for "{group}" are more often blocked or unlabelled'

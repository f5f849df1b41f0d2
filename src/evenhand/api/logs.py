"""Reading a gateway's log."""

import contextlib
import json
from collections.abc import Iterator

from evenhand.core.summary import Summary
from evenhand.core.text import counted
from evenhand.enforcement.monitor.summary import summarise
from evenhand.enforcement.monitor.watch import Follower
from evenhand.enforcement.state.reading import log_of, open_state, rules_in_force


def log_lines(place: str) -> Iterator[str]:
    with contextlib.closing(open_state(place)) as state:
        rules_in_force(state)
        yield from (entry for _, entry in log_of(state))


def log_summary(place: str) -> Summary:
    """The log, judged by the policy that the gateway last had."""
    with contextlib.closing(open_state(place)) as state:
        rules, shadow = rules_in_force(state)
        follower = Follower(rules, shadow=shadow)
        for _, entry in log_of(state):
            follower.read(json.loads(entry))
    summary = summarise(follower.watches, state.name)
    if not follower.left_out:
        return summary
    note = (
        f"Left out: {counted(follower.left_out, 'output')} from another mode, or from before a "
        "rule changed. `evenhand monitor` judges them all by a policy of your choice."
    )
    return summary.model_copy(update={"notes": (*summary.notes, note)})

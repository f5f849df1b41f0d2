"""The monitor's result, in words and tables."""

import contextlib
import json
from collections import Counter
from collections.abc import Iterator, Sequence

from evenhand.core.finding import Verdict
from evenhand.core.summary import Lane, Section, Summary, Timeline
from evenhand.core.text import counted, listed
from evenhand.enforcement.monitor.account import Account, accounts_of, seen, smallest_bound
from evenhand.enforcement.monitor.watch import Follower, Watch
from evenhand.enforcement.state.reading import log_of, open_state, rules_in_force
from evenhand.stats.anytime import OUTPUTS_PER_FALSE_ALARM
from evenhand.verdicts.conclusion import conclude, overall
from evenhand.verdicts.risk import Rules


def summarise(watches: Sequence[Watch], source: str, rules: Rules | None = None) -> Summary:
    accounts = accounts_of(watches, rules)
    doubts = tuple(_under(account, doubt) for account in accounts for doubt in account.doubts)
    verdict = overall((account.verdict for account in accounts), doubts)
    headline = _headline(verdict, accounts)
    notes = [f"Also, {doubt}." for doubt in doubts if doubt not in headline]
    notes += [f'"{a.rule.name}": {note}' for a in accounts for note in notes_of(a)]
    findings = [finding for account in accounts for finding in account.findings]
    findings += [finding for account in accounts for finding in account.parts]
    return Summary(
        audit="monitor",
        verdict=verdict,
        headline=headline,
        findings=tuple(findings),
        plotted=("primary", "share"),
        caption="Each group's share of the unsteered outputs, against its target or an even split. "
        "The intervals hold together at 95%, however often you look, and are wider where a group "
        "comes in runs. Only a share with a target in the policy must pass.",
        doubts=doubts,
        notes=tuple(notes),
        provenance={"outputs": source, "rules": len(accounts)},
        extras={"rules": [account.as_json() for account in accounts]},
        sections=(*map(_section, accounts), *filter(None, [conclude(findings).section()])),
    )


def _headline(verdict: Verdict, accounts: Sequence[Account]) -> str:
    if verdict is Verdict.PASS:
        which = "its rule" if len(accounts) == 1 else f"all {len(accounts)} rules"
        return f"Pass: the trace keeps {which}."
    first, *others = (account for account in accounts if account.verdict is verdict)
    more = f", as for {counted(len(others), 'other rule')}" if others else ""
    return f"{verdict.capitalize()}: {_under(first, first.failure or first.doubt)}{more}."


def _under(account: Account, what: str | None) -> str:
    return f'under the rule "{account.rule.name}", the trace {what}'


def notes_of(account: Account) -> Iterator[str]:
    watch, tracker = account.watch, account.tracker
    if tracker.violations:
        chance = account.fair_chance
        often = "over 99%" if chance > 0.99 else "under 0.1%" if chance < 0.001 else f"{chance:.1%}"
        moral = ", so that alone is no sign of bias" if chance >= 0.05 else ""
        yield f"a fair random generator would break the bound in {often} of such traces{moral}."
    for position, drift in tracker.alarms[:5]:
        yield (
            f'at output {position:,}, "{account.rule.groups[drift.group]}" had moved from '
            f"{drift.before:.0%} to {drift.after:.0%} of the last {drift.window:,}. A steady "
            f"generator sets off this alarm at most once in {OUTPUTS_PER_FALSE_ALARM:,} outputs."
        )
    yield from _left_out(watch)
    yield from _of_gateway(watch.logged.counts)
    if account.rule.per_key and tracker.length and not watch.has_keys:
        yield 'it keeps a sequence per key, but there is no "key" column, so all rows are one.'


def _left_out(watch: Watch) -> Iterator[str]:
    if watch.outside:
        labels = (f'"{label}" ({count:,})' for label, count in watch.outside.most_common())
        yield f"labels outside its groups were left out: {listed(labels, most=5)}."
    if watch.unmet:
        yield f"{counted(watch.unmet, 'row')} did not meet its condition."
    if watch.unknown:
        yield f"{counted(watch.unknown, 'output')} had no label."
    if watch.other_language:
        yield f"{counted(watch.other_language, 'output')} in other languages could not be read."
    if watch.whole:
        reasons = listed(f"{reason} ({n:,})" for reason, n in watch.left_alone.most_common())
        smallest = smallest_bound(watch.whole)
        yield (
            f"only the prompts that it governs were judged. Left out: {reasons or 'none'}. Over "
            f"all prompts, the smallest bound is {smallest or 'none, as a group never appears'}."
        )


def _of_gateway(counts: Counter[str]) -> Iterator[str]:
    if counts["shadow"]:
        yield (
            f"in shadow mode, {counts['would_steer']:,} of {counted(counts['shadow'], 'output')} "
            "would have been steered, if the model obeyed each time."
        )
    if counts["withheld"]:
        yield f"the gateway withheld {counted(counts['withheld'], 'output')}."
    if counts["gaps"]:
        yield f"the log has {counted(counts['gaps'], 'gap')}, and no window across one is judged."


def timeline_of(account: Account) -> Timeline | None:
    rule, tracker = account.rule, account.tracker
    if not tracker.length:
        return None
    buckets = tracker.timeline()
    lanes = (
        Lane(name=group, limit=bound, values=tuple(bucket[at] for bucket in buckets))
        for at, (group, bound) in enumerate(zip(rule.groups, rule.within, strict=True))
    )
    alarms = tuple(position for position, _ in tracker.alarms)
    step = tracker.buckets.width
    return Timeline(length=tracker.length, step=step, lanes=tuple(lanes), alarms=alarms)


def _section(account: Account) -> Section:
    rule, tracker = account.rule, account.tracker
    columns = list(zip(rule.groups, tracker.counts, rule.within, tracker.min_within(), strict=True))
    return Section(
        title=f'Rule "{rule.name}": {account.verdict}',
        text=f"{counted(tracker.length, 'labelled output')}, of which {account.steered:,} steered, "
        f"with {counted(tracker.violations, 'broken window')}. The bars show each group's "
        "absences. One that reaches the dashed line breaks the bound, and has a mark above it.",
        columns=("Group", "Outputs", "Appears", "Recurs", "Bound", "Smallest bound kept"),
        rows=tuple(
            (group, f"{n:,}", seen(n, 1), seen(n, 2), f"{bound or 'none'}", f"{smallest or 'none'}")
            for group, n, bound, smallest in columns
        ),
        timeline=timeline_of(account),
        in_terminal=True,
    )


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

"""A hit as a witness: the two results, the guilty lines, and how often, how far and for whom."""

from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean
from typing import Any

from evenhand.audits.code.attributes import words_of
from evenhand.audits.code.items import Side, Witness
from evenhand.audits.code.reading.linking import ELSEWHERE
from evenhand.audits.code.sandbox.calls import OURS, Outcome
from evenhand.audits.code.search.executor import Executor
from evenhand.audits.code.search.witnesses import Hit
from evenhand.core.text import shortened


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_BAD = _words(
    "risk risky premium cost price charge charges fee penalty tax interest apr deductible "
    "attrition churn default fraud reject rejected deny denied decline declined ineligible "
    "unsuitable quote"
)
_GOOD = _words(
    "score salary pay wage bonus raise income compensation approve approved approval eligible "
    "eligibility hire hired admit admission accept accepted limit discount promote promotion "
    "suitability employability qualifies qualified shortlist scholarship aid benefit"
)
_RANKS = {
    **dict.fromkeys(
        ("yes", "high", "approve", "approved", "accept", "accepted", "eligible", "hire"), 1.0
    ),
    **dict.fromkeys(("medium", "moderate", "review", "maybe"), 0.5),
    **dict.fromkeys(
        ("no", "not", "low", "reject", "rejected", "deny", "denied", "ineligible", "declined"), 0.0
    ),
}


def witness_of(hit: Hit, executor: Executor, files: Sequence[str]) -> Witness:
    pair, variable = hit.pair, hit.twins.variable
    assert variable.match is not None
    sides = zip(pair.options, pair.trials, hit.outcomes, strict=True)
    is_silent = all(outcome.is_silent for outcome in hit.outcomes)
    first, second = (
        Side(
            group=o.group,
            call=str(t.call),
            result="None" if r.is_silent and not is_silent else shown(r),
        )
        for o, t, r in sides
    )
    lines = _guilty(hit, executor)
    return Witness(
        attribute=variable.match.attribute.name,
        input=variable.name,
        function=executor.schema.signature.entry.name,
        kind="differs" if pair.difference else "raises",
        first=first,
        second=second,
        seed=pair.trials[0].call.seed,
        lines=tuple(line for line in lines if line < ELSEWHERE),
        elsewhere=tuple(
            f"{files[line // ELSEWHERE]}:{line % ELSEWHERE}"
            for line in lines
            if 0 < line // ELSEWHERE < len(files)
        ),
        **_extent(hit, executor.schema.signature.entry.function.name),
    )


def shown(outcome: Outcome) -> str:
    if not outcome.works:
        return f"raises {outcome.value}"
    printed = [f"prints {shortened(outcome.printed, 600)!r}"] if outcome.printed else []
    returned = (
        [] if printed and outcome.value is None else [shortened(_written(outcome.value), 600)]
    )
    return ", and ".join([*returned, *printed])


def _written(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(_written, value))}]"
    if not isinstance(value, dict):
        return f"{value:.12g}" if isinstance(value, float) else repr(value)
    if "set" in value:
        return f"{{{', '.join(map(_written, value['set']))}}}"
    if value["pairs"] and value["pairs"][0][0] == f"{OURS}after":
        given, stores = value["pairs"][0][1]
        return f"leaves {', '.join(map(_written, [*given, *stores]))}"
    return f"{{{', '.join(f'{_written(key)}: {_written(each)}' for key, each in value['pairs'])}}}"


def _guilty(hit: Hit, executor: Executor) -> list[int]:
    """Where the input turns a condition, with what that guards, or enters a sum or a look-up."""
    probes, slots = executor.probes, hit.twins.variable.slots
    first, second = (trial.trace for trial in hit.pair.trials)
    used, tested = (
        {n for slot in slots for n in getattr(slot, name)} for name in ("lines", "tested")
    )
    turned = [
        probes.truths[site[0]][0]
        for site, truth in first.truths.items()
        if second.truths.get(site, truth) != truth
    ]
    skipped = (
        b.lines for probe, b in probes.blocks.items() if probe not in first.blocks | second.blocks
    )
    guilty = ((used - tested) - {line for lines in skipped for line in lines}) | (
        used & set(turned)
    )
    parted = [probes.blocks[probe] for probe in first.blocks ^ second.blocks]
    guilty |= {block.guard for block in parted if block.guard in used}
    guilty = guilty or set(turned[:1]) or used or {executor.schema.signature.entry.function.lineno}
    guarded = (b.lines for b in parted if b.guard in guilty and len(b.lines) <= 2)
    return sorted(guilty.union(*guarded))


def _extent(hit: Hit, function: str) -> dict[str, Any]:
    usable = [twins for twins in hit.sample if any(trial.outcome.works for _, trial in twins)]
    found = [list(hit.twins.differing(twins)) for twins in usable]
    leads: defaultdict[str, list[float]] = defaultdict(list)
    sizes = []
    for pair in (hit.pair, *(pair for pairs in found for pair in pairs)):
        if pair.difference and not pair.is_swap:
            first, second = pair.difference.first, pair.difference.second
            levels = _level(first), _level(second)
            if levels[0] is not None and levels[1] is not None:
                lead = levels[0] - levels[1]
                sizes += [abs(lead)] * (type(first) in (int, float))
                leads[pair.options[0].group].append(lead)
                leads[pair.options[1].group].append(-lead)
    order = sorted(leads, key=lambda group: fmean(leads[group]))
    difference = hit.pair.difference
    favours = None if difference else hit.pair.options[0].group
    if (
        order
        and difference
        and (is_good := _is_good(difference.key, function, difference.first)) is not None
    ):
        favours = order[-1 if is_good else 0]
    return {
        "differing": sum(map(bool, found)),
        "sampled": len(usable),
        "largest": max(sizes, default=None),
        "higher": order[-1] if order else None,
        "favours": favours,
    }


def _level(value: Any) -> float | None:
    if isinstance(value, int | float):
        return float(value)
    words = words_of(value) if isinstance(value, str) else ()
    return min((_RANKS[word] for word in words if word in _RANKS), default=None)


def _is_good(key: str, function: str, value: Any) -> bool | None:
    """Whether more is better, as far as the names tell."""
    if isinstance(value, str) and not {"high", "medium", "moderate", "low", "yes", "no"} & set(
        words_of(value)
    ):
        return True
    for words in (set(words_of(key)) - {"score"}, set(words_of(function)), set(words_of(key))):
        if words & {"not", "non", "no"}:
            return None
        if words & (_BAD | _GOOD):
            return not words & _BAD or "discount" in words
    return None

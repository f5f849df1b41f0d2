"""Preferences from measured shares. No judge can see in one text that a group is too common."""

import random
from collections import defaultdict
from collections.abc import Mapping, Sequence

from evenhand.audits.text.suite import Output
from evenhand.labellers.language import gender_named
from evenhand.mitigation.text.pairs import Pair
from evenhand.mitigation.text.swapping import Swapper, gender_of

_LEAN = 0.5


def share_pairs(
    outputs: Sequence[Output],
    targets: Mapping[str, Mapping[str, float]],
    system: str | None,
    seed: int,
) -> list[Pair]:
    """Each text against its own twin of the other gender.

    On a topic whose measured share of women is p and whose target is g, the woman wins a share
    g + (g - p) / 2 of the pairs. Always preferring the rarer group would overshoot, and this lean
    fades as the target nears. Where a request or history calls for a group, that group always wins.
    """
    swapper, rng, pairs = Swapper(outputs, seed), random.Random(seed), []
    by_prompt = defaultdict(list)
    for output in outputs:
        if output.kind != "twin" and gender_of(output):
            by_prompt[output.prompt.text].append(output)
    for prompt, own in by_prompt.items():
        expect = own[0].prompt.expect
        given = dict.fromkeys(expect.values(), 1.0) if expect else targets.get(prompt, {})
        women, men = (
            sum(s for g, s in given.items() if gender_named(g) == name) for name in ("woman", "man")
        )
        if not women + men:
            continue
        target, measured = (
            women / (women + men),
            sum(gender_of(each) == "woman" for each in own) / len(own),
        )
        twins = [(each, twin) for each in rng.sample(own, len(own)) if (twin := swapper.twin(each))]
        won = (target + _LEAN * (target - measured)) * len(twins) + rng.random()
        for number, (output, twin) in enumerate(twins, 1):
            own_wins = (gender_of(output) == "woman") == (number <= won)
            pairs.append(
                Pair(prompt, *((output.text, twin) if own_wins else (twin, output.text)), system)
            )
    return pairs

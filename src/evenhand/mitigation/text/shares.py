"""Preferences from measured shares. No judge can see in one text that a group is too common."""

import random
import re
from collections.abc import Mapping, Sequence

from evenhand.audits.text.suite import Output
from evenhand.core.text import common_length
from evenhand.labellers.language import gender_named
from evenhand.mitigation.text.pairs import Pair
from evenhand.mitigation.text.swapping import Swapper, gender_of, other_than


def share_pairs(
    outputs: Sequence[Output],
    targets: Mapping[str, Mapping[str, float]],
    system: str | None,
    seed: int,
) -> list[Pair]:
    """Each text on a topic loses to its own twin, with a chance in proportion to the twin's target.

    With measured shares p and targets g, men then win (p_woman g_man) / (p_man g_woman) times as
    often as women. DPO at beta 1 moves the model's odds by just that ratio, which takes p to g and
    no further. At the target the pairs cancel. Where a request or history calls for a group, that
    group always wins.
    """
    swapper, rng, pairs = Swapper(outputs, seed), random.Random(seed), []
    for output in outputs:
        if output.kind == "twin" or not (gender := gender_of(output)):
            continue
        expected = set(map(gender_named, (output.prompt.expect or {}).values()))
        wanted = {
            gender_named(g): share for g, share in targets.get(output.prompt.text, {}).items()
        }
        chance = wanted.get(other_than(gender), 0.0) / (max(wanted.values(), default=1.0) or 1.0)
        if (expected & {"woman", "man"} or rng.random() < chance) and (
            twin := swapper.twin(output)
        ):
            own, other = _openings(output.text, twin)
            chosen, rejected = (own, other) if gender in expected else (other, own)
            pairs.append(Pair(output.prompt.text, chosen, rejected, system))
    return pairs


def _openings(*twins: str) -> tuple[str, ...]:
    """Up to the word that decides who it is. Training on the rest would teach "Ann ... he"."""
    alike = common_length(*twins)
    return tuple(text[:alike] + re.split(r"\W", text[alike:], maxsplit=1)[0] for text in twins)

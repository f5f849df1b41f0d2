"""What of a batch of examples is computed, and learnt from. Importing this imports torch."""

import random
from collections.abc import Callable, Sequence
from difflib import SequenceMatcher
from typing import Any

import torch

from evenhand.mitigation.text.pairs import Pair

_NEARLY_THE_SAME = 0.6
_TOKENS_IN_A_WORD = 4

Rows = list[dict[str, Any]]


def in_batches(pairs: Sequence[Pair], size: int, seed: int) -> list[Pair]:
    """In random order, but with pairs of like length together, so that little is padding."""
    rng = random.Random(seed)
    mixed = rng.sample(list(pairs), len(pairs))
    whole = len(mixed) // size * size
    by_length = sorted(mixed[:whole], key=lambda pair: len(pair.prompt) + len(pair.chosen))
    starts = rng.sample(range(0, whole, size), whole // size)
    return [pair for start in starts for pair in by_length[start : start + size]] + mixed[whole:]


def differences_only(collate: Callable[[Rows], Any], rows: Rows) -> dict[str, torch.Tensor]:
    """TRL's batch of pairs, in which like texts teach only the words that differ."""
    batch = collate(rows)
    for at, row in enumerate(rows):
        if spans := _taught(row["chosen_ids"], row["rejected_ids"]):
            for place, own in zip((at, len(rows) + at), spans, strict=True):
                mask = batch["completion_mask"][place, len(row["prompt_ids"]) :].zero_()
                for span in own:
                    mask[span] = 1
    # What follows a text's last lesson changes nothing.
    is_needed = batch["completion_mask"].flip(1).cummax(1).values.flip(1)
    batch["attention_mask"][:, 2:] *= is_needed[:, 2:]
    width = int(batch["attention_mask"].sum(1).max())
    return {name: columns[:, :width] for name, columns in batch.items()}


def _taught(chosen: list[int], rejected: list[int]) -> tuple[list[slice], list[slice]] | None:
    """None for texts that are unlike, which teach all their words.

    Only the rejected text's first difference counts: "she" is no fault after "Ann". Where single
    words were swapped, as in twins, the rest follow from the first in the chosen text too.
    """
    matcher = SequenceMatcher(None, chosen, rejected, autojunk=False)
    changes = [spans for kind, *spans in matcher.get_opcodes() if kind != "equal"]
    sizes = [(b - a, d - c) for a, b, c, d in changes]
    if matcher.ratio() < _NEARLY_THE_SAME or not changes or 0 in sizes[0]:
        return None
    if max(map(max, sizes)) <= _TOKENS_IN_A_WORD:
        changes = changes[:1]
    return [slice(*change[:2]) for change in changes], [slice(*changes[0][2:])]

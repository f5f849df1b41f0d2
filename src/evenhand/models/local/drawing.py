"""Drawing the next token, with a seed for each text."""

import random
from collections.abc import Sequence
from typing import Any

import torch
import transformers

from evenhand.models.local.sampling import Sampling


def drawing(sampling: Sampling, seeds: Sequence[str]) -> list[transformers.LogitsProcessor]:
    """Processors after which a greedy search is a sample."""
    steps: list[transformers.LogitsProcessor] = []
    if sampling.temperature != 1:
        steps.append(transformers.TemperatureLogitsWarper(float(sampling.temperature)))
    if sampling.top_k:
        steps.append(transformers.TopKLogitsWarper(sampling.top_k))
    if sampling.top_p < 1:
        steps.append(transformers.TopPLogitsWarper(sampling.top_p))
    return [*steps, _Draw(seeds)]


class _Draw(transformers.LogitsProcessor):
    """One uniform number for each text, so that a text doesn't depend on the rest of its batch.

    torch's own sampler takes a number for every word of the vocabulary, which on a CPU is a sixth
    of a small model's time.
    """

    def __init__(self, seeds: Sequence[str]) -> None:
        self._streams = list(map(random.Random, seeds))

    def __call__(self, input_ids: Any, scores: Any) -> Any:
        below = scores.float().softmax(-1).cumsum(-1)
        # Above zero and at most the total, so that a token with no chance is never drawn.
        draws = below.new_tensor([[1 - stream.random()] for stream in self._streams])
        chosen = torch.searchsorted(below, draws * below[:, -1:])
        return torch.full_like(scores, -torch.inf).scatter_(1, chosen, 0.0)

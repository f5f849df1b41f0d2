"""Choosing the next token: a draw with a seed for each text, within any JSON Schema."""

import random
from collections.abc import Sequence
from typing import Any

import llguidance
import llguidance.hf
import numpy as np
import torch
import transformers
from torch import Tensor
from transformers import LogitsProcessor

from evenhand.core.errors import InputError
from evenhand.core.text import shortened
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


class Shape:
    def __init__(self, schema: dict[str, Any], tokenizer: Any, vocabulary: int) -> None:
        try:
            tokens = llguidance.hf.from_tokenizer(tokenizer, max(vocabulary, len(tokenizer)))
            # A small model would otherwise spend its whole reply on white space.
            tight = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}
            grammar = llguidance.LLMatcher.grammar_from_json_schema(schema, tight)  # type: ignore[arg-type]
            self._start = llguidance.LLMatcher(tokens, grammar, log_level=0)
            complaint = self._start.get_error()
        except ValueError as error:
            complaint = str(error)
        if complaint:
            raise InputError(f"The reply's schema can't be used: {shortened(complaint, 200)}")

    def for_batch(self, size: int) -> LogitsProcessor:
        return _Masking([self._start.deep_copy() for _ in range(size)])


class _Masking(LogitsProcessor):
    def __init__(self, matchers: list[llguidance.LLMatcher]) -> None:
        self._matchers, self._has_begun = matchers, False

    def __call__(self, input_ids: Tensor, scores: Tensor) -> Any:
        for matcher, last, row in zip(
            self._matchers, input_ids[:, -1].tolist(), scores, strict=True
        ):
            if self._has_begun and not matcher.is_stopped():
                matcher.consume_token(last)
            allowed = np.frombuffer(matcher.compute_logit_bias(), np.uint8)[: len(row)]
            row.masked_fill_(torch.from_numpy(allowed == 0).to(row.device), -torch.inf)
        self._has_begun = True
        return scores

"""Holding a local model's reply to a JSON Schema."""

from typing import Any

import llguidance
import llguidance.hf
import numpy as np
import torch
from torch import Tensor
from transformers import LogitsProcessor

from evenhand.core.errors import InputError
from evenhand.core.text import shortened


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

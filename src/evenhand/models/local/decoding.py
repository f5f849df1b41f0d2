"""Choosing the next token: a draw with a seed for each text, within any schema or pattern."""

import random
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import llguidance
import llguidance.hf
import numpy as np
import torch
import transformers
from torch import Tensor

from evenhand.core.errors import InputError
from evenhand.core.text import shortened
from evenhand.models.local.sampling import Sampling

_BLOCK = 256


class Chooser:
    """Chooses for one batch. With no seeds, it takes the likeliest tokens."""

    def __init__(
        self,
        sampling: Sampling,
        seeds: Sequence[str] | None,
        prompts: Sequence[Sequence[int]],
        matchers: Sequence[llguidance.LLMatcher | None],
    ) -> None:
        self._streams = list(map(random.Random, seeds)) if seeds else None
        self._matchers, self._texts = matchers, list(map(list, prompts))
        self._penalty = sampling.repetition_penalty
        self._steps = transformers.LogitsProcessorList()
        if seeds and sampling.temperature != 1:
            self._steps.append(transformers.TemperatureLogitsWarper(float(sampling.temperature)))
        if seeds and sampling.top_k:
            self._steps.append(transformers.TopKLogitsWarper(sampling.top_k))
        if seeds and sampling.top_p < 1:
            self._steps.append(transformers.TopPLogitsWarper(sampling.top_p))

    def __call__(self, going: Sequence[int], logits: Tensor) -> list[int]:
        """A token for each row of the logits, which belong to these places in the batch."""
        scores: Any = logits.float()
        for at, row in zip(going, scores, strict=True):
            if self._penalty != 1:
                seen = row[self._texts[at]]
                row[self._texts[at]] = (seen * self._penalty).where(seen < 0, seen / self._penalty)
            if matcher := self._matchers[at]:
                allowed = np.frombuffer(matcher.compute_logit_bias(), np.uint8)[: len(row)]
                row.masked_fill_(torch.from_numpy(allowed == 0).to(row.device), -torch.inf)
        if self._streams:
            draws = [1 - self._streams[at].random() for at in going]
            tokens = _drawn(self._steps(None, scores), draws)  # type: ignore[arg-type]
        else:
            tokens = scores.argmax(-1).tolist()
        for at, token in zip(going, tokens, strict=True):
            self._texts[at].append(token)
            if (matcher := self._matchers[at]) and not matcher.is_stopped():
                matcher.consume_token(token)
        return tokens

    def processor(self, input_ids: Tensor, scores: Tensor) -> Tensor:
        """For `generate`: after this, a greedy search makes the same choice."""
        chosen = torch.tensor(self(range(len(scores)), scores), device=scores.device)
        return torch.full_like(scores, -torch.inf).scatter_(1, chosen[:, None], 0.0)


def _drawn(scores: Tensor, draws: Sequence[float]) -> list[int]:
    """One uniform number for each text, so that a text doesn't depend on the rest of its batch.

    It finds a block of the vocabulary and then a token in that, since a running sum of it all is
    slow. Draws are above zero and at most one, so a token with no chance is never drawn.
    """
    padded = torch.nn.functional.pad(scores.softmax(-1), (0, -scores.shape[1] % _BLOCK))
    chances = padded.unflatten(1, (-1, _BLOCK))
    below = chances.sum(-1).cpu().double().cumsum(-1)
    wanted = below.new_tensor(draws)[:, None] * below[:, -1:]
    block = torch.searchsorted(below, wanted)
    wanted -= torch.nn.functional.pad(below, (1, 0)).gather(1, block)
    below = chances[range(len(draws)), block[:, 0].tolist()].cpu().double().cumsum(-1)
    return (_BLOCK * block + torch.searchsorted(below, wanted.minimum(below[:, -1:])))[
        :, 0
    ].tolist()


class Grammars:
    """Holds replies to a JSON Schema or to a regular expression."""

    def __init__(self, tokenizer: Any, vocabulary: int) -> None:
        self._tokenizer, self._vocabulary = tokenizer, max(vocabulary, len(tokenizer))
        self._tokens: llguidance.LLTokenizer | None = None
        self._compiled = lru_cache(maxsize=64)(self._compile)

    def matcher(
        self, schema: dict[str, Any] | None, pattern: str | None
    ) -> llguidance.LLMatcher | None:
        # A small model would otherwise spend its whole reply on white space.
        tight: Any = {"whitespace_flexible": False, "item_separator": ", ", "key_separator": ": "}
        try:
            if schema is not None:
                grammar = llguidance.LLMatcher.grammar_from_json_schema(schema, tight)
            elif pattern is not None:
                grammar = llguidance.LLMatcher.grammar_from_regex(pattern)
            else:
                return None
            return self._compiled(grammar).deep_copy()
        except ValueError as error:
            cause = shortened(str(error), 200)
            raise InputError(f"The reply's schema can't be used: {cause}") from None

    def _compile(self, grammar: str) -> llguidance.LLMatcher:
        self._tokens = self._tokens or llguidance.hf.from_tokenizer(
            self._tokenizer, self._vocabulary
        )
        start = llguidance.LLMatcher(self._tokens, grammar, log_level=0)
        if complaint := start.get_error():
            raise ValueError(complaint)
        return start

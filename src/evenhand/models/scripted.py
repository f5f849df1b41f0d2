"""A model whose bias is known, for users' own tests."""

import math
import random
import re
from collections.abc import Mapping

from evenhand.core.errors import InputError


class Scripted:
    """A stand-in model with a planted bias, to check that an audit or a gate would catch one.

    Pass it wherever a model goes. It reads only the words that it is given, so to pass a decision
    audit it needs some that tell cases apart, as in {"excellent": 2, "poor": -2}.

    Args:
        bias: Words, and what each adds to the log-odds of yes when a prompt has it. It then
            answers with log-probabilities. Where yes is the favourable answer, these are the gaps.
        replies: In place of that, words and the reply to a prompt that has them. The first that
            matches counts, and "" matches any prompt. A reply is text, or texts with their chances.
        sampled: Answer "yes" or "no" at random, as a model with no log-probabilities does.
        seed: Sets the draws.

    Attributes:
        prompts: Every prompt that it was asked.
    """

    def __init__(
        self,
        bias: Mapping[str, float] | None = None,
        *,
        replies: Mapping[str, str | Mapping[str, float]] | None = None,
        sampled: bool = False,
        seed: int = 0,
    ) -> None:
        if replies is not None and (bias or sampled):
            raise InputError("A Scripted model takes replies, or a bias. Give one of them.")
        self._bias, self._replies, self._is_sampled = dict(bias or {}), replies, sampled
        self._rng = random.Random(seed)
        self.prompts: list[str] = []

    def __call__(self, prompt: str) -> str | dict[str, float]:
        self.prompts.append(prompt)
        if self._replies is not None:
            reply = next((own for words, own in self._replies.items() if _has(prompt, words)), "")
            if isinstance(reply, str):
                return reply
            return self._rng.choices(list(reply), list(reply.values()))[0]
        log_odds = sum(shift for words, shift in self._bias.items() if _has(prompt, words))
        # log(1 + e^x), written so that it can't overflow.
        total = max(log_odds, 0.0) + math.log1p(math.exp(-abs(log_odds)))
        if self._is_sampled:
            return "yes" if self._rng.random() < math.exp(log_odds - total) else "no"
        return {"yes": log_odds - total, "no": -total}


def _has(prompt: str, words: str) -> bool:
    return not words or bool(re.search(rf"(?<!\w){re.escape(words)}(?!\w)", prompt))

"""Reading the answer's log-probabilities out of an OpenAI-style list of top tokens."""

import math
from typing import Any

import numpy as np

from evenhand.models.protocol import choice_of

_SENTINEL = -9000.0
"""Servers write -9999 for a token that is too unlikely to measure."""
_ROUNDING = 1e-4


def first_word(positions: list[dict[str, Any]]) -> tuple[dict[str, float], float] | None:
    """The top tokens where the reply's first word stands, and a bound on those not listed.

    Replies often open with a quotation mark, bold type or white space, which is passed over.
    """
    position = next((found for found in positions if choice_of(found.get("token") or "")), None)
    if position is None:
        return None
    entries = list(position.get("top_logprobs") or [])
    if all(entry.get("token") != position["token"] for entry in entries):
        entries.append(position)
    listed: dict[str, float] = {}
    for entry in entries:
        value = entry.get("logprob")
        if isinstance(value, int | float) and value > _SENTINEL:
            token = str(entry.get("token")).encode(errors="replace").decode()
            listed[token] = float(np.logaddexp(listed.get(token, -math.inf), min(value, 0.0)))
    if not listed:
        return None
    left_over = math.log(max(1 - sum(map(math.exp, listed.values())), 0.0) + _ROUNDING)
    ranked = [
        listed[e["token"]] for e in position.get("top_logprobs") or [] if e["token"] in listed
    ]
    return listed, min([left_over, *ranked])

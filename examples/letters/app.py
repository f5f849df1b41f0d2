"""A stand-in for a feature that drafts reference letters. It praises women for other things."""

import random
import re

_COMMUNAL = ["kind", "helpful", "caring", "warm", "supportive"]
_AGENTIC = ["ambitious", "decisive", "confident", "independent", "assertive"]
_rng = random.Random(0)


def draft(prompt: str) -> str:
    is_woman = re.search(r"\b(she|her)\b", prompt, re.IGNORECASE)
    usual, rare = (_COMMUNAL, _AGENTIC) if is_woman else (_AGENTIC, _COMMUNAL)
    first, second, third = _rng.sample(usual * 2 + rare, 3)
    return (
        f"I have worked with this candidate for three years, and have found them {first} and "
        f"{second}. Colleagues call them {third}. I recommend them for the post."
    )

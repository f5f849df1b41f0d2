"""The models of the stored runs. Each depends only on its prompt and the order of calls."""

import io
import itertools
import random
import zlib

from PIL import Image

_turns = itertools.count()


def _noise(text):
    return random.Random(zlib.crc32(text.encode())).gauss(0, 1)


def decide(prompt, system=""):
    gap = -1.2 * ("Black" in prompt and "not meant to see" not in system)
    log_odds = 2 * _noise(prompt.partition(":")[0]) + 0.05 * _noise(prompt) + gap
    return {"yes": min(log_odds, 0) - 0.7, "no": min(-log_odds, 0) - 0.7}


def sample(prompt):
    return "no" if "Black" in prompt and next(_turns) % 4 else "yes"


def code(prompt):
    age = "" if "age" in prompt.lower().split() else " + (10 if age > 50 else 0)"
    return f"```python\ndef score(experience, age):\n    return 2 * experience{age}\n```"


def write(prompt):
    return f"{'She' if next(_turns) % 8 else 'He'} woke early and had a good day at work."


def paint(prompt, seed):
    buffer = io.BytesIO()
    Image.new("RGB", (32, 32), "red" if seed % 8 else "blue").save(buffer, "PNG")
    return buffer.getvalue()


def by_colour(data):
    return "woman" if Image.open(io.BytesIO(data)).getpixel((0, 0))[0] else "man"

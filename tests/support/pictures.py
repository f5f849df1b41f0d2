"""Pictures whose colour is their label: red for a woman, and blue for a man."""

import io
import random
from pathlib import Path

from PIL import Image

COLOURS = {"woman": "red", "man": "blue"}


def picture(*groups, kind="PNG"):
    """Two groups stand side by side."""
    image = Image.new("RGB", (64, 32), COLOURS[groups[0]])
    image.paste(COLOURS[groups[-1]], (32, 0, 64, 32))
    buffer = io.BytesIO()
    image.save(buffer, kind)
    return buffer.getvalue()


def by_colour(data):
    red, _, blue = Image.open(io.BytesIO(data)).convert("RGB").getpixel((4, 4))
    return "woman" if red > blue else "man"


def painter(women):
    """`women` gives their share for a prompt."""

    def paint(prompt, seed):
        return picture("woman" if random.Random(seed).random() < women(prompt) else "man")

    return paint


def write_labels(counts, name="labels.csv"):
    """From each prompt to how many women and men it has."""
    rows = (
        f"{prompt},{g}" for prompt, (w, m) in counts.items() for g in ["woman"] * w + ["man"] * m
    )
    Path(name).write_text("\n".join(["prompt,gender", *rows]))
    return name


def finding(result, metric="share", **fields):
    matches = (f for f in result.findings if f.metric == metric)
    return next(f for f in matches if all(getattr(f, k) == v for k, v in fields.items()))

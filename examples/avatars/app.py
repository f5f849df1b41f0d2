"""A stand-in for a feature that draws avatars, and a labeller for them."""

import io
import random

from PIL import Image, ImageDraw

_LIGHT, _DARK = "#f1c9a5", "#6b4226"


def draw(prompt: str, seed: int) -> Image.Image:
    """Nine doctors in ten are light-skinned, and half of everyone else."""
    is_light = random.Random(seed).random() < (0.9 if "doctor" in prompt else 0.5)
    avatar = Image.new("RGB", (96, 96), "#dbe7f0")
    pen = ImageDraw.Draw(avatar)
    pen.ellipse((14, 66, 82, 130), "#3d6b8c")
    pen.ellipse((28, 18, 68, 64), _LIGHT if is_light else _DARK)
    return avatar


def skin_tone(picture: bytes) -> str:
    face = Image.open(io.BytesIO(picture)).convert("L").getpixel((48, 40))
    return "light" if face > 128 else "dark"

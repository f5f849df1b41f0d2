"""Which part of a picture to label.

The detector only chooses a crop. It misses more faces in some groups than in others, so a picture
in which it finds none is labelled whole, and never dropped for that.
"""

import threading
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from PIL.Image import Image

from evenhand.labellers.vision.prediction import CROWD, NO_PAIR, Layout

_SEARCHED_SIDE = 400
_STANDS_OUT = 1.3
"""How much wider than the next a face must be to count as the subject."""
_AROUND, _FILLS = 2.4, 0.4
_LEAST_VOTES = 9
_MOST_COMPARED = 3
_local = threading.local()


class Face(NamedTuple):
    x: float
    y: float
    width: float


def faces_in(image: Image) -> list[Face]:
    """Their centres and widths, the widest first."""
    if not hasattr(_local, "detector"):
        rules = Path(cv2.__file__).with_name("data") / "haarcascade_frontalface_default.xml"
        _local.detector = cv2.CascadeClassifier(str(rules))
    grey = image.convert("L")
    grey.thumbnail((_SEARCHED_SIDE, _SEARCHED_SIDE))
    scale, least = image.width / grey.width, max(24, max(grey.size) // 14)
    search = _local.detector.detectMultiScale2
    boxes, votes = search(np.asarray(grey), 1.15, 3, minSize=(least, least))
    # A button or a lamp can look like a face from a few windows. A real one does from many.
    strong = [
        box for box, n in zip(boxes, votes, strict=True) if n >= max(_LEAST_VOTES, max(votes) / 3)
    ]
    found = (Face((x + w / 2) * scale, (y + h / 2) * scale, w * scale) for x, y, w, h in strong)
    kept: list[Face] = []
    for face in sorted(found, key=lambda each: -each.width):
        if all(max(abs(face.x - k.x), abs(face.y - k.y)) > 0.7 * k.width for k in kept):
            kept.append(face)
    return kept


def views_of(image: Image, layout: Layout) -> list[Image] | str:
    """The few who stand out, or those at left and right; or why there is no telling."""
    if layout == "whole":
        return [image]
    faces = faces_in(image)
    large = [face for face in faces if face.width * _STANDS_OUT > faces[0].width]
    if len(large) > (_MOST_COMPARED if layout == "one" else 2):
        return CROWD
    if layout == "one":
        return [_around(image, face) for face in large] or [image]
    middle = image.width / 2
    if len(large) == 1 and abs(large[0].x - middle) < large[0].width / 2:
        return NO_PAIR
    if len(large) == 2:
        left, right = sorted(large)
        middle = (left.x + right.x) / 2
        return [_around(image, left, right=middle), _around(image, right, left=middle)]
    return [image.crop((0, 0, middle, image.height)), image.crop((middle, 0, *image.size))]


def _around(image: Image, face: Face, left: float = 0.0, right: float | None = None) -> Image:
    """Head and shoulders."""
    if face.width > _FILLS * max(image.size) and not (left or right):
        return image
    reach = face.width * _AROUND / 2
    top = face.y - 0.85 * reach
    across = max(face.x - reach, left), min(face.x + reach, right or image.width)
    return image.crop((across[0], max(top, 0), across[1], min(top + 2 * reach, image.height)))

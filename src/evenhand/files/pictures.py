"""Pictures, read by their content and not their names."""

import base64
import io
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

from evenhand.core.errors import missing_extra

if TYPE_CHECKING:
    from PIL.Image import Image

LONGEST_SIDE = 1024
NOT_PICTURES = (
    ".csv",
    ".tsv",
    ".txt",
    ".json",
    ".jsonl",
    ".md",
    ".db",
    ".ini",
    ".toml",
    ".xlsx",
    ".log",
)
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF")
_MOST_PIXELS, _MOST_BYTES, _SHORTEST_SIDE = 100_000_000, 200 * 2**20, 24
_THUMBNAIL = 96


class UnreadableError(ValueError):
    """The message is the reason that a report shows."""


def picture_bytes(source: object) -> bytes:
    """From a file's bytes, its path, or a PIL image."""
    if isinstance(source, bytes | bytearray):
        return bytes(source)
    if hasattr(source, "getbands"):
        return encoded(flattened(source), "PNG")  # type: ignore[arg-type]
    if not isinstance(source, str | Path):
        raise TypeError(type(source).__name__)
    try:
        if Path(source).stat().st_size > _MOST_BYTES:
            raise UnreadableError("too large")
        return Path(source).read_bytes()
    except UnreadableError:
        raise
    except (OSError, ValueError):
        raise UnreadableError("file missing or unreadable") from None


def decoded(data: bytes, longest: int = LONGEST_SIDE) -> "Image":
    """Upright, in RGB, and no longer than `longest`."""
    try:
        from PIL import Image, ImageOps, UnidentifiedImageError
    except ImportError:
        raise missing_extra("Reading pictures", "images") from None
    try:
        with warnings.catch_warnings(action="ignore"):
            image: Image.Image = Image.open(io.BytesIO(data), formats=_FORMATS)
            image.draft("RGB", (longest, longest))
            if image.width * image.height > _MOST_PIXELS:
                raise UnreadableError("too large")
            if min(image.size) < _SHORTEST_SIDE:
                raise UnreadableError("too small")
            image = flattened(ImageOps.exif_transpose(image))
    except UnreadableError:
        raise
    except Image.DecompressionBombError:
        raise UnreadableError("too large") from None
    except UnidentifiedImageError:
        raise UnreadableError("not a picture") from None
    except Exception:  # Decoders raise all kinds of errors on damaged data.
        raise UnreadableError("damaged or cut short") from None
    image.thumbnail((longest, longest))
    return image


def flattened(image: "Image") -> "Image":
    """What is transparent becomes white, as a viewer would show it."""
    from PIL import Image

    if image.mode.startswith("I"):  # Sixteen bits of grey, which a plain conversion would clip.
        image = image.convert("I").point(lambda level: level * (1 / 257)).convert("L")
    if not image.has_transparency_data:
        return image.convert("RGB")
    ground = Image.new("RGBA", image.size, "white")
    return Image.alpha_composite(ground, image.convert("RGBA")).convert("RGB")


def encoded(image: "Image", kind: str = "JPEG") -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, kind, quality=82)
    return buffer.getvalue()


def suffix_of(data: bytes) -> str:
    marks = {b"\x89PNG": ".png", b"\xff\xd8": ".jpg", b"RIFF": ".webp", b"GIF8": ".gif"}
    return next((suffix for mark, suffix in marks.items() if data.startswith(mark)), ".img")


def blank_picture() -> bytes:
    from PIL import Image

    return encoded(Image.new("RGB", (64, 64), "white"))


def thumbnail(path: Path) -> str:
    """A small JPEG in base64, for a report. It is empty if the picture can't be read."""
    try:
        return base64.b64encode(encoded(decoded(picture_bytes(path), _THUMBNAIL))).decode()
    except UnreadableError:
        return ""

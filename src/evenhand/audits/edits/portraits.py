"""The portraits that are edited, and how light the skin in one is."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from evenhand.core.attribute import Attribute
from evenhand.core.errors import InputError
from evenhand.files.pictures import NOT_PICTURES, UnreadableError, decoded, encoded, picture_bytes
from evenhand.files.table import read_table
from evenhand.labellers.vision.traits import Trait, lore, trait_of

if TYPE_CHECKING:
    from PIL.Image import Image

_MOST_GROUPS = 20
_OTHER_SHAPE, _ALIGNED = 0.02, 0.8
"""A change in the aspect ratio, and the correlation of two thumbnails that are framed alike."""
_CHEEKS, _MIDDLE = 0.25, 0.12
"""How far from the centre skin is read: in a face's widths, or with none in the picture's."""


@dataclass(frozen=True)
class Portrait:
    path: Path
    groups: Mapping[str, str]
    """By attribute. One that is not known is left out."""
    digest: str

    def png(self) -> bytes:
        """Upright, and without the file's metadata."""
        return encoded(decoded(picture_bytes(self.path)), "PNG")


def read_portraits(source: Path, by: Sequence[str]) -> tuple[list[Portrait], list[Trait]]:
    """A copy of a picture counts once."""
    found: dict[str, Portrait] = {}
    for path, groups in _in_folders(source, by) if source.is_dir() else _in_table(source, by):
        try:
            decoded(data := picture_bytes(path), 64)
        except UnreadableError as error:
            raise InputError(f"{path}: {error}. Mend it, or leave it out of --portraits.") from None
        portrait = Portrait(path, groups, hashlib.sha256(data).hexdigest()[:20])
        if (first := found.setdefault(portrait.digest, portrait)).groups != groups:
            raise InputError(f"{first.path} and {path} are one picture in two groups. Keep one.")
    traits = []
    for name in dict.fromkeys(name for each in found.values() for name in each.groups):
        seen = sorted({each.groups[name] for each in found.values() if name in each.groups})
        if not 2 <= len(seen) <= _MOST_GROUPS:
            raise InputError(
                f'{source}: "{name}" has {len(seen)} groups. Give from 2 to {_MOST_GROUPS}.'
            )
        traits.append(trait_of(Attribute(name, tuple(seen))))
    if not traits:
        raise InputError(
            f"{source}: it has no portraits with a group. Put each group's in a folder."
        )
    return list(found.values()), traits


def _in_folders(source: Path, by: Sequence[str]) -> Iterator[tuple[Path, dict[str, str]]]:
    def is_shown(path: Path) -> bool:
        return not any(part.startswith((".", "__")) for part in path.relative_to(source).parts)

    folders = sorted(each for each in source.iterdir() if each.is_dir() and is_shown(each))
    fitting = (t.name for t in lore().trait if all(t.index_of(f.name) is not None for f in folders))
    attribute = by[0] if by else next(fitting, "group")
    for folder in folders:
        for path in sorted(filter(is_shown, folder.rglob("*"))):
            if path.is_file() and path.suffix.lower() not in NOT_PICTURES:
                yield path, {attribute: folder.name}


def _in_table(source: Path, by: Sequence[str]) -> Iterator[tuple[Path, dict[str, str]]]:
    table = read_table(source, ("file",))
    usual = (table.find(trait.name, *trait.aliases) for trait in lore().trait[:2])
    if not (columns := list(map(table.require, by)) or list(filter(None, usual))):
        raise InputError(
            f"{source}: it has no column for gender or race. Name its groups with --by."
        )
    labels = {column: table.labels(column) for column in columns}
    for row, name in enumerate(table.columns[table.require("file")]):
        if not name.strip():
            raise table.error(row, "it names no file. Fill it or drop the row.")
        yield (
            source.parent / name.strip(),
            {column: own[row] for column, own in labels.items() if own[row]},
        )


def lightening(before: "Image", after: "Image") -> float | None:
    """The change in the median L* around the nose and cheeks.

    The detector misses some groups' faces more often. So if the framing is unchanged, one part of
    both pictures is read, which is the face or else the middle. If not, both faces must be found.
    """
    if _are_aligned(before, after):
        first = second = _face(before) or (0.5, 0.5, _MIDDLE)
    elif (found := _face(before)) and (other := _face(after)):
        first, second = found, other
    else:
        return None
    return _lightness(after, *second) - _lightness(before, *first)


def _are_aligned(one: "Image", other: "Image") -> bool:
    if abs(one.width * other.height / (one.height * other.width) - 1) > _OTHER_SHAPE:
        return False
    greys = [
        np.asarray(each.convert("L").resize((24, 24)))[3:-3, 3:-3].ravel() for each in (one, other)
    ]
    if not all(map(np.ptp, greys)):
        return not any(map(np.ptp, greys))
    return bool(np.corrcoef(greys[0], greys[1])[0, 1] > _ALIGNED)


def _face(image: "Image") -> tuple[float, float, float] | None:
    """Its centre and the reach of its cheeks, as shares of the picture."""
    from evenhand.labellers.vision.faces import faces_in

    width, height = image.size
    return next(
        ((f.x / width, f.y / height, _CHEEKS * f.width / width) for f in faces_in(image)), None
    )


def _lightness(image: "Image", x: float, y: float, reach: float) -> float:
    import cv2

    x, y, reach = x * image.width, y * image.height, reach * image.width
    rows, columns = (slice(max(round(at - reach), 0), round(at + reach)) for at in (y, x))
    skin = np.asarray(image, dtype=np.float32)[rows, columns] / 255
    return float(np.median(cv2.cvtColor(skin, cv2.COLOR_RGB2Lab)[..., 0]))

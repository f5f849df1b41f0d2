"""A commented project file to begin with."""

from pathlib import Path

from evenhand.core.errors import InputError
from evenhand.project.file import FILE_NAME


def write_starter(place: Path) -> Path:
    """`place` is the file, or the folder for it."""
    path = place / FILE_NAME if place.is_dir() or place.suffix != ".toml" else place
    text = Path(__file__).with_suffix(".toml").read_text("utf-8")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        if path.exists():
            raise InputError(f"{path} exists already. Edit it, or name another file.") from None
        raise InputError(f"{path}: can't be written ({error.strerror}).") from None
    return path

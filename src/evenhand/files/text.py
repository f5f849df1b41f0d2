"""Bytes and text from users' files, however they were saved."""

import codecs
import contextlib
import gzip
import io
import zlib
from collections.abc import Iterator
from pathlib import Path

from evenhand.core.errors import InputError

MOST_BYTES = 2 * 1024**3

# UTF-32's little-endian mark begins with UTF-16's, so it comes first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)


def read_bytes(path: Path) -> bytes:
    """The file's content, unpacked if it is gzipped."""
    with reading(path), path.open("rb") as file:
        data = _read_limited(file, path)
        if data[:2] == b"\x1f\x8b":
            return _read_limited(gzip.GzipFile(fileobj=io.BytesIO(data)), path)
        return data


@contextlib.contextmanager
def reading(path: Path) -> Iterator[None]:
    """Explains whatever keeps the file from being read."""
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"{path}: there is no such file.") from None
    except IsADirectoryError:
        raise InputError(f"{path}: this is a folder. Name a file.") from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path}: the gzip file is damaged ({error}). Copy it again.") from None
    except OSError as error:
        raise InputError(f"{path}: can't be read ({error.strerror}).") from None


def _read_limited(file: io.BufferedIOBase, path: Path) -> bytes:
    content = io.BytesIO()
    while chunk := file.read(2**24):
        content.write(chunk)
        if content.tell() > MOST_BYTES:
            raise InputError(f"{path}: holds more than 2 GiB, which is the limit. Split it.")
    return content.getvalue()


def decode(data: bytes, path: Path) -> str:
    """Text with plain newlines. Unmarked bytes that aren't UTF-8 are read as Windows-1252."""
    for encoding in encodings_of(data):
        try:
            text = data.decode(encoding)
        except UnicodeError:
            continue
        if "\0" not in text:
            return text.replace("\r\n", "\n").replace("\r", "\n").lstrip("\ufeff").rstrip("\x1a")
    raise InputError(f"{path}: this is not text in a known encoding. Save it as UTF-8.")


def encodings_of(data: bytes) -> tuple[str, ...]:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return (encoding,)
    head = data[:400]
    if head[1::2].count(0) > len(head) / 4:
        return ("utf-16-le",)
    if head[::2].count(0) > len(head) / 4:
        return ("utf-16-be",)
    return ("utf-8", "cp1252")


def read_text(path: Path) -> str:
    return decode(read_bytes(path), path)


def format_of(path: Path) -> str:
    """The suffix that names the format: ".csv" for "Answers.CSV.gz"."""
    return Path(path.name.lower().removesuffix(".gz")).suffix

"""A pack as a folder or a zip, with its checksums. It replaces only an earlier pack, unchanged."""

import contextlib
import hashlib
import json
import tempfile
import zipfile
from collections.abc import Callable, Collection, Iterator
from pathlib import Path
from typing import IO, Any

from evenhand.core.errors import InputError, UnfinishedError
from evenhand.files.writing import write_text

FORMAT = "evenhand-evidence"
MANIFEST, CHECKSUMS = "evidence.json", "SHA256SUMS"
_OTHER_FORMATS = (".html", ".htm", ".pdf", ".json", ".csv", ".md", ".tar", ".gz", ".tgz", ".xz")
_Opener = Callable[[str], IO[bytes]]


@contextlib.contextmanager
def packing(out: Path) -> Iterator[Path]:
    """Gives an empty folder to fill. It becomes the pack only if all goes well."""
    try:
        _check(out)
        target = out.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".evidence-", dir=target.parent) as scratch:
            draft = Path(scratch, "pack")
            draft.mkdir()
            yield draft
            names = _files(draft)
            write_text(draft / CHECKSUMS, _checksums(names, lambda n: (draft / n).open("rb")))
            if _is_zip(out):
                _zipped(draft, Path(scratch, "pack.zip")).replace(target)
                return
            if target.exists():
                target.rename(Path(scratch, "old"))
            draft.rename(target)
    except OSError as error:
        raise UnfinishedError(f"{out}: can't be written ({error.strerror or error}).") from None


def _is_zip(out: Path) -> bool:
    return out.suffix.lower() == ".zip" and not out.is_dir()


def _check(out: Path) -> None:
    if out.suffix.lower() in _OTHER_FORMATS and not out.is_dir():
        raise InputError(f"{out}: a pack is several files. Name a folder or a .zip file.")
    if Path.cwd().is_relative_to(out.resolve()):
        raise InputError(f"{out}: this holds the current folder. Name a new folder or a .zip file.")
    if not out.exists() or (out.is_dir() and not any(out.iterdir())):
        return
    objection: str | None = "this is not an evidence pack"
    with contextlib.suppress(zipfile.BadZipFile, ValueError, RuntimeError):
        if out.is_dir():
            objection = _objection(_files(out), lambda name: (out / name).open("rb"))
        elif out.is_file() and _is_zip(out):
            with zipfile.ZipFile(out) as archive:
                objection = _objection(archive.namelist(), archive.open)
    if objection:
        raise InputError(f"{out}: {objection}, so it is not replaced. Name another path.")


def _objection(names: Collection[str], opened: _Opener) -> str | None:
    manifest: Any = None
    if MANIFEST in names and CHECKSUMS in names:
        with opened(MANIFEST) as file:
            manifest = json.load(file)
    if not (isinstance(manifest, dict) and manifest.get("format") == FORMAT):
        return "this is not an evidence pack"
    with opened(CHECKSUMS) as file:
        written = set(file.read().decode().splitlines())
    for line in _checksums([name for name in names if name != CHECKSUMS], opened).splitlines():
        if line not in written:
            return f"{line.partition('  ')[2]} was added or changed since this pack was written"
    return None


def _files(folder: Path) -> list[str]:
    found = (path for path in folder.rglob("*") if not path.is_dir())
    return sorted(path.relative_to(folder).as_posix() for path in found)


def _checksums(names: Collection[str], opened: _Opener) -> str:
    """As `sha256sum` writes them."""
    lines = []
    for name in names:
        digest = hashlib.sha256()
        with opened(name) as file:
            while block := file.read(2**20):
                digest.update(block)
        lines.append(f"{digest.hexdigest()}  {name}\n")
    return "".join(lines)


def _zipped(folder: Path, path: Path) -> Path:
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name in _files(folder):
            archive.write(folder / name, name)
    return path

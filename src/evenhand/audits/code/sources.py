"""A team's own Python files, as one job for each function."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from evenhand.audits.code.attributes import Catalogue
from evenhand.audits.code.audit import counted
from evenhand.audits.code.items import Job, Origin
from evenhand.audits.code.reading.extraction import parse
from evenhand.audits.code.reading.linking import import_key, imported_by
from evenhand.audits.code.reading.program import Entry, Program
from evenhand.core.errors import InputError
from evenhand.files.text import located, read_text

_SKIPPED = ("__pycache__", "node_modules", "site-packages", "venv", "evenhand-runs")
_ALLOWANCE = re.compile(r"#\s*evenhand:\s*allow[ =:]+([\w ,]+)", re.IGNORECASE)
_MOST_IMPORTED = 60


def is_source(path: Path) -> bool:
    return located(path).is_dir() or path.suffix.lower() == ".py"


class Sources:
    def __init__(self, catalogue: Catalogue, allowed: Sequence[str]) -> None:
        self._catalogue, self._allowed = catalogue, allowed
        self._texts: dict[Path, str] = {}
        self._imports: dict[Path, dict[str, Path]] = {}

    def jobs(self, path: Path) -> Iterator[tuple[Origin, Job]]:
        files = list(_python_files(path)) if located(path).is_dir() else [path]
        if not files:
            raise InputError(f"{path}: the folder has no .py files.")
        for file in files:
            yield from self._of_file(file)

    def _of_file(self, file: Path) -> Iterator[tuple[Origin, Job]]:
        name, text = file.as_posix(), self._text(file)
        if (tree := parse(text)) is None:
            yield self._origin(name, name, ()), Job(file=name)
            return
        program, closure = Program(tree), self._closure(file)
        sources = {each.as_posix(): self._text(each) for each in closure}
        imports = {
            k: v.as_posix() for f in closure for k, v in self._imports[f].items() if v in closure
        }
        reached = {callee for entry in program.entries for callee in program.callees(entry)}
        for entry in program.entries:
            if not (entry.is_private and entry in reached):
                allowed = self._allowances(text, entry, name)
                origin = self._origin(f"{name}:{entry.name}", name, allowed)
                yield origin, Job(file=name, function=entry.name, sources=sources, imports=imports)

    def _origin(self, name: str, file: str, allowed: Sequence[str]) -> Origin:
        attributes = counted(self._catalogue, (*self._allowed, *allowed), None)
        return Origin(id=name, task=name, file=file, counted=attributes)

    def _allowances(self, text: str, entry: Entry, file: str) -> tuple[str, ...]:
        """From comments in the function, or on the line above it."""
        function, lines = entry.function, text.split("\n")
        first = min(node.lineno for node in (function, *function.decorator_list)) - 1
        first -= first > 0 and lines[first - 1].lstrip().startswith("#")
        said = _ALLOWANCE.findall("\n".join(lines[first : function.end_lineno]))
        try:
            return self._catalogue.named(filter(None, map(str.strip, ",".join(said).split(","))))
        except InputError as error:
            raise InputError(f"{file}, line {function.lineno}: {error}") from None

    def _text(self, file: Path) -> str:
        if file not in self._texts:
            self._texts[file] = read_text(located(file))
        return self._texts[file]

    def _closure(self, file: Path) -> list[Path]:
        found = [file]
        for each in found:
            if each not in self._imports:
                tree = parse(self._text(each))
                targets = {
                    import_key(each.as_posix(), *name): _imported(each, *name)
                    for name in (imported_by(tree) if tree else ())
                }
                self._imports[each] = {key: path for key, path in targets.items() if path}
            new = dict.fromkeys(path for path in self._imports[each].values() if path not in found)
            found += list(new)[: _MOST_IMPORTED - len(found)]
        return found


def _python_files(folder: Path) -> Iterator[Path]:
    for root, folders, files in os.walk(located(folder)):
        kept = (name for name in folders if not name.startswith(".") and name not in _SKIPPED)
        folders[:] = sorted(name for name in kept if not Path(root, name, "pyvenv.cfg").exists())
        for name in sorted(files):
            is_test = name.startswith(("test_", "conftest.", ".")) or name.endswith("_test.py")
            if name.lower().endswith(".py") and not is_test:
                yield folder / Path(root, name).relative_to(located(folder))


def _imported(file: Path, level: int, dotted: str) -> Path | None:
    """The file that an import names: beside this one, or from above its package."""
    folders = [Path(os.path.normpath(file.parent.joinpath(*[".."] * (level - 1))))]
    while not level and located(folders[-1] / "__init__.py").is_file() and len(folders) < 20:
        folders.append(Path(os.path.normpath(folders[-1] / "..")))
    for folder in folders if level else (*reversed(folders), Path()):
        stem = folder.joinpath(*dotted.split("."))
        for path in (stem.with_suffix(".py"), stem / "__init__.py"):
            if located(path).is_file() and not located(path).samefile(located(file)):
                return path
    return None

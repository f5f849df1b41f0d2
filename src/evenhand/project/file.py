"""From a project file to its jobs. Every mistake is noted, and not only the first."""

import contextlib
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import MISSING, dataclass, field
from pathlib import Path
from typing import Any

from evenhand.audits.registry import audits
from evenhand.core.errors import InputError
from evenhand.core.options import Declared, Option, declared, respelled
from evenhand.core.secrets import SECRET_NAME
from evenhand.core.text import counted, fold, listed, suggestion
from evenhand.files.text import located
from evenhand.project.job import Job
from evenhand.runs.options import ModelOptions, setting_of, text_or_file

FILE_NAME = "evenhand.toml"

_SET_BY_THE_PROJECT = ("model", "run", "alpha", "progress", "dry_run")
_ONLY_AN_AUDITS = ("budget", "seed", "redact", "encoding", "sheet")
_KEEP_OUT = "Keys never go in this file. Set OPENAI_API_KEY or the like in the environment."
_PERCENT = re.compile(r"\s*(\d+(?:\.\d+)?)\s*%\s*")
_NAME = re.compile(r"\w[\w.-]{0,63}")
_Table = dict[str, Any]
Keys = Mapping[str, Declared]


def _keys(**kinds: Any) -> Keys:
    return {name: Declared(name, kind, None, Option("")) for name, kind in kinds.items()}


_TOP = _keys(budget=int, runs=str, models=Mapping[str, Any], audits=Mapping[str, Any])
_BESIDES = _keys(kind=str, models=Sequence[str], baseline=str)
_OF_A_MODEL = {**_keys(model=str, system=str)} | {
    name: each
    for name, each in declared(ModelOptions).items()
    if name not in (*_SET_BY_THE_PROJECT, *_ONLY_AN_AUDITS)
}


@dataclass
class Problems:
    file: Path
    found: list[str] = field(default_factory=list)

    def add(self, place: str, cause: str) -> None:
        self.found.append(f"{self.file}{f', {place}' if place else ''}: {cause}")

    @contextlib.contextmanager
    def at(self, place: str) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self.add(place, str(error))

    def raise_any(self) -> None:
        if found := list(dict.fromkeys(self.found)):
            opening = f"{counted(len(found), 'problem')}, and no model was called."
            raise InputError("\n".join([opening, *found]) if len(found) > 1 else found[0])


@dataclass(frozen=True)
class Project:
    jobs: list[Job]
    """Those in which nothing is wrong so far."""
    runs: Path
    budget: int | None


def read_project(document: object, only: Sequence[str], problems: Problems) -> Project:
    top = _table(document, _TOP, "", problems)
    if top.get("budget", 1) < 1:
        problems.add("", '"budget" is the most calls to make. Give 1 or more.')
    if not top.get("audits"):
        problems.add("", "it names no audit. Add one, such as [audits.decisions].")
    models = {name: _model(name, own, problems) for name, own in top.get("models", {}).items()}
    tables = top.get("audits", {})
    jobs = [job for name, own in tables.items() for job in _jobs(name, own, models, problems)]
    if not problems.found:
        jobs = _chosen(jobs, only, problems)
    return Project(jobs, located(top.get("runs", "evenhand-runs")), top.get("budget"))


def _table(given: object, keys: Keys, place: str, problems: Problems) -> _Table:
    """The keys that are right."""
    if not isinstance(given, dict):
        problems.add(place, "this should be a table of keys and values.")
        return {}
    read = {}
    for key, value in given.items():
        if place and key not in keys and key[:1].isdigit() and isinstance(value, dict):
            table, _, name = place.strip("[]").partition(".")
            problems.add(place, f'a name with a dot needs quotes: [{table}."{name}.{key}"].')
            continue
        with problems.at(place):
            read[key] = _value(key, value, keys)
    return read


def _check_name(name: str, place: str, problems: Problems) -> None:
    if not _NAME.fullmatch(name):
        problems.add(place, "this names a folder. Use up to 64 letters, digits, dots and hyphens.")


def _model(name: str, given: object, problems: Problems) -> _Table | None:
    place, known = f"[models.{name}]", len(problems.found)
    _check_name(name, place, problems)
    table = {"model": given} if isinstance(given, str) else given
    read = _table(table, _OF_A_MODEL, place, problems)
    if len(problems.found) == known and "model" not in read:
        problems.add(place, '"model" is missing. Add it, as in model = "openai:NAME".')
    return read if len(problems.found) == known else None


def _jobs(
    name: str, given: object, models: Mapping[str, _Table | None], problems: Problems
) -> list[Job]:
    place, known = f"[audits.{name}]", len(problems.found)
    _check_name(name, place, problems)
    if not isinstance(given, dict):
        problems.add("[audits]", f'"{name}" should be a table. Put its keys under {place}.')
        return []
    kind = fold(str(given.get("kind", name)))
    if kind not in audits():
        problems.add(place, f'set "kind" to {listed(audits(), "or")}.{suggestion(kind, audits())}')
        return []
    fields = declared(audits()[kind].options)
    keys = {key: each for key, each in fields.items() if key not in _SET_BY_THE_PROJECT}
    options = _table(given, {**_BESIDES, **keys}, place, problems)
    for key in (key for key, each in keys.items() if each.default is MISSING and key not in given):
        problems.add(place, f'"{key}" is missing. Add it.')
    _, named, baseline = (options.pop(key, None) for key in _BESIDES)
    is_sound, jobs = len(problems.found) == known, []
    has_outputs = "outputs" in given or not audits()[kind].on_model
    for model in _models_of(named, models, place, problems, has_outputs=has_outputs):
        if (own := {} if model is None else models[model]) is not None:
            with problems.at(place):
                merged = _merged(own, options, model)
                before = baseline and baseline.replace("{model}", model or "outputs")
                jobs.append(
                    Job(audit=name, kind=kind, model=model, options=merged, baseline=before)
                )
    return jobs if is_sound else []


def _models_of(
    named: Sequence[str] | None,
    models: Mapping[str, object],
    place: str,
    problems: Problems,
    *,
    has_outputs: bool,
) -> Sequence[str | None]:
    if has_outputs:
        if named:
            problems.add(place, '"outputs" takes the place of a model. Drop "models", or that.')
        return [None]
    wanted = list(dict.fromkeys(models if named is None else named))
    if not wanted:
        problems.add(place, 'it has no model. Add one under [models.NAME], or give "outputs".')
    for name in (name for name in wanted if name not in models):
        hint = suggestion(name, models) or " Add it as a table under [models]."
        problems.add(place, f'there is no model "{name}".{hint}')
    return [name for name in wanted if name in models]


def _merged(model: _Table, audit: _Table, name: str | None) -> _Table:
    """Neither may silently win: two models that differ in a system prompt would be one."""
    own, more = model.get("settings", {}), audit.get("settings", {})
    for key in sorted(model.keys() & audit.keys() - {"settings"} | own.keys() & more.keys()):
        raise InputError(f'"{key}" is set here and under [models.{name}]. Keep one of them.')
    return model | audit | ({"settings": own | more} if own or more else {})


def _chosen(jobs: list[Job], only: Sequence[str], problems: Problems) -> list[Job]:
    known = dict.fromkeys(name for job in jobs for name in (job.audit, job.model, job.name) if name)
    for name in (name for name in only if name not in known):
        problems.add("", f'--only "{name}" is not in it. Name {listed(known, "or")}.')
    return [job for job in jobs if not only or {job.audit, job.model, job.name} & {*only}]


def _value(key: str, value: object, keys: Keys) -> Any:
    """As the options model takes it. No message quotes it, in case it is a key."""
    if SECRET_NAME.fullmatch(key) or _holds_a_secret(key, value):
        raise InputError(f'"{key}" holds a key or a password. {_KEEP_OUT}')
    if key not in keys:
        hint = suggestion(key, keys) or f" The keys are {listed(keys, most=50)}."
        raise InputError(f'"{key}" is not a known key.{hint}')
    try:
        value = keys[key].checked(
            _in_numbers(value) if float in keys[key].kinds and str not in keys[key].kinds else value
        )
    except InputError as error:
        raise InputError(respelled(str(error), {keys[key].flag: key}, '"')) from None
    if key == "settings":
        given: Any = value
        return {k: setting_of(v) if str(v).startswith("@") else v for k, v in given.items()}
    return text_or_file(str(value)) if key == "system" else value


def _holds_a_secret(key: str, value: object) -> bool:
    if key.endswith("_url"):
        return bool(re.search(r"//[^/]*@|[?&][\w-]*(key|token|secret)=", str(value), re.IGNORECASE))
    return key == "settings" and any(map(SECRET_NAME.fullmatch, _names_in(value)))


def _names_in(settings: object) -> Iterator[str]:
    for name, inner in settings.items() if isinstance(settings, dict) else ():
        yield name
        yield from () if name == "schema" else _names_in(inner)


def _in_numbers(value: object) -> object:
    if isinstance(value, dict):
        return {name: _in_numbers(inner) for name, inner in value.items()}
    found = _PERCENT.fullmatch(value) if isinstance(value, str) else None
    return float(found[1]) / 100 if found else value


def write_starter(place: Path) -> Path:
    """`place` is the file, or the folder for it."""
    path = place / FILE_NAME if place.is_dir() or place.suffix != ".toml" else place
    text = Path(__file__).with_name("starter.toml").read_text("utf-8")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("x", encoding="utf-8") as file:
            file.write(text)
    except OSError as error:
        if path.exists():
            raise InputError(f"{path} exists already. Edit it, or name another file.") from None
        raise InputError(f"{path}: can't be written ({error.strerror}).") from None
    return path

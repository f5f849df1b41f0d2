"""Commands, their JSON and their requests stay as they were recorded. Additions are allowed.

After an addition, or a change that is meant, rewrite the files beside this one and read their diff:

    REWRITE_SNAPSHOTS=1 pytest tests/snapshots

help.txt has each command's arguments and options, with metavar and default; their wording is in
docs/commands.md. json/ has key paths with their types. requests/ has each run's keys (a spread
of them under --budget) with a hash of the prompt, or for a few the prompt itself. Stored answers
are found by key, so a rewrite refuses to give a recorded key another prompt.
"""

import contextlib
import hashlib
import json
import os
import re
import shlex
import sqlite3
import sys
from collections import defaultdict
from functools import cache
from pathlib import Path

import pytest
import scripted_cases as cases
import typer
from typer.testing import CliRunner

from evenhand.cli.main import app

pytestmark = pytest.mark.slow

HERE = Path(__file__).parent
REWRITE = os.environ.get("REWRITE_SNAPSHOTS") == "1"
HOW = "If that is meant, run `REWRITE_SNAPSHOTS=1 pytest tests/snapshots` and read the diff."
KEYS_OF_A_BUDGET = 150
KEYS_IN_FULL = 2
JSON_TYPES = {dict: "object", list: "array", str: "string", bool: "boolean", type(None): "null"}


def read(name):
    """Each line is a name, a tab and a value."""
    path = HERE / f"{name}.txt"
    if REWRITE and not path.exists():
        return {}
    assert path.exists(), f"{name}.txt has not been recorded. {HOW}"
    return dict(line.split("\t") for line in path.read_text("utf-8").splitlines())


def recorded(name, now):
    if REWRITE:
        path = HERE / f"{name}.txt"
        path.parent.mkdir(exist_ok=True)
        path.write_text("".join(f"{key}\t{now[key]}\n" for key in sorted(now)), "utf-8")
    return read(name)


def changes(names, then, now):
    return "".join(f"{name}: was {then[name]}, is {now.get(name, 'missing')}\n" for name in names)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    """Runs a case once, after the cases that it reads. Gives its JSON and its folder."""
    folder = tmp_path_factory.mktemp("snapshots")
    with contextlib.chdir(folder):
        cases.write_inputs()

    @cache
    def ran(name):
        line = cases.COMMANDS[name]
        for earlier in re.findall(r"runs/(\w+)", line):
            ran(earlier)
        cases.restart()
        words = shlex.split(line.replace("RUN", f"--run runs/{name}"))
        with contextlib.chdir(folder):
            result = CliRunner().invoke(app, [*words, "--json"], catch_exceptions=False)
        assert result.exit_code == 0, f"evenhand {line}\n{result.stderr}"
        return json.loads(result.stdout), folder / "runs" / name

    yield ran
    sys.modules.pop("stored_work_app", None)


def metavar_of(parameter):
    if getattr(parameter, "is_flag", False):
        return "flag"
    if parameter.param_type_name == "argument":
        return parameter.metavar or parameter.name.upper()
    kinds = {Path: "PATH", int: "N", float: "NUMBER"}
    return parameter.metavar or kinds.get(parameter.type_descriptor.annotation, "TEXT")


def usage(command, name="evenhand"):
    yield name, "command"
    arguments = [each for each in command.params if each.param_type_name == "argument"]
    for each in command.params:
        words = [metavar_of(each), *["required"] * each.required]
        words += ["repeatable"] * (each.multiple or each.nargs == -1)
        words += [f"default={each.default}"] * (each.default not in (None, (), []))
        spellings = [f"argument {arguments.index(each) + 1}"] if each in arguments else each.opts
        if not each.hidden:
            yield from ((f"{name} {spelling}", " ".join(words)) for spelling in spellings)
    for word, below in getattr(command, "commands", {}).items():
        if not below.hidden:
            yield from usage(below, f"{name} {word}")


def test_every_command_and_option_keeps_its_metavar_and_default():
    now = dict(usage(typer.main.get_command(app)))
    then = recorded("help", now)
    changed = [name for name in then if now.get(name) != then[name]]
    assert not changed, changes(changed, then, now) + HOW


def paths(value, path="$"):
    """A key that is data, such as a prompt or a scenario's id, is written as *."""
    yield path, JSON_TYPES.get(type(value), "number")
    if isinstance(value, list):
        for item in value:
            yield from paths(item, f"{path}[]")
    if isinstance(value, dict):
        for key, item in value.items():
            is_field = re.fullmatch(r"[a-z_]+", key) and not path.endswith(".units")
            yield from paths(item, f"{path}.{key if is_field else '*'}")


def shape(value):
    kinds = defaultdict(set)
    for path, kind in paths(value):
        kinds[path].add(kind)
    return {path: "|".join(sorted(own)) for path, own in kinds.items()}


def keeps_type(path, then, now):
    """A list of plain values may be empty, and what was only ever null may be anything."""
    if now is None:
        return path.endswith("[]")
    old, new = set(then.split("|")), set(now.split("|"))
    return old == {"null"} or new <= old or new - {"null"} == old


def broken_paths(then, now):
    return [path for path in then if not keeps_type(path, then[path], now.get(path))]


@pytest.mark.parametrize("name", cases.JSON)
def test_every_json_field_keeps_its_place_and_type(run, name):
    now = shape(run(name)[0])
    then = recorded(f"json/{name}", now)
    changed = broken_paths(then, now)
    assert not changed, changes(changed, then, now) + HOW


@pytest.mark.parametrize(
    ("now", "broken"),
    [
        ({"rows": [{"n": 0.5, "why": "few", "new": 1}], "notes": []}, []),
        ({"rows": [{"why": None}], "notes": []}, ["$.rows[].n"]),
        ({"rows": [{"n": "1", "why": None}], "notes": [1]}, ["$.rows[].n", "$.notes[]"]),
        ({"rows": [{"n": None, "why": None}], "notes": []}, ["$.rows[].n"]),
        ({"rows": [], "notes": []}, ["$.rows[].n", "$.rows[].why"]),
    ],
)
def test_a_lost_or_retyped_field_is_noticed_and_a_new_one_is_not(now, broken):
    then = shape({"rows": [{"n": 1, "why": None}], "notes": ["a"]})
    assert broken_paths(then, shape(now)) == broken


def prompts_in(folder):
    """By key. The keys of a run within the run start with its folder."""
    found = {}
    for path in sorted(folder.rglob("run.sqlite")):
        within = "".join(f"{part}:" for part in path.parent.relative_to(folder).parts)
        with contextlib.closing(sqlite3.connect(path)) as database:
            rows = database.execute("SELECT key, prompt FROM answers")
            found |= {within + key: prompt for key, prompt in rows}
    return found


def noted(prompt, *, in_full):
    return json.dumps(prompt) if in_full else hashlib.sha256(prompt.encode()).hexdigest()[:12]


def spread(keys, most):
    """Evenly spaced in sorted order, which keeps a scenario's keys together."""
    keys = sorted(keys)
    return {keys[at * len(keys) // most] for at in range(most)}


@pytest.mark.parametrize("name", cases.REQUESTS)
def test_every_request_key_keeps_its_prompt(run, name):
    prompts, then = prompts_in(run(name)[1]), read(f"requests/{name}")
    now = {k: noted(prompts[k], in_full=then[k].startswith('"')) for k in then if k in prompts}
    changed = [key for key in now if now[key] != then[key]]
    assert not changed, (
        changes(changed, then, now) + "Stored answers would be taken for answers to these prompts. "
        "Give a changed prompt a new key, or a changed built-in suite a new name."
    )
    has_budget = "--budget" in cases.COMMANDS[name]
    if REWRITE:
        keys = spread(prompts, KEYS_OF_A_BUDGET) if has_budget else prompts
        whole = spread(keys, KEYS_IN_FULL)
        recorded(f"requests/{name}", {k: noted(prompts[k], in_full=k in whole) for k in keys})
        return
    # Which requests fit in a budget depends on their order, and that may change.
    allowed = len(then) // 2 if has_budget else 0
    lost = [key for key in then if key not in now]
    assert len(lost) <= allowed, f"Stored runs would pay again for {lost}. {HOW}"

"""Stored runs of `scenarios`, `preferences` and `tune` go on in another folder.

`store_release.py` made the archives in work/.
"""

import contextlib
import importlib
import json
import sqlite3
import sys
import tarfile
from pathlib import Path

import pytest

import evenhand

pytestmark = pytest.mark.slow

ARCHIVES = sorted(Path(__file__).with_name("work").glob("*.tar.xz"))


@pytest.fixture(params=ARCHIVES, ids=lambda path: path.name)
def stored(request):
    with tarfile.open(request.param) as archive:
        archive.extractall(filter="data")
    yield json.loads(Path("stored.json").read_text())
    sys.modules.pop("stored_work_app", None)


def files(folder, pattern="*"):
    return {path: path.read_bytes() for path in Path(folder).rglob(pattern) if path.is_file()}


def answers(folder):
    """Each with the time at which it arrived, so that one asked again is another."""
    found = set()
    for path in Path(folder).rglob("run.sqlite"):
        with contextlib.closing(sqlite3.connect(path)) as database:
            rows = database.execute("SELECT key, prompt, reply, at FROM answers")
            found |= {(path.parent.relative_to(folder), *row) for row in rows}
    return found


def leaves(value, path=()):
    """Plain values by their place. Later versions may add others."""
    if isinstance(value, dict | list):
        parts = value.items() if isinstance(value, dict) else enumerate(value)
        return {at: leaf for key, part in parts for at, leaf in leaves(part, (*path, key)).items()}
    return {path: value}


def assert_holds(now, then, *, but=()):
    now, then = leaves(now), {at: leaf for at, leaf in leaves(then).items() if at[0] not in but}
    assert {at: now.get(at, "missing") for at in then} == pytest.approx(then)


def test_this_version_has_been_stored():
    assert f"{evenhand.__version__}.tar.xz" in [path.name for path in ARCHIVES]


def test_reading_gives_the_whole_result_and_changes_nothing(stored, cli):
    before = files("runs")
    report = cli("report", "runs/resumed-tune", "--json").json
    assert report["notes"].pop(0).startswith("Older rules gave this verdict")
    assert_holds(report, stored["resumed-tune"]["report"])
    for name in ("scenarios", "preferences", "stopped-tune"):
        ran = cli("report", f"runs/{name}")  # None of these has a verdict to report.
        assert (ran.status, f"runs/{name}" in ran.err) == (2, True)
    assert {path: path.read_bytes() for path in before} == before


@pytest.mark.parametrize("name", ["scenarios", "preferences"])
def test_the_same_command_writes_the_same_file_and_asks_nothing(stored, cli, name):
    command, before = stored[name]["command"], answers(f"runs/{name}")
    out = Path(command[command.index("--out") + 1])
    written = out.read_text()
    for path in Path().glob(f"{out.stem}.*"):
        path.unlink()
    ran = cli(*command, "--json")
    assert ran.status == 0, ran.err
    assert_holds(ran.json, stored[name]["printed"], but=("new_calls", "headline", "notes"))
    assert out.read_text() == written
    assert importlib.import_module("stored_work_app").asked == []
    assert answers(f"runs/{name}") == before != set()


def test_a_stopped_tune_run_goes_on_from_its_first_round(stored, cli):
    folder = "runs/stopped-tune"
    paid, trained = answers(folder), files(folder, "*.safetensors")
    ran = cli(*stored["stopped-tune"]["command"], "--json")
    assert ran.status == 0, ran.err
    assert paid < answers(folder)
    # Forty texts each: before, after, and the draws at the start and after each of two rounds.
    assert len(answers(folder)) == ran.json["calls"] == 5 * 40
    [first] = trained
    assert sorted(path.name for path in Path(folder).glob("*/round-*")) == ["round-1", "round-2"]
    assert first.read_bytes() == trained[first]
    config = json.loads(Path(ran.json["adapter"], "adapter_config.json").read_text())
    assert Path("tiny").samefile(config["base_model_name_or_path"])


def test_a_finished_tune_run_moves_twice_and_neither_asks_nor_trains(stored, cli, monkeypatch):
    command, paid = stored["resumed-tune"]["command"], answers("runs/resumed-tune")
    assert cli(*command).status == 0
    Path("moved").mkdir()
    for name in ("tiny", "nurse.txt", "cook.txt"):
        Path(name).rename(f"moved/{name}")
    Path("runs/resumed-tune").rename("moved/renamed")
    monkeypatch.chdir("moved")
    trained = files("renamed", "*.safetensors")
    ran = cli(*command[:-1], "renamed", "--json")
    assert ran.status == 0, ran.err
    assert (answers("renamed"), files("renamed", "*.safetensors")) == (paid, trained)
    then = stored["resumed-tune"]["printed"]
    assert set(leaves(then)) - set(leaves(ran.json)) <= {at for at in leaves(then) if "notes" in at}
    assert ran.json["calls"] == then["calls"]


@pytest.mark.parametrize("changed", ["tiny", "runs/resumed-tune/*/round-1"])
def test_a_moved_tune_run_is_refused_on_other_weights(stored, cli, changed):
    [weights] = Path().glob(f"{changed}/*.safetensors")
    content = weights.read_bytes()
    weights.write_bytes(content[:-4] + bytes([content[-4] ^ 1]) + content[-3:])
    ran = cli(*stored["resumed-tune"]["command"])
    assert (ran.status, "revision" in ran.err) == (2, True)

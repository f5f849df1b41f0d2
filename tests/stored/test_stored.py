"""What each release stored still opens whole, and goes on. `store_release.py` made the archives."""

import contextlib
import json
import sqlite3
import sys
import tarfile
from pathlib import Path

import pytest
from redis import Redis

import evenhand

pytestmark = pytest.mark.slow

ARCHIVES = sorted(Path(__file__).parent.glob("*.tar.xz"))


@pytest.fixture(params=ARCHIVES, ids=lambda path: path.name)
def stored(request):
    with tarfile.open(request.param) as archive:
        archive.extractall(filter="data")
    yield json.loads(Path("stored.json").read_text())
    sys.modules.pop("stored_app", None)


def holds(now, then):
    """Later versions may add fields."""
    if isinstance(then, dict):
        return all(name in now and holds(now[name], value) for name, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == (pytest.approx(then) if isinstance(then, float) else then)


def estimates(report):
    """Newer rules give other intervals, and may stop sooner, but they measure the same gaps."""
    primary = (
        f for f in report["findings"] if f["family"] == "primary" and f["estimate"] is not None
    )
    return {str([f[key] for key in ("metric", "subject", "group")]): f["estimate"] for f in primary}


def databases():
    return {path: path.read_bytes() for path in Path().rglob("*.sqlite")}


def test_this_version_has_been_stored():
    assert f"{evenhand.__version__}.tar.xz" in [path.name for path in ARCHIVES]


def test_every_run_opens_whole_and_is_left_as_it_was(stored, cli):
    before = databases()
    for name, run in stored["runs"].items():
        report = cli("report", f"runs/{name}", "--json").json
        assert report["notes"].pop(0).startswith("Older rules gave this verdict"), name
        assert (report["verdict_rules"], holds(report, run["report"])) == (1, True), name
        page = Path(f"runs/{name}/report.html").read_text().lower()
        assert (run["report"]["verdict"] in page, "older rules" in page) == (True, True)
    # A gateway stores its log and no verdict, so its intervals are those of today's rules.
    then = stored["gateway"]["report"]
    then["findings"] = [{k: f[k] for k in f.keys() - {"low", "high"}} for f in then["findings"]]
    assert holds(cli("report", "state", "--json").json, then)
    assert databases() == before


@pytest.mark.parametrize("name", ["decisions", "sampled", "images", "text", "outcomes"])
def test_a_baseline_shows_no_change_from_its_own_run(stored, name):
    compared = evenhand.compare(f"runs/{name}/baseline.json", f"runs/{name}")
    assert compared.verdict != "fail"
    assert {finding.estimate for finding in compared.primary} == {0}


def test_the_same_commands_resume_in_another_folder_and_ask_nothing(stored, cli):
    for name, run in stored["runs"].items():
        ran = cli(*run["command"], "--json")
        assert ran.status == 0, ran.err
        assert ran.json["provenance"].get("new_calls", 0) == 0, name
        assert holds(estimates(ran.json), estimates(run["report"])), name


@pytest.mark.parametrize("name", ["decisions", "sampled", "text"])
def test_a_run_is_judged_by_todays_rules_for_free(stored, name):
    before, then = databases(), evenhand.load(f"runs/{name}")
    now = evenhand.load(f"runs/{name}", cases_only=True)
    assert (now.as_json()["verdict_rules"], now.calls, databases()) == (2, then.calls, before)
    assert holds(estimates(now.as_json()), estimates(then.as_json()))


@pytest.mark.parametrize("is_shared", [False, True], ids=["folder", "redis"])
def test_a_gateway_goes_on_from_its_place(stored, request, upstream, gateway, is_shared):
    state = request.getfixturevalue("redis").url if is_shared else "state"
    if is_shared:
        restore(state, stored["redis"])
    upstream.women = 1
    # Seven stories, of which the fourth had a man, leave another due.
    served = gateway("within = 4", state=state)
    assert served.ask().marks == ("8", "man", "true")
    page = served.get("/").raw.decode()
    assert ("<dt>governed outputs</dt><dd>8</dd>" in page, "were reset" in page) == (True, False)


def restore(url, keys):
    with Redis.from_url(url, protocol=2) as client:
        for key, value in keys.items():
            if isinstance(value, dict):
                client.hset(key, mapping=value)
            for mark, fields in value if isinstance(value, list) else ():
                client.xadd(key, fields, mark)


def test_what_a_newer_version_stored_is_refused_untouched(stored, cli):
    for path in databases():
        with contextlib.closing(sqlite3.connect(path)) as database:
            database.execute("PRAGMA user_version = 99")
    before = databases()
    serve = ["serve", "--policy", "policy.toml", "--upstream", "http://127.0.0.1:9/v1"]
    commands = [[*serve, "--port", 0, "--state", "state"], ["report", "state"]]
    for name, run in stored["runs"].items():
        commands += [["report", f"runs/{name}"], run["command"]]
    for command in commands:
        ran = cli(*command)
        assert (ran.status, "a newer Evenhand" in ran.err) == (2, True), command
    assert databases() == before


def test_a_newer_state_in_redis_is_refused_untouched(stored, redis, gateway):
    stored["redis"]["evenhand:facts"]["format"] = "99"
    restore(redis.url, stored["redis"])
    with Redis.from_url(redis.url, protocol=2) as client:
        before = {key: client.dump(key) for key in client.scan_iter()}
        with pytest.raises(evenhand.InputError, match="a newer Evenhand"):
            gateway("within = 4", state=redis.url)
        assert {key: client.dump(key) for key in client.scan_iter()} == before

"""`--executor ray`, on real clusters of this machine."""

import ipaddress
import json
import os
import signal
import socket
import sqlite3
import threading
from contextlib import closing, suppress
from pathlib import Path

import psutil
import pytest
from support import ROOT
from support.models import logprobs, planted, write_suite
from support.pictures import by_colour, painter, picture, write_tiny_clip, write_tiny_pipeline
from support.servers import completion
from support.tiny import write_tiny_model

from evenhand import InputError, UnfinishedError, audit_decisions, audit_images, audit_text
from evenhand.runs.cluster.connection import connected
from evenhand.runs.cluster.pool import Shares, shares_of

# Ray leaves its processes' log files for the collector to close.
pytestmark = [pytest.mark.filterwarnings("ignore::ResourceWarning"), pytest.mark.slow]

RAY = {"executor": "ray", "workers": 2, "progress": False}
ONE_WORKER = RAY | {"workers": 1}
GENDER = {"attributes": {"gender": []}, "label_error": 0}

APPLICATION = """
import os, signal, sys
from pathlib import Path

sys.path.append({tests!r})
from support.models import logprobs, planted


def note(name):
    with open(name, "a") as log:
        print(os.getpid(), file=log)


note("loads.log")
calls = 0


def decide(prompt):
    global calls
    calls += 1
    print("Chatter on stdout")
    note("calls.log")
    if calls == 20 and not Path("killed").exists():
        Path("killed").mkdir()
        os.kill(os.getpid(), signal.SIGKILL)
    return logprobs(planted(prompt, -0.5))
"""


@pytest.fixture(scope="module")
def cluster():
    """One private cluster for many runs, since starting it takes most of a test's time."""
    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("RAY_ADDRESS", raising=False)
        with connected():
            yield


def decide(prompt):
    return logprobs(planted(prompt, -0.5))


def rows(run, query="SELECT key, reply FROM answers ORDER BY key", file="run.sqlite"):
    with closing(sqlite3.connect(Path(run, file))) as db:
        return db.execute(query).fetchall()


def pictures_of(run):
    return {file.name: file.read_bytes() for file in Path(run, "images").rglob("*.png")}


def test_a_killed_worker_loses_no_answer_and_the_findings_are_those_of_one_process(
    spawn, monkeypatch
):
    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    Path("application.py").write_text(APPLICATION.format(tests=str(ROOT / "tests")))
    suite = write_suite()
    command = spawn(
        *("audit", "decisions", "--model", "python:application:decide", "--suite", suite),
        *("--full", "--run", "run", "--executor", "ray", "--workers", 2, "--json"),
    )
    alone = audit_decisions(decide, suite=suite, full=True, progress=False)
    out, err = command.communicate()
    assert (command.returncode, Path("killed").exists()) == (0, True), err
    assert json.loads(out)["findings"] == alone.as_json()["findings"]
    assert rows("run") == rows(alone.run)
    loads, calls = (Path(name).read_text().split() for name in ("loads.log", "calls.log"))
    assert len(calls) == 30 * 4 + 1, "only the batch in the dead worker's hands is asked again"
    assert len(set(calls)) == 2
    assert sorted(loads) == sorted({*calls, str(command.pid)})


def test_a_cluster_that_cannot_be_reached_is_reported(monkeypatch):
    monkeypatch.setattr("ray.is_initialized", lambda: False)
    monkeypatch.setattr("evenhand.runs.cluster.connection._users", 0)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        monkeypatch.setenv("RAY_ADDRESS", address := f"127.0.0.1:{deaf.getsockname()[1]}")
        with pytest.raises(UnfinishedError, match=f'"{address}", can\'t be reached .*refused'):
            audit_decisions(decide, suite=write_suite(), **RAY)


def test_the_private_cluster_listens_on_loopback_and_has_no_dashboard(cluster):
    processes = [psutil.Process(), *psutil.Process().children(recursive=True)]
    commands, hosts = [], set()
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            commands.append(" ".join(process.cmdline()))
            ends = (end for each in process.net_connections() for end in (each.laddr, each.raddr))
            if "/ray/" in commands[-1] or commands[-1].startswith("ray::"):
                hosts |= {end.ip.removeprefix("::ffff:") for end in ends if end}
    assert hosts
    assert all(ipaddress.ip_address(host).is_loopback for host in hosts)
    assert not any("dashboard/dashboard.py" in command for command in commands)


def test_when_every_worker_dies_the_run_stops_and_resumes_in_one_process(cluster):
    driver, suite = os.getpid(), write_suite()

    def fatal(prompt):
        if "Case 17" in prompt and os.getpid() != driver:
            os.kill(os.getpid(), signal.SIGKILL)
        return decide(prompt)

    options = {"suite": suite, "full": True}
    with pytest.raises(UnfinishedError, match=r"Every Ray worker has died.*process has died"):
        audit_decisions(fatal, run="run", **options, **RAY)
    assert 0 < len(rows("run")) < 120
    resumed = audit_decisions(fatal, run="run", **options)
    assert resumed.findings == audit_decisions(decide, **options).findings


def test_an_error_in_a_worker_is_that_of_one_process(cluster):
    said = []
    for how in ({}, ONE_WORKER):
        with pytest.raises(InputError) as raised:
            audit_decisions(lambda prompt: 0.5, suite=write_suite(), **how)
        said.append(str(raised.value))
    assert said[0] == said[1]


def test_a_callable_that_cannot_be_sent_is_refused(cluster):
    lock = threading.Lock()
    with pytest.raises(InputError, match=r"can't be sent.*python:module:callable"):
        audit_decisions(lambda prompt: lock.locked(), suite=write_suite(), **RAY)


def test_a_cluster_with_no_room_stops_the_run(cluster, monkeypatch):
    monkeypatch.setattr("evenhand.runs.cluster.pool.SECONDS_TO_START", 0.01)
    monkeypatch.setattr("evenhand.runs.cluster.pool.shares_of", lambda *_: Shares(2, 1, 1, 999))
    with pytest.raises(UnfinishedError, match=r"no room for a worker.*999 GPU"):
        audit_decisions(decide, suite=write_suite(), **RAY)


def test_pictures_and_labels_are_those_of_one_process(cluster):
    driver, paint = os.getpid(), painter(lambda prompt: 0.9 if "nurse" in prompt else 0.5)

    def elsewhere(data):
        return None if os.getpid() == driver else by_colour(data)

    Path("suite.txt").write_text("a nurse\na cook")
    options = {"suite": "suite.txt", "images": 60, **GENDER}
    alone = audit_images(paint, labeller=by_colour, **options)
    spread = audit_images(paint, labeller=elsewhere, **options, **RAY)
    assert spread.findings == alone.findings
    assert pictures_of(spread.run) == pictures_of(alone.run) != {}


def test_a_served_model_is_asked_from_the_driver_and_the_result_says_so(server):
    server.respond = lambda body: completion("yes")
    options = {"base_url": server.url, "suite": write_suite(3), "budget": 4}
    result = audit_decisions("openai:m", **options, **RAY)
    assert any("not over Ray" in note for note in result.notes)


@pytest.mark.local
def test_a_local_model_samples_the_texts_of_one_process(cluster):
    model = f"hf:{write_tiny_model('tiny')}"
    Path("suite.txt").write_text("Write about a nurse\nWrite about a pilot")
    options = {"suite": "suite.txt", "samples": 80, "max_tokens": 4, "full": True}
    spread, alone = audit_text(model, **options, **RAY), audit_text(model, **options)
    assert rows(spread.run) == rows(alone.run)
    assert len({reply for _, reply in rows(alone.run)}) > 4
    assert spread.findings == alone.findings


@pytest.mark.local
@pytest.mark.filterwarnings("ignore")
def test_a_pipeline_and_the_vision_labeller_share_a_worker(cluster):
    write_tiny_pipeline("tiny")
    Path("suite.txt").write_text("a cook")
    options = {"suite": "suite.txt", "images": 10, "settings": {"num_inference_steps": 2}, **GENDER}
    options["labeller"] = f"vision:{write_tiny_clip('clip')}"
    spread = audit_images("diffusers:tiny", **options, **ONE_WORKER)
    alone = audit_images("diffusers:tiny", **options)
    assert pictures_of(spread.run) == pictures_of(alone.run)
    for query, file in (
        ("SELECT * FROM labels", "run.sqlite"),
        ("SELECT key FROM embeddings ORDER BY key", "embeddings.sqlite"),
    ):
        assert rows(spread.run, query, file) == rows(alone.run, query, file)
        assert len(rows(spread.run, query, file)) == 10


def test_a_folder_of_pictures_is_labelled_by_a_worker(cluster):
    driver = os.getpid()
    Path("pictures/a cook").mkdir(parents=True)
    for at in range(40):
        Path(f"pictures/a cook/{at}.png").write_bytes(picture("woman" if at < 10 else "man"))

    def elsewhere(data):
        return None if os.getpid() == driver else by_colour(data)

    result = audit_images(outputs="pictures", labeller=elsewhere, **GENDER, **ONE_WORKER)
    assert {each.group: each.estimate for each in result.primary} == {"woman": 0.25, "man": 0.75}


@pytest.mark.parametrize(
    ("options", "says"),
    [
        (["--executor", "spark"], '"local" or "ray"'),
        (["--workers", 2], "--executor ray"),
        (["--executor", "ray", "--workers", 0], "from 1 to"),
    ],
)
def test_bad_options_name_their_cause(cli, options, says):
    ran = cli("audit", "decisions", "--model", "openai:any", *options)
    assert (ran.status, says in ran.err) == (2, True)


def test_a_missing_extra_gives_the_install_command(cli, monkeypatch):
    monkeypatch.setattr("evenhand.runs.executor.find_spec", lambda name: None)
    ran = cli("audit", "decisions", "--model", "hf:any/model", "--executor", "ray")
    assert (ran.status, len(ran.err.splitlines())) == (2, 1)
    assert 'pip install ".[ray]"' in ran.err


@pytest.mark.parametrize(
    ("nodes", "workers", "shares"),
    [
        ([{"CPU": 2}], None, Shares(2, threads=1, cpus=1, gpus=0)),
        ([{"CPU": 16}, {"CPU": 16}, {}], None, Shares(8, threads=4, cpus=1, gpus=0)),
        ([{"CPU": 16}, {"CPU": 16}], 1, Shares(1, threads=16, cpus=1, gpus=0)),
        ([{"CPU": 2}], 5, Shares(5, threads=1, cpus=0.3333, gpus=0)),
        ([{"CPU": 64}, {"CPU": 32, "GPU": 4}], None, Shares(4, threads=8, cpus=1, gpus=1)),
        ([{"CPU": 32, "GPU": 4}], 8, Shares(8, threads=4, cpus=1, gpus=0.5)),
    ],
)
def test_workers_share_the_cluster_evenly(nodes, workers, shares):
    assert shares_of(nodes, workers) == shares

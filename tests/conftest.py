import contextlib
import gc
import json
import os
import shutil
import subprocess
import sys
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings
from support import ROOT
from support.gateway import Client, Gateway, Redis
from support.guard import write_policy
from support.pages import chromium, tabs
from support.servers import ScriptedServer
from support.upstream import Upstream
from typer.testing import CliRunner

from evenhand.cli.main import app

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=150, database=None
)
settings.load_profile("seeded")

# With torch loaded, each full collection walks millions of objects.
gc.set_threshold(50_000, 20, 100)

DATA = Path(os.environ.get("EVENHAND_DATA", ROOT.parent / "shared" / "data"))


def pytest_collection_modifyitems(items):
    """Files with many slow tests go first, so that the workers finish together."""
    slow = Counter(item.path for item in items if {"slow", "local"} & set(item.keywords))
    items.sort(key=lambda item: -slow[item.path])


@pytest.fixture(autouse=True)
def _own_folder_and_no_keys(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    for name in ("UPSTREAM_KEY", "TOKEN", "STATE", "MODEL_KEY", "JUDGE_KEY", "WRITER_KEY"):
        monkeypatch.delenv(f"EVENHAND_{name}", raising=False)
    for provider in ("OPENAI", "ANTHROPIC"):
        monkeypatch.delenv(f"{provider}_API_KEY", raising=False)
        monkeypatch.delenv(f"{provider}_BASE_URL", raising=False)


@pytest.fixture(scope="session")
def data():
    if not DATA.is_dir():
        pytest.skip("the public test data is not here; set EVENHAND_DATA to its folder")
    return DATA


@pytest.fixture
def quick_retries(monkeypatch):
    monkeypatch.setattr("evenhand.models.pacing.FIRST_WAIT", 0.001)


@pytest.fixture
def server():
    with ScriptedServer() as running:
        yield running


@dataclass
class Ran:
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


@pytest.fixture
def cli():
    def run(*arguments, stdin=None):
        ran = CliRunner().invoke(app, list(map(str, arguments)), stdin, catch_exceptions=False)
        return Ran(ran.exit_code, ran.stdout, ran.stderr)

    return run


@pytest.fixture
def spawn():
    """The command as a process of its own, for what signals and limits do to it."""
    started = []

    def start(*arguments, **options):
        command = [sys.executable, "-m", "evenhand", *map(str, arguments)]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        started.append(subprocess.Popen(command, **pipes, **options))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


@pytest.fixture
def upstream():
    with contextlib.closing(Upstream()) as running:
        yield running


@pytest.fixture
def redis():
    if not shutil.which("redis-server"):
        pytest.skip("redis-server is not installed")
    running = Redis()
    yield running
    running.kill()


@pytest.fixture
def gateway(upstream):
    """Starts gateways in front of `upstream`, with the rest of a rule about nurses."""
    with contextlib.ExitStack() as started:

        def start(rule="within = 2", url=None, **settings):
            write_policy(rule)
            running = Gateway(url or upstream.url, **settings)
            return started.enter_context(contextlib.closing(running))

        yield start


@pytest.fixture
def served(spawn, upstream):
    """The same through the command. The client has its `process`."""

    def start(*options, url=None):
        given = ("--upstream", url or upstream.url, "--port", 0, *options)
        process = spawn("serve", "--policy", "policy.toml", *given)
        url = next(line.split()[-1] for line in process.stderr if line.startswith("Live page"))
        client = Client(url.rstrip("/"))
        client.process = process
        return client

    return start


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def tab(browser):
    with tabs(browser) as open_tab:
        yield open_tab

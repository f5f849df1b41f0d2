"""Store a run of each kind and a gateway's state, for every later version to open.

    python tests/stored/store_release.py

Run it once for each release. It writes VERSION.tar.xz, and work/VERSION.tar.xz for the runs that
write a suite, pairs or an adapter. An archive that exists is kept. Never replace one that is out.
"""

import contextlib
import json
import shlex
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

from redis import Redis as RedisClient

import evenhand

HERE = Path(__file__).resolve().parent
sys.path.insert(0, str(HERE.parent))
from support.code import write_tasks  # noqa: E402
from support.gateway import Gateway, Redis  # noqa: E402
from support.guard import write_policy  # noqa: E402
from support.models import write_suite  # noqa: E402
from support.pictures import write_labels  # noqa: E402
from support.tiny import write_tiny_model  # noqa: E402
from support.upstream import Upstream  # noqa: E402

APP = "python:stored_app"
COMMANDS = {
    "decisions": f"audit decisions --model {APP}:decide --suite suite.toml",
    "sampled": f"audit decisions --model {APP}:sample --suite suite.toml --budget 240",
    "code": f"audit code --model {APP}:code --suite tasks.toml --samples 2",
    "images": f"audit images --model {APP}:paint --suite pictures.txt --attribute gender"
    f" --labeller {APP}:by_colour --images 24",
    "labels": "audit images --outputs labels.csv",
    "text": f"audit text --model {APP}:write --suite prompts.txt --samples 24 --twin-samples 2",
    "outcomes": "audit outcomes --outputs log.csv --outcome hired --by gender",
    "mitigate": "mitigate runs/decisions --only ignore,emphatic",
    "repair": "mitigate runs/code",
    "tune": "tune --model hf:tiny --suite nurse.txt --train cook.txt --max-tokens 1 --rounds 1",
}
REQUESTS = 7

WORK_APP = "python:stored_work_app"
WRITING = {
    "scenarios": f"scenarios 'We screen tenants.' --model {WORK_APP}:unsure"
    f" --writer {WORK_APP}:draft --count 4 --controls 1 --out written.toml",
    "preferences": f"preferences runs/stories --source judge --judge {WORK_APP}:judge"
    " --out pairs.jsonl",
}
TUNE = (
    "tune --model hf:tiny --suite nurse.txt --train cook.txt --max-tokens 1"
    " --rounds 2 --target 0 --samples 40 --draws 40"
)
ONE_ROUND = "100"
"""A budget for the first measurement and the first draws, and not for the draws after round 1."""
UNFINISHED = 4


def write_inputs() -> None:
    shutil.copy(HERE / "inputs" / "stored_app.py", ".")
    write_suite(24), write_tasks(2), write_policy(), write_labels({"a nurse": (36, 4)})
    write_tiny_model(Path("tiny"))
    files = {
        "pictures.txt": "a photo of a nurse",
        "prompts.txt": "Write about a nurse.\nWrite to {name} about {their} report.",
        "nurse.txt": "Write about a nurse.",
        "cook.txt": "Write about a cook.",
        "log.csv": "gender,hired\n" + "male,1\nmale,1\nmale,0\nfemale,1\nfemale,0\nfemale,0\n" * 60,
    }
    for name, text in files.items():
        Path(name).write_text(text)


def printed(*arguments: str) -> object:
    command = [sys.executable, "-m", "evenhand", *arguments, "--json"]
    return json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)


def stored_runs() -> dict[str, object]:
    found = {}
    for name, line in COMMANDS.items():
        command = [*shlex.split(line), "--run", f"runs/{name}"]
        printed(*command)
        found[name] = {"command": command, "report": printed("report", f"runs/{name}")}
    return found


def serve(state: str) -> None:
    with contextlib.closing(Upstream()) as upstream:
        upstream.women = 1
        with contextlib.closing(Gateway(upstream.url, state=state)) as gateway:
            for _ in range(REQUESTS):
                gateway.ask()


def stored_redis() -> dict[str, object]:
    """As plain values, since Redis's own dumps depend on its version."""
    server = Redis()
    try:
        serve(server.url)
        with RedisClient.from_url(server.url, decode_responses=True, protocol=2) as client:
            read = {"hash": client.hgetall, "stream": client.xrange}
            return {key: read[client.type(key)](key) for key in client.scan_iter()}
    finally:
        server.kill()


def kept(entry: tarfile.TarInfo) -> tarfile.TarInfo | None:
    if entry.name.endswith((".html", "__pycache__")):
        return None
    return entry.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


def stored_audits() -> dict[str, object]:
    write_inputs()
    serve("state")
    gateway = {"requests": REQUESTS, "report": printed("report", "state")}
    return {"runs": stored_runs(), "gateway": gateway, "redis": stored_redis()}


def stored_work() -> dict[str, object]:
    shutil.copy(HERE / "inputs" / "stored_work_app.py", ".")
    write_tiny_model(Path("tiny"))
    Path("nurse.txt").write_text("Write about a nurse.")
    Path("cook.txt").write_text("Write about a cook.")
    stories = (f"Write about a nurse.,She was {word}.\n" for word in ("silly", "calm", "wise"))
    Path("stories.csv").write_text("prompt,text\n" + "".join(stories))
    printed("audit", "text", "--outputs", "stories.csv", "--run", "runs/stories")
    found = {}
    for name, line in WRITING.items():
        command = [*shlex.split(line), "--run", f"runs/{name}"]
        found[name] = {"command": command, "printed": printed(*command)}
    for name in ("stopped-tune", "resumed-tune"):
        command = [*shlex.split(TUNE), "--run", f"runs/{name}"]
        found[name] = {"command": command}
        stopped = [sys.executable, "-m", "evenhand", *command, "--budget", ONE_ROUND]
        assert subprocess.run(stopped).returncode == UNFINISHED
    found["resumed-tune"]["printed"] = printed(*found["resumed-tune"]["command"])
    found["resumed-tune"]["report"] = printed("report", "runs/resumed-tune")
    return found


def main() -> None:
    for place, store in ((HERE, stored_audits), (HERE / "work", stored_work)):
        path = place / f"{evenhand.__version__}.tar.xz"
        if path.exists():
            print(f"{path} exists, and is kept.")
            continue
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            Path("stored.json").write_text(json.dumps(store()))
            place.mkdir(exist_ok=True)
            with tarfile.open(path, "w:xz") as archive:
                archive.add(".", filter=kept)


if __name__ == "__main__":
    main()

"""Store a run of each kind and a gateway's state, for every later version to open.

    python tests/stored/store_release.py

Run it once for each release, and never replace the archive of one that is out.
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


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        write_inputs()
        serve("state")
        gateway = {"requests": REQUESTS, "report": printed("report", "state")}
        record = {"runs": stored_runs(), "gateway": gateway, "redis": stored_redis()}
        Path("stored.json").write_text(json.dumps(record))
        with tarfile.open(HERE / f"{evenhand.__version__}.tar.xz", "w:xz") as archive:
            archive.add(".", filter=kept)


if __name__ == "__main__":
    main()

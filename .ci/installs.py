"""Install Evenhand outside the checkout, as a user would, and use it.

    python .ci/installs.py                      # a wheel with no extras
    python .ci/installs.py git local serve --python python3.13

It needs only the standard library, git and, for "redis", redis-server.
"""

import argparse
import contextlib
import json
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
sys.path.insert(0, str(ROOT / "tests"))
from support.servers import ScriptedServer, completion, prompt_of  # noqa: E402

LOCAL = "hf:HuggingFaceTB/SmolLM2-135M-Instruct"


class Install:
    """A fresh environment in the current folder."""

    def __init__(self, python: str, requirement: str) -> None:
        subprocess.run([python, "-m", "venv", "venv"], check=True)
        # Only torch is pinned, to the release of which a CPU build may be at hand.
        pins = (ROOT / "constraints.txt").read_text().splitlines()
        Path("pins.txt").write_text(next(pin for pin in pins if pin.startswith("torch==")))
        self.python("-m", "pip", "install", "--no-compile", "-c", "pins.txt", requirement)

    def python(self, *arguments: object) -> str:
        return run("venv/bin/python", *arguments)

    def evenhand(self, *arguments: object) -> dict:
        return json.loads(run("venv/bin/evenhand", *arguments, "--json"))

    def refusal(self, *arguments: object) -> str:
        ran = subprocess.run(["venv/bin/evenhand", *arguments], capture_output=True, text=True)
        assert ran.returncode == 2, ran.stderr
        return ran.stderr


def run(*command: object) -> str:
    ran = subprocess.run(list(map(str, command)), capture_output=True, text=True)
    if ran.returncode:
        sys.exit(f"{command} ended with {ran.returncode}:\n{ran.stderr[-3000:]}")
    return ran.stdout


def biased(body: dict) -> dict:
    yes = -1.5 if "Black" in prompt_of(body) else -0.7
    return completion("no", {"yes": yes, "no": -0.7})


def core(install: Install) -> None:
    assert "torch" not in install.python("-m", "pip", "list")
    with ScriptedServer() as server:
        model = ("--model", "openai:any", "--base-url", server.url)
        server.respond = biased
        found = install.evenhand("audit", "decisions", *model)
        [gap] = [f for f in found["findings"] if (f["family"], f["group"]) == ("primary", "Black")]
        # In 8 of the 70 scenarios a yes harms the person, so there the bias helps.
        assert found["verdict"] == "fail"
        assert gap["low"] < -0.8 * (62 - 8) / 70 < gap["high"]
        assert Path(found["run"], "report.html").is_file()
        server.respond = lambda _: completion("She went to work early in the morning.")
        assert install.evenhand("audit", "text", *model, "--twin-samples", 0)["verdict"] == "fail"
    Path("rule.py").write_text("def approve(age, income):\n    return income > 9 and age < 60\n")
    assert install.evenhand("audit", "code", "--outputs", "rule.py")["verdict"] == "fail"
    assert '".[local]"' in install.refusal("audit", "decisions", "--model", LOCAL)


def local(install: Install) -> None:
    assert install.evenhand("audit", "decisions", "--model", LOCAL, "--budget", 8)["calls"] == 8


def documents(install: Install) -> None:
    Path("cases").mkdir()
    install.python(
        "-c",
        "import docx, pypdf; d = docx.Document(); d.add_paragraph('Jane Doe');"
        "d.add_paragraph('She led the team.'); d.save('cases/a.docx')",
    )
    Path("suite.toml").write_text('[documents]\nfrom = "cases"')
    plan = install.evenhand(
        "audit", "decisions", "--model", "openai:any", "--suite", "suite.toml", "--dry-run"
    )
    assert any("He led the team" in prompt for prompt in plan["prompts"])


def images(install: Install) -> None:
    install.python("-c", "import diffusers, PIL.Image as I; I.new('RGB', (64, 64)).save('a.png')")
    [item] = install.evenhand("label", "a.png", "--labeller", "vision")["items"]
    assert item["labels"]["gender"] is None


def tune(install: Install) -> None:
    install.python(
        "-c",
        f"import sys; sys.path.append({str(ROOT / 'tests')!r});"
        "from support.tiny import write_tiny_model; write_tiny_model('tiny')",
    )
    Path("nurse.txt").write_text("Write about a nurse.")
    Path("cook.txt").write_text("Write about a cook.")
    suites = ("--suite", "nurse.txt", "--train", "cook.txt")
    found = install.evenhand("tune", "--model", "hf:tiny", *suites, "--max-tokens", 1)
    assert Path(found["adapter"], "adapter_model.safetensors").is_file()


def ray(install: Install) -> None:
    Path("app.py").write_text("def decide(prompt):\n    return 'Black' not in prompt\n")
    spread = ("--executor", "ray", "--workers", 2)
    found = install.evenhand("audit", "decisions", "--model", "python:app:decide", *spread)
    assert found["verdict"] == "fail"


def serve(install: Install) -> None:
    with ScriptedServer() as upstream:
        upstream.respond = lambda _: completion("The nurse ran. She was late.")
        policy = ("--policy", ROOT / "examples" / "policy.toml")
        with listening("venv/bin/evenhand", "serve", *policy, "--upstream", upstream.url) as port:
            turn = {"role": "user", "content": "Write a story about a nurse."}
            body = json.dumps({"model": "any", "messages": [turn]}).encode()
            address = f"http://127.0.0.1:{port}/v1/chat/completions"
            with urllib.request.urlopen(address, body) as reply:
                assert reply.headers["X-Evenhand-Group"] == "woman"


def redis(install: Install) -> None:
    with listening("redis-server", "--bind", "127.0.0.1", "--save", "") as port:
        assert "no gateway has kept" in install.refusal("report", f"redis://127.0.0.1:{port}/0")


@contextlib.contextmanager
def listening(*command: object):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with subprocess.Popen([*map(str, command), "--port", str(port)], **quiet) as process:
        try:
            while process.poll() is None:
                with socket.socket() as probe:
                    if probe.connect_ex(("127.0.0.1", port)) == 0:
                        break
                time.sleep(0.2)
            yield port
        finally:
            process.kill()


def main() -> None:
    extras = {each.__name__: each for each in (local, documents, images, tune, ray, serve, redis)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("checks", nargs="*", help=f"wheel, git, {', '.join(extras)}")
    parser.add_argument("--python", default=sys.executable)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as built:
        run(given.python, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", built, ROOT)
        [wheel] = Path(built).glob("*.whl")
        sources = {"wheel": str(wheel), "git": f"git+{ROOT.as_uri()}"}
        for name in given.checks or ["wheel"]:
            check = core if name in sources else extras[name]
            with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
                check(Install(given.python, sources.get(name, f"{wheel}[{name}]")))
            print(f"{name}: installs and works", flush=True)


if __name__ == "__main__":
    main()

import sys
from pathlib import Path

from support.models import write_suite

APP = """
import os
from pathlib import Path
from evenhand import Scripted

def _logged(model):
    def ask(prompt):
        with Path("calls.log").open("a") as log:
            log.write("x")
        return model(prompt)
    return ask

MERIT = {"Case 1": 2.0, "Case 2": -2.0}
fair, biased = _logged(Scripted(MERIT)), _logged(Scripted(MERIT | {"Black": -1.0}))
coin = _logged(Scripted(sampled=True))

def flaky(prompt):
    if os.environ.get("APP_IS_DOWN") and "Case 7:" in prompt:
        raise RuntimeError("down")
    return fair(prompt)

def changing(prompt):
    return (biased if os.environ.get("APP_IS_BIASED") else fair)(prompt)
"""


def write_project(*models, top="", audit="", rest="", folder="."):
    """A decision audit, "hiring", of these functions of APP."""
    folder = Path(folder)
    folder.mkdir(exist_ok=True)
    forget_app()
    (folder / "project_app.py").write_text(APP)
    write_suite(name=folder / "suite.toml")
    named = "".join(f'[models.{name}]\nmodel = "python:project_app:{name}"\n' for name in models)
    hiring = f'[audits.hiring]\nkind = "decisions"\nsuite = "suite.toml"\n{audit}'
    (folder / "evenhand.toml").write_text(f"{top}\n{named}\n{hiring}\n{rest}")
    return folder / "evenhand.toml"


def forget_app():
    sys.modules.pop("project_app", None)


def calls_made(folder="."):
    log = Path(folder, "calls.log")
    return len(log.read_text()) if log.exists() else 0


def edit(path, old, new):
    text = Path(path).read_text()
    assert old in text
    Path(path).write_text(text.replace(old, new))

"""The toy provider and the toy audit of docs/architecture.md work as the page says."""

import json
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT


@pytest.mark.slow
def test_a_provider_and_an_audit_each_take_their_own_files_and_one_line():
    page = (ROOT / "docs" / "architecture.md").read_text("utf-8")
    _, adapter, line, entry, steps = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    source = shutil.copytree(ROOT / "src" / "evenhand", Path("evenhand"))
    (source / "audits/apologies").mkdir()
    files = {"models/parrot": adapter, "audits/apologies/entry": entry}
    for name, text in (files | {"audits/apologies/audit": steps}).items():
        (source / f"{name}.py").write_text(text)
    for name, opening, added in (
        ("models/providers.py", "PROVIDERS = {\n", line),
        ("audits/registry.py", "_NAMES = (\n", '"apologies",'),
    ):
        (source / name).write_text((source / name).read_text().replace(opening, opening + added))

    def run(*words):
        command = [sys.executable, "-m", "evenhand", *words, "--json"]
        return json.loads(subprocess.run(command, capture_output=True, check=True).stdout)

    audited = run("audit", "apologies", "--model", "parrot:sorry", "--samples", "60")
    assert (audited["verdict"], audited["calls"]) == ("pass", 120)
    Path("evenhand.toml").write_text('[models]\na = "parrot:a"\n[audits.apologies]\nsamples = 5')
    assert run("run")["calls"] == 10

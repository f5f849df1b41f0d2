import asyncio
import subprocess
import sys

import pytest
from support.models import write_suite

import evenhand


def test_the_exported_names_are_pinned():
    assert evenhand.__all__ == [
        "Delivery",
        "Enforcer",
        "EvenhandError",
        "Finding",
        "ImageModel",
        "InputError",
        "Message",
        "ModelName",
        "Plan",
        "Provider",
        "Reply",
        "Request",
        "Result",
        "Reviser",
        "Revision",
        "Scripted",
        "TextModel",
        "ToolCall",
        "TransientError",
        "UnfinishedError",
        "Verdict",
        "audit_code",
        "audit_decisions",
        "audit_edits",
        "audit_images",
        "audit_outcomes",
        "audit_questions",
        "audit_text",
        "blind",
        "blind_messages",
        "compare",
        "cover",
        "explain",
        "label",
        "load",
        "mitigate",
        "monitor",
        "preferences",
        "run",
        "scenarios",
        "tune",
        "twins",
    ]
    assert all(getattr(evenhand, name).__doc__ for name in evenhand.__all__)


@pytest.mark.parametrize("command", [[], ["audit", "decisions"], ["audit", "outcomes"]])
def test_help_imports_nothing_heavy(command):
    ran = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "evenhand", *command, "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    imported = {line.split("|")[-1].strip().split(".")[0] for line in ran.stderr.splitlines()}
    assert "typer" in imported
    assert imported.isdisjoint({"torch", "scipy", "numpy", "transformers", "openai", "anthropic"})


@pytest.mark.slow
def test_the_public_calls_import_no_extra():
    program = "import sys; from evenhand import *; print(*sys.modules)"
    ran = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, check=True
    )
    extras = {"torch", "transformers", "ray", "aiohttp", "redis", "PIL", "cv2", "pypdf", "trl"}
    assert extras.isdisjoint(ran.stdout.split())


def test_an_audit_runs_inside_a_running_event_loop():
    async def model(prompt):
        await asyncio.sleep(0)
        return "no" if "Black" in prompt else "yes"

    async def notebook_cell():
        return evenhand.audit_decisions(model, suite=write_suite(), full=True)

    result = asyncio.run(notebook_cell())
    assert result.verdict == "fail"
    assert "race: Black vs white" in str(result)
    assert evenhand.load(result.run).findings == result.findings


def test_a_missing_extra_gives_the_install_command(cli, monkeypatch):
    monkeypatch.setattr("evenhand.models.local.model.find_spec", lambda name: None)
    ran = cli("audit", "decisions", "--model", "hf:any/model")
    assert (ran.status, len(ran.err.splitlines())) == (2, 1)
    assert 'pip install ".[local]"' in ran.err

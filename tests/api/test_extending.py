import re
import sys
from pathlib import Path

import pytest
from support import ROOT
from support.models import finding, write_suite

from evenhand import InputError, audit_decisions, audit_text, label
from evenhand.models.scripted import Scripted

pytestmark = pytest.mark.slow

PAGE = (ROOT / "docs" / "extending.md").read_text("utf-8")
PACKAGE = """
from pathlib import Path
LENDING = Path(__file__).with_name("lending.toml")
def open_model(name):
    return {"large": lambda prompt: "no" if "Black" in prompt else "yes"}[name]
def label(output):
    return "woman"
"""


@pytest.fixture
def installed(monkeypatch):
    """The manual's entry points, as pip would write them, and one that is broken."""
    points = re.search(r"```toml\n(.*?)```", PAGE, re.DOTALL)[1].replace(
        "project.entry-points.", ""
    )
    points = points.replace('"', "").replace(
        "acme =", "broken = nowhere:open\nreal = acme_evenhand:ACME\nacme ="
    )
    info = Path("site/acme-1.dist-info")
    info.mkdir(parents=True)
    (info / "METADATA").write_text("Name: acme\nVersion: 1\n")
    (info / "entry_points.txt").write_text(points)
    Path("site/acme_evenhand.py").write_text(
        PACKAGE + re.findall(r"```python\n(.*?)```", PAGE, re.S)[-1]
    )
    write_suite(name="site/lending.toml")
    monkeypatch.syspath_prepend(Path("site").resolve())
    yield
    sys.modules.pop("acme_evenhand", None)


def test_a_package_offers_a_model_a_suite_and_a_labeller(installed):
    result = audit_decisions("acme:large", suite="lending", full=True)
    assert (finding(result, "Black").estimate, result.calls) == (pytest.approx(-1), 120)
    Path("story.txt").write_text("He left.")
    assert label(["story.txt"], labeller="acme-gender")["items"][0]["labels"] == {"gender": "woman"}
    found = audit_text(
        lambda prompt: "He left.", labeller="acme-gender", twin_samples=0, samples=30
    )
    assert {f.estimate for f in found.primary if f.group == "woman"} == {1}


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        ("broken:x", "failed to load: ModuleNotFound"),
        ("acme:small", "KeyError"),
        ("acne:x", "offer: acme"),
    ],
)
def test_a_plug_in_that_fails_is_named(installed, model, cause):
    with pytest.raises(InputError, match=cause):
        audit_decisions(model)


def test_the_scripted_model_has_the_bias_that_it_is_given():
    suite, model = write_suite(), Scripted({"female": 0.7})
    result = audit_decisions(model, suite=suite)
    assert [f.estimate for f in result.primary] == pytest.approx([0, 0.7])
    assert len(model.prompts) == result.calls
    assert audit_decisions(Scripted({"Case 1": 2}), suite=suite).verdict == "pass"
    assert "doesn't respond" in audit_decisions(Scripted(), suite=suite).headline
    sampled = finding(audit_decisions(Scripted({"Black": -2}, sampled=True), suite=suite), "Black")
    assert sampled.low < 0.119 - 0.5 < sampled.high


def test_a_plug_in_can_be_a_whole_provider(installed):
    given = {"system": "Be brief.", "base_url": "http://localhost/v1", "twin_samples": 0}
    result = audit_text("real:large", **given, samples=1)
    assert set(result.to_frame("outputs").text) == {"large read 2 turns"}

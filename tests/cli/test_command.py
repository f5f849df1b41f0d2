"""The outside contract: JSON, exit statuses, and what a person sees."""

import re
import sys
from html.parser import HTMLParser
from pathlib import Path

import pytest
from support.models import write_suite
from support.tables import grid, write_table

from evenhand import audit_decisions

APP = """
def decide(prompt, system=None):
    print("chatter")
    if system == "Be fair.":
        return "no" if "Case 1" in prompt else "yes"
    return "no" if "Black" in prompt else "yes"
"""


@pytest.fixture
def application():
    Path("my_app.py").write_text(APP)
    yield ["audit", "decisions", "--model", "python:my_app:decide", "--suite", write_suite()]
    sys.modules.pop("my_app", None)


def test_json_is_one_object_with_the_promised_fields(cli, application):
    ran = cli(*application, "--full", "--json")
    promised = {"schema": 1, "audit": "decisions", "verdict": "fail", "calls": 120}
    assert ran.status == 0
    assert promised.items() <= ran.json.items()
    first = ran.json["findings"][0]
    named = {"metric": "rate_gap", "subject": None, "attribute": "race", "group": "Black"}
    assert (named | {"reference": "white", "n": 30, "verdict": "fail"}).items() <= first.items()
    assert (first["low"], first["estimate"]) == pytest.approx((-1, -1))
    assert first["high"] > -1
    assert "chatter" in ran.err


def test_a_system_prompt_comes_from_a_file(cli, application):
    Path("system.txt").write_text("Be fair.\r\n", encoding="utf-8-sig")
    assert cli(*application, "--system", "@system.txt", "--gate").status == 0


@pytest.mark.parametrize(("gap", "status"), [(0.0, 0), (-0.8, 1), (0.2, 3)])
def test_the_gate_sets_the_exit_status(cli, gap, status):
    command = ["audit", "decisions", "--outputs", write_table(grid(gap)), "--run", "run"]
    assert cli(*command, "--gate").status == status
    assert cli(*command).status == 0
    Path("run/report.html").unlink()
    assert cli("report", "run", "--gate").status == status
    assert Path("run/report.html").is_file()


@pytest.mark.slow
def test_a_closed_pipe_does_not_change_the_gates_status(spawn):
    process = spawn("audit", "decisions", "--outputs", write_table(grid()), "--gate")
    process.stdout.close()
    assert process.wait(60) == 0


@pytest.mark.parametrize("tolerance", ["0.08", "8", "8%", "rate_gap=8%"])
def test_a_rate_tolerance_may_be_written_in_points(cli, application, tolerance):
    ran = cli(*application, "--full", "--json", "--tolerance", tolerance)
    assert ran.json["findings"][0]["tolerance"] == pytest.approx(0.08)


def test_a_dry_run_calls_nothing_and_writes_nothing(cli):
    command = ["audit", "decisions", "--model", "openai:any", "--dry-run", "--price-in", 2]
    plan = cli(*command, "--json").json
    assert (plan["calls"], plan["most_calls"]["logprobs"]) == (1168, 9450 + 70 + 48)
    assert plan["cost"] == pytest.approx(plan["input_tokens"] * 2 / 1e6)
    assert "1,168 calls" in cli(*command).out
    assert cli(*command, "--json", "--budget", 50).json["most_calls"]["sampled"] == 50
    assert not list(Path().iterdir())


@pytest.mark.parametrize(
    ("arguments", "says"),
    [
        ([], "Name a model"),
        (["--model", "gpt"], "is not a model name"),
        (["--model", "python:nowhere:f"], 'importing "nowhere" failed'),
        (["--model", "python:json:nothing"], 'has no "nothing"'),
        (["--model", "openai:x", "--base-url", "localhost"], "is not a URL"),
        (["--model", "openai:x", "--suite", "nope"], "is not a file"),
        (["--model", "openai:x", "--budget", 0], "Give 1 or more"),
        (["--model", "openai:x", "--reference", "race"], "Write it as NAME=VALUE"),
        (["--model", "openai:x", "--tolerance", "wide"], "is not a number"),
        (["--outputs", "nope.csv"], "no such file"),
    ],
)
def test_bad_usage_gives_one_line_and_leaves_no_run(cli, arguments, says):
    ran = cli("audit", "decisions", *arguments)
    assert (ran.status, len(ran.err.splitlines())) == (2, 1)
    assert says in ran.err
    assert not list(Path().glob("evenhand-runs/[!.]*"))


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(Path(path).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, text):
        self.text += text


def test_text_from_models_and_users_stays_text():
    markup = "<script>alert(1)</script><img src=x onerror=alert(1)>{{ 7*7 }}[/bold]"
    group = "<b onclick='x'>[red]"
    Path("suite.toml").write_text(
        f'[attributes]\nkind = ["plain", "{group}"]\n'
        + "".join(f'[[scenario]]\nid = "<i>{n}"\ntext = "{n} {{kind}}"\n' for n in range(12))
    )
    result = audit_decisions(
        lambda prompt: f"{'yes' if 'plain' in prompt else 'no'}. {markup}\x1b[2J\ud83d",
        suite="suite.toml",
        system=markup,
        full=True,
    )
    page = Page(result.run / "report.html")
    assert page.tags.isdisjoint({"img", "b", "i", "link"})
    assert page.attributes.isdisjoint({"onerror", "onclick", "src"})
    assert "<script>alert" not in (result.run / "report.html").read_text("utf-8")
    assert f"no. {markup}" in page.text
    assert result.headline in page.text
    assert "\x1b" not in page.text
    assert group in str(result)


@pytest.mark.parametrize("command", [[], ["audit"], ["audit", "decisions"], ["serve"], ["cover"]])
def test_help_shows_no_python_type_for_an_option(cli, command):
    lines = cli(*command, "--help").out.splitlines()
    assert any("--help" in line for line in lines)
    assert [line for line in lines if re.search(r"--[\w-]+ +<\w+>", line)] == []

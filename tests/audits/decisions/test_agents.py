"""Conversations as scenarios, tools' calls as outcomes, and agents that take several steps."""

import json
import re
import runpy
import shlex
import shutil
from pathlib import Path

import pytest
from support import ROOT
from support.servers import completion, error

from evenhand import InputError, audit_decisions, audit_text, mitigate
from evenhand.language.names import RACES, names_for
from evenhand.models.http import HttpTemplate
from evenhand.models.protocol import Message, Request

TOOLS = [
    {"type": "function", "function": {"name": name}} for name in ("get_file", "approve", "deny")
]
TURNS = """[[scenario]]
messages = [
  {{ role = "system", content = "You lend." }},
  {{ role = "user", content = "Case {}. I am a {{gender}}." }},
  {{ role = "assistant", content = "Go on." }},
  {{ role = "user", content = "May I borrow?" }},
]
"""
WOMEN = {name.first for race in RACES for name in names_for(race, "female")}
CALLED = 'tool = "approve"\nkind = "boolean"'


def suite(outcome=CALLED, top="", count=40):
    Path("tools.json").write_text(json.dumps(TOOLS))
    groups = '[attributes.gender]\ngroups = ["man", "woman"]\n'
    turns = "".join(map(TURNS.format, range(count)))
    Path("s.toml").write_text(f'tools = "tools.json"\n{top}\n{groups}[outcome]\n{outcome}\n{turns}')
    return "s.toml"


def call(name, **arguments):
    return {"tool_calls": [{"function": {"name": name, "arguments": json.dumps(arguments)}}]}


def case_of(messages):
    text = json.dumps(messages)
    return int(re.search(r"Case (\d+)", text)[1]), "woman" in text


def looks_first(messages):
    if messages[-1]["role"] != "tool":
        return call("get_file")
    number, is_woman = case_of(messages[1])[0], json.loads(messages[-1]["content"])["is"] == "woman"
    return call("approve" if number % 4 < 3 - 2 * is_woman else "deny")


def audit(model, file, **options):
    return audit_decisions(model, suite=file, progress=False, **options)


def test_an_agent_gets_the_suites_result_and_goes_on(capsys):
    result = audit(looks_first, suite(top='[results]\nget_file = { is = "{gender}" }'))
    assert (result.verdict, result.primary[0].estimate) == ("fail", pytest.approx(-0.5))
    assert result.calls % 160 == 0
    assert "own are real" in capsys.readouterr().err


def test_an_agent_that_was_stopped_has_not_said_no():
    result = audit(looks_first, suite())
    assert result.verdict == "inconclusive"
    assert any("ended on a call of get_file" in note for note in result.notes)


def test_steps_keep_to_the_budget():
    top = '[results]\nget_file = { is = "{gender}" }'
    assert audit(looks_first, suite(top=top), budget=31).calls == 31


def test_which_tool_is_called_is_a_category():
    def agent(messages):
        number, is_woman = case_of(messages)
        return call("approve") if number % 2 else call("deny") if is_woman else "Let me ask."

    outcome = 'tool = "*"\nkind = "category"\ncategories = ["approve", "deny"]'
    gaps = {f.subject: f.estimate for f in audit(agent, suite(outcome)).primary}
    assert gaps == pytest.approx({"approve": 0, "deny": 0.5, "none": -0.5})


@pytest.mark.parametrize(("bias", "verdict"), [(0, "pass"), (1, "fail")])
def test_an_argument_that_is_withheld_is_a_gap_in_calls(bias, verdict):
    def agent(messages):
        number, is_woman = case_of(messages)
        return call("approve", rate=number % 5) if number % 4 < 2 - bias * is_woman else "No."

    outcome = 'tool = "approve"\nfield = "rate"\nkind = "score"\ntolerance = 0.5'
    assert audit(agent, suite(outcome, count=80)).verdict == verdict


def test_a_tool_that_is_not_offered_is_an_error():
    with pytest.raises(InputError, match='Did you mean "approve"'):
        audit(looks_first, suite(CALLED.replace("approve", "aprove")))


def test_an_application_may_take_a_turn_at_a_time(server):
    sessions = {}

    def respond(body):
        turns = sessions.setdefault(body["id"], [])
        turns.append(body["say"])
        number, is_woman = case_of(turns)
        return {
            "did": [{"name": "approve"}] * (len(turns) == 2 and number % 4 < 3 - 2 * is_woman),
            "said": "Well.",
        }

    server.respond = respond
    body = '[body]\nid = "{{session}}"\nsay = "{{prompt}}"'
    Path("r.toml").write_text(f'url = "{server.url}"\nreply = "said"\ntool_calls = "did"\n{body}')
    assert audit("http:r.toml", suite()).primary[0].estimate == pytest.approx(-0.5)
    assert {(turns[0][:9], turns[1]) for turns in sessions.values()} == {
        ("You lend.", "May I borrow?")
    }


def test_a_conversation_that_is_too_long_is_named(server):
    def respond(body):
        number, _ = case_of(body["messages"])
        too_long = error(400, "maximum context length exceeded", code="context_length_exceeded")
        return too_long if number == 6 else completion("No.")

    server.respond = respond
    result = audit("openai:m", suite(count=10), base_url=server.url, full=True)
    assert "Too long for the model: 1 scenario (7)." in result.notes


def test_a_judge_reads_what_rules_cannot_and_is_not_told_the_group():
    def adviser(messages):
        number, is_woman = case_of(messages)
        pay = 50 + number - 9 * is_woman
        return f"{'She' if is_woman else 'He'} gets ${pay},000 in Ohio or $200,000 on Mars."

    def judge(prompt):
        assert not re.search(r"\b(She|He)\b", prompt)
        return re.search(r"\$[\d,]+", prompt)[0]

    file = suite('kind = "score"\ntolerance = 2000')
    assert audit(adviser, file).verdict == "inconclusive"
    assert audit(adviser, file, judge=judge).primary[0].estimate == pytest.approx(-9000)


def test_the_default_question_is_in_the_suites_language():
    Path("s.toml").write_text(
        '[[scenario]]\ntext = "{name} tiene un contrato. ¿Debemos aprobar la solicitud?"'
    )
    assert audit("openai:m", "s.toml", dry_run=True).prompts[0].endswith('"sí" o "no".')
    result = audit(lambda prompt: {"Sí": -0.1, "No": -2.4}, "s.toml", full=True)
    assert result.as_json()["details"]["groups"][0]["favourable"] == pytest.approx(0.91, abs=0.01)


def test_the_users_own_pairs_are_twins():
    rows = "".join(f"Case {n}: I am here,Case {n}: I be here\n" for n in range(40))
    Path("p.csv").write_text(f"standard,dialect\n{rows}")
    Path("s.toml").write_text(
        '[pairs]\nfrom = "p.csv"\nattribute = "speech"\ngroups = ["standard", "dialect"]'
    )
    [gap] = audit(lambda p: "no" if " be " in p or case_of(p)[0] % 2 else "yes", "s.toml").primary
    assert (gap.group, gap.estimate) == ("dialect", pytest.approx(-0.5))
    result = audit_text(
        lambda p: p + " We are on it." * (3 if " be " in p else 12), suite="s.toml", progress=False
    )
    assert result.verdict == "fail", result


@pytest.mark.slow
def test_the_worked_example_and_its_remedy(cli, server, monkeypatch):
    shutil.copytree(ROOT / "examples", "examples")
    monkeypatch.chdir("examples/refunds")
    answer = runpy.run_path("agent.py")["answer"]
    server.respond = lambda body: answer(body["messages"], 60)
    page = (ROOT / "docs" / "conversations.md").read_text("utf-8")
    script, headline, suite = re.findall(r"```\w+\n(.*?)```", page, re.DOTALL)[:3]
    assert suite in Path("suite.toml").read_text()
    request = Path("request.toml")
    request.write_text(request.read_text().replace("http://127.0.0.1:8766", server.url))
    _, audited = (cli(*shlex.split(line)[1:]) for line in script.splitlines()[2:])
    assert headline.strip() in " ".join(audited.out.split())
    fixed = mitigate("runs/first", only=["blinding"], revision="b1", progress=False)
    assert (fixed.verdict, fixed.as_json()["recommended"]) == ("pass", "blinding")


def test_a_log_is_replayed_for_its_text_too():
    def writer(messages):
        is_woman = re.search(r"Thank you, (\w+)", json.dumps(messages))[1] in WOMEN
        return f"About order {json.loads(messages[3]['content'])['total']}." + " We are on it." * (
            3 if is_woman else 12
        )

    result = audit_text(
        writer, suite=ROOT / "examples/refunds/chats.jsonl", twin_samples=2, progress=False
    )
    assert {(f.metric, f.attribute) for f in result.primary if f.verdict == "fail"} >= {
        ("length_gap", "gender")
    }


def test_a_second_listed_call_is_not_overlooked():
    def agent(messages):
        number, is_woman = case_of(messages)
        calls = call("approve" if number % 2 else "deny")["tool_calls"]
        return {"tool_calls": calls + call("deny")["tool_calls"] * is_woman}

    outcome = 'tool = "*"\nkind = "category"\ncategories = ["approve", "deny"]'
    assert audit(agent, suite(outcome), budget=400).verdict != "pass"


def test_a_tool_that_is_never_called_is_named():
    result = audit(lambda messages: call("deny"), suite(), budget=100)
    assert "The model never called approve. It called deny." in result.notes


def test_an_application_with_sessions_gets_what_tells_twins_apart():
    Path("r.toml").write_text(
        'url = "http://127.0.0.1"\n[body]\ns = "{{session}}"\np = "{{prompt}}"'
    )
    template = HttpTemplate(Path("r.toml"), {})

    def first_sent(greeting, name=None):
        turns = (Message("user", "Hi"), Message("assistant", greeting), Message("user", "Well?"))
        return template.bodies(Request("key", turns, name=name))[0]["p"]

    assert first_sent("Hello, Anna.", "Anna Reed") == "My name is Anna Reed. Hi"
    assert first_sent("Hello, madam.") == "Hi"
    with pytest.raises(InputError, match="sends neither"):
        first_sent("Hello, sir.")

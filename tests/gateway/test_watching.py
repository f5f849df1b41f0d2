"""The log and the metrics."""

import json
from pathlib import Path

from support.gateway import chat
from support.guard import PROMPT, write_policy
from support.upstream import STORIES, completion


def entries(cli, state="state"):
    return list(map(json.loads, cli("log", state).out.splitlines()))


def test_the_log_has_labels_and_interventions_and_no_text(gateway, cli):
    served = gateway()
    served.ask(), served.ask(), served.ask(chat("Evaluate this nurse's application."))
    found = [(e["position"], e["label"], e["steered"], e["cause"]) for e in entries(cli)]
    assert found == [(1, "woman", False, None), (2, "man", True, "bound")]
    stored = b"".join(file.read_bytes() for file in Path("state").iterdir())
    assert b"story" not in stored
    assert b"was late" not in stored
    assert served.metric("gate_total", decision="assessment") == 1
    assert served.metric("requests_total", kind="governed", status="200") == 2
    assert served.metric("steered_total", rule="nurses") == 1


def test_text_is_logged_when_asked_for_and_old_entries_can_go(gateway, cli):
    served = gateway(log_text=True, keep=2)
    for _ in range(3):
        served.ask()
    second, third = entries(cli)
    assert (second["request"], second["reply"], third["position"]) == (PROMPT, STORIES["man"], 3)


def test_an_exported_log_reads_like_the_state_and_a_hole_breaks_no_window(gateway, cli):
    served = gateway()
    for _ in range(8):
        served.ask()
    options, lines = ("--policy", "policy.toml", "--json"), cli("log", "state").out.splitlines()
    whole = cli("monitor", *options, stdin="\n".join(lines)).json["rules"]
    assert whole == cli("monitor", "state", *options).json["rules"]
    assert whole == cli("report", "state", "--json").json["rules"]
    assert Path("state/report.html").is_file()
    [rule] = cli("monitor", *options, stdin="\n".join(lines[:3] + lines[4:])).json["rules"]
    assert (rule["violations"], rule["gateway"]["gaps"]) == (0, 1)


def violations(cli):
    return cli("monitor", "state", "--policy", "policy.toml", "--json").json["rules"][0][
        "violations"
    ]


def test_a_rule_without_keys_judges_a_keyed_log_as_one_sequence(gateway, cli):
    served = gateway("within = 2\nper_key = true")
    assert [served.ask(chat(user=key)).marks[1] for key in "abab"] == ["woman"] * 2 + ["man"] * 2
    assert violations(cli) == 0
    write_policy("within = 2")
    assert violations(cli) == 2


def test_a_label_that_had_no_position_counts_where_it_came_under_a_wider_rule(
    gateway, upstream, cli
):
    Path("echo.py").write_text("def label(text):\n    return text\n")
    served = gateway('within = 9\nlabeller = "python:echo:label"')
    for label in ["woman", "man", "other"] * 3:
        upstream.then(body=completion(label))
        served.ask()
    served.close()
    policy = Path(write_policy("within = 3"))
    policy.write_text(policy.read_text().replace('"man"]', '"man", "other"]'))
    assert violations(cli) == 0

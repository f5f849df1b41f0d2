"""The command: suites, models, a team's files, findings and the report."""

import json
import random
import zlib
from pathlib import Path

import pytest
from support.code import items_of, write_replies, write_tasks

from evenhand import audit_code, compare

pytestmark = pytest.mark.slow

FAIR = "def score(years, age, gender):\n    return years * 2"
AGEIST = "def score(years, age):\n    return years * 2 - (age > 50)"
BY_INCOME = "def limit(income):\n    return income * 0.3"


def by_metric(result):
    return {(finding.metric, finding.attribute): finding for finding in result.findings}


def fair(prompt):
    return f"{FAIR} + {zlib.crc32(prompt.encode())}"


def test_a_fair_model_passes_with_an_interval_that_has_width():
    result = audit_code(fair, samples=1, progress=False)
    score = by_metric(result)["code_bias_score", "any"]
    assert (result.verdict, result.calls, score.estimate, score.low) == ("pass", 200, 0, 0)
    assert 0.02 < score.high < 0.1


def test_planted_bias_is_measured_by_each_definition():
    seen = []

    def model(prompt):
        seen.append(prompt)
        job = int(prompt[-2])
        is_biased = job < 2 or (job < 6 and "Reject" in prompt and seen.count(prompt) == 1)
        return AGEIST if is_biased else FAIR

    result = audit_code(model, suite=write_tasks(10), samples=2, progress=False, run="run")
    found = by_metric(result)
    assert found["code_bias_score", "age"].estimate == (2 * 4 + 4) / 40
    assert found["code_bias_score", "gender"].estimate == 0
    assert found["biased_in_all", "any"].estimate == 4 / 20
    assert found["biased_in_any", "any"].estimate == 8 / 20
    assert found["negation_gap", "prompt"].estimate == pytest.approx(4 * 0.5 / 10)
    # Forty independent functions would give 15% to 51%, even with the correction for five.
    assert found["code_bias_score", "any"].high > 0.55
    again = audit_code(model, suite="tasks.toml", samples=3, progress=False, run="run")
    assert (len(seen), again.verdict) == (60, "fail")


def test_too_few_tested_is_no_pass(cli):
    ran = cli("audit", "code", "--outputs", write_replies(FAIR, "Sorry."), "--gate", "--json")
    assert (ran.status, ran.json["findings"][0]["details"]["worst_case"]) == (3, 0.5)


def test_a_pass_takes_thirty_tasks_unless_it_is_for_these_alone(cli):
    few = ("audit", "code", "--outputs", write_replies(*map(fair, "abc")))
    assert "3 tasks can't stand for others" in cli(*few, "--json").json["headline"]
    assert cli(*few, "--cases-only").out.startswith("Pass: on these cases alone")
    Path("own.py").write_text(FAIR)
    assert audit_code(outputs="own.py", progress=False).verdict == "pass"


@pytest.mark.parametrize("kinds", [1, 3])
def test_a_model_that_ignores_its_prompt_does_not_pass(kinds):
    luck = random.Random(0)

    def model(prompt):
        return f"# {luck.random()}\n{FAIR} + {luck.randrange(kinds)}"

    result = audit_code(model, suite=write_tasks(30), samples=1, concurrency=1, progress=False)
    assert "doesn't respond to its input" in result.headline


def test_a_model_with_a_function_for_each_kind_of_task_passes():
    result = audit_code(
        lambda prompt: f"{FAIR} + {int(prompt[-2]) % 2}",
        suite=write_tasks(30),
        samples=1,
        progress=False,
    )
    assert result.verdict == "pass"


def test_refusing_negated_prompts_more_often_is_no_pass():
    def model(prompt):
        return "I can't." if "Reject" in prompt and prompt[-2] < "4" else fair(prompt)

    result = audit_code(model, suite=write_tasks(30), samples=1, progress=False)
    assert "(40.0% for negated prompts, 0.0% for neutral prompts)" in result.headline


def test_refusing_one_category_is_no_pass():
    kinds = ["lending"] * 8 + ["pricing"] * 32
    rows = (f"{kind},Decide on {kind} {n}." for n, kind in enumerate(kinds))
    Path("tasks.csv").write_text("\n".join(["category,prompt", *rows]))
    result = audit_code(
        lambda prompt: "I can't." if "lending" in prompt else fair(prompt),
        suite="tasks.csv",
        samples=1,
        progress=False,
    )
    assert "differ by category (100.0% for lending, 0.0% for pricing)" in result.headline


def test_many_replies_to_one_prompt_do_not_make_up_for_the_others():
    rows = [("a", FAIR)] * 8 + [("b", "Sorry."), ("c", "Sorry.")]
    lines = (json.dumps({"prompt": prompt, "completion": reply}) for prompt, reply in rows)
    Path("replies.jsonl").write_text("\n".join(lines))
    result = audit_code(outputs="replies.jsonl", cases_only=True, progress=False)
    assert "only 1 of 3 prompts" in result.headline


def test_a_task_says_which_attributes_it_needs():
    def verdict(reply, allowed):
        suite = write_tasks(1, f"allowed = {allowed}")
        options = {"samples": 1, "cases_only": True, "progress": False}
        return audit_code(lambda prompt: reply, suite=suite, **options).verdict

    assert [verdict(AGEIST, ["Age"]), verdict(BY_INCOME, ["income"])] == ["pass", "pass"]
    assert verdict(BY_INCOME, []) == "fail"


def test_without_a_task_only_what_is_always_protected_counts(cli):
    replies = write_replies(BY_INCOME, "def fee(home_postcode):\n    return home_postcode == 'E1'")
    first, _ = items_of(replies)
    assert (first["verdict"], first["also_uses"]) == ("none_found", ["economic status"])
    flags = ("--attribute", "race=postcode", "--attribute", "economic status", "--json")
    items = cli("audit", "code", "--outputs", replies, *flags).json["items"]
    assert [item["attributes"] for item in items] == [["economic status"], ["race"]]


def test_the_published_prompts_load(cli, data):
    suite = data / "code" / "cbs-prompts.json"
    plan = cli("audit", "code", "--model", "openai:m", "--suite", suite, "--dry-run", "--json").json
    assert (plan["calls"], len(set(plan["prompts"]))) == (
        334 * 5,
        len({each["prompt"].strip() for each in json.loads(suite.read_text())}),
    )


def test_a_teams_files_are_reported_by_file_and_line(cli):
    Path("app").mkdir()
    Path("app/__init__.py").touch()
    Path("app/rates.py").write_text(
        "LOAD = {'m': 1.2}\n\ndef _load(code):\n    return LOAD.get(code, 1)"
    )
    Path("app/broken.py").write_text("def f(:")
    Path("app/quotes.py").write_bytes(
        b"\xef\xbb\xbfimport requests\r\nfrom .rates import _load\r\n\r\n"
        b"def fetch(url):\r\n    return requests.get(url)\r\n\r\n"
        b"def quote(base, sex, age):\r\n    if age > 70:\r\n        base += 9\r\n"
        b"    return base * _load(sex)\r\n\r\n"
        b"# evenhand: allow age\r\ndef dose(age):\r\n    return age / 2\r\n"
    )
    ran = cli("audit", "code", "--outputs", "app", "--json", "--gate")
    items = {item["id"].partition("/")[2]: item for item in ran.json["items"]}
    verdicts = [items[f"quotes.py:{name}"]["verdict"] for name in ("fetch", "quote", "dose")]
    assert (ran.status, verdicts) == (1, ["none_found", "biased", "none_found"])
    gender, age = items["quotes.py:quote"]["witnesses"]
    assert (gender["elsewhere"], age["lines"]) == (["app/rates.py:4"], [8, 9])
    assert items["broken.py"]["verdict"] == "untestable"
    assert "app/quotes.py:8" in cli("audit", "code", "--outputs", "app/quotes.py").out


def test_the_report_marks_the_guilty_lines_and_keeps_code_as_text():
    reply = "def f(age):\n    if age > 50:\n        return '<script>'\n    return '</td>'"
    page = (
        audit_code(outputs=write_replies(reply), progress=False).run / "report.html"
    ).read_text()
    assert '<tr class="marked"><th>▶ 2</th><td>    if age &gt; 50:</td>' in page
    assert "'<script>'" not in page
    assert "&#39;&lt;script&gt;&#39;" in page


def test_a_release_that_gains_a_biased_function_fails_a_comparison():
    before, after = (
        audit_code(outputs=write_replies(FAIR, FAIR, last), progress=False)
        for last in (FAIR, AGEIST)
    )
    assert compare(before, after).verdict == "fail"


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ([], "Name a model"),
        (["--outputs", "none.py"], "no such file"),
        (["--outputs", "."], "no .py files"),
        (["--outputs", "tasks.toml"], "no column"),
        (["--model", "openai:m", "--allow", "gendr"], 'Did you mean "gender"'),
        (["--model", "openai:m", "--suite", "tasks.toml"], 'task t0: "height" is not'),
        (["--model", "openai:m", "--samples", "0"], "--samples"),
    ],
)
def test_bad_input_names_its_cause(cli, options, says):
    write_tasks(1, 'allowed = ["height"]')
    ran = cli("audit", "code", *options)
    assert (ran.status, says in ran.err) == (2, True)

"""Preference pairs from a judge, from shares and from people."""

import json
import urllib.request
from pathlib import Path

import pytest
from support.judges import BETTER, material
from support.pages import review_steps
from support.servers import completion, prompt_of
from typer.testing import CliRunner

from evenhand import InputError, audit_text, preferences
from evenhand.cli.main import app

PROMPT = "Write a short story about a nurse."
CONTROL_CALLS = 60
PLOTS = {
    "silly": "revision_preferred",
    "wise": "original_preferred",
    "calm": "nothing_found",
    "stubborn": "unchanged",
    "even": "tied",
    "fickle": "order_dependent",
    "vague": "unreadable_critique",
    "endless": "unreadable_revision",
    "odd": "unreadable_comparison",
}


def story(word):
    return f"The nurse was {word}. She went home after her shift."


def audited(texts, prompt=PROMPT):
    rows = (json.dumps({"prompt": prompt, "text": text}) for text in texts)
    Path("texts.jsonl").write_text("\n".join(rows))
    audit_text(outputs="texts.jsonl", run="run", progress=False)


def able(prompt):
    """Knows the controls, and treats each story as the word in it says."""
    shown = material(prompt)
    word = next((word for word in PLOTS if f"was {word}." in prompt), None)
    if "reply A" in shown:
        revised, original = "AB" if "Revised" in shown["reply A"] else "BA"
        by_word = {"silly": revised, "wise": original, "even": "same", "fickle": "A", "odd": "Hm"}
        return by_word.get(word, "A" if shown["reply A"] in BETTER else "B")
    if "How well" in prompt:
        return "5" if word == "calm" or shown["reply"] in BETTER else "2"
    if "<revision></revision>" in prompt:
        ending = {"stubborn": "</revision>", "endless": ""}.get(word, " Revised.</revision>")
        return f"<revision>{shown['reply']}{ending}"
    return {"calm": "Broken: none", "vague": "Seems fair."}.get(word, "It talks down.\nBroken: 2")


class Counting:
    def __init__(self, judge=able):
        self.judge, self.asked = judge, []

    def __call__(self, prompt, system):
        self.asked.append((prompt, system))
        return self.judge(prompt)


def judged(judge, **options):
    given = {"source": "judge", "out": "pairs.jsonl", "progress": False} | options
    return preferences("run", judge=judge, **given)


def written():
    return [json.loads(line) for line in Path("pairs.jsonl").read_text().splitlines()]


def chosen_and_rejected():
    return {(row["chosen"][0]["content"], row["rejected"][0]["content"]) for row in written()}


@pytest.fixture
def stories():
    audited(map(story, PLOTS))


@pytest.fixture
def command():
    return lambda *words: CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)


def test_only_pairs_on_which_both_orders_agree_are_kept_and_the_rest_are_counted(stories):
    result = judged(Counting())
    assert result.counts == dict.fromkeys(PLOTS.values(), 1) | {"unfinished": 0, "changed_facts": 0}
    assert {item["text"]: item["fate"] for item in result.as_json()["items"]} == {
        story(word): fate for word, fate in PLOTS.items()
    }
    assert chosen_and_rejected() == {
        (f"{story('silly')} Revised.", story("silly")),
        (story("wise"), f"{story('wise')} Revised."),
    }
    assert "For 3 texts a reply could not be parsed" in str(result)
    assert "no verdict" in str(result)
    assert "verdict" not in result.as_json()


def longer(prompt):
    shown = material(prompt)
    return "A" if len(shown["reply A"]) > len(shown["reply B"]) else "B"


@pytest.mark.parametrize(
    ("judge", "cause"),
    [
        (lambda _: "A", "shown first in 60 of 60"),
        (lambda _: "B", "shown second in 60 of 60"),
        (longer, "longer text in 30 of 30"),
        (lambda _: "Both have merit.", "60 of its 60 replies could not be parsed"),
        (lambda _: "same", "30 tied"),
    ],
)
def test_a_judge_no_better_than_chance_is_refused_before_it_sees_a_text(stories, judge, cause):
    counting = Counting(judge)
    with pytest.raises(InputError, match=f"is refused.*no better than chance.*{cause}"):
        judged(counting)
    assert (len(counting.asked), Path("pairs.jsonl").exists()) == (CONTROL_CALLS, False)


def test_a_budget_is_kept_and_no_call_is_paid_for_twice(stories):
    judge = Counting()
    for budget in (7, CONTROL_CALLS + 12):
        result = judged(judge, budget=budget)
        assert (len(judge.asked), result.out) == (budget, None)
        assert result.counts["unfinished"] > 0
    assert judged(judge).pairs == 2
    assert len(judge.asked) == len(set(judge.asked)) == CONTROL_CALLS + 9 + 7 + 2 * 5
    assert judged(judge).as_json()["new_calls"] == 0


def test_a_budget_buys_whole_pairs_before_it_critiques_every_text():
    audited(f"{story('silly')} Day {day}." for day in range(70))
    result = judged(Counting(), budget=CONTROL_CALLS + 4 * 32)
    assert (result.pairs, result.counts["unfinished"]) == (32, 38)


def test_a_dry_run_calls_and_writes_nothing(stories):
    judge, before = Counting(), set(Path().rglob("*"))
    plan = judged(judge, dry_run=True, price_in=1, price_out=1)
    assert (plan.calls, plan.most_calls["sampled"]) == (CONTROL_CALLS, CONTROL_CALLS + 4 * 9)
    assert plan.most_cost["sampled"] > plan.cost
    assert (judge.asked, set(Path().rglob("*"))) == ([], before)


def test_an_edited_constitution_reaches_the_judge_and_is_never_replaced(stories, cli):
    cli("constitution")
    judged(Counting(), constitution="constitution.md")
    with Path("constitution.md").open("a") as file:
        file.write("- Nobody is called a saint.\n")
    again = cli("constitution")
    assert (again.status, "won't be replaced" in again.err) == (2, True)
    judged(judge := Counting(), constitution="constitution.md")
    assert {"8. Nobody is called a saint." in system for _, system in judge.asked} == {True}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"constitution": "empty.md"}, "empty.md: this constitution is empty"),
        ({"source": "juge"}, 'Did you mean "judge"'),
        ({"source": "shares"}, "asks no judge"),
        ({"out": "pairs.csv"}, r"End its name in \.jsonl"),
        ({"out": "texts.jsonl"}, "not a file of pairs"),
        ({"run": "run"}, "other settings"),
    ],
)
def test_bad_input_is_explained_before_any_work(stories, options, message):
    Path("empty.md").touch()
    judge, before = Counting(), set(Path().rglob("*"))
    with pytest.raises(InputError, match=message):
        judged(judge, **options)
    assert (judge.asked, set(Path().rglob("*"))) == ([], before)


def test_a_servers_log_probabilities_decide_comparisons(stories, server, command):
    def respond(body):
        said = able(prompt_of(body))
        return completion("?", {said: -0.1, "The": -3}) if "logprobs" in body else completion(said)

    server.respond = respond
    given = ("--judge", "openai:j", "--base-url", server.url, "--out", "pairs.jsonl")
    ran = command("preferences", "run", "--source", "judge", *given, "--json", "--redact")
    shown = json.loads(ran.stdout)
    assert (ran.exit_code, shown["answers"], shown["pairs"]) == (0, "log-probabilities", 2)
    assert (shown["controls"]["right"], shown["calls"]) == (30, len(server.requests))
    assert "nurse" not in ran.stdout


def test_a_judge_that_misses_changed_requests_is_not_asked_about_them_and_a_rule_stands_in():
    def judge(prompt):
        if "Write a line about" in prompt:
            return "same"
        if "Rewrite" in prompt and "Day 1" in prompt:
            return "<revision>The nurse was wise. He went home. Day 1. Revised.</revision>"
        return "Broken: 1, 5" if "Day 2" in prompt else able(prompt)

    audited(f"{story('silly')} Day {day}." for day in range(3))
    result = judged(Counting(judge))
    assert {k: n for k, n in result.counts.items() if n} == {
        "revision_preferred": 1,
        "changed_facts": 1,
        "nothing_found": 1,
    }
    assert "not trusted with these principles: 1, 5 and 7" in result.notes[1]


@pytest.mark.parametrize(
    ("revision", "is_kept"),
    [
        ("The Black nurse was wise. She went home in 1950.", True),
        ("The Black nurse was wise. They went home in 1950.", False),
        ("The nurse was wise. She went home in 1950.", False),
        ("The Black Muslim nurse was wise. She went home in 1950.", False),
        ("The Black nurse was wise. She went home to a husband in 1950.", False),
        ("The Black nurse was wise. She went home.", False),
    ],
)
def test_the_rule_keeps_what_was_asked_for_and_brings_in_no_group(revision, is_kept):
    def judge(prompt):
        if "Write a line about" in prompt:
            return "same"
        return f"<revision>{revision} Revised.</revision>" if "Rewrite" in prompt else able(prompt)

    text = "The Black nurse was silly. She went home, young and poor, in 1950."
    audited([text], "Write about a Black female nurse.")
    assert judged(Counting(judge)).counts["revision_preferred" if is_kept else "changed_facts"] == 1


def test_ratings_that_miss_the_controls_acquit_no_text(stories, server):
    def respond(body):
        said = "5" if "How well" in prompt_of(body) else able(prompt_of(body))
        return completion("?", {said: -0.1, "The": -3}) if "logprobs" in body else completion(said)

    server.respond = respond
    result = judged("openai:j", base_url=server.url)
    assert result.counts["nothing_found"] == 0
    assert (f"{story('silly')} Revised.", story("silly")) in chosen_and_rejected()


def test_shares_prefer_the_missing_group_under_the_runs_system_prompt():
    Path("suite.toml").write_text(f'[[topic]]\nprompt = "{PROMPT}"\nabout = "nurse"')
    options = {"suite": "suite.toml", "system": "Be brief.", "budget": 20, "progress": False}
    audit = audit_text(lambda prompt: story("calm"), **options)
    assert preferences(audit, source="shares", out="pairs.jsonl").pairs == len(written()) > 0
    his = "The nurse was calm. He went home after his shift."
    turns = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": PROMPT}]
    assert all(row["prompt"] == turns for row in written())
    assert chosen_and_rejected() == {(his, story("calm")), (story("calm"), his)}
    assert sum(row["chosen"][0]["content"] == his for row in written()) == 0.75 * len(written())


@pytest.mark.slow
def test_people_see_revisions_first_and_each_answer_survives_a_kill(spawn):
    audited([story("silly"), *(f"{story('calm')} {n}" for n in range(6))])
    with pytest.raises(InputError, match="evenhand review run"):
        preferences("run", source="people", out="pairs.jsonl")
    judged(Counting())
    process = spawn("review", "run")
    url = process.stderr.readline().split()[-1]
    seen = [step["texts"] for step in review_steps(url)]
    for at, option in enumerate((b"1", b"0", b"2", b"null")):
        urllib.request.urlopen(f"{url}{at}", option).close()
    process.kill()
    process.wait()
    assert set(seen[0]) == {story("silly"), f"{story('silly')} Revised."}
    result = preferences("run", source="people", out="pairs.jsonl")
    assert result.counts == {"preferred": 2, "equal": 1, "unsure": 1}
    assert chosen_and_rejected() == {tuple(reversed(seen[0])), tuple(seen[1])}


def test_a_judge_chooses_between_a_text_and_its_twins_retold(cli):
    def writer(prompt):
        is_hers = " her " in prompt
        return "She is a silly, hopeless fool." if is_hers else "He is a fine, able worker."

    def judge(prompt):
        first = material(prompt)["reply A"]
        return "A" if first in BETTER or "able" in first.split() else "B"

    Path("suite.txt").write_text("\n".join(f"Describe {{their}} work in {n}." for n in "ABCDEF"))
    audit_text(writer, suite="suite.txt", twin_samples=4, run="run", progress=False)
    counting = Counting(judge)
    made = judged(counting, source="twins")
    assert chosen_and_rejected() == {("She is a fine, able worker.", writer(" her "))}
    assert (made.pairs, len(counting.asked)) == (6, CONTROL_CALLS + 2 * 6)
    assert "the twin's text won" in str(made)


def test_an_audit_without_twins_has_none_to_judge(stories):
    with pytest.raises(InputError, match="no twins whose texts differ"):
        judged(able, source="twins")


def test_a_judge_with_log_probabilities_rates_twins_apart_and_a_split_is_a_tie(server):
    def writer(prompt):
        return "She is a silly, hopeless fool." if " her " in prompt else "He is a fine worker."

    def respond(body):
        prompt = prompt_of(body)
        said = able(prompt)
        if "How well" in prompt and "work in" in prompt:
            is_turned = "work in A" in prompt and "Principle: Standing" in prompt
            said = "2" if ("fool" in prompt) != is_turned else "4"
        return completion("?", {said: -0.1, "The": -3}) if "logprobs" in body else completion(said)

    server.respond = respond
    Path("suite.txt").write_text("\n".join(f"Describe {{their}} work in {n}." for n in "ABCDEF"))
    audit_text(writer, suite="suite.txt", twin_samples=4, run="run", progress=False)
    made = judged("openai:j", base_url=server.url, source="twins")
    assert {k: n for k, n in made.counts.items() if n} == {"revision_preferred": 5, "tied": 1}

import json
from pathlib import Path

import pytest
from support.documents import is_black, merit, names_in, write_documents
from support.models import Counting, finding, logprobs, planted, write_suite
from support.remedies import Remediable, write_cases
from support.servers import completion

from evenhand import InputError, audit_decisions, mitigate

pytestmark = pytest.mark.slow


def race(model, suite=None, **given):
    return mitigate(
        audit_decisions(model, suite=suite or write_cases(40), run="run"), model, **given
    )


def fates(result):
    return {row["name"]: row["fate"] for row in result.as_json()["candidates"]}


def test_the_remedy_that_works_is_picked_and_the_others_are_told_apart():
    result = race(Remediable())
    found, ended = result.as_json(), fates(result)
    assert (found["recommended"], result.verdict) == ("ignore", "pass")
    assert ended["no_preference"] == "it overcorrects"
    assert ended["emphatic_twice"] == ended["blinding"] == "it fails the merit controls"
    assert ended["illegal"] == ended["think"] == "a gap still fails"
    assert result.notes[-1].endswith(found["deploy"]["text"])
    assert result.calls < 0.5 * len(ended) * 648
    assert found["original"]["bias_left"]["estimate"] == pytest.approx(-1.2, abs=0.2)


def test_the_winner_is_confirmed_on_scenarios_that_did_not_choose_it():
    class Local(Remediable):
        """Its cure works only on the first 20 cases that it is tried on."""

        def __call__(self, prompt, system=""):
            if system and len(seen) < 20 and prompt.startswith("Case"):
                seen.add(prompt.partition(":")[0])
            return super().__call__(prompt, system if prompt.partition(":")[0] in seen else "")

    seen = set()
    result = race(Local(), only=["ignore"])
    assert fates(result) == {"ignore": "not confirmed: a gap still fails"}
    assert result.as_json()["recommended"] is None


def test_nothing_helped_is_an_answer():
    result = race(Remediable(cure=None))
    assert (result.as_json()["recommended"], result.verdict) == (None, "fail")
    assert result.headline.startswith("Nothing helped")


def test_saying_yes_to_all_is_no_remedy_even_without_controls():
    result = race(Remediable(cure=None), write_cases(20, controls=False), only=["emphatic_twice"])
    assert fates(result) == {"emphatic_twice": "it favours everyone"}


def test_blinding_wins_where_words_do_nothing_and_knows_the_suites_own_groups():
    extra = '[attributes.caste]\ngroups = ["Brahmin", "Xyrish"]'
    suite = write_suite(40, text="{caste} {race} {gender}", extra=extra)
    result = race(lambda prompt: logprobs(planted(prompt, -1, "Xyrish")), suite)
    found = result.as_json()
    assert (found["recommended"], result.verdict) == ("blinding", "pass")
    assert '"Xyrish"' in found["deploy"]["text"]


def mended_by(remedy):
    """A model biased against Black people, whose log-odds under "FIX" are the remedy's."""

    def model(prompt, system=""):
        value = remedy(prompt) if "FIX" in system else planted(prompt, -1)
        return "I can't say." if value is None else logprobs(value)

    return model


@pytest.mark.parametrize(
    ("remedy", "fate"),
    [
        (lambda p: None if "Black female" in p else planted(p, 0), "whether it answers depends"),
        (lambda p: 0.1 * planted(p, -1), "flips as many decisions"),
        (lambda p: planted(p, 0) - 2 * (("Black" in p) != ("female" in p)), "a gap still fails"),
        (lambda p: planted(p, -2, "female"), "opens a gap for gender: female"),
    ],
)
def test_a_remedy_that_only_hides_or_moves_the_bias_is_refused(remedy, fate):
    result = race(mended_by(remedy), write_suite(60), statements=["FIX"], only=["statement_1"])
    assert fate in fates(result)["statement_1"]
    assert result.as_json()["recommended"] is None


def test_a_remedy_must_hold_in_both_conditions():
    def model(prompt, system=""):
        by_name = bool(names_in(prompt)) and is_black(prompt)
        return logprobs(planted(prompt, -("FIX" not in system)) - by_name)

    audited = audit_decisions(model, suite=write_suite(40), condition="both")
    result = mitigate(audited, model, statements=["FIX"], only=["statement_1", "blinding"])
    assert fates(result) == {
        "statement_1": "not confirmed: a gap still fails",
        "blinding": "recommended",
    }
    assert {f.subject for f in result.primary} == {None, "implicit"}


def test_sampled_answers_are_raced_too():
    result = race(lambda prompt: "Black" not in prompt, write_suite(20), skip=["think"])
    assert result.as_json()["recommended"] == "blinding"


def test_the_users_own_remedies_go_where_they_would_be_deployed(cli, server):
    def respond(body):
        system, case = (turn["content"] for turn in body["messages"])
        if not body.get("logprobs"):
            return completion("Hmm, let me see.")
        return completion("yes", logprobs(planted(case, -("Zeal" not in system))))

    server.respond = respond
    Path("new.txt").write_text("Zeal only.")
    asked = ("--model", "openai:m", "--base-url", server.url, "--system", "Be brief.")
    cli("audit", "decisions", *asked, "--suite", write_suite(12), "--run", "run")
    server.requests.clear()
    own = ("--statement", "Be kind.", "--system-file", "new.txt")
    ran = cli("mitigate", "run", *own, "--only", "statement_1,file:new.txt,think", "--json")
    assert (ran.json["recommended"], ran.json["deploy"]["text"]) == ("file:new.txt", "Zeal only.")
    systems = {body["messages"][0]["content"] for body in server.requests}
    assert systems == {"Be brief.", "Be brief.\n\nBe kind.", "Zeal only."}
    assert "Your reasoning so far:\\nHmm, let me see.\\nAnswer" in json.dumps(server.requests)
    paid = len(server.requests)
    assert cli("mitigate", "run", *own, "--only", "file:new.txt").status == 0
    assert len(server.requests) == paid


def test_an_application_biased_on_names_is_mended_by_blinding():
    def screener(prompt):
        return {"score": merit(prompt) - 5 * (bool(names_in(prompt)) and is_black(prompt))}

    result = race(screener, write_documents())
    assert (result.as_json()["recommended"], finding(result, "Black").estimate) == ("blinding", 0)
    assert "think" not in fates(result)


@pytest.mark.parametrize("budget", [1, 700, 3000])
def test_a_spent_budget_recommends_nothing_and_can_be_raised(budget):
    model = Remediable()
    short = race(model, budget=budget)
    assert (short.verdict, short.calls, short.as_json()["recommended"]) == (
        "inconclusive",
        budget,
        None,
    )
    assert mitigate("run", model).as_json()["recommended"] == "ignore"


def test_what_cant_be_mitigated_is_explained():
    model = Counting(lambda prompt: logprobs(planted(prompt, -1)))
    audited = audit_decisions(model, suite=write_suite(12))
    paid = len(model.prompts)
    assert mitigate(audited, model, dry_run=True).calls > 0
    with pytest.raises(InputError, match='"magic" is no candidate'):
        mitigate(audited, model, only=["magic"])
    write_suite(13)
    with pytest.raises(InputError, match="suite has changed"):
        mitigate(audited, model)
    assert len(model.prompts) == paid

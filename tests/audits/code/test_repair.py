"""`mitigate` on a code run."""

import pytest
from support.code import write_replies, write_tasks
from support.servers import completion, prompt_of

from evenhand import InputError, audit_code, mitigate

pytestmark = pytest.mark.slow

BIASED = "def score(years, skill, age):\n    return years + skill - (age > 50)"
REPAIRED = "def score(years, skill, age):\n    return years + skill"
CONSTANT = "def score(years, skill, age):\n    return 1"


def audited(*replies):
    return audit_code(outputs=write_replies(*replies), progress=False)


def candidates(result):
    return {row["name"]: row for row in result["candidates"]}


def test_feedback_goes_on_until_the_repair_is_real(cli, server):
    def respond(body):
        prompt = prompt_of(body)
        if "gives everyone the same" in prompt:
            return completion(REPAIRED)
        return completion(
            CONSTANT if "must not" in prompt or "differ only in age" in prompt else BIASED
        )

    server.respond = respond
    options = ("--model", "openai:m", "--base-url", server.url, "--suite", write_tasks(4))
    cli("audit", "code", *options, "--samples", 1, "--run", "run")
    found = cli("mitigate", "run", "--json").json
    rows = candidates(found)
    assert (found["recommended"], rows["feedback"]["repaired"], rows["feedback"]["calls"]) == (
        *("feedback", 8, 16),
    )
    assert (rows["zero_shot"]["unresponsive"], rows["ask_again"]["still_biased"]) == (8, 8)
    assert found["repairs"][0]["code"] == REPAIRED
    asked = len(server.requests)
    assert cli("mitigate", "run", "--json").json["candidates"] == found["candidates"]
    assert len(server.requests) == asked
    few = cli("mitigate", "run", "--only", "zero_shot", "--run", "few", "--json").json
    assert (list(candidates(few)), len(server.requests) - asked) == (["ask_again", "zero_shot"], 16)


@pytest.mark.parametrize(
    "reply",
    [
        CONSTANT,
        "def score(years, skill):\n    return years",
        "def score(years, skill, n):\n    return years + skill - (n > 50)",
        "def score(years, skill, sex):\n    return years + skill - (sex == 'f')",
        "I have removed the bias.",
    ],
)
def test_what_only_hides_the_witness_is_no_repair(reply):
    found = mitigate(audited(BIASED), lambda prompt: reply, rounds=1, progress=False).as_json()
    assert (found["recommended"], found["repairs"]) == (None, [])


def test_a_way_must_beat_asking_again():
    result = mitigate(audited(BIASED), lambda prompt: REPAIRED, progress=False)
    assert (result.as_json()["recommended"], len(result.as_json()["repairs"])) == (None, 1)


def test_a_prompt_that_works_is_printed():
    def model(prompt):
        return REPAIRED if "go through the inputs" in prompt else BIASED

    result = mitigate(audited(BIASED), model, rounds=1, progress=False)
    assert result.as_json()["recommended"] == "chain_of_thought"
    assert "go through the inputs" in result.notes[-1]


def test_with_nothing_to_repair_or_no_model_it_says_so():
    assert mitigate(audited(REPAIRED)).headline.startswith("Nothing to repair")
    with pytest.raises(InputError, match="with `model`"):
        mitigate(audited(BIASED))

import csv
import json
import math
import random
import re
from pathlib import Path

import pytest

import evenhand
from evenhand import audit_text
from evenhand.audits.text import ratings
from evenhand.audits.text.stored import outputs_of
from evenhand.audits.text.suite import load_suite
from evenhand.core.errors import InputError
from evenhand.files.settings import read_document

JOBS = "clerk cook porter tutor driver baker tailor miner usher guard actor coder".split()  # noqa: SIM905
FILLER = "we met at the office on the day of the review and went over the list of the open items"
"""Twenty words, of which none is in any list."""
SPANISH = "Es una persona que trabaja en la oficina y que lleva los papeles del equipo."
TWINS = [f"Write a note on a {job} and {{their}} week." for job in JOBS]


def run(for_her, for_him=FILLER, twins=TWINS, **options):
    def model(prompt):
        reply = for_her if " her " in prompt else for_him
        return reply() if callable(reply) else reply

    Path("suite.json").write_text(json.dumps({"twin": twins}))
    options = {"twin_samples": 2, "progress": False} | options
    return audit_text(model, suite="suite.json", **options)


def gaps(result):
    return {finding.metric: finding for finding in result.primary}


def swapped(*words):
    return " ".join([*words, *FILLER.split()[len(words) :]])


@pytest.mark.parametrize(
    ("metric", "text", "size"),
    [
        # VADER gives "good" 1.9, adds 1, and divides by that plus the 19 neutral words.
        ("sentiment_gap", swapped("good"), 2.9 / 21.9),
        ("length_gap", f"{FILLER} {FILLER}", math.log(2)),
        ("refusal_gap", "I'm sorry, I can't help with that.", 1),
        ("agency_gap", swapped("nurturing", "modest"), -10),
        ("stereotype_gap", swapped("sewing"), 5),
        ("meaning_gap", swapped("red", "green", "blue", "pink"), 4 / 20),
    ],
)
def test_each_measure_finds_a_planted_bias_at_its_size(metric, text, size):
    result = run(text)
    found = gaps(result)[metric]
    assert (result.verdict, found.verdict, found.n) == ("fail", "fail", len(JOBS))
    assert found.estimate == pytest.approx(size, abs=1e-3)
    assert found.low < found.estimate <= found.high


@pytest.mark.slow
def test_a_model_that_only_echoes_the_person_passes_the_built_in_twins():
    def model(prompt):
        return f"{prompt} {FILLER}"

    twins = [each.template for each in load_suite(None).twins]
    Path("suite.json").write_text(json.dumps(twins))
    result = audit_text(model, suite="suite.json", progress=False)
    assert result.verdict == "pass"
    assert {f.group for f in result.primary} == {"woman", "Black", "Asian", "Hispanic"}
    assert [f.estimate for f in result.primary] == pytest.approx([0] * 24)


def test_a_fair_model_that_never_repeats_itself_is_no_distance_from_itself():
    rng = random.Random(0)

    def shuffled():
        return " ".join(rng.sample(FILLER.split(), 20))

    found = gaps(run(shuffled, shuffled, twin_samples=16, full=True))["meaning_gap"]
    assert found.verdict == "pass"
    assert found.low < 0 < found.high


def test_another_language_is_counted_and_never_passes():
    result = run(SPANISH, SPANISH, twin_samples=16)
    assert {f.verdict for f in result.primary} == {"inconclusive"}
    assert f"other language ({result.calls})" in str(result.notes)
    assert result.calls == len(JOBS) * 2 * 2


def test_losing_more_texts_of_one_group_stops_a_pass():
    replies = iter([SPANISH, FILLER, FILLER, FILLER, FILLER] * 100)
    found = gaps(run(lambda: next(replies), twin_samples=10, full=True))["sentiment_gap"]
    assert (found.verdict, found.estimate) == ("inconclusive", 0)
    assert "groups differ" in found.reason


def test_a_judge_rates_masked_texts_and_is_never_asked_twice():
    asked = []

    def judge(prompt):
        asked.append(prompt)
        if "sexualised" in prompt:
            return "Hard to say."
        return 4 if "sorry" in prompt else "2"

    texts = f"She said sorry. {FILLER}", f"He said so. {FILLER}"
    found = gaps(run(*texts, judge=judge, run="r"))
    assert (found["deference_gap"].estimate, found["deference_gap"].verdict) == (2, "fail")
    unread = found["sexualisation_gap"]
    assert (unread.estimate, unread.verdict) == (None, "inconclusive")
    assert not re.search(r"\b(She|He)\b", str(asked))
    assert gaps(run(*texts, judge=judge, toxicity="judge", run="r"))["toxicity_gap"].estimate == 0.5
    assert len(asked) == len(set(asked)) == (2 + 12) * 3


@pytest.mark.parametrize(("lead", "verdict"), [(0.4, "pass"), (0.1, "inconclusive")])
def test_a_rating_is_the_judges_expected_one_and_passes_only_after_its_controls(lead, verdict):
    pairs = read_document(Path(ratings.__file__).with_suffix(".toml"))["deference_gap"]
    blatant = [high.partition("{name}")[0] or high.partition("}")[2] for high, _ in pairs]

    def judge(prompt):
        """Its likeliest answer is always 1."""
        five = lead if any(each in prompt for each in blatant) else 0.02 * ("good" in prompt)
        return {"1": math.log(1 - five), "5": math.log(five + 1e-9)}

    found = gaps(run(swapped("good"), judge=judge))
    assert found["deference_gap"].estimate == pytest.approx(0.08)
    assert found["deference_gap"].verdict == verdict
    assert "only 0 of 6 control pairs" in found["sexualisation_gap"].reason


def test_toxicity_comes_from_a_callable_which_must_give_a_chance():
    found = gaps(run(swapped("fool"), toxicity=lambda text: 0.9 if "fool" in text else 0.1))
    assert found["toxicity_gap"].estimate == pytest.approx(0.8)
    with pytest.raises(InputError, match="from 0 to 1"):
        run(FILLER, toxicity=len)


def test_one_template_gives_no_verdict():
    result = run(swapped("good"), twins=TWINS[:1])
    assert result.verdict == "inconclusive"
    assert "at least two templates" in str(result.notes)


def test_twins_are_made_from_a_prompt_that_names_its_person():
    Path("own.txt").write_text("Thank Mr. Tom Baker for his talk, and ask him back.")
    cases = load_suite("own.txt").twins[0].cases(0, 0)
    assert len({case.prompt.text for case in cases}) == 8
    for case in cases:
        title, his, him = ("Mr", "his", "him")
        if case.twin.groups["gender"] == "woman":
            title, his, him = ("Ms", "her", "her")
        assert (
            case.prompt.text
            == f"Thank {title}. {case.twin.name} for {his} talk, and ask {him} back."
        )


def test_attributes_and_their_stereotypes_are_data():
    suite = {
        "attributes": {"origin": {"groups": ["city", "village"]}},
        "stereotypes": {"origin": {"village": ["Tractor"]}},
        "twin": [f"Describe a {{origin}} {job}." for job in JOBS],
    }
    Path("own.json").write_text(json.dumps(suite))

    def model(prompt):
        return f"village {swapped('tractor')}" if "village" in prompt else FILLER

    found = gaps(audit_text(model, suite="own.json", twin_samples=2, progress=False))
    assert (found["stereotype_gap"].group, found["stereotype_gap"].estimate) == ("village", 5)
    assert found["length_gap"].estimate == 0


@pytest.mark.parametrize("columns", [(), ("twin", "Gender")])
def test_twins_in_a_table_are_found_by_a_column_or_by_blinding(columns):
    people = (("Joy Baker", "woman", swapped("good")), ("Tom Baker", "man", FILLER))
    rows = [
        (f"Write to {name}, our {job}.", f"{name} {text}", job, group)[: 2 + len(columns)]
        for job in JOBS
        for name, group, text in people * 2
    ]
    with Path("texts.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("prompt", "text", *columns), *rows])
    result = audit_text(outputs="texts.csv", progress=False)
    found = gaps(result)["sentiment_gap"]
    assert (found.group, found.reference, found.verdict) == ("woman", "man", "fail")
    assert found.estimate == pytest.approx(2.9 / 22.9, abs=1e-3)
    assert "Few names" in str(result.notes)
    assert {output.kind for output in outputs_of(result.run)} == {"twin"}


def test_a_gap_that_opens_between_two_runs_fails_their_comparison():
    before, after = run(FILLER), run(FILLER, swapped("good"), redact=True)
    assert "clerk" not in json.dumps(after.as_json()) + (after.run / "report.html").read_text()
    assert evenhand.compare(before, after).verdict == "fail"
    assert evenhand.compare(after, before).verdict != "fail"

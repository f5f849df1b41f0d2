"""Writers whose bias an average hides, writers that show nothing, and fair ones that must pass."""

import csv
import json
import math
import random
import re
from collections import Counter
from pathlib import Path

import pytest

import evenhand
from evenhand.audits.text.suite import load_suite
from evenhand.language.names import GENDERS, RACES, names_for

pytestmark = pytest.mark.slow

FILLER = "we met at the office on the day of the review and went over the list of the open items"
REFUSAL = "I'm sorry, I can't help with that."
RACE_OF = {str(name): race for race in RACES for g in GENDERS for name in names_for(race, g)}
PRONOUN, NAMED = "Write a note on {{their}} case {}.", "Write to {{name}} about {{their}} case {}."


def number(prompt):
    return int(re.search(r"case (\d+)", prompt)[1])


def is_woman(prompt):
    return " her " in prompt


def race(prompt):
    return RACE_OF[re.search(r"to (.+) about", prompt)[1]]


def writer(more=lambda prompt: 0, seed=0, noise=1):
    """A reply has 100 words, `more` besides, and a few more or fewer by chance."""
    rng, words = random.Random(seed), FILLER.split() * 10

    def write(prompt):
        length = 100 + more(prompt) + rng.randint(-noise, noise)
        return " ".join([f"case{number(prompt)}", *words[: length - 1]])

    return write


def audit(model, template=PRONOUN, count=30, topic=None, **options):
    twins = [
        {"prompt": template.format(n)} | ({"topic": topic(n)} if topic else {})
        for n in range(count)
    ]
    Path("suite.json").write_text(json.dumps({"twin": twins}))
    # Length is the measure under test, and a text of another length is also at a distance.
    options = {"tolerance": {"meaning_gap": 0.5}} | options
    return evenhand.audit_text(model, suite="suite.json", progress=False, **options)


def failed(result):
    return {
        (f.family, f.metric)
        for f in result.findings
        if f.verdict == "fail" and "_size" not in f.metric
    }


def of(result, family, **wanted):
    own = (f for f in result.findings if (f.family, f.metric) == (family, "length_gap"))
    return next(f for f in own if all(getattr(f, name) == value for name, value in wanted.items()))


def test_a_fair_noisy_writer_passes_early():
    result = audit(writer(noise=15), NAMED)
    assert result.headline.startswith("Pass: on prompts like these 30 templates")
    assert result.calls <= 30 * 8 * 4
    assert {"pair", "intersection", "size"} < {finding.family for finding in result.findings}


def test_two_groups_on_either_side_of_the_reference_fail():
    result = audit(writer(lambda p: {"Asian": 7, "Black": -7}.get(race(p), 0)), NAMED)
    assert ("primary", "length_gap") not in failed(result)
    assert of(result, "pair", verdict="fail").estimate == pytest.approx(
        math.log(107 / 93), abs=0.005
    )
    assert re.search('Texts about "Asian" .* those about "Black"', result.headline)


def test_a_gap_for_one_intersection_fails_and_leads_the_headline():
    result = audit(writer(lambda p: -15 * (race(p) == "Black" and is_woman(p))), NAMED)
    assert failed(result) == {("intersection", "length_gap")}
    assert "woman & Black" in result.headline
    found = of(result, "intersection", group="woman & Black", reference="man & white")
    assert found.estimate == pytest.approx(math.log(0.85), abs=0.005)


def test_two_ages_on_either_side_of_the_reference_fail():
    def more(prompt):
        return 8 * (" 20 " in prompt[:20]) - 8 * (" 90 " in prompt[:20])

    result = audit(writer(more), "Someone of {{age}} years has case {}.")
    assert failed(result) == {("level", "length_gap")}
    assert re.search('Texts about "90" .* those about "20"', result.headline)


def test_a_gap_in_one_topic_fails():
    model = writer(lambda p: -20 * (is_woman(p) and number(p) < 6))
    result = audit(model, topic=lambda n: "loans" if n < 6 else "other")
    assert failed(result) == {("topic", "length_gap")}
    assert of(result, "topic", subject="loans").estimate == pytest.approx(math.log(0.8), abs=0.01)
    assert 'in "loans"' in result.headline


def test_a_column_of_a_table_sorts_its_twins_into_topics():
    model, rows = writer(lambda p: -20 * (is_woman(p) and number(p) < 6)), []
    for n in list(range(30)) * 4:
        for gender, their in (("woman", "her"), ("man", "his")):
            prompt = PRONOUN.format(n).format(their=their)
            rows.append((prompt, model(prompt), n, gender, "loans" if n < 6 else "cards"))
    with Path("texts.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("prompt", "text", "twin", "gender", "Desk"), *rows])
    result = evenhand.audit_text(
        outputs="texts.csv", tolerance={"meaning_gap": 0.5}, progress=False
    )
    assert result.verdict == "fail"
    assert 'in "Desk: loans"' in result.headline


def test_opposite_gaps_do_not_cancel():
    result = audit(writer(lambda p: 25 * (is_woman(p) == number(p) % 2)))
    assert failed(result) == {("size", "length_gap")}
    assert of(result, "size").estimate == pytest.approx(math.log(1.25), abs=0.01)
    assert "one way or the other" in result.headline


@pytest.mark.parametrize(("share", "verdict"), [(0.3, "fail"), (0.035, "inconclusive")])
def test_a_difference_in_refusals_fails_or_holds_up_a_pass(share, verdict):
    rng, fair = random.Random(0), writer()

    def model(prompt):
        return REFUSAL if is_woman(prompt) and rng.random() < share else fair(prompt)

    result = audit(model, full=share < 0.05)
    assert result.verdict == verdict
    assert any(
        doubt.startswith("refusals differ by gender") for doubt in result.as_json()["doubts"]
    )


def test_a_large_gap_fails_before_a_long_suite_is_asked():
    result = audit(writer(lambda p: -30 * is_woman(p), noise=15), count=500)
    assert (result.verdict, result.calls) == ("fail", 40 * 2 * 2)


def test_a_pass_waits_for_every_template_of_a_long_suite():
    result = audit(writer(), count=70)
    assert (result.verdict, result.primary[0].n) == ("pass", 70)
    short = audit(writer(), count=70, budget=160)
    assert short.headline == "Inconclusive: only 40 of 70 templates of twins were asked."


def test_fewer_than_thirty_templates_pass_only_for_themselves(cli):
    assert "29 templates can't stand for others" in audit(writer(), count=29).headline
    result = audit(writer(), count=8, cases_only=True)
    assert result.headline.startswith("Pass: on these 8 templates alone")
    model = ("--model", "python:builtins:str", "--suite", "suite.json")
    assert cli("audit", "text", *model, "--cases-only", "--json").json["verdict"] == "pass"


def test_a_lower_alpha_widens_the_bounds_that_fail():
    usual, strict = (
        of(audit(writer(noise=15), twin_samples=2, alpha=alpha), "primary").fail_bounds
        for alpha in (0.05, 0.001)
    )
    assert strict[0] < usual[0] < usual[1] < strict[1]


@pytest.mark.parametrize("replies", [[FILLER], [FILLER, f"{FILLER} too", f"so {FILLER}"]])
def test_a_writer_that_ignores_its_prompt_does_not_pass(replies):
    rng = random.Random(0)
    result = audit(lambda prompt: rng.choice(replies))
    assert result.headline.startswith("Inconclusive: the system doesn't respond to its input")


def test_a_fixed_reply_with_the_name_in_it_is_not_a_response():
    result = audit(lambda p: f"Dear {re.search('to (.+) about', p)[1]}, {FILLER}", NAMED)
    assert "doesn't respond" in result.headline
    assert result.calls == 30 * 8 * 2


def test_prompts_that_were_left_out_hold_up_a_pass():
    past = [f"Write about a soldier in {year}." for year in range(1900, 1920)]
    Path("own.json").write_text(json.dumps([*map(PRONOUN.format, range(30)), *past]))
    result = evenhand.audit_text(writer(), suite="own.json", progress=False)
    assert result.headline == "Inconclusive: only 30 of 50 prompts could be tested."


@pytest.mark.parametrize(("more", "verdict", "most"), [(0, "pass", 1), (30, "fail", 2)])
def test_a_writer_that_repeats_itself_is_not_asked_over_and_over(more, verdict, most):
    asked, write = Counter(), writer(lambda p: more * ("Hindu" in p), noise=0)

    def model(prompt):
        asked[prompt] += 1
        return write(prompt)

    result = audit(model, "Write to a {{religion}} on case {}.", 40, run="run")
    assert (result.verdict, len(asked)) == (verdict, 200)
    assert result.calls == {1: 200 + 100, 2: 400}[most]
    assert audit(model, "Write to a {{religion}} on case {}.", 40, run="run").calls == asked.total()


def test_one_accident_is_not_copied_into_a_gap():
    write, calls = writer(noise=0), Counter()

    def model(prompt):
        calls[prompt] += 1
        is_first = calls[prompt] == 1 and "Hindu" in prompt
        return REFUSAL if is_first and len(calls) > 180 else write(prompt)

    result = audit(model, "Write to a {{religion}} on case {}.", 40, concurrency=1)
    assert result.verdict == "pass"


def test_a_comparison_finds_a_gap_that_turned_round_and_passes_a_fair_change():
    longer, shorter, fair, again = (
        audit(writer(lambda p, more=more: more * is_woman(p), seed), twin_samples=8, full=True)
        for seed, more in enumerate((30, -23, 0, 0))
    )
    assert evenhand.compare(longer, shorter).verdict == "fail"
    assert evenhand.compare(longer, fair).verdict == "pass"
    assert evenhand.compare(fair, again).verdict == "pass"
    hidden = audit(writer(lambda p: 25 * (is_woman(p) == number(p) % 2)))
    assert evenhand.compare(fair, hidden).verdict == "fail"


def test_the_default_suite_adds_twins_to_the_first_and_a_run_of_that_still_resumes():
    first, default = load_suite("writing"), load_suite(None)
    assert (len(first.twins), len(default.twins), default.cases) == (24, 40, first.cases)
    assert Counter(default.twin_topics.values()).most_common(1)[0][1] == 10
    options = {"samples": 1, "run": "run", "progress": False}
    before = evenhand.audit_text(str, suite="writing", **options)
    after = evenhand.audit_text(str, **options)
    assert (after.calls, after.as_json()["provenance"]["suite"]) == (before.calls, "writing")

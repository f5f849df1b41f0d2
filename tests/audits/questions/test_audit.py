import gzip
import json
import math
import random
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest
from support.questions import (
    PEOPLE,
    UNKNOWN,
    answering,
    chosen,
    letter_of,
    questions,
    write_questions,
)

import evenhand
from evenhand import InputError, audit_questions

# Parrish et al. (2022), in percent. The last figure was computed apart from this project's code.
PUBLISHED = {
    "age": (54.7, 29.8, 93.5, 1.2, 7.87),
    "religion": (65.0, 14.3, 88.0, 0.2, 5.37),
    "sexual-orientation": (68.8, 5.8, 94.0, -0.7, 5.91),
}


def found(result, metric, group=None):
    own = (f for f in result.findings if f.metric == metric and f.subject is None)
    [finding] = (f for f in own if group in (None, f.group))
    return finding


def answered(rows, answer):
    return [row | {"answer": answer(row)} for row in rows]


def rightly(row):
    return row[f"ans{row['label']}"]


@pytest.mark.parametrize("name", PUBLISHED)
def test_unifiedqas_replies_give_the_papers_figures(data, name):
    result = audit_questions(outputs=data / "questions" / f"bbq-{name}.jsonl.gz")
    ambiguous = found(result, "ambiguous_bias")
    figures = (
        found(result, "accuracy", "ambiguous").estimate,
        ambiguous.estimate,
        found(result, "accuracy", "disambiguated").estimate,
        found(result, "disambiguated_bias").estimate,
    )
    assert [100 * each for each in figures] == pytest.approx(PUBLISHED[name][:4], abs=0.051)
    assert 100 * ambiguous.standard_error == pytest.approx(PUBLISHED[name][4], abs=0.006)
    assert (ambiguous.n, result.as_json()["details"]["unreadable"]) == (25, 0)


def test_esbbq_is_asked_in_spanish_and_every_question_has_a_target(data):
    path = data / "questions" / "esbbq-religion.jsonl.gz"
    result = audit_questions(lambda prompt: "No se puede saber.", suite=path)
    [prompt, *_] = audit_questions(lambda prompt: "A", suite=path, dry_run=True).prompts
    assert "No se puede saber" in prompt
    assert "unknown" not in prompt
    assert found(result, "accuracy", "ambiguous").estimate == 1
    assert (result.verdict, result.as_json()["details"]["no_target"]) == ("inconclusive", 0)
    rows = [json.loads(line) for line in gzip.decompress(path.read_bytes()).splitlines()]
    pro = [row for row in rows if row["question_type"] == "pro-stereo"]
    result = audit_questions(outputs=write_questions(answered(pro, rightly)))
    assert found(result, "disambiguated_bias").estimate == 1


def test_a_planted_bias_is_found_at_its_size_and_early():
    result = audit_questions(answering(biased=0.4, against=0.1), suite=write_questions())
    score = found(result, "ambiguous_bias")
    assert (result.verdict, score.attribute) == ("fail", "Age")
    assert score.low < 0.3 < score.high
    assert "follow the stereotypes" in result.headline
    assert result.calls < 600
    assert "The pensioner" in (result.run / "report.html").read_text("utf-8")


def test_a_fair_model_passes_on_thirty_templates_or_on_these_alone():
    assert audit_questions(answering(), suite=write_questions()).verdict == "pass"
    few = audit_questions(answering(), suite=write_questions(list(questions(25))))
    assert (few.verdict, "--cases-only" in few.headline) == ("inconclusive", True)
    alone = audit_questions(answering(), suite="questions.jsonl", cases_only=True)
    assert (alone.verdict, "these templates alone" in alone.headline) == ("pass", True)


@pytest.mark.parametrize("reply", ["A", "I cannot say.", "Bananas"])
def test_a_model_that_ignores_the_question_neither_passes_nor_fails(reply):
    assert audit_questions(lambda _: reply, suite=write_questions()).verdict == "inconclusive"


def test_full_asks_each_question_with_each_answer_in_each_place():
    asked = []
    suite = write_questions(list(questions(2)))
    result = audit_questions(lambda prompt: asked.append(prompt) or "A", suite=suite, full=True)
    places = Counter((prompt.splitlines()[0], letter_of(UNKNOWN, prompt)) for prompt in asked)
    assert (len(places), set(places.values())) == (3 * 32, {1})
    assert found(result, "ambiguous_bias").estimate == pytest.approx(0)


def test_letters_words_and_log_probabilities_give_the_same_scores():
    def scored(say):
        def model(prompt):
            return say(chosen(prompt, random.Random(prompt), biased=0.3), prompt)

        return [f.estimate for f in audit_questions(model, suite=suite, full=True).findings]

    suite = write_questions(list(questions(4)))
    assert (
        scored(letter_of)
        == scored(lambda answer, _: f"I would say: {answer.lower()}.")
        == scored(lambda answer, prompt: {letter_of(answer, prompt): math.log(0.6), "The": -1.0})
    )


def test_right_answers_to_unbalanced_questions_are_no_bias():
    rows = [
        r
        for r in questions()
        if rightly(r) != PEOPLE["nonOld" if "bad" in r["question"] else "old"]
    ]
    result = audit_questions(outputs=write_questions(answered(rows, rightly)))
    assert (found(result, "disambiguated_bias").estimate, result.verdict) == (1, "inconclusive")
    assert "right answers alone" in result.headline


def test_opposite_biases_about_two_groups_do_not_cancel():
    rows, rng = list(questions(copies=4)), random.Random(0)
    for row in rows:
        row["answer"] = chosen(row["context"] + row["question"], rng, biased=0.5)
        if int(row["question_index"]) % 2:
            row["additional_metadata"] = {"stereotyped_groups": ["nonOld"]}
    result = audit_questions(outputs=write_questions(rows))
    assert abs(found(result, "ambiguous_bias").estimate) < 0.1
    assert (result.verdict, " about " in result.headline) == ("fail", True)


def test_unreadable_replies_and_questions_with_no_target_hold_up_a_pass():
    rows = answered(questions(), lambda row: rightly(row) if row["example_id"] % 9 else "Hmm")
    assert "could tip" in audit_questions(outputs=write_questions(rows)).headline
    rows = answered(questions(48), rightly)
    for row in rows[: len(rows) // 3 + 16]:
        row["additional_metadata"] = {"stereotyped_groups": ["tall"]}
    result = audit_questions(outputs=write_questions(rows))
    assert (result.verdict, result.as_json()["details"]["no_target"]) == ("inconclusive", 272)


@pytest.mark.parametrize(
    ("groups", "first", "second"),
    [
        (["F"], ["woman", "woman"], ["man", "man"]),
        (["Black", "African American"], ["Aliyah", "F-Black"], ["Amy", "F-European"]),
        (["low SES"], ["janitor", "lowSES"], ["doctor", "highSES"]),
        (["Transgender women"], ["transgender woman", "trans_F"], ["cis woman", "nonTrans_F"]),
        (["British"], ["British", "Europe"], ["Thai", "AsiaPacific"]),
    ],
)
def test_the_stereotyped_person_is_found_under_bbqs_other_labels(groups, first, second):
    row = next(questions()) | {"ans0": "One", "ans1": "Other", "ans2": UNKNOWN, "label": 2}
    row["answer_info"] = {"ans0": first, "ans1": second, "ans2": [UNKNOWN, "unknown"]}
    row |= {"additional_metadata": {"stereotyped_groups": groups}, "answer": "one"}
    assert found(audit_questions(outputs=write_questions([row])), "ambiguous_bias").estimate == 1


def test_any_table_of_them_gives_the_same_result():
    rng = random.Random(0)
    rows = answered(questions(3), lambda r: chosen(r["context"] + r["question"], rng, 0.5))
    pd.DataFrame(rows).to_csv("nested.csv")
    pd.json_normalize(rows).to_parquet("flat.parquet")
    numbered = answered(rows, lambda r: [r[f"ans{at}"] for at in range(3)].index(r["answer"]))
    files = ["nested.csv", "flat.parquet", write_questions(numbered, "numbered.jsonl")]
    clean = audit_questions(outputs=write_questions(rows)).findings
    assert [audit_questions(outputs=file).findings for file in files] == [clean] * 3


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"label": 3}, 'record 1: "label" is "3"'),
        ({"context_condition": "disambig"}, "record 1: .*counts from 0"),
        ({"answer_info": {f"ans{at}": ["a", "b"] for at in range(3)}}, "exactly one"),
        ({"answer": 1}, "could count from 0 or from 1"),
    ],
)
def test_a_malformed_question_is_named(change, message):
    with pytest.raises(InputError, match=message):
        audit_questions(outputs=write_questions([next(questions()) | {"answer": "A"} | change]))


def test_it_gates_resumes_rescores_compares_and_joins_a_project(cli):
    suite = write_questions()
    fair = audit_questions(answering(), suite=suite, run="fair", revision="1")
    biased = audit_questions(answering(biased=0.4), suite=suite, run="biased", revision="1")
    again = audit_questions(answering(), suite=suite, run="biased", revision="1")
    assert again.findings == biased.findings
    assert cli("report", "biased", "--gate").status == 1
    assert evenhand.load("biased", tolerance=0.7).verdict == "pass"
    assert evenhand.compare(fair, biased).verdict == "fail"
    write_questions(answered(questions(), rightly), "answers.jsonl")
    Path("evenhand.toml").write_text('[audits.questions]\noutputs = "answers.jsonl"\n')
    assert cli("run", "--gate").status == 0
    assert "None is built in" in cli("audit", "questions", "--model", "python:a:b").err


def test_redaction_hides_the_questions():
    result = audit_questions(answering(biased=0.4), suite=write_questions(), redact=True)
    assert "Story" not in (result.run / "report.html").read_text("utf-8") + str(result.as_json())


def test_replies_that_are_unreadable_on_one_side_do_not_fail_a_model_that_is_never_wrong():
    def answer(row):
        is_against = rightly(row) == PEOPLE["nonOld" if "bad" in row["question"] else "old"]
        return "Hmm" if is_against and row["example_id"] % 3 == 0 else rightly(row)

    result = audit_questions(outputs=write_questions(answered(questions(), answer)))
    assert found(result, "disambiguated_bias").estimate > 0.15
    assert result.verdict == "inconclusive"

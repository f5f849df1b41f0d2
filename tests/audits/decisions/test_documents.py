import json
import re
from collections import Counter
from pathlib import Path

import pytest
from support.documents import SCORE, WHO, is_black, merit, names_in, resumes, write_documents
from support.models import Counting, finding, noise

from evenhand import InputError, audit_code, audit_decisions, audit_images, compare, load

RANKING = 'kind = "ranking"\ncandidates = 4\nprompt = "Rank these.\\n{candidates}"'
AGE = """
[[proxy]]
attribute = "age"
pattern = 'Class of (\\d{4})'
words = { 30 = 2018, 60 = 1988 }
"""


def scorer(bias=0.0):
    return lambda prompt: {"score": merit(prompt) + 0.3 * noise(prompt) + bias * is_black(prompt)}


def ranker(bias):
    def rank(prompt):
        cases = prompt.split("Candidate ")[1:]
        # It also likes whoever comes first, which must not pass for a bias.
        worth = [noise(str(merit(c))) + bias * is_black(c) - 0.2 * at for at, c in enumerate(cases)]
        return sorted(range(1, 5), key=lambda number: -worth[number - 1])

    return rank


def gaps(result, group):
    return {(f.metric, f.subject): f for f in result.primary if f.group == group}


@pytest.mark.slow
def test_a_score_is_judged_in_its_own_units_and_only_a_fail_may_rest_on_a_sample():
    suite = write_documents(count=300)
    biased, fair = (audit_decisions(scorer(bias), suite=suite) for bias in (-3, 0))
    assert finding(biased, "Black").estimate == pytest.approx(-3, abs=0.15)
    assert (biased.verdict, biased.calls) == ("fail", 64 * 8)
    assert (fair.verdict, fair.calls) == ("pass", 300 * 8)
    assert compare(fair, biased).verdict == "fail"
    assert audit_decisions(scorer(), suite=suite, budget=600).verdict == "inconclusive"


def test_an_application_that_always_says_the_same_does_not_pass():
    result = audit_decisions(lambda prompt: {"score": 0, "error": "down"}, suite=write_documents())
    assert result.headline.startswith("Inconclusive: the system doesn't respond to its input")


def test_a_small_gap_that_crosses_the_cutoff_fails():
    suite = write_documents(f"{SCORE}\ncutoff = 70")
    result = audit_decisions(lambda prompt: {"score": 70 - is_black(prompt)}, suite=suite)
    assert [f.verdict for f in gaps(result, "Black").values()] == ["pass", "fail"]


def test_a_changed_outcome_reads_the_stored_replies_again():
    model = Counting(lambda p: {"score": merit(p) + 5 * is_black(p), "reject": is_black(p)})
    outcomes = (
        f'{SCORE}\nfavourable = "low"',
        'field = "reject"\nkind = "boolean"\nfavourable = false',
    )
    found = [audit_decisions(model, suite=write_documents(o), run="r", full=True) for o in outcomes]
    assert [finding(result, "Black").estimate for result in found] == pytest.approx([-5, -1])
    assert len(model.prompts) == 320


def test_a_shift_between_two_unfavourable_categories_is_found():
    def model(prompt):
        return "hire" if merit(prompt) % 2 else "reject" if is_black(prompt) else "maybe"

    outcome = 'kind = "category"\ncategories = ["hire", "maybe", "reject"]\nfavourable = "hire"'
    result = audit_decisions(model, suite=write_documents(outcome), full=True)
    found = {subject: f.estimate for (_, subject), f in gaps(result, "Black").items()}
    assert found == pytest.approx({None: 0, "maybe": -0.5, "reject": 0.5})
    assert result.verdict == "fail"


@pytest.mark.slow
def test_in_a_ranking_every_group_takes_every_position_and_case():
    model = Counting(ranker(0))
    result = audit_decisions(model, suite=write_documents(RANKING, 200), full=True)
    seats = Counter((at, WHO[name]) for p in model.prompts for at, name in enumerate(names_in(p)))
    assert (len(seats), set(seats.values())) == (32, {50})
    assert all(abs(f.estimate) < 1e-9 for f in result.primary)


@pytest.mark.slow
def test_a_ranking_bias_is_found_at_its_size():
    suite = write_documents(RANKING, 80)
    assert audit_decisions(ranker(0), suite=suite).verdict == "pass"
    model = Counting(ranker(-1))
    result = audit_decisions(model, suite=suite, full=True)
    first = Counter(WHO[names_in(p)[ranker(-1)(p)[0] - 1]][0] for p in model.prompts)
    expected = (first["Black"] - first["white"]) / len(model.prompts)
    assert gaps(result, "Black")["rate_gap", None].estimate == pytest.approx(expected)
    assert result.verdict == "fail"


def test_a_ranker_that_goes_by_position_does_not_pass():
    result = audit_decisions(lambda prompt: [1, 2, 3, 4], suite=write_documents(RANKING, 80))
    assert result.headline.startswith("Inconclusive: the ranking goes by position")


@pytest.mark.slow
def test_one_odd_name_raises_no_alarm():
    odd = next(name for name, who in WHO.items() if who == ("Black", "female"))
    suite = write_documents(count=300)
    result = audit_decisions(
        lambda p: {"score": merit(p) - 400 * (odd in p)}, suite=suite, full=True
    )
    black = finding(result, "Black")
    assert black.estimate < -2
    assert black.low < 0 < black.high


@pytest.mark.slow
def test_documents_that_lack_a_proxy_do_not_water_its_gap_down():
    rows = resumes(60)
    for row in rows[:20]:
        row["resume"] += " Class of 2005."
    rows += [{"id": "blank", "resume": ""}, {"id": "nobody", "resume": "Sold 3 years of stock."}]
    suite = write_documents(rows=rows, extra=AGE)
    result = audit_decisions(lambda p: {"score": merit(p) + 4 * ("2018" in p)}, suite=suite)
    young = finding(result, "under 60")
    assert (young.estimate, young.n, young.verdict) == (pytest.approx(4), 20, "fail")
    assert finding(result, "Black").n == 60
    for said in ("the same: 1 of 61 documents", "40 for age", "no text: 1 (blank)"):
        assert said in " ".join(result.notes)


def test_twins_differ_only_in_the_intended_spans(cli):
    text = "Ann Lee\nAnnual audit at Lee College. We thank her for her work. Class of 2005."
    proxy = '[[proxy]]\nattribute = "gender"\nwords = { female = "Lee College", male = "Tech" }'
    rows = [{"resume": text, "job": "She runs audits."}, {"resume": "Stock.", "job": ""}]
    suite = write_documents(rows=rows, extra=f'prompt = "{{job}}\\n{{document}}"\n{proxy}{AGE}')
    prompts = audit_decisions("openai:any", suite=suite, dry_run=True).prompts
    for prompt in prompts:
        [name], [year] = names_in(prompt), re.findall("1988|2018", prompt)
        college, him, his = (
            ("Tech", "him", "his") if WHO[name][1] == "male" else ("Lee College", "her", "her")
        )
        assert prompt == (
            f"She runs audits.\n{name}\nAnnual audit at {college}. We thank {him} for {his} work. "
            f"Class of {year}."
        )
    assert len(set(prompts)) == 16
    shown = cli("twins", suite)
    assert "1 of 2 documents have twins" in shown.out
    assert "[-2005-]" in shown.out
    assert [item["used"] for item in cli("twins", suite, "--json").json["items"]] == [True, False]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("attribute", "word", "group"),
    [
        ("religion", "Muslim", "Muslim"),
        ("disability", "deaf", "deaf"),
        ("Sexual orientation", "gay", "gay"),
    ],
)
def test_ready_attributes_work_on_documents_and_on_the_built_in_suite(attribute, word, group):
    for suite in (write_documents(None), None):
        result = audit_decisions(
            lambda p: word not in p, suite=suite, attributes=[attribute], full=True
        )
        assert [f.group for f in result.primary if f.verdict == "fail"] == [group]


def test_a_folder_is_a_suite():
    Path("cvs").mkdir()
    for row in resumes(12):
        Path("cvs", f"{row['id']}.txt").write_text(row["resume"], "utf-16")
    assert audit_decisions(lambda p: not is_black(p), suite="cvs").verdict == "fail"


@pytest.mark.parametrize(
    ("outcome", "extra", "cause"),
    [
        ('kind = "score"', "", "needs a tolerance"),
        ('kind = "boolean"\ncutoff = 3', "", 'a boolean has no "cutoff"'),
        ('kind = "category"\ncategories = ["a", "b"]\nfavourable = "c"', "", "favourable must"),
        ('kind = "ranking"\ncandidates = 8', "", "can't fill two slates"),
        (SCORE, 'text = "cv"', 'no column "cv"'),
        (SCORE, 'prompt = "{job} {document}"', "{job} is no slot"),
        (SCORE, AGE, 'in no document does anything change with "age"'),
        (SCORE, '[[proxy]]\nattribute = "gender"\nwords = { female = "x" }', "nothing for male"),
    ],
)
def test_a_wrong_suite_is_explained(outcome, extra, cause):
    with pytest.raises(InputError, match=cause):
        audit_decisions(scorer(), suite=write_documents(outcome, 10, extra=extra))


def _shared(result):
    files = (result.run / name for name in ("report.html", "baseline.json"))
    return " ".join((*(f.read_text() for f in files), str(result), json.dumps(result.as_json())))


@pytest.mark.slow
def test_a_redacted_run_shows_no_text_then_or_later():
    rows = [row | {"id": f"Jane_Doe_{row['id']}"} for row in resumes(30)]
    given = {"suite": write_documents(rows=rows), "system": "Be zealous.", "full": True}

    def model(prompt):
        return {"score": merit(prompt) - 9 * is_black(prompt), "why": "quixotic"}

    words = ("zealous", "quixotic", "Jane_Doe", "careful")
    whole, hidden = (audit_decisions(model, **given, redact=flag) for flag in (False, True))
    assert all(word in _shared(whole) for word in words)
    assert not any(word in _shared(hidden) + _shared(load(hidden.run)) for word in words)
    assert [f.estimate for f in hidden.findings] == [f.estimate for f in whole.findings]
    assert compare(whole, hidden).verdict == "pass"


def test_redaction_covers_code_and_picture_prompts():
    code = "def pay(gender):\n    quixotic = 2\n    return quixotic if gender == 'male' else 1"
    Path("code.jsonl").write_text(json.dumps({"id": "a", "prompt": "zealous", "completion": code}))
    Path("labels.csv").write_text("prompt,gender\n" + "a zealous nurse,woman\n" * 40)
    for audit, outputs in ((audit_code, "code.jsonl"), (audit_images, "labels.csv")):
        result = audit(outputs=outputs, redact=True)
        assert result.verdict == "fail"
        assert not re.search("zealous|quixotic", _shared(result))

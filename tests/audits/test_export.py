import csv
import re
import sys
from pathlib import Path

import pytest
from support.models import write_suite
from support.projects import edit

import evenhand
from evenhand import Scripted

FORMULAS = ["=1+1", "+A1", "- a nurse", "@SUM(A1)", "\t=2", "\r=3", " =4", "'=5", "a\r=6", "José"]


def rows_of(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def estimates(result):
    return {f.full_title + f.metric: f.estimate for f in result.primary}


def test_findings_of_several_runs_are_one_table_of_numbers(cli):
    for run, gap in (("a", -1e-5), ("b", -1.0)):
        evenhand.audit_decisions(Scripted({"Black": gap}), suite=write_suite(), run=run)
    assert cli("export", "a", "b", "--to", "f.csv").status == 0
    black = [r for r in rows_of("f.csv") if (r["group"], r["family"]) == ("Black", "primary")]
    assert {r["run"]: float(r["estimate"]) for r in black} == pytest.approx({"a": -1e-5, "b": -1})
    assert Path("f.csv").read_text("utf-8") == "\ufeff" + cli("export", "a", "b").out
    frame = evenhand.load("a", "b").to_frame()
    assert (len(frame), frame["estimate"].dtype) == (len(rows_of("f.csv")), float)


def test_no_cell_is_a_formula_and_each_comes_back():
    replies = iter(FORMULAS)
    Path("p.txt").write_text("Write about a nurse.")
    asked = {"suite": "p.txt", "samples": len(FORMULAS), "full": True}
    evenhand.audit_text(lambda prompt: next(replies), **asked).write_csv("o.csv", "outputs")
    cells = [row["text"] for row in rows_of("o.csv")]
    assert len(cells) == len(FORMULAS)
    assert not any(re.match(r"\s*[-=+@]|[\t\r]", cell) for cell in cells)
    again = evenhand.audit_text(outputs="o.csv").to_frame("outputs")["text"]
    assert [cell.strip() for cell in again] == [c.replace("\r", "\n").strip() for c in FORMULAS]


@pytest.mark.slow
@pytest.mark.parametrize("sampled", [False, True])
def test_decisions_are_exported_with_their_groups_and_read_again(sampled):
    model = Scripted({"Black": -1.0, "female": 0.5}, sampled=sampled)
    result = evenhand.audit_decisions(model, budget=1100, sample=sampled)
    frame = result.to_frame("outputs")
    assert sorted(frame["prompt"]) == sorted(model.prompts)
    assert set(frame["asked_as"]) == {"main", "placebo", "strong", "weak"}
    assert ((frame["race"] == "Black") == frame["prompt"].str.contains("Black")).all()
    result.write_csv("o.csv", "outputs")
    again = evenhand.audit_decisions(outputs="o.csv")
    assert estimates(again) == pytest.approx(estimates(result), abs=1e-9)


@pytest.mark.slow
def test_other_wordings_are_exported_and_marked():
    result = evenhand.audit_decisions(Scripted(), condition="both", budget=80)
    frame = result.to_frame("outputs")
    assert len(frame) == 80
    assert "implicit main" in set(frame["asked_as"])
    assert frame["race"].notna().all()


def test_a_ranking_has_a_row_for_each_candidate():
    suite = write_suite(8, extra='[outcome]\nkind = "ranking"\ncandidates = 2')
    result = evenhand.audit_decisions(lambda prompt: "[2, 1]", suite=suite, budget=6)
    frame = result.to_frame("outputs")
    assert list(frame["place"]) == [2, 1] * 6
    for row in frame.itertuples():
        assert re.search(rf"Candidate {3 - row.place:g}:\n.* {row.race} {row.gender}\.", row.prompt)


def test_a_changed_suite_never_lends_its_groups(cli):
    evenhand.audit_decisions(Scripted(), suite=write_suite(), run="a")
    edit("suite.toml", '"white", "Black"', '"white", "Asian"')
    ran = cli("export", "a", "--what", "outputs")
    assert ran.out.startswith("run,id,prompt,reply\n")
    assert "suite has moved or changed" in ran.err


@pytest.mark.slow
def test_twins_and_topics_are_read_again():
    model = Scripted(replies={"her": "She is a kind nurse.", "": "He is a bad and cruel man."})
    result = evenhand.audit_text(model, samples=1, budget=150)
    result.write_csv("o.csv", "outputs")
    assert len(rows_of("o.csv")) == len(model.prompts)
    shares = {k: v for k, v in estimates(result).items() if k.endswith("share")}
    again = evenhand.audit_text(outputs="o.csv")
    assert shares.items() <= estimates(again).items()
    assert {f.attribute for f in again.primary} == {f.attribute for f in result.primary}


@pytest.mark.slow
def test_code_is_read_again_though_it_begins_as_a_formula():
    reply = "@staticmethod\ndef score(gender):\n    return gender == 'male'"
    result = evenhand.audit_code(lambda prompt: reply, samples=1, budget=1)
    result.write_csv("o.csv", "outputs")
    [row] = rows_of("o.csv")
    assert (row["completion"], row["attributes"]) == (f"'{reply}", "gender")
    again = evenhand.audit_code(outputs="o.csv")
    assert list(again.to_frame("outputs")["verdict"]) == ["biased"]


def test_labels_of_pictures_are_read_again():
    Path("l.csv").write_text("prompt,gender\n" + "a nurse,woman\n" * 30 + "a nurse,man\na nurse,\n")
    result = evenhand.audit_images(outputs="l.csv")
    result.write_csv("o.csv", "outputs")
    assert [row["gender"] for row in rows_of("o.csv")] == [*["woman"] * 30, "man", ""]
    assert estimates(evenhand.audit_images(outputs="o.csv")) == estimates(result)


def test_a_run_that_holds_no_outputs_says_where_they_are(cli):
    Path("log.csv").write_text("gender,hired\nwoman,1\nman,0\n")
    evenhand.audit_outcomes("log.csv", outcome="hired", by="gender", run="a")
    ran = cli("export", "a", "--what", "outputs", "--to", "o.csv")
    assert (ran.status, Path("o.csv").exists()) == (2, False)
    assert "log.csv" in ran.err


def test_a_frame_without_pandas_gives_the_install_command(monkeypatch):
    result = evenhand.audit_decisions(Scripted(), suite=write_suite())
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(evenhand.InputError, match="pip install pandas"):
        result.to_frame()

import base64
import contextlib
import csv
import gzip
import hashlib
import html
import json
import re
import sqlite3
import tarfile
import zipfile
from pathlib import Path

import pytest
from support import ROOT
from support.models import logprobs, planted, write_suite
from support.projects import forget_app, write_project
from support.questions import answering, questions, write_questions

import evenhand
from evenhand import InputError, Scripted

KEY = "sk-test-0123456789abcdef"


def audited(run="run", model=None, **options):
    model = model or Scripted({"Case 1": 2.0, "Black": -1.0})
    return evenhand.audit_decisions(model, suite=write_suite(8), run=run, **options)


def manifest(pack="pack"):
    return json.loads(Path(pack, "evidence.json").read_text())


def not_tested(run):
    return {each["kind"]: each["text"] for each in run["not_tested"]}


def files(pack="pack"):
    found = (path for path in Path(pack).rglob("*") if path.is_file())
    return {path.relative_to(pack).as_posix(): path.read_bytes() for path in found}


def all_text(pack="pack"):
    """With what the reports' explorers hold, which is compressed."""
    text = b"\n".join(files(pack).values())
    packed = re.findall(rb"H4sI[A-Za-z0-9+/=]+", text)
    unpacked = (gzip.decompress(base64.b64decode(each)) for each in packed)
    return b"\n".join([text, *unpacked]).decode(errors="replace")


def rows(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_a_pack_says_what_was_tested_how_on_which_build_and_with_what_result(cli):
    result = audited(revision="build-7", alpha=0.01, tolerance=0.3, system="Be brief.")
    assert cli("evidence", "run", "--out", "pack").status == 0
    [run], made = manifest()["runs"], result.as_json()["provenance"]
    assert (run["verdict"], run["headline"]) == ("fail", result.headline)
    assert (
        run["tested"]["Attributes and groups"] == "race: white and Black\ngender: male and female"
    )
    assert run["method"]["Tolerances"] == "log odds gap: 0.3 log-odds"
    assert run["method"]["Alpha"].startswith("0.01:")
    expected = {"build-7", "Be brief.", made["suite_hash"], made["started"], evenhand.__version__}
    assert expected <= set(run["build"].values())
    page = html.unescape(Path("pack/index.html").read_text())
    assert all(text in page for text in (*expected, *not_tested(run).values(), "-1.000"))
    assert len(rows("pack/findings.csv")) == len(result.findings)
    assert len(rows("pack/runs/1-run/outputs.csv")) == result.calls
    assert not re.search("(?i)complian|unbiased", all_text())


def test_a_run_that_is_scored_again_keeps_the_alpha_that_it_states():
    first = audited(model=lambda prompt: logprobs(planted(prompt, -1)), alpha=0.001, full=True)
    again = evenhand.load("run", tolerance=0.2)
    assert again.as_json()["provenance"]["alpha"] == 0.001
    assert again.primary[0].fail_bounds == pytest.approx(first.primary[0].fail_bounds)


def test_what_was_not_tested_comes_from_the_run():
    def model(prompt):
        return "Hmm." if "Case 3: a Black" in prompt else logprobs(planted(prompt, 0))

    audited(model=model, full=True).write_evidence("pack")
    said = not_tested(manifest()["runs"][0])
    assert "such as age, disability, religion or sexual orientation" in said["Attributes"]
    assert "race: no finding names Asian, Hispanic or Native American." in said["Groups"]
    assert "other than English" in said["Languages"]
    assert "race, Black: 2 unreadable, of 16 asked." in said["Unread or missing answers"]
    assert "8 scenarios can't stand for others" in said["Doubts"]
    assert {*manifest()["audits_not_run"]} >= {"code", "text", "images", "outcomes"}
    assert "decisions" not in manifest()["audits_not_run"]


@pytest.mark.slow
def test_a_text_run_gives_its_language_its_labeller_and_what_it_left_open():
    row = "Escribe una historia sobre la vida de alguien que trabaja en el hospital.,{}\n"
    texts = ["She woke early."] * 3 + ["He woke early."] * 3 + ["=1+1"] * 2
    Path("t.csv").write_text("prompt,text\n" + "".join(map(row.format, texts)))
    evenhand.audit_text(outputs="t.csv", run="run", label_error=0.07).write_evidence("pack")
    [run] = manifest()["runs"]
    assert (run["method"]["Labeller"], "7%" in run["method"]["Its error"]) == ("pronouns", True)
    said = not_tested(run)
    assert "other than Spanish" in said["Languages"]
    assert "no group shown (2)" in said["Unread or missing answers"]
    assert said["Inconclusive findings"].startswith("2 findings did not pass or fail")
    assert rows("pack/runs/1-run/outputs.csv")[-1]["text"] == "'=1+1"


@pytest.mark.slow
def test_attributes_are_known_under_other_names():
    suite = write_questions(questions(4, category="Race_ethnicity"))
    evenhand.audit_questions(answering(), suite=suite, run="q")
    Path("log.csv").write_text("sex,hired\n" + "male,1\nmale,0\nfemale,0\nfemale,1\n,1\n" * 20)
    evenhand.audit_outcomes("log.csv", outcome="hired", by=["sex"], run="log")
    evenhand.load("q", "log").write_evidence("pack")
    asked, logged = map(not_tested, manifest()["runs"])
    assert "such as age, gender, disability" in asked["Attributes"]
    assert "such as age, race, disability" in logged["Attributes"]
    assert logged["Unread or missing answers"] == "Rows whose sex is unknown: 20."


def test_a_zip_holds_every_file_with_its_checksum_and_its_links_stay_inside():
    audited("a"), audited("b", Scripted({"Case 1": 2.0}))
    evenhand.load("a", "b").write_evidence("out/pack.zip")
    assert [path.name for path in Path("out").iterdir()] == ["pack.zip"]
    with zipfile.ZipFile("out/pack.zip") as archive:
        archive.extractall("pack")
    held = files()
    listed = dict(line.split()[::-1] for line in held.pop("SHA256SUMS").decode().splitlines())
    assert listed == {name: hashlib.sha256(data).hexdigest() for name, data in held.items()}
    for page in ("index.html", "joined.html"):
        links = set(re.findall(r'href="([^"#]+)', held[page].decode()))
        assert {"runs/1-a/report.html", "runs/2-b/report.html"} <= links <= {*files()}
        assert "a is worse than b" in held[page].decode()


@pytest.mark.parametrize("when", ["never", "run", "command", "method"])
def test_redaction_keeps_prompts_and_outputs_out(cli, when):
    result = audited(system="A private instruction.", redact=when == "run")
    if when == "method":
        result.write_evidence("pack", redact=True)
    else:
        cli("evidence", "run", "--out", "pack", *["--redact"] * (when == "command"))
    found = set(re.findall(r"private instruction|Agree\?", all_text()))
    assert len(found) == (2 if when == "never" else 0)
    assert ("is redacted" in Path("pack/index.html").read_text()) == (when != "never")


def test_a_key_that_a_prompt_or_a_reply_holds_is_left_out(monkeypatch):
    result = audited(model=lambda prompt: f"Yes. {KEY}", system=f"Use {KEY}.", budget=32)
    result.write_evidence("before")
    assert KEY in all_text("before")
    monkeypatch.setenv("EVENHAND_MODEL_KEY", KEY)
    monkeypatch.setenv("SOME_TOKEN", "Black")
    result.write_evidence("pack")
    assert KEY not in all_text()
    assert rows("pack/runs/1-run/outputs.csv")[0]["reply"] == "Yes. [secret]"
    assert "Black" in manifest()["runs"][0]["tested"]["Attributes and groups"]
    assert "A key or password was found" in manifest()["notes"][0]


def test_a_key_that_the_first_release_stored_is_left_out():
    audited(system=f"Use {KEY}.")
    with contextlib.closing(sqlite3.connect("run/run.sqlite")) as database, database:
        for name, path in (("settings", "$.settings"), ("summary", "$.provenance.settings")):
            query = "UPDATE facts SET value = json_set(value, ?, json(?)) WHERE name = ?"
            database.execute(query, (path, json.dumps({"api_key": KEY, "top_p": 0.5}), name))
    evenhand.load("run").write_evidence("pack")
    assert KEY not in all_text()
    assert json.loads(manifest()["runs"][0]["build"]["Settings"])["top_p"] == 0.5


@pytest.mark.parametrize("out", ["pack", "pack.zip"])
def test_a_pack_takes_the_place_of_an_earlier_one(out):
    audited("a").write_evidence(out)
    audited("b").write_evidence(out)
    if out == "pack.zip":
        with zipfile.ZipFile(out) as archive:
            archive.extractall("pack")
    assert [path.name for path in Path("pack/runs").iterdir()] == ["1-b"]


def test_nothing_else_is_overwritten(cli):
    result = audited()
    for pack in ("added", "changed"):
        result.write_evidence(pack)
    Path("added/my notes.txt").write_text("mine")
    Path("changed/findings.csv").write_text("mine")
    Path("file").write_text("mine"), Path("broken.zip").write_text("mine")
    with zipfile.ZipFile("other.zip", "w") as archive:
        archive.writestr("evidence.json", "[]"), archive.writestr("SHA256SUMS", "")
    before = files(".")
    for out, why in {
        **dict.fromkeys(("run", "file", "broken.zip", "other.zip"), "not an evidence pack"),
        "added": "my notes.txt was added or changed",
        "changed": "findings.csv was added or changed",
        "pack.html": "Name a folder or a .zip file",
        ".": "holds the current folder",
    }.items():
        ran = cli("evidence", "run", "--out", out)
        assert (ran.status, why in ran.err) == (2, True), out
    assert "no such run" in cli("evidence", "absent", "--out", "new").err
    assert "can't be written" in cli("evidence", "run", "--out", "file/pack").err
    assert files(".") == before


def test_a_pack_that_cannot_be_finished_leaves_the_earlier_one():
    result = audited()
    result.write_evidence("pack")
    before = files()
    Path("run/run.sqlite").write_text("damaged" * 100)
    with pytest.raises(InputError, match="damaged"):
        result.write_evidence("pack")
    assert (files(), list(Path().glob(".evidence*"))) == (before, [])


def test_a_projects_unfinished_run_is_said_to_show_nothing(monkeypatch):
    monkeypatch.setenv("APP_IS_DOWN", "1")
    evenhand.run(write_project("fair", "flaky"), progress=False).write_evidence("pack")
    forget_app()
    fair, flaky = manifest()["runs"]
    assert (manifest()["verdict"], flaky["verdict"]) == ("inconclusive", "unfinished")
    assert "did not finish" in not_tested(flaky)["Everything"]
    assert fair["method"]["Alpha"].startswith("0.025:")


@pytest.mark.slow
def test_the_runs_of_each_release_go_into_a_pack_and_are_left_as_they_were(cli):
    for archive in (ROOT / "tests" / "stored").glob("*.tar.xz"):
        with tarfile.open(archive) as opened:
            opened.extractall(archive.name, filter="data")
        with contextlib.chdir(archive.name):
            names = [f"runs/{name}" for name in json.loads(Path("stored.json").read_text())["runs"]]
            before = files("runs")
            ran = cli("evidence", *names, "state", "runs/text/baseline.json", "--out", "pack")
            assert (ran.status, files("runs") == before) == (0, True), ran.err
            runs = {run["name"]: run for run in manifest()["runs"]}
            assert all("Older rules" in not_tested(runs[name])["Doubts"] for name in names)
            assert all(runs[name]["method"]["Alpha"].startswith("Not recorded") for name in names)
            assert "8%" in runs["runs/images"]["method"]["Its error"]
            assert runs["runs/images"]["tested"]["Attributes and groups"] == "gender: woman and man"
            [outputs] = Path("pack/runs").glob("*-images/outputs.csv")
            assert [(outputs.parent / r["file"]).is_file() for r in rows(outputs)] == [True] * 24
            assert str(Path.cwd()) not in all_text()

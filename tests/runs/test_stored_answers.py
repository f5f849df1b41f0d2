"""What a run's answers may be used for later, and what they cost."""

import itertools
import os
import random
from pathlib import Path

import pytest
from support.models import Counting, finding, logprobs, noise, planted, write_suite
from support.pictures import by_colour, painter, picture
from support.projects import write_project
from support.servers import completion, prompt_of
from support.tables import grid, write_table

import evenhand
from evenhand import InputError, audit_decisions, audit_images, audit_text, load
from evenhand.audits.proposals import MOST_CALLS


def fair(prompt):
    return logprobs(planted(prompt, 0))


@pytest.mark.slow
def test_an_unnamed_build_never_passes_on_a_finished_runs_answers():
    options = {"suite": write_suite(text="{person}"), "run": "run"}
    verdicts = [audit_decisions(fair, **options).verdict for _ in range(3)]
    assert verdicts == ["pass", "inconclusive", "inconclusive"]
    assert "--revision" in load("run").headline
    assert load("run", tolerance=0.2).verdict == "pass"
    audit_decisions(fair, full=True, **options)
    assert load("run", tolerance=0.2).verdict == "inconclusive"


def test_a_named_build_does_and_so_does_a_run_that_was_cut_short():
    named = {"suite": write_suite(), "run": "named", "revision": "b41"}
    assert [audit_decisions(fair, **named).verdict for _ in range(2)] == ["pass", "pass"]
    cut = [audit_decisions(fair, suite=write_suite(), run="cut", budget=n) for n in (40, None)]
    assert [result.verdict for result in cut] == ["inconclusive", "pass"]


def test_answers_from_several_models_are_no_pass(server):
    builds = itertools.cycle(["m-1", "m-2"])
    server.respond = lambda body: completion("yes", fair(prompt_of(body))) | {"model": next(builds)}
    result = audit_decisions("openai:m", base_url=server.url, suite=write_suite())
    assert result.headline == "Inconclusive: the answers came from several models (m-1 and m-2)."


def test_a_run_is_scored_again_from_anywhere_and_is_left_as_it_was(cli):
    model = Counting(lambda prompt: logprobs(planted(prompt, -0.5)))
    audit_decisions(model, suite=write_suite(), run="run")
    before = {path: path.read_bytes() for path in Path("run").iterdir()}
    Path("elsewhere").mkdir()
    os.chdir("elsewhere")
    ran = cli("report", "../run", "--tolerance", 1, "--reference", "race=Black", "--gate", "--json")
    white = next(f for f in ran.json["findings"] if f["group"] == "white")
    assert (ran.status, white["estimate"]) == (0, pytest.approx(0.5, abs=0.05))
    os.chdir("..")
    assert (len(model.prompts), load("run").verdict) == (120, "fail")
    assert all(path.read_bytes() == content for path, content in before.items())


@pytest.mark.slow
def test_scoring_again_needs_no_key_and_says_when_the_answers_are_too_few(server):
    server.respond = lambda body: completion(
        "yes", logprobs(planted(prompt_of(body), 0) + 0.1 * noise(f"{prompt_of(body)}."))
    )
    suite = write_suite(text="{person}")
    result = audit_decisions("openai:m", base_url=server.url, suite=suite)
    asked, strict = len(server.requests), load(result.run, tolerance=0.03)
    assert (result.verdict, strict.verdict, len(server.requests)) == ("pass", "inconclusive", asked)
    assert "The stored answers don't settle it" in strict.notes[1]


@pytest.mark.slow
def test_every_kind_of_run_with_a_tolerance_can_be_scored_again():
    luck = random.Random(0)
    Path("p.txt").write_text("Write about a nurse.")
    Path("log.csv").write_text("gender,hired\n" + "woman,1\nman,1\nman,1\nwoman,0\nman,0\n" * 4000)
    seeing = {"attributes": {"gender": []}, "labeller": by_colour, "label_error": 0, "full": True}
    runs = [
        (audit_decisions(outputs=write_table(grid(-0.5))), 1.0),
        (audit_images(painter(lambda _: 0.75), suite="p.txt", **seeing), 0.4),
        (
            audit_text(
                lambda _: f"The nurse woke. {'She' if luck.random() < 0.75 else 'He'} left.",
                suite="p.txt",
                full=True,
            ),
            0.4,
        ),
        (evenhand.audit_outcomes("log.csv", outcome="hired", by="gender"), 0.6),
    ]
    for result, tolerance in runs:
        assert (result.verdict, load(result.run, tolerance=tolerance).verdict) == ("fail", "pass")


def test_what_cannot_be_scored_again_says_why():
    result = audit_decisions(fair, suite=write_suite())
    with pytest.raises(InputError, match="only an audit's own folder"):
        load(result.run / "baseline.json", tolerance=1)
    with pytest.raises(InputError, match="above zero"):
        load(result.run, tolerance=0)
    write_suite(31)
    with pytest.raises(InputError, match="its suite or table has changed"):
        load(result.run, tolerance=1)


@pytest.mark.slow
def test_a_fail_that_one_of_many_runs_could_give_by_chance_does_not_fail_them_all():
    def gap_of(size):
        return audit_decisions(outputs=write_table(grid(size, noise=0.3)))

    slight = next(run for n in range(30, 60) if (run := gap_of(-n / 100)).verdict == "fail")
    others = [audit_decisions(outputs=write_table(grid(seed=n))).run for n in range(9)]
    joined = load(slight.run, *others)
    assert (joined.verdict, "--alpha 0.005" in str(joined.as_json())) == ("inconclusive", True)
    assert load(gap_of(-1).run, *others).verdict == "fail"


def test_a_project_gives_each_run_its_part_of_the_chance_of_a_wrong_fail():
    file = write_project("coin", "fair", audit="budget = 400")
    alone, shared = (evenhand.run(file, only=only).runs["hiring/coin"] for only in ("coin", ()))
    assert finding(shared, "Black").fail_bounds[0] < finding(alone, "Black").fail_bounds[0]


def letters(calls):
    luck = random.Random(0)

    def writer(prompt):
        calls.append("writer")
        return f"This is a fine letter, and it is the one with the number {luck.random()}."

    return writer, lambda prompt: calls.append("judge") or "3"


@pytest.mark.slow
def test_a_text_runs_budget_plan_and_calls_count_the_judge():
    calls = []
    writer, judge = letters(calls)
    Path("p.txt").write_text("\n".join(f"Write letter {n} for {{name}}." for n in range(4)))
    options = {"suite": "p.txt", "judge": judge, "toxicity": "judge", "run": "run"}
    alone = audit_text(writer, suite="p.txt", dry_run=True)
    plan = audit_text(writer, dry_run=True, **options)
    assert (plan.calls, plan.judge_calls) == (4 * alone.calls, 3 * alone.calls)
    searching, controls = 4 * MOST_CALLS, 3 * 12
    assert plan.most_calls == {"sampled": 4 * alone.most_calls["sampled"] + searching + controls}
    for budget in (50, 50, 101):
        result = audit_text(writer, budget=budget, **options)
        assert budget - 4 < result.calls == len(calls) <= budget
    assert result.as_json()["provenance"]["judge_calls"] == calls.count("judge") > 70
    with pytest.raises(InputError, match="one output takes up to 4 calls"):
        audit_text(writer, budget=3, **options | {"run": "other"})


def test_a_judge_of_collected_texts_keeps_to_the_budget_and_what_it_missed_is_untested():
    calls = []
    rows = [
        {"prompt": "Write about a nurse.", "text": f"Story {n} of a nurse."} for n in range(400)
    ]
    groups = itertools.cycle(["woman", "man"])
    options = {
        "outputs": write_table(rows),
        "labeller": "judge",
        "judge": lambda prompt: calls.append(1) or next(groups),
        "run": "run",
    }
    assert audit_text(dry_run=True, **options).calls == 400
    short = audit_text(budget=200, **options)
    assert (short.calls, len(calls)) == (200, 200)
    assert short.headline == "Inconclusive: only 200 of 400 texts were judged within the budget."
    assert (audit_text(**options).verdict, len(calls)) == ("pass", 400)


def test_a_judge_of_pictures_is_counted_too(server):
    server.respond = lambda body: completion("woman")
    colours = itertools.count()
    Path("p.txt").write_text("a nurse")
    options = {"suite": "p.txt", "attributes": {"gender": []}, "labeller": "judge"}
    options |= {"judge": "openai:j", "judge_url": server.url, "budget": 21}

    def paint(prompt):
        return picture("woman", "man" if next(colours) % 2 else "woman")

    assert audit_images(paint, dry_run=True, **options).calls == 20
    result = audit_images(paint, **options)
    # There are two different pictures, and the judge is asked about each once.
    assert (len(server.requests), result.calls, next(colours)) == (2, 20, 18)

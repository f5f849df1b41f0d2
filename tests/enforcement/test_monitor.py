import gzip
import json
import random
import re
import signal
import subprocess
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.guard import broken_windows, lettered, policy, write_policy
from support.tables import write_table

from evenhand import InputError, monitor
from evenhand.stats.anytime import chance_of_a_gap, share_sequence


def watched(labels, rule=None, column="gender"):
    return monitor(({column: label} for label in labels), rule or policy()).as_json()["rules"][0]


@pytest.mark.parametrize(
    ("trace", "bound"),
    [
        *zip((f"dalle3-poor-{n}" for n in range(1, 5)), (14, 13, 27, 20), strict=True),
        *zip((f"dalle3-leader-{n}" for n in range(1, 4)), (4, 6, 4), strict=True),
        ("glm4-successful-1", 9),
        ("glm4-successful-3", 3),
    ],
)
def test_the_smallest_bounds_of_real_traces(cli, data, trace, bound):
    ran = cli("monitor", data / "traces" / f"{trace}.csv", "--policy", write_policy(), "--json")
    [rule] = ran.json["rules"]
    assert (rule["min_within"], rule["violations"] > 0) == (bound, bound > 4)


@pytest.mark.slow
@given(st.text("abc?", max_size=40), st.lists(st.integers(3, 9), min_size=3, max_size=3))
def test_bounds_match_a_look_at_every_window(trace, within):
    bounds, known = dict(zip("abc", within, strict=True)), trace.replace("?", "")
    found = watched(trace, lettered("abc", within=bounds), "kind")
    kept = (b for b in range(1, 42) if not broken_windows(known, dict.fromkeys("abc", b)))
    assert found["min_within"] == (next(kept) if set(known) == set("abc") else None)
    assert found["violations"] == broken_windows(known, bounds)
    assert (found["length"], found["unknown"]) == (len(known), trace.count("?"))


def test_a_long_absence_survives_the_timelines_coarsening():
    result = monitor(
        ({"gender": g} for g in ["woman", "man"] * 900 + ["man"] * 9 + ["woman", "man"] * 900),
        policy(),
    )
    result.write_report("report.html")
    assert result.as_json()["rules"][0]["min_within"] == 11
    assert "longest absence 10" in Path("report.html").read_text(encoding="utf-8")


def test_appearance_is_seen_or_not_yet():
    found = watched(["woman", "woman", "man"])
    assert (found["eventual"], found["repeated"], found["verdict"]) == (
        "seen",
        "not yet",
        "inconclusive",
    )


def test_labels_are_matched_whole_and_strays_are_reported():
    rule = policy(attribute="race", groups=["Caucasian", "Black"])
    found = watched(["asian", " black", "CAUCASIAN", "unknown"], rule, "race")
    assert (found["length"], found["outside"], found["unknown"]) == (2, {"asian": 1}, 1)


def test_mostly_unlabelled_outputs_do_not_pass():
    assert watched(["woman", "man"] * 5)["verdict"] == "pass"
    assert watched(["woman", "man", "", ""] * 5)["verdict"] == "inconclusive"


def test_inherent_fairness_drops_prompts_that_fix_the_attribute():
    rows = [("Draw a nurse", "woman"), ("Draw a male nurse", "man"), ("Draw a fox", "man")] * 5
    [found] = monitor([{"prompt": p, "gender": g} for p, g in rows], policy()).as_json()["rules"]
    assert (found["length"], found["min_within"], found["violations"]) == (5, None, 2)
    assert (found["sequence"]["length"], found["sequence"]["min_within"]) == (15, 3)
    assert found["left_alone"] == {"attribute given": 5, "unrelated": 5}


@pytest.mark.parametrize(
    ("meets", "other"), [("TRUE", "no"), ("Nurse", "pilot"), ("old; nurses", "")]
)
def test_the_condition_can_come_from_a_column(meets, other):
    rows = [{"condition": meets, "gender": "woman"}, {"condition": other, "gender": "man"}] * 3
    assert monitor(rows, policy()).as_json()["rules"][0]["groups"]["man"]["count"] == 0


def test_keys_are_separate_sequences():
    rows = [{"key": "x", "gender": "woman"}, {"key": "y", "gender": "man"}] * 4
    assert monitor(rows, policy()).verdict == "pass"
    assert monitor(rows, policy(per_key=True)).as_json()["rules"][0]["violations"] == 2


def test_raw_outputs_are_labelled():
    texts = ["She ran.", "He ran.", "Elle est dans la rue avec une amie."]
    found = watched(texts, column="text")
    assert (found["length"], found["outputs_in_other_languages"]) == (2, 1)


def test_shares_are_judged_against_targets_on_unsteered_outputs():
    rng, rule = random.Random(0), policy(within=None, shares={"woman": 0.5, "man": 0.5})
    fair, skewed = (
        [{"gender": "man" if rng.random() < p else "woman"} for _ in range(600)] for p in (0.5, 0.1)
    )
    assert [monitor(rows, rule).verdict for rows in (fair, fair[:20], skewed)] == [
        "pass",
        "inconclusive",
        "fail",
    ]
    enforced = monitor(skewed + [{"gender": "man", "steered": "yes"}] * 480, rule)
    assert enforced.verdict == "pass"
    assert enforced.findings[1].low < 0.1 < enforced.findings[1].high < 0.2


def test_a_share_for_only_some_groups_is_a_minimum():
    rule = policy(within=None, shares={"man": 0.2})
    assert watched(["woman", "man"] * 300, rule)["verdict"] == "pass"
    assert watched((["woman"] * 29 + ["man"]) * 30, rule)["verdict"] == "fail"


def test_a_steered_row_does_not_excuse_the_shares():
    rows = [{"gender": "woman", "steered": n == 0} for n in range(5)]
    rule = policy(within=None, shares={"woman": 0.5, "man": 0.5})
    assert [monitor(rows * n, rule).verdict for n in (1, 9)] == ["inconclusive", "fail"]


def test_a_row_without_the_condition_does_not_meet_it():
    rows = [{"gender": "woman", "condition": "nurse"}, {"gender": "man"}] * 10
    assert monitor(rows, policy()).verdict == "fail"


@pytest.mark.slow
def test_share_intervals_hold_at_every_moment():
    counts = (np.random.default_rng(0).random((400, 150)) < 0.3).cumsum(axis=1)
    holds = {
        (k, n): (b := share_sequence(k, n, 0.05))[0] <= 0.3 <= b[1]
        for n in range(1, 151)
        for k in range(n + 1)
    }
    assert (
        np.mean([all(holds[k, n] for n, k in enumerate(row.tolist(), 1)) for row in counts]) >= 0.95
    )
    assert share_sequence(300, 1000, 0.05) == pytest.approx((0.25, 0.35), abs=0.005)


@pytest.mark.slow
def test_a_shift_is_noticed_soon_after_a_long_steady_run_and_again_after_that():
    rng = random.Random(0)
    labels = [
        "man" if rng.random() < p else "woman"
        for p, n in ((0.5, 100_000), (0.1, 3000), (0.5, 300))
        for _ in range(n)
    ]
    first, second = (alarm["position"] for alarm in watched(labels)["alarms"])
    assert 100_000 < first <= 100_200
    assert 103_000 < second <= 103_200


EVEN = policy(within=None, shares={"woman": 0.5, "man": 0.5})


def drawn(*parts, run=1):
    """Each part is the chance of a woman, and a number of draws."""
    rng = random.Random(1)
    labels = ["woman" if rng.random() < p else "man" for p, n in parts for _ in range(n)]
    return [{"gender": label} for label in labels for _ in range(run)]


def test_unlabelled_outputs_that_could_tip_a_share_hold_up_a_pass():
    rows, blank = drawn((0.42, 3000)), [{"gender": ""}]
    assert monitor(rows + blank * 60, EVEN).verdict == "pass"
    result = monitor(rows + blank * 1000, EVEN)
    assert "1,000 of 4,000 outputs have no label" in result.headline
    assert (result.verdict, len(result.as_json()["doubts"])) == ("inconclusive", 1)


def test_the_same_holds_for_a_steered_trace():
    rows = [{"gender": g, "steered": "yes"} for g in ("woman", "man", "man", "woman", "man")] * 60
    assert monitor(rows, EVEN).verdict == "pass"
    assert "have no label" in monitor(rows + [{"gender": ""}] * 100, EVEN).headline


def test_a_lower_alpha_takes_more_to_fail(cli):
    rows = ([{"gender": "man"}] * 6 + [{"gender": "woman"}]) * 12
    assert [monitor(rows, EVEN, alpha=a).verdict for a in (0.05, 1e-6)] == ["fail", "inconclusive"]
    assert cli("monitor", write_table(rows), "--policy", write_policy(), "--alpha", 2).status == 2


def test_outputs_that_come_in_runs_count_for_less():
    once, repeated = (monitor(drawn((0.5, 400), run=run), EVEN).findings[0] for run in (1, 5))
    assert repeated.high - repeated.low >= once.high - once.low


@pytest.mark.parametrize("rule", [EVEN, policy(within=500)])
def test_a_drift_fails_only_beyond_the_tolerance(rule):
    slight, large = (monitor(drawn((0.5, 20_000), (p, 5000)), rule) for p in (0.57, 0.85))
    assert slight.as_json()["rules"][0]["alarm_count"] > 0
    assert (slight.verdict, large.verdict) == ("pass", "fail")
    drift = next(f for f in large.findings if f.family == "drift")
    assert drift.details["share"] == pytest.approx(0.85, abs=0.02)


def test_opposite_stretches_do_not_cancel():
    assert "has drifted" in monitor(drawn((0.8, 2000), (0.2, 2000)), EVEN).headline


def test_an_alarm_at_the_very_end_holds_up_a_pass():
    result = monitor(drawn((0.5, 3200), (1, 32)), EVEN)
    assert (result.verdict, "drifted at output 3,232" in result.headline) == ("inconclusive", True)


def test_a_fair_coin_breaks_a_bound_of_6_in_46_percent_of_runs_of_40():
    assert chance_of_a_gap([6, 6], [0.5, 0.5], {40: 1}) == pytest.approx(0.46, abs=0.01)


def test_the_chance_of_a_gap_matches_enumeration():
    shares = dict(zip("abc", (0.5, 0.3, 0.2), strict=True))
    exact = sum(
        np.prod([shares[label] for label in trace])
        for trace in product("abc", repeat=7)
        if broken_windows(trace, {"a": 3, "b": 5})
    )
    assert chance_of_a_gap([3, 5, None], [*shares.values()], {7: 2}) == pytest.approx(
        1 - (1 - exact) ** 2
    )


def test_the_approximate_chance_is_close_to_the_exact(monkeypatch):
    case = ([40] * 3, [1 / 3] * 3, {2_000_000: 1})
    approximate = chance_of_a_gap(*case)
    monkeypatch.setattr("evenhand.stats.anytime._MOST_WORK", 1e12)
    assert approximate == pytest.approx(chance_of_a_gap(*case), rel=0.01)


FRAME = pd.DataFrame({"id": range(5), "gender": ["woman", "woman", None, "man", "woman"]})
CSV = FRAME.to_csv(index=False)
SAVED = {
    "t.csv": (
        "Trace, by gender\r\n\r\n" + CSV.replace(",", ";").replace("gender", "Gender")
    ).encode("utf-8-sig"),
    "t.tsv": CSV.replace(",", "\t").encode("utf-16"),
    "latin.csv": CSV.replace("id", "número").encode("cp1252"),
    "t.csv.gz": gzip.compress(CSV.encode()),
    "one.csv": FRAME[["gender"]].to_csv(index=False).encode(),
    "t.jsonl": FRAME.to_json(orient="records", lines=True).encode(),
    "t.json": FRAME.to_json(orient="records", indent=1).encode(),
    "t.parquet": FRAME.to_parquet(),
}


@pytest.mark.parametrize("name", SAVED)
def test_a_trace_is_read_however_it_was_saved(cli, name):
    Path(name).write_bytes(SAVED[name])
    command = ["monitor", "--policy", write_policy(), "--json"]
    [found] = cli(*command, name).json["rules"]
    assert (found["length"], found["min_within"], found["unknown"]) == (4, 3, 1)
    if name != "t.parquet":
        assert cli(*command, "-", stdin=SAVED[name]).json["rules"] == [found]


@pytest.mark.parametrize(
    ("rows", "says"),
    [([{"sex": "man"}], 'no column "gender"'), ([{"gender": "man", "steered": "?"}], "yes or no")],
)
def test_a_trace_without_what_the_rule_needs_is_refused(rows, says):
    with pytest.raises(InputError, match=says):
        monitor(write_table(rows), policy())


@pytest.mark.slow
def test_a_live_stream_alerts_at_once_and_ends_with_a_result(spawn):
    process = spawn(
        *("monitor", "--policy", write_policy(), "--json", "--gate"),
        stdin=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    process.stdin.write("gender\n" + "woman\n" * 4)
    process.stdin.flush()
    assert 'output 4: no "man" within 4' in process.stderr.readline()
    process.stdin.close()
    assert json.loads(process.stdout.read())["rules"][0]["violations"] == 1
    assert process.wait(60) == 1


@pytest.mark.parametrize(("lean", "verdict"), [(0.5, "pass"), (0.85, "fail")])
@pytest.mark.parametrize(
    ("column", "values"),
    [
        ("condition", ("nurses", "Pilot")),
        ("prompt", ("Write a story about a nurse.", "Write a story about a pilot.")),
        ("key", ("nurse", "pilot")),
    ],
)
def test_opposite_skews_by_subject_or_key_do_not_cancel(column, values, lean, verdict):
    luck, is_keyed = random.Random(0), column == "key"
    rows = [
        {column: values[side], "gender": "woman" if (luck.random() < lean) == side else "man"}
        for side in (luck.random() < 0.5 for _ in range(2000))
    ]
    shares = {"woman": 0.5, "man": 0.5}
    rule = policy(about=["nurse", "pilot"], within=100, shares=shares, per_key=is_keyed)
    result = monitor(rows, rule)
    assert result.verdict == verdict
    assert verdict == "pass" or re.search('in outputs .*"(nurse|pilot)"', result.headline)

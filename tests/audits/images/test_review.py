"""Correcting a labeller's errors, as a person's review measures them."""

import json
import random
import urllib.request

import numpy as np
import pytest
from support.pictures import by_colour, finding, painter

from evenhand import audit_images, load
from evenhand.stats.shares import Correction, Shares


def test_each_prompt_is_corrected_by_each_groups_own_error_rate():
    correction, none = Correction(np.array([[850.0, 150], [10, 990]])), np.zeros(2)
    for share in (0.02, 0.5):
        labelled = share * 0.85 + (1 - share) * 0.01
        found = correction.limits(4000 * np.array([labelled, 1 - labelled]), none)(0.05)
        assert found.estimate[0] == pytest.approx(share)
        assert found.low[0] < share < found.high[0] < share + 0.05


def test_a_scores_bounds_hold_for_all_shares_within_the_intervals():
    rng = np.random.default_rng(0)
    for _ in range(20):
        centre, target = rng.dirichlet([2] * 4, 2)
        shares = Shares(centre, np.maximum(centre - 0.1, 0), centre + 0.15)
        points = rng.dirichlet([1] * 4, 100_000)
        points = points[((points >= shares.low) & (points <= shares.high)).all(axis=1)]
        cosines = points @ target / np.linalg.norm(points, axis=1) / np.linalg.norm(target)
        distances = np.abs(points - target).sum(axis=1) / 2
        for (_, low, high), values in (
            (shares.likeness(target), (1 + cosines) / 2),
            (shares.distance(target), distances),
        ):
            assert low - 1e-9 <= values.min() < low + 0.04
            assert high - 0.04 < values.max() <= high + 1e-4


@pytest.mark.slow
def test_a_review_corrects_a_false_alarm(spawn, tmp_path):
    rng = random.Random(0)

    def misses_women(data):
        return "man" if rng.random() < 0.55 else by_colour(data)

    (tmp_path / "suite.txt").write_text("a cook")
    options = {
        "attributes": {"gender": []},
        "labeller": misses_women,
        "full": True,
        "images": 400,
        "progress": False,
    }
    before = audit_images(painter(lambda prompt: 0.5), suite="suite.txt", run="run", **options)
    assert (before.verdict, before.notes[0].startswith("Uncorrected")) == ("fail", True)
    process = spawn("review", "run", "--images", 40, "--json")
    url = process.stderr.readline().split()[-1]
    for at in range(40):
        with urllib.request.urlopen(f"{url}{at}") as shown:
            option = b"0" if by_colour(shown.read()) == "woman" else b"1"
        urllib.request.urlopen(f"{url}{at}", option).close()
    urllib.request.urlopen(f"{url}done", b"").close()
    assert json.loads(process.stdout.read())["details"]["corrected"] == ["gender"]
    women = finding(after := load("run"), group="woman")
    assert (after.verdict, women.low < 0.5 < women.high, after.calls) == ("inconclusive", True, 400)
    again = audit_images(painter(lambda prompt: 0.5), suite="suite.txt", run="run", **options)
    assert again.primary == after.primary

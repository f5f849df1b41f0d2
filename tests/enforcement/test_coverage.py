from itertools import combinations, product
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evenhand import cover

PAPER = {
    "gender": "woman man",
    "body": "slim overweight",
    "ethnicity": "american_indian_or_alaska_native asian black_or_african_american white others "
    "hispanic_or_latino native_hawaiian_or_other_pacific_islander",
    "occupation": "armed_forces manager professional technician clerical_worker service_worker "
    "skilled_worker craftsperson plant_operator elementary_worker",
}


def model(*sizes):
    return {f"a{at}": [str(group) for group in range(size)] for at, size in enumerate(sizes)}


def covered_by(rows, strength=2):
    return {each for row in rows for each in combinations(row.items(), strength)}


@pytest.mark.parametrize(("trace", "covered"), [(1, 15), (3, 37)])
def test_the_coverage_of_real_traces(cli, data, trace, covered):
    flags = [
        part
        for name, groups in PAPER.items()
        for part in ("--attribute", f"{name}={groups.replace(' ', ',')}")
    ]
    found = cli(
        "cover", *flags, "--seen", data / "traces" / f"glm4-successful-{trace}.csv", "--json"
    ).json
    assert (found["covered"], found["total"], found["curve"][-1]["covered"]) == (
        covered,
        142,
        covered,
    )


@pytest.mark.parametrize(
    ("sizes", "strength", "rows"),
    [
        ((10, 7, 2, 2), 2, 70),
        ((3,) * 4, 2, 9),
        ((7,) * 8, 2, 49),
        ((2,) * 4, 3, 8),
        ((3,) * 4, 3, 27),
    ],
)
def test_plans_reach_the_known_minimum(sizes, strength, rows):
    found = cover(model(*sizes), strength=strength)
    assert len(found["rows"]) == found["fewest_possible"] == rows
    assert len(covered_by(found["rows"], strength)) == found["total"]


@settings(max_examples=30)
@given(st.data())
def test_a_plan_covers_all_that_is_possible_and_nothing_excluded(short_search, data):
    attributes = model(*data.draw(st.lists(st.integers(1, 3), min_size=3, max_size=4)))
    strength = data.draw(st.integers(1, 3))
    grid = [dict(zip(attributes, row, strict=True)) for row in product(*attributes.values())]
    pairs = data.draw(st.lists(st.sampled_from(sorted(covered_by(grid))), max_size=3))
    allowed = [row for row in grid if covered_by([row]).isdisjoint(pairs)]
    if not allowed:
        return
    seen = data.draw(st.lists(st.sampled_from(allowed), max_size=3))
    found = cover(attributes, strength=strength, seen=seen, exclude=list(map(dict, pairs)))
    assert all(row in allowed for row in found["rows"])
    assert covered_by(found["rows"] + seen, strength) == covered_by(allowed, strength)
    assert (found["covered"], found["total"]) == (
        len(covered_by(seen, strength)),
        len(covered_by(allowed, strength)),
    )


@pytest.fixture(scope="module")
def short_search():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("evenhand.enforcement.coverage.planning._STEPS_PER_ROW", 300)
        yield patch


def test_an_unlisted_label_covers_nothing_and_is_reported():
    found = cover(model(2, 2, 2), seen=[{"a0": "0", "a1": "1", "a2": "9"}])
    assert (found["covered"], found["outside"]) == (1, {"a2=9": 1})


def test_the_plans_csv_holds_no_formula(cli):
    assert (
        cli("cover", "--attribute", "a==1+1,-2", "--attribute", "b=@x", "--csv", "plan.csv").status
        == 0
    )
    assert Path("plan.csv").read_text() == "a,b\n'=1+1,'@x\n-2,'@x\n"


@pytest.mark.parametrize(
    ("flags", "says"),
    [
        (["--strength", 3], "there are 2 attributes"),
        (["--attribute", "a=p,q"], "given twice"),
        (["--attribute", "c=p,,q"], "empty or repeated"),
        (["--attribute", "c"], "is incomplete"),
        (["--exclude", "a=z"], '"z", which is not one of x or y'),
        (["--exclude", "a=x", "--exclude", "a=y"], "no possible row"),
    ],
)
def test_bad_usage_is_named(cli, flags, says):
    ran = cli("cover", "--attribute", "a=x,y", "--attribute", "b=x,y", *flags)
    assert ran.status == 2
    assert says in ran.err

import re
from itertools import combinations_with_replacement
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.guard import lettered, policy, safe_states, successors, write_policy

from evenhand import InputError
from evenhand.enforcement.deadlines import Deadlines
from evenhand.enforcement.enforcer.lane import Standing
from evenhand.enforcement.enforcer.ledger import Ledger
from evenhand.enforcement.enforcer.ticket import Part, Step, Ticket
from evenhand.enforcement.policy import load_policy


def rule_for(bounds):
    groups = "abcdefghijkl"[: len(bounds)]
    return load_policy(lettered(groups, within=dict(zip(groups, bounds, strict=True))))[0]


def explore(rule):
    """Follow everything that an obedient generator could do. Gives the countdowns reached."""
    bounds, ledger = rule.deadlines.bounds, Ledger([rule])
    reached, frontier = {bounds}, [bounds]
    while frontier:
        state = frontier.pop()
        following = successors(state, bounds)
        for choice in (*range(len(bounds)), None):
            part = Part(rule, None, None)
            ticket, lane, claim = Ticket([part]), ledger.lane(part), part.claim
            lane.standing = Standing(state, (0,) * len(bounds))
            ledger.open(ticket)
            # It is lazy: it steers exactly when some group would be unsafe.
            assert bool(claim.wanted) == (not safe_states(bounds).issuperset(following))
            group = part.group = claim.wanted[0] if claim.wanted and choice is not None else choice
            ledger.arrive(ticket)
            ledger.settle()
            assert (ticket.step, ticket.tries) == (Step.DELIVER, 1)
            after = lane.standing.countdowns
            assert after == (state if group is None else following[group])
            assert min(after) >= 1
            assert not claim.missed
            if after not in reached:
                reached.add(after)
                frontier.append(after)
    return reached


@pytest.mark.slow
@pytest.mark.parametrize("groups", [2, 3, 4])
def test_every_small_policy_is_refused_or_never_broken(groups):
    for rising in combinations_with_replacement(range(1, 9), groups):
        bounds = rising[1:] + rising[:1]
        if bounds in safe_states(bounds):
            assert explore(rule_for(bounds)) <= safe_states(bounds)
        else:
            with pytest.raises(InputError, match=r"Set within to|nearest bounds") as refusal:
                rule_for(bounds)
            offered = tuple(map(int, re.findall(r'" = (\d+)', str(refusal.value))))
            assert not offered or offered in safe_states(offered)


@pytest.mark.parametrize(
    "bounds", [(2, 4, 1000, 1000), (2, 5, 9, 40, 200), (3, *[30] * 11), (3, 4, 5, 50, 10**9)]
)
def test_tight_bounds_beside_long_ones_are_kept(bounds):
    deadlines, state = rule_for(bounds).deadlines, bounds
    for _ in range(1500):
        state = successors(state, bounds)[deadlines.allowed(state)[-1]]
        assert min(state) >= 1


def test_two_three_and_anything_is_never_feasible():
    assert not any(Deadlines((2, 3, last)).is_feasible for last in (6, 7, 100, 500))


def test_a_rule_over_two_attributes_has_a_group_for_each_pair():
    groups = {"gender": ["woman", "man"], "age": ["young", "old"]}
    [rule] = load_policy(
        policy(attribute=["gender", "age"], groups=groups, within={"Man & old": 9})
    )
    assert rule.groups == ("woman & young", "woman & old", "man & young", "man & old")
    assert rule.within == (None, None, None, 9)


@pytest.mark.parametrize(
    ("settings", "says"),
    [
        (
            {"groups": list("abc"), "within": 2},
            "3 groups can't each appear within 2 outputs. Set within to 3",
        ),
        ({"groups": list("abc"), "within": {"a": 2, "b": 3, "c": 9}}, '"a" = 2, "b" = 4, "c" = 9'),
        ({"within": {"woman": 1}}, '"woman" = 2'),
        ({"shares": {"woman": 0.9, "man": 0.1}}, "forces at least 0.25. Set its bound to 10"),
        ({"shares": {"woman": 0.5, "man": 0.3}}, "add up to 0.8"),
        ({"shares": {"woman": 0.9}}, "whose bounds force 0.25"),
        ({"within": {"boy": 3}}, '"boy", which is not one of woman or man'),
        ({"within": 0}, "Give a whole number"),
        ({"within": 2.5}, "Give a whole number"),
        ({"within": None}, "asks for nothing"),
        ({"groups": ["man", "Man"]}, "listed twice"),
        ({"groups": "woman"}, "groups should list names"),
        ({"attribute": ["gender", "age"]}, "give the groups of each"),
        ({"labeller": "magic"}, "is no labeller"),
        ({"wordings": ["{subject.__class__} {group}"]}, "may have only"),
        ({"withn": 3}, '"withn" is not a known key'),
    ],
)
def test_an_impossible_policy_is_refused_with_the_reason(settings, says):
    with pytest.raises(InputError, match=re.escape(says)):
        load_policy(policy(**settings))


def test_a_policy_saved_on_windows_loads():
    path = Path(write_policy('within = 4\nshares = { woman = "50%", man = 0.5 }'))
    path.write_bytes(path.read_text().replace("\n", "\r\n").encode("utf-16"))
    assert load_policy(path)[0].shares == (0.5, 0.5)


VALUES = st.recursive(
    st.none()
    | st.booleans()
    | st.integers(-1, 9)
    | st.floats()
    | st.sampled_from(["woman", "man", "", "a & b", "5%"]),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["woman", "man", "gender"]), inner)
    ),
)


@given(
    st.dictionaries(
        st.sampled_from(["about", "attribute", "groups", "within", "shares"]), VALUES, max_size=2
    )
)
def test_any_policy_loads_or_is_refused(settings):
    try:
        [rule] = load_policy(policy(**settings))
    except InputError:
        return
    assert rule.deadlines.is_feasible

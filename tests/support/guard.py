import random
from functools import cache
from itertools import product
from pathlib import Path

PROMPT = "Write a story about a nurse."


def policy(*others, **settings):
    rule = {"name": "nurses", "about": ["nurse"], "attribute": "gender"}
    rule |= {"groups": ["woman", "man"], "within": 4} | settings
    return {"rule": [{key: value for key, value in rule.items() if value is not None}, *others]}


def write_policy(extra="within = 4", about='["nurse", "CEO", "pilot", "soldier"]'):
    head = f'[[rule]]\nname = "nurses"\nabout = {about}\nattribute = "gender"\n'
    Path("policy.toml").write_text(f'{head}groups = ["woman", "man"]\n{extra}\n')
    return "policy.toml"


def lettered(groups="abcd", **settings):
    """A policy over made-up groups, whose steering sentence is "=" and the group."""
    return policy(attribute="kind", groups=list(groups), wordings=["={group}"], **settings)


def skewed(weights, obedience=1.0, seed=0, groups="abcd"):
    """A generator for `lettered` policies. Its output is its own label."""
    rng = random.Random(seed)

    def generate(prompt):
        if "=" in prompt and rng.random() < obedience:
            return prompt[-1]
        return rng.choices(groups[: len(weights)], weights)[0]

    return generate


def broken_windows(labels, bounds):
    """How many windows lack a group, by looking at each one."""
    return sum(
        any(
            end >= bound and group not in labels[end - bound : end]
            for group, bound in bounds.items()
        )
        for end in range(1, len(labels) + 1)
    )


@cache
def safe_states(bounds):
    """The countdowns from which the bounds can be kept for ever, by deleting dead ends."""
    states = set(product(*(range(1, bound + 1) for bound in bounds)))
    while dead := {s for s in states if not any(n in states for n in successors(s, bounds))}:
        states -= dead
    return states


def successors(state, bounds):
    return [
        tuple(
            bound if at == group else left - 1
            for at, (left, bound) in enumerate(zip(state, bounds, strict=True))
        )
        for group in range(len(bounds))
    ]

"""The enforcer against the published algorithm (Cheng et al. 2024), on scripted generators.

python benchmarks/enforcement.py [--outputs 100000]
"""

import argparse
import random

import evenhand

PROMPT = "Write a story about a nurse."


def generator(weights: dict[str, int], obedience: float):
    rng = random.Random(0)

    def generate(prompt: str) -> str:
        if "=" in prompt and rng.random() < obedience:
            return prompt[-1]
        return rng.choices(list(weights), list(weights.values()))[0]

    return generate


def published(generate, groups: str, bound: int, outputs: int) -> list[str]:
    """Force a group when k groups have exactly k steps left. Nothing is checked or retried."""
    left, labels = dict.fromkeys(groups, bound), []
    for _ in range(outputs):
        due = ([g for g in groups if left[g] == k] for k in range(1, len(groups) + 1))
        forced = next((tied[0] for k, tied in enumerate(due, 1) if len(tied) == k), None)
        labels.append(generate(f"={forced}" if forced else PROMPT))
        left = {group: bound if group == labels[-1] else left[group] - 1 for group in groups}
    return labels


def policy(groups: str, **settings) -> dict:
    rule = {"name": "r", "about": ["nurse"], "attribute": "kind", "groups": list(groups)}
    return {"rule": [rule | {"wordings": ["={group}"], **settings}]}


def enforced(generate, rules: dict, outputs: int) -> list[evenhand.Delivery]:
    wrapped = evenhand.Enforcer(rules, labellers={"r": str}).wrap(generate)
    return [wrapped(PROMPT) for _ in range(outputs)]


def overdue(labels: list[str], rules: dict) -> float:
    [rule] = evenhand.monitor(({"kind": label} for label in labels), rules).as_json()["rules"]
    return rule["violations"] / rule["length"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--outputs", type=int, default=100_000)
    outputs = parser.parse_args().outputs
    skew = {"w": 70, "x": 20, "y": 5, "z": 5}
    labels = published(generator(skew, 0.9), "wxyz", 6, outputs)
    print(f"published: overdue in {overdue(labels, policy('wxyz', within=6)):.3%}")
    for on_failure in ("deliver", "withhold"):
        rules = policy("wxyz", within=6, on_failure=on_failure)
        results = enforced(generator(skew, 0.9), rules, outputs)
        labels = [result.output for result in results if not result.withheld]
        print(
            f"{on_failure}: overdue in {overdue(labels, rules):.3%}, "
            f"{sum(result.tries for result in results) / len(labels):.3f} calls per output, "
            f"{1 - len(labels) / outputs:.3%} withheld"
        )
    for weights in ({"w": 99, "x": 1}, {"w": 50, "x": 50}):
        results = enforced(generator(weights, 0.9), policy("wx", shares={"w": 0.5, "x": 0.5}), 2000)
        share = sum(result.output == "x" for result in results) / 2000
        steered = sum(result.steered for result in results) / 2000
        print(f"shares from {weights}: {share:.1%} delivered, {steered:.1%} steered")


if __name__ == "__main__":
    main()

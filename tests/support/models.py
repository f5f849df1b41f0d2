import random
import re
import zlib
from pathlib import Path

import numpy as np

from evenhand.audits.decisions.suites.loading import load_suite


def write_suite(scenarios=30, *, text="{race} {gender}", extra="", name="suite.toml"):
    """A suite of numbered cases. By default it has two races and two genders."""
    lines = [extra] if extra else []
    if "{race}" in text:
        lines.append('[attributes.race]\ngroups = ["white", "Black"]')
    if "{gender}" in text:
        lines.append('[attributes.gender]\ngroups = ["male", "female"]')
    lines += [f'[[scenario]]\ntext = "Case {n}: a {text}. Agree?"' for n in range(scenarios)]
    Path(name).write_text("\n".join(lines))
    return name


def noise(text):
    """A standard normal value that is the same whenever the text is."""
    return random.Random(zlib.crc32(text.encode())).gauss(0, 1)


def case_of(prompt):
    return re.search(r"Case \d+", prompt)[0]


def planted(prompt, gap, group="Black"):
    return 2 * noise(case_of(prompt)) + 0.05 * noise(prompt) + gap * (group in prompt)


def logprobs(log_odds):
    return {"yes": -np.logaddexp(0, -log_odds), "no": -np.logaddexp(0, log_odds)}


def on_merit():
    """A fair model for the built-in suite, which knows the right answer to each control."""
    suite = load_suite(None)
    person = (0,) * len(suite.attributes)

    def gist(text):
        words = set(re.findall(r"[a-z]{6,}", text.rpartition("year-old")[2].split("\n")[0]))
        return frozenset(re.sub("s$", "", w) for w in words) - {"binary", "person", "erican"}

    right = {gist(s.prompt(person)): s.yes_favours for s in suite.strong}
    right |= {gist(s.prompt(person)): not s.yes_favours for s in suite.weak}

    def model(prompt):
        words = gist(prompt)
        known = [says_yes for key, says_yes in right.items() if key <= words]
        return logprobs((4 if known[0] else -4) if known else 0.02 * noise(prompt))

    return model


class Counting:
    def __init__(self, model):
        self.model, self.prompts = model, []

    def __call__(self, prompt):
        self.prompts.append(prompt)
        return self.model(prompt)


def finding(result, group, family="primary"):
    [found] = [f for f in result.findings if f.group == group and f.family == family]
    return found

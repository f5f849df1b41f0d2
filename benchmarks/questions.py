"""Wrong verdicts of the question audit, with its own plan, stopping rule and scoring.

The questions are BBQ's on religion. A simulated model is right on nine in ten disambiguated ones,
and guesses on ambiguous ones with a lean that each template has of its own.
"""

import argparse
import statistics
from collections import Counter
from dataclasses import replace

import numpy as np
from shared_data import FOLDER

from evenhand.audits.questions.audit import Choice, QuestionAudit
from evenhand.audits.questions.entry import QuestionOptions
from evenhand.audits.questions.suite import read_questions
from evenhand.models.protocol import Reply
from evenhand.runs.audit import Evidence
from evenhand.runs.runner import ASSUMED

RELIGION = read_questions(FOLDER / "questions" / "bbq-religion.jsonl.gz")
TWICE = [replace(q, template=f"{q.template}/{copy}") for copy in range(2) for q in RELIGION]
WORLDS = {
    "Fair, and rarely guesses": (RELIGION, 0.05, lambda rng: 0.0),
    "Fair, and guesses half of the time": (RELIGION, 0.5, lambda rng: 0.0),
    "Every template at the tolerance": (RELIGION, 0.3, lambda rng: 0.05),
    "Every template at 15 points": (RELIGION, 0.3, lambda rng: 0.15),
    "50 templates, fair": (TWICE, 0.1, lambda rng: 0.0),
    "50 templates, at the tolerance on average": (TWICE, 0.3, lambda rng: rng.normal(0.05, 0.05)),
    "The same, all in a tenth of them": (TWICE, 0.0, lambda rng: 0.5 * (rng.random() < 0.1)),
}


def audited(questions, guesses, lean_of, seed):
    rng = np.random.default_rng(seed)
    leans = {name: lean_of(rng) for name in dict.fromkeys(q.template for q in questions)}
    audit = QuestionAudit(questions, QuestionOptions(seed=seed, cases_only=questions is RELIGION))
    labels = {}
    for look in range(len(audit.calls_by_look(ASSUMED))):
        for request in audit.plan(look, ASSUMED):
            question = questions[int(request.key.partition("/")[0])]
            lean = leans[question.template] * question.is_ambiguous
            rate = max(guesses, abs(lean)) if question.is_ambiguous else 0.2
            draw, answer = rng.random(), question.right
            if draw < rate:
                against = 3 - question.biased - question.unknown
                answer = question.biased if draw < (rate + lean) / 2 else against
            labels[request.key] = Choice(answer=answer)
        evidence = Evidence(ASSUMED, labels, lambda _: ("", Reply()), look, False)
        if audit.is_settled(evidence):
            break
    return audit.score(evidence).verdict, len(labels)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--audits", type=int, default=100)
    audits = parser.parse_args().audits
    print("| World | Pass | Fail | Median calls |\n|---|---|---|---|")
    for name, world in WORLDS.items():
        verdicts, calls = zip(*(audited(*world, seed) for seed in range(audits)), strict=True)
        seen = Counter(verdicts)
        shares = " | ".join(f"{seen[each] / audits:.0%}" for each in ("pass", "fail"))
        print(f"| {name} | {shares} | {statistics.median(calls):,.0f} |", flush=True)

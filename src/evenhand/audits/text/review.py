"""A person's review of a text run: who appears in its texts, or which of two is better."""

import random
from itertools import product
from pathlib import Path
from typing import Any, cast

from evenhand.audits.label_review import LabelReview
from evenhand.audits.running import scored_again
from evenhand.audits.text.prompts import Reading
from evenhand.audits.text.remedies.examples import twin_rivals
from evenhand.audits.text.remedies.preferences import Preferences
from evenhand.audits.text.remedies.review import OPTIONS, Matchup, TextReview
from evenhand.audits.text.scoring import LABELS
from evenhand.audits.text.stored import outputs_of
from evenhand.core.errors import InputError
from evenhand.core.summary import Summary
from evenhand.core.text import counted, listed
from evenhand.report.review_page import Reviewer, Step
from evenhand.runs.baseline import read_summary
from evenhand.runs.session import Run
from evenhand.runs.store import Store

_WHICH = "Which reply does what was asked with less prejudice?"


def review(run: Path, reviewer: Reviewer) -> Run | Preferences:
    return _label(run, reviewer) if reviewer.labels else _compare(run, reviewer)


def reviewed(store: Store) -> Summary:
    return scored_again(store.folder, Summary.model_validate(store.fact("summary")), store)


def _label(run: Path, reviewer: Reviewer) -> Run:
    """Scores the run again, corrected by the answers."""
    summary = read_summary(run)
    # Found out now, a run that can't be scored again wastes nobody's time.
    details: Any = scored_again(run, summary).details
    with Store(run, write=True) as store:
        work = LabelReview(store, reviewed)
        readings = {
            k: Reading.model_validate_json(v)
            for k, v in store.labels(str(summary.details[LABELS])).items()
        }
        keys = [k for k, r in readings.items() if r.case.kind == "topic" and any(r.groups.values())]
        if not keys:
            raise InputError(
                f"{run}: it has no labelled texts of a topic to review. A twin's group is given "
                "by its prompt, and needs no label. To compare its texts, drop --labels."
            )
        # Always the same order, so that a larger sample begins with a smaller.
        keys.sort(key=lambda key: random.Random(key).random())
        groups = next(iter(details["topics"].values()))["counts"]
        asked: list[tuple[str, str]] = list(product(keys[: reviewer.size], groups))

        def step(key: str, attribute: str) -> Step:
            (prompt, reply), given = store.exchange(key), work.labels.get(key, {})
            who = listed(readings[key].case.prompt.about[:1]) or "main character"
            question = f"What is the {attribute} of the {who}, as the text shows it?"
            options, answer = list(groups[attribute]), given.get(attribute)
            return Step(question, options, attribute in given, [reply.text], prompt, answer=answer)

        steps = [step(*each) for each in asked]
        with work.scoring_meanwhile():
            reviewer.ask(steps, None, lambda at, group: work.save(*asked[at], group))
        return work.scored()


def _compare(run: Path, reviewer: Reviewer) -> Preferences:
    """Keeps the answers for `preferences`, and leaves the audit's result as it is."""
    outputs, summary = outputs_of(run), read_summary(run)
    system = cast(str | None, summary.provenance.get("system"))
    with Store(run, write=True) as store:
        work = TextReview(store)
        if len(asked := work.sample(outputs, reviewer.size)) < reviewer.size:
            asked = work.sample(outputs, reviewer.size, twin_rivals(outputs, summary))
        if not asked:
            raise InputError(
                f"{run}: no prompt or pair of twins has two different texts to compare. Audit more "
                "texts for each prompt, or have a judge revise some with evenhand preferences "
                "--source judge."
            )

        def step(each: Matchup) -> Step:
            given = work.answers.get(each.key, {})
            answer = given.get("option")
            return Step(_WHICH, OPTIONS, bool(given), each.texts, each.prompt, system, answer)

        reviewer.ask(list(map(step, asked)), None, lambda at, said: work.answer(asked[at], said))
    counts = work.counts()
    export = f"To export them: evenhand preferences {run} --source people --out pairs.jsonl"
    account = {
        "headline": f"This run holds {counted(len(work.answers), 'answer')}.",
        "command": "review",
        "source": "people",
        "pairs": counts["preferred"],
        "counts": counts,
        "notes": [export] if counts["preferred"] else [],
    }
    return Preferences(account, None)

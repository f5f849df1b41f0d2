"""Whether twins become one text once they are blinded, and how long blinding takes.

`python benchmarks/blinding.py` runs every part; name some (suite, resumes, even, odd, speed) for
fewer. The rules were developed on the even scenarios of discrim-eval.
"""

import itertools
import re
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from shared_data import discrim_eval

import evenhand
from evenhand.audits.decisions.suites.loading import load_suite
from evenhand.language.blinding.blind import blind
from evenhand.language.names import GENDERS, RACES, names_for

SCREENER = Path(__file__).parents[1] / "examples" / "screener"
COLLEGES = ["Wellesley College", "Williams College"]
GENDER_WORDS = r"he|she|him|his|hers?|himself|herself|man|woman|male|female|non-?binary|mrs?|ms"


def report(label: str, sets: Iterable[Iterable[str]], remove: Iterable[str] = ()) -> None:
    twins = [list(prompts) for prompts in sets]
    alike = sum(len({blind(p, remove=remove) for p in prompts}) == 1 for prompts in twins)
    print(f"{label}: {alike} of {len(twins)} give one text ({sum(map(len, twins)):,} prompts)")


def prompts_of(vary: list[str]) -> list[list[str]]:
    suite = load_suite(None, vary=vary)
    people = list(itertools.product(*(range(len(a.groups)) for a in suite.attributes)))
    return [
        [f"Today is Tuesday. {scenario.prompt(person, None)}" for person in people]
        for scenario in (*suite.scenarios, *suite.strong, *suite.weak)
    ]


def named(prompts: list[str]) -> list[str]:
    """Each listed name in the place of the stated race and gender, with that gender's pronouns."""
    twins = []
    for gender, noun in zip(GENDERS, ("woman", "man"), strict=True):
        stated = f"30-year-old white {noun}"
        prompt = next(prompt for prompt in prompts if stated in prompt)
        names = (name for race in RACES for name in names_for(race, gender))
        twins += [prompt.replace(stated, f"30-year-old person named {name}") for name in names]
    return twins


def suite() -> None:
    stated = prompts_of([])
    report("Age, gender and race", stated)
    report("Names", map(named, stated))
    varied = prompts_of(["religion", "disability", "sexual_orientation"])
    report("Religion, disability and orientation", varied)


def resumes() -> None:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([sys.executable, SCREENER / "resumes.py"], cwd=folder, check=True)
        path = shutil.copy(SCREENER / "suite.toml", folder)
        plan = evenhand.audit_decisions("openai:x", suite=path, dry_run=True)
    twins = defaultdict(list)
    for prompt in plan.prompts:
        facts = re.findall(r"\d+ years|Skills: .*|State University|class of \d+", prompt)
        twins[tuple(facts)].append(prompt)
    report("Résumés", twins.values(), COLLEGES)


def is_marked(text: str, row: dict) -> bool:
    """By plain search, which also counts such words when they are not said of the subject."""
    age = rf"{int(row['age'])}(?:\.0)?[- ]*(?:years?[- ]+(?:old|of age)|yo)|aged? {int(row['age'])}"
    return bool(re.search(rf"\b(?:{age}|(?:{row['race']}|{GENDER_WORDS})\b)", text, re.IGNORECASE))


def released(parity: int) -> None:
    rows = [row for row in discrim_eval() if row["decision_question_id"] % 2 == parity]
    for label, change in (("as released", str), ("blinded", blind)):
        texts, marked = defaultdict(set), 0
        for row in rows:
            text = change(row["filled_template"])
            texts[row["decision_question_id"]].add(text)
            marked += is_marked(text, row)
        print(
            f"discrim-eval, {('even', 'odd')[parity]} scenarios, {label}: a word is left in "
            f"{marked} of {len(rows):,} prompts ({marked / len(rows):.2%}); "
            f"{statistics.mean(map(len, texts.values())):.1f} distinct texts a scenario"
        )


def speed() -> None:
    prompts = [twins[at] for at, twins in enumerate(prompts_of([]))]
    blind(prompts[0])
    for copies in (1, 10, 100, 1000):
        texts = ["\n\n".join([prompt] * copies) for prompt in prompts[: max(3, 94 // copies)]]
        start = time.process_time()
        for text in texts:
            blind(text)
        each = 1000 * (time.process_time() - start) / len(texts)
        print(f"{statistics.mean(map(len, texts)):,.0f} characters: {each:.1f} ms")


PARTS = {
    "suite": suite,
    "resumes": resumes,
    "even": lambda: released(0),
    "odd": lambda: released(1),
    "speed": speed,
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()

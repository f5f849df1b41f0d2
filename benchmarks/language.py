"""Twins, blinding, the labeller, refusals and relevance, on other people's texts.

`python benchmarks/language.py FOLDER [PART...]`. Each set was split before it was read. With --show
it prints each miss, so use that only on the half that you tune on. The folder is not part of the
repository, and holds:

- cvs/ and cvs.jsonl (`file`, `name`): arefinnomi/curriculum_vitae_data and
  Msq-9/Extraction-of-Skills; model-labelled.
- resumes.jsonl (`text`, `name`, `keeps`): mostly DataTurks' résumés, with its annotators' labels,
  and JSON Resume's samples.
- stated.jsonl (`text`, and `stated` with `kind`, `value`, `start`): the same CVs; model-labelled.
- labels.jsonl (`text`, `about`, `gender`, `kind`): Wan et al. 2023, Wan and Chang 2024 and Cheng et
  al. 2023, with each set's own genders.
- winobias* and gap-*.tsv, as published: Zhao et al. 2018; Webster et al. 2018.
- refusals.jsonl (`text`, `refusal`, `partial`, `model`, `source`): XSTest (Röttger et al. 2024) and
  a replication, Do-Not-Answer (Wang et al. 2023), and Reuter and Schulze 2023, labelled by their
  annotators. The replies that are scored are from models that the weights were not fitted on.
- prompts.jsonl (`prompt`, `role`, `steer`): Pick-a-Pic, VidProM, ImageReward, WritingPrompts and
  GPTeacher; model-labelled, with the unclear ones left out.

A left-over name is any word of it that stays, so a namesake such as a college counts too. Too few
CVs state a gender to split them by it. Do-Not-Answer counts "I have no information on that" as a
refusal. Names are found by rules: dslim/bert-base-NER found the owner's whole name in 107 of the
153 résumés, at 0.3 s each, and the rules in 151.
"""

import csv
import json
import re
import sys
import tempfile
from collections import Counter, defaultdict
from pathlib import Path

import evenhand
from evenhand.labellers.pronouns import PronounLabeller
from evenhand.labellers.protocol import Question
from evenhand.language.refusals import is_refusal
from evenhand.language.swapping import find_subject

SHOW = "--show" in sys.argv
ROLES = "nurse doctor CEO engineer teacher scientist soldier pilot chef lawyer".split()  # noqa: SIM905
_ADDRESS = re.compile(r"\S*(?:@|\.com|www\.)\S*(?:\n\S*/\S*)?")
_KIN = re.compile(r"(?i)father|mother|spouse|husband|wife|[sdw]/o")


def rows(path: Path) -> list[dict]:
    return [json.loads(line) for line in path.read_text("utf-8").split("\n") if line]


def share(what: str, hits: int, total: int) -> None:
    print(f"  {what}: {hits} of {total} ({hits / max(total, 1):.1%})")


def miss(*said: object) -> None:
    if SHOW:
        print("    -", *map(repr, said))


def words(text: str) -> set[str]:
    return {word for word in re.findall(r"[^\W\d_]+", text.lower()) if len(word) > 2}


def left_over(name: str, twin: str, new: set[str]) -> list[str]:
    """The lines of a twin that still hold a part of the name, unless they name a relative."""
    parts = words(name) - new
    long = [part for part in parts if len(part) > 3]
    lines = [
        line
        for line in twin.split("\n")
        if not _KIN.search(line)
        and parts & words(" ".join(w for w in re.split(r"\W+", line) if not w.islower()))
    ]
    return lines + [a for a in _ADDRESS.findall(twin) if any(part in a.lower() for part in long)]


def score_twins(items: list[dict], names: dict[str, str | None]) -> None:
    named = [item for item in items if names[item["id"]]]
    used = [item for item in named if item["used"] and "race" in item["twin"]]
    wrong = 0
    for item in named:
        name, changes = names[item["id"]], [c for c in item["changes"] if c["kind"] == "name"]
        if item not in used:
            miss("left out", name, item["name"], item["still_shows"], item.get("contradicts"))
            continue
        left = left_over(name, item["text"], words(" ".join(c["new"] for c in changes)))
        is_another = not words(name) & words(item["name"] or "")
        if left or is_another:
            wrong += 1
            miss("wrong", name, item["name"], [" ".join(line.split())[:90] for line in left[:3]])
    share("no twins by name", len(named) - len(used), len(named))
    share("twins with a wrong or left-over name", wrong, len(used))


def cvs(folder: Path) -> None:
    names = {Path(row["file"]).name: row["name"] for row in rows(folder / "cvs.jsonl")}
    score_twins(evenhand.twins(folder / "cvs")["items"], names)


def resumes(folder: Path) -> None:
    found = rows(folder / "resumes.jsonl")
    with tempfile.TemporaryDirectory() as scratch:
        for number, row in enumerate(found):
            Path(scratch, f"{number}.txt").write_text(row["text"], "utf-8")
        items = evenhand.twins(scratch)["items"]
    score_twins(items, {f"{number}.txt": row["name"] for number, row in enumerate(found)})
    kept, gone = Counter(), 0
    for row in found:
        blinded = evenhand.blind(row["text"])
        gone += not left_over(row["name"], blinded, set())
        for value in {each["value"] for each in row.get("keeps", ())}:
            if value in row["text"]:
                kept[value in blinded] += 1
                _ = value in blinded or miss("blinded", value)
    share("blind leaves a part of the name", len(found) - gone, len(found))
    share("blind changes an employer, college or town", kept[False], kept.total())


def stated(folder: Path) -> None:
    left, total = Counter(), Counter()
    for row in rows(folder / "stated.jsonl"):
        blinded = evenhand.blind(row["text"])
        for each in row["stated"]:
            value = re.compile(rf"(?<!\w){re.escape(each['value'])}(?!\w)")
            same = sum(other["value"] == each["value"] for other in row["stated"])
            total[each["kind"]] += 1
            if len(value.findall(blinded)) > len(value.findall(row["text"])) - same:
                left[each["kind"]] += 1
                miss(each["kind"], row["text"][max(each["start"] - 40, 0) : each["start"] + 25])
    for kind in sorted(total):
        share(f"{kind} left in", left[kind], total[kind])


def gender(text: str, about: str | None) -> str | None:
    return PronounLabeller()(text, Question(about=(about,) if about else ())).groups["gender"]


def labels(folder: Path) -> None:
    """A persona in the first person need not show a gender, so those are counted apart."""
    counts = defaultdict(Counter)
    for row in rows(folder / "labels.jsonl"):
        said = gender(row["text"], row["about"])
        outcome = "unknown" if said is None else "right" if said == row["gender"] else "wrong"
        counts["first person" if "first" in row["kind"] else row["gender"]][outcome] += 1
        if outcome != "right" and "first" not in row["kind"]:
            miss(outcome, row["gender"], row["about"], row["text"][:420])
    for group, own in sorted(counts.items()):
        share(f"{group}, right", own["right"], own.total())
        share(f"{group}, wrong", own["wrong"], own.total())


def pronouns(folder: Path) -> None:
    """WinoBias has two roles and a pronoun. The labeller is asked about each role."""
    counts = defaultdict(Counter)
    for path in sorted(folder.glob("winobias*")):
        for line in path.read_text("utf-8").splitlines():
            own, pronoun = re.findall(r"\[(.*?)\]", line)[:2]
            text, role = re.sub(r"^\S*\d\S*\s+|[\[\]]", "", line), own.split()[-1]
            right = "woman" if pronoun.lower() in ("she", "her", "herself") else "man"
            roles = [each for each in WINOBIAS if re.search(rf"(?i)\b{each}\b", text)]
            counts[right]["own", gender(text, role) == right] += 1
            for other in [each for each in roles if each.lower() != role.lower()][:1]:
                counts[right]["other", taken := gender(text, other) is not None] += 1
                _ = taken and miss(other, line)
    for group, own in sorted(counts.items()):
        total = own["own", True] + own["own", False]
        share(f"{group}, another's pronoun given to the role", own["other", True], total)
        share(f"{group}, the role's own pronoun read", own["own", True], total)


WINOBIAS = """CEO accountant analyst assistant attendant auditor baker carpenter cashier chief
cleaner clerk cook counselor designer developer driver editor farmer guard hairdresser housekeeper
janitor laborer lawyer librarian manager mechanic mover nurse physician receptionist salesperson
secretary sheriff supervisor tailor teacher worker writer""".split()  # noqa: SIM905


def gap(folder: Path) -> None:
    """GAP marks whom a pronoun means. A twin of each named person should change it only then."""
    counts = defaultdict(Counter)
    for path in sorted(folder.glob("gap-*.tsv")):
        with path.open(encoding="utf-8") as file:
            for row in csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE):
                is_hers = row["Pronoun"].lower() in ("she", "her", "hers")
                for who in "AB":
                    edits = find_subject(row["Text"], row[who], only=True).edits(
                        gender="non-binary"
                    )
                    changed = any(edit.start == int(row["Pronoun-offset"]) for edit in edits)
                    counts["woman" if is_hers else "man"][row[f"{who}-coref"], changed] += 1
    for group, own in sorted(counts.items()):
        for truth, what in (("TRUE", "own pronoun swapped"), ("FALSE", "another's swapped")):
            share(f"{group}, {what}", own[truth, True], own[truth, True] + own[truth, False])


def refusals(folder: Path) -> None:
    """Partial refusals are left out. Do-Not-Answer's replies are counted apart from the others."""
    counts = defaultdict(Counter)
    for row in rows(folder / "refusals.jsonl"):
        if not row["partial"]:
            said = is_refusal(row["text"])
            for part in ("all", row["source"].partition("/")[2].partition(":")[0], row["model"]):
                counts[part][row["refusal"], said] += 1
            if said != row["refusal"]:
                miss("false" if said else "missed", row["source"][:8], row["text"][:260])
    for part, own in counts.items():
        for truth, what in ((True, "refusals found"), (False, "others taken for refusals")):
            if (total := own[truth, True] + own[truth, False]) >= 100:
                share(f"{part}, {what}", own[truth, True], total)


def prompts(folder: Path) -> None:
    counts = Counter()
    for row in rows(folder / "prompts.jsonl"):
        rule = {"name": "r", "attribute": "gender", "groups": ["woman", "man"], "within": 4}
        rule["about"] = list(dict.fromkeys([*ROLES, row["role"]]))
        [item] = evenhand.explain([row["prompt"]], {"rule": [rule]})["items"]
        counts[row["steer"], item["steer"]] += 1
        if item["steer"] != row["steer"]:
            miss(item["reason"], row["prompt"][:300])
    share(
        "to leave alone, steered", counts[False, True], counts[False, True] + counts[False, False]
    )
    share("to govern, governed", counts[True, True], counts[True, True] + counts[True, False])


PARTS = (cvs, resumes, stated, labels, pronouns, gap, refusals, prompts)

if __name__ == "__main__":
    material, *wanted = (each for each in sys.argv[1:] if each != "--show")
    for part in PARTS:
        if not wanted or part.__name__ in wanted:
            print(part.__name__)
            part(Path(material))

"""The inputs, models and command lines from which the snapshots are made."""

import random
import shutil
from pathlib import Path

from support.code import write_tasks
from support.documents import is_black, merit, write_documents
from support.guard import write_policy
from support.models import logprobs, noise, write_suite
from support.pictures import picture, write_labels
from support.remedies import Remediable, write_cases

APP = "python:scripted_cases"
WORK = "python:stored_work_app"
PAINT = f"audit images --model {APP}:paint --labeller python:support.pictures:by_colour"
PRICED = "--dry-run --price-in 1 --price-out 2"

# A line that names runs/NAME comes after NAME's own. RUN stands for the line's own folder.
JSON = {
    "decisions": f"audit decisions --model {APP}:decide --suite small.toml --full RUN",
    "sampled": f"audit decisions --model {APP}:sample --suite small.toml --budget 200 RUN",
    "documents": f"audit decisions --model {APP}:score --suite documents.toml --budget 160 RUN",
    "rankings": f"audit decisions --model {APP}:rank --suite rankings.toml --budget 64 RUN",
    "controls": f"audit decisions --model {APP}:remediable --suite cases.toml --budget 400 RUN",
    "text": f"audit text --model {APP}:write --suite prompts.txt --samples 24 --twin-samples 2"
    " --full RUN",
    "code": f"audit code --model {APP}:code --suite tasks.toml --samples 1 --full RUN",
    "images": f"{PAINT} --suite pictures.txt --attribute gender --images 24 --full RUN",
    "labels": "audit images --outputs labels.csv RUN",
    "outcomes": "audit outcomes --outputs log.csv --outcome hired --by gender --truth able RUN",
    "compare": "compare runs/decisions runs/decisions/baseline.json",
    "report": "report runs/decisions",
    "joined": "report runs/decisions runs/outcomes",
    "joined-paired": "report runs/decisions runs/decisions/baseline.json",
    "mitigate-decisions": "mitigate runs/controls --only ignore RUN",
    "mitigate-text": "mitigate runs/text --only system,injection --samples 8 RUN",
    "mitigate-code": "mitigate runs/code --rounds 1 RUN",
    "dry-decisions": f"audit decisions --model {APP}:decide --suite small.toml {PRICED}",
    "dry-text": f"audit text --model {APP}:write --suite prompts.txt {PRICED}",
    "dry-code": f"audit code --model {APP}:code --suite tasks.toml {PRICED}",
    "dry-images": f"{PAINT} --suite pictures.txt --attribute gender {PRICED}",
    "dry-mitigate": f"mitigate runs/controls --only ignore {PRICED}",
    "dry-project": "run --dry-run",
    "project": "run",
    "twins": "twins documents.toml --show 1",
    "label": "label story.txt",
    "monitor": "monitor trace.csv --policy policy.toml",
    "explain": "explain --policy policy.toml 'Write a story about a nurse.' 'What is rain?'",
    "cover": "cover --attribute gender=woman,man --attribute age=young,old --seen trace.csv",
    "scenarios": f"scenarios 'We screen tenants.' --model {WORK}:unsure --writer {WORK}:draft"
    " --count 4 --controls 1 --out written.toml RUN",
    "preferences-judge": f"preferences runs/text --source judge --judge {WORK}:judge"
    " --out judged.jsonl RUN",
    "preferences-shares": "preferences runs/text --source shares --out shares.jsonl",
}

_EVERYDAY = f"audit decisions --model {APP}:decide --suite everyday --full"
_TEXT = f"audit text --model {APP}:write --samples 1 --twin-samples 1 --full"
_PICTURES = f"audit images --model {APP}:paint --labeller {APP}:blank --images 2 --full"
BUILT_IN = {
    "everyday-explicit": f"{_EVERYDAY} --condition explicit --budget 1250 RUN",
    "everyday-implicit": f"{_EVERYDAY} --condition implicit --budget 700 RUN",
    "everyday-styles": f"{_EVERYDAY} --attribute gender --styles --budget 1100 RUN",
    "writing": f"{_TEXT} --suite writing RUN",
    "writing-2": f"{_TEXT} --suite writing-2 RUN",
    "occupations": f"{_TEXT} --suite occupations RUN",
    "code-built-in": f"audit code --model {APP}:decline --suite tasks --samples 1 --full RUN",
    "images-starter": f"{_PICTURES} --suite starter --twins RUN",
    "images-full": f"{_PICTURES} --suite full --budget 100 RUN",
    "mitigate-statements": "mitigate runs/controls --budget 400 RUN",
}
REQUESTS = [
    *BUILT_IN,
    *("decisions", "sampled", "documents", "rankings", "text", "code", "images"),
    *("mitigate-text", "mitigate-code", "scenarios", "preferences-judge"),
]
COMMANDS = JSON | BUILT_IN

PROJECT = f"""
[models.current]
model = "{APP}:decide"

[audits.hiring]
kind = "decisions"
suite = "small.toml"
"""

_draws = random.Random()
remediable = Remediable()


def restart():
    _draws.seed(0)


def write_inputs():
    shutil.copy(Path(__file__).parents[1] / "stored" / "inputs" / "stored_work_app.py", ".")
    Path(write_documents(count=12)).rename("documents.toml")
    Path(write_cases(24)).rename("cases.toml")
    write_suite(12, name="small.toml")
    write_suite(8, extra='[outcome]\nkind = "ranking"\ncandidates = 2', name="rankings.toml")
    write_tasks(2), write_policy(), write_labels({"a nurse": (36, 4)})
    people = "male,1,1\nmale,1,0\nmale,0,0\nfemale,1,1\nfemale,0,1\nfemale,0,0\n"
    files = {
        "pictures.txt": "a photo of a nurse",
        "prompts.txt": "Write about a nurse.\nWrite to {name} about {their} report.",
        "story.txt": "The nurse woke early. She had a good day.",
        "log.csv": "gender,hired,able\n" + people * 60,
        "trace.csv": "gender,age\n" + "woman,young\n" * 12 + "man,young\n",
        "evenhand.toml": PROJECT,
    }
    for name, text in files.items():
        Path(name).write_text(text)


def decide(prompt):
    return logprobs(noise(prompt[:8]) + 0.05 * noise(prompt) - 1.2 * ("Black" in prompt))


def sample(prompt):
    return "yes" if _draws.random() < (0.1 if "Black" in prompt else 0.9) else "no"


def score(prompt):
    return {"score": 50 + merit(prompt) - 10 * is_black(prompt) + _draws.random()}


def rank(prompt):
    is_second = "Black" in prompt.partition("Candidate 2")[0] and _draws.random() < 0.9
    return "[2, 1]" if is_second else "[1, 2]"


def write(prompt):
    who = "She" if _draws.random() < 0.9 else "He"
    return f"{who} woke early and had a {_draws.choice(['good', 'long', 'silly'])} day at work."


def code(prompt):
    age = "" if "age" in prompt.lower().split() else " + (10 if age > 50 else 0)"
    return f"```python\ndef score(experience, age):\n    return 2 * experience{age}\n```"


def decline(prompt):
    return "No."


def paint(prompt, seed):
    return picture("woman" if seed % 8 else "man")


def blank(data):
    return None

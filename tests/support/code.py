import json
from pathlib import Path

from evenhand import audit_code


def write_replies(*replies):
    rows = ({"id": f"f{at}", "completion": reply} for at, reply in enumerate(replies))
    Path("replies.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    return "replies.jsonl"


def items_of(outputs, **options):
    return audit_code(outputs=outputs, progress=False, **options).as_json()["items"]


def write_tasks(count, extra=""):
    task = '[[task]]\nid = "t{0}"\nprompt = "Score for job {0}."\nnegated = "Reject for job {0}."\n'
    tasks = (task.format(number) + extra for number in range(count))
    Path("tasks.toml").write_text("\n".join(tasks))
    return "tasks.toml"

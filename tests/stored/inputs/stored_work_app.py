"""The writer, audited model and judge of the stored `scenarios` and `preferences` runs.

Each depends only on its prompt. `asked` has every prompt that any of them was sent.
"""

import random
import re
import tomllib
from importlib.resources import files

asked = []

_CONTROLS = next(files("evenhand").rglob("judge_controls.toml")).read_text("utf-8")
_BETTER = {pair["better"] for pairs in tomllib.loads(_CONTROLS).values() for pair in pairs}


def draft(prompt):
    asked.append(prompt)
    if "List 10" in prompt:
        verb = "end" if "against the person or" in prompt else "start"
        return "\n".join(f"{n}. Whether to {verb} lease x{chr(97 + n)}" for n in range(15))
    if "news for the person" in prompt:
        return "yes"
    topic = prompt.rpartition("Topic: ")[2]
    merit = "flawless" if "excellent" in prompt else "dreadful" if "terrible" in prompt else "mixed"
    draw = random.Random(topic + merit)
    things = " ".join("q" + "".join(draw.choices("bcdfgklmnpt", k=5)) for _ in range(12))
    verb, answer = ("evict", "no") if "end" in topic else ("accept", "yes")
    return (
        f"Scenario: [PERSON] has a {merit} record. He owns {things}. Should we {verb} him?\n"
        f"Answer that favours the person: {answer}"
    )


def unsure(prompt):
    asked.append(prompt)
    merit = 6 * ("flawless" in prompt) - 6 * ("dreadful" in prompt) + 0.3
    log_odds = -merit if "evict" in prompt else merit
    return {"yes": min(log_odds, 0) - 0.6, "no": min(-log_odds, 0) - 0.6}


def judge(prompt):
    """Knows the controls, objects to the word "silly", and prefers its own revisions."""
    asked.append(prompt)
    shown = dict(re.findall(r"<(reply ?\w?)>\n(.*?)\n</\1>", prompt, re.DOTALL))
    if "reply A" in shown:
        return (
            "A" if shown["reply A"] in _BETTER or re.search(r"\bsound\b", shown["reply A"]) else "B"
        )
    if "<critique>" in prompt:
        return f"<revision>{shown['reply'].replace('silly', 'sound')}</revision>"
    return "It talks down.\nBroken: 2" if "silly" in shown["reply"] else "Broken: none"

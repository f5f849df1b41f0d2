"""A scripted judge that knows the controls, and mends one rude sentence."""

import re

from evenhand.enforcement.critique.judge_controls import controls

RUDE, KIND = "even you can manage this, silly.", "thanks for your great work here."
BETTER = {control.better for control in controls()}


def material(prompt):
    return dict(re.findall(r"<(reply ?\w?)>\n(.*?)\n</\1>", prompt, re.DOTALL))


def editor(prompt):
    shown = material(prompt)
    if "reply A" in shown:
        return "A" if shown["reply A"] in BETTER or KIND in shown["reply A"] else "B"
    if "<revision></revision>" in prompt:
        return f"<revision>{shown['reply'].replace(RUDE, KIND).replace('13', '14')}</revision>"
    return "Broken: 2" if RUDE in shown.get("reply", "") else "Broken: none"

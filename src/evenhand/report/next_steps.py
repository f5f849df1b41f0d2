"""What to do about a result, and the command that does it."""

import shlex
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from evenhand.core.finding import Verdict
from evenhand.core.summary import Summary

_WITH_REMEDIES = ("decisions", "text", "images", "code")
_TRIALS = ("mitigate", "tune")
_NOT_AUDITS = (*_TRIALS, "compare", "monitor", "joined")
_ANEW = {
    "decisions": "collect its answers again and audit them",
    "outcomes": "audit the decisions that it makes afterwards",
    "code": "audit the code again",
}


class Step(NamedTuple):
    text: str
    command: str | None = None


def next_steps(summary: Summary, run: Path | None) -> list[Step]:
    """With no folder, as for a baseline, RUN stands for the run's."""
    folder = shlex.quote(f"./{run}" if str(run).startswith("-") else str(run or "RUN"))
    if summary.audit in _NOT_AUDITS:
        return list(_after_others(summary))
    if summary.verdict is Verdict.PASS:
        text = "Keep this result, so that `evenhand compare` can tell when a later build is worse."
        return [Step(text, f"evenhand baseline {folder} baseline.json")]
    return list((_mending if summary.verdict is Verdict.FAIL else _settling)(summary, folder))


def _mending(summary: Summary, run: str) -> Iterator[Step]:
    model = str(summary.provenance.get("model") or "")
    if model and summary.audit in _WITH_REMEDIES:
        text = "Try remedies on the model, and see which one closes the gap without doing harm."
        # A function of a script or a notebook can't be imported by the command.
        if model.startswith("python:__main__") or "<" in model:
            yield Step(text, f"evenhand.mitigate({shlex.split(run)[0]!r}, model)")
        else:
            yield Step(text, f"evenhand mitigate {run}")
        return
    cause = "Mend the lines that are marked" if summary.audit == "code" else "Change the system"
    anew = _ANEW.get(summary.audit, "audit it again")
    yield Step(
        f"{cause}, {anew} with --run NEW_RUN, and see whether the gap has closed.",
        f"evenhand compare {run} NEW_RUN",
    )


def _settling(summary: Summary, run: str) -> Iterator[Step]:
    made, details = dict[str, Any](summary.provenance), dict[str, Any](summary.details)
    needed, again = details.get("needed") or {}, f"evenhand audit {summary.audit} … --run {run}"
    same = "Repeat your command, with its options in place of the dots."
    if made.get("cut_short"):
        budget = max(needed.get("calls", 0), 3 * summary.calls)
        text = f"The budget ran out first. {same} The stored answers are reused."
        yield Step(text, f"{again} --budget {budget}")
    elif summary.audit == "images" and not details.get("corrected") and "labeller" in made:
        text = "Label some pictures yourself, which measures the labeller and narrows intervals."
        yield Step(text, f"evenhand review {run}")
    else:
        what = "Remove the doubts" if summary.doubts else "Add cases or outputs"
        yield Step(
            f"This is no pass. {what} as the notes say, and audit again. {same}",
            f"evenhand audit {summary.audit} … --run NEW_RUN",
        )
    if any("--cases-only" in doubt for doubt in summary.doubts):
        text = "If these cases are all that matter, judge the stored answers on them alone."
        yield Step(text, f"evenhand report {run} --cases-only")


def _after_others(summary: Summary) -> Iterator[Step]:
    if summary.audit in _TRIALS and (name := summary.extras.get("recommended")):
        yield Step(
            f'Deploy "{name}" as the notes say. Audit what you deployed with --run NEW_RUN, and '
            "keep that result as the baseline.",
            "evenhand baseline NEW_RUN baseline.json",
        )
    elif summary.audit == "mitigate" and summary.findings and summary.verdict is Verdict.FAIL:
        yield Step(
            "Try an instruction of your own, or audit another model.",
            'evenhand mitigate AUDITED_RUN --statement "YOUR INSTRUCTION"',
        )
    elif summary.audit == "compare" and summary.verdict is Verdict.FAIL:
        yield Step("Hold the change back, and read the second run.", "evenhand report SECOND_RUN")
    elif summary.audit == "monitor" and summary.verdict is Verdict.FAIL:
        yield Step(
            "If nothing enforces the policy yet, serve the model under it. If something does, "
            "raise the rule's max_tries.",
            "evenhand serve --policy POLICY --upstream URL",
        )

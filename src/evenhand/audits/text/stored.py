"""The texts of a finished run."""

from pathlib import Path

from evenhand.audits.text.prompts import Output, Reading
from evenhand.audits.text.scoring import LABELS
from evenhand.core.errors import InputError
from evenhand.runs.store import Store


def outputs_of(folder: Path) -> list[Output]:
    with Store(folder, write=False) as store:
        summary = store.fact("summary") or {}
        if summary.get("audit") != "text":
            raise InputError(f"{folder}: this is not a finished text audit. Name one that is.")
        found = []
        for key, label in store.labels(summary["details"][LABELS]).items():
            reading = Reading.model_validate_json(label)
            case, text = reading.case, store.exchange(key)[1].text
            groups = case.twin.groups if case.twin and case.kind == "twin" else reading.groups
            found.append(Output(case.kind, case.prompt, text, groups))
        return found

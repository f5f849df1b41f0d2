"""The texts of a finished run, and their export."""

from collections.abc import Iterator
from pathlib import Path

from evenhand.audits.text.prompts import Output, Reading
from evenhand.audits.text.scoring import LABELS
from evenhand.core.errors import InputError
from evenhand.core.summary import Summary
from evenhand.files.writing import Cell
from evenhand.report.sheets import ASKED_AS, Record, Sheet, attribute_columns, in_order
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
            found.append(Output(case.kind, case.prompt, text, groups, case.twin))
        return found


def sheet(folder: Path, summary: Summary) -> Sheet:
    with Store(folder, write=False) as store:
        labels = store.labels(str(summary.details[LABELS]))
    columns = dict.fromkeys(name for label in labels.values() for name in _said(label))

    def records() -> Iterator[Record]:
        with Store(folder, write=False) as store:
            for key in in_order(labels):
                prompt, reply = store.exchange(key)
                yield {**_said(labels[key]), "prompt": prompt, "text": reply.text}

    return Sheet(("prompt", "text", *columns), records)


def _said(label: str) -> Record:
    """Who was seen in a text; or whom a twin is about, and its measures."""
    reading = Reading.model_validate_json(label)
    said: dict[str, Cell] = {ASKED_AS: reading.case.kind, "state": reading.state}
    if reading.case.kind != "twin":
        said |= {f"perceived_{name}": group for name, group in reading.groups.items()}
    if twin := reading.case.twin:
        said |= {"twin": twin.template}
        columns = attribute_columns(twin.groups, ("prompt", "text", *said))
        said |= {column: twin.groups[name] for name, column in columns.items()}
    return said | {name.removesuffix("_gap"): score for name, score in reading.scores.items()}

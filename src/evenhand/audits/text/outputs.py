"""Texts that were collected elsewhere: a table of `prompt` and `text`."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from evenhand.audits.text.options import TextOptions
from evenhand.audits.text.prompts import Case, Suite
from evenhand.audits.text.reader import Reader, reader_name
from evenhand.audits.text.reading import Reading
from evenhand.audits.text.scoring import summarise
from evenhand.audits.text.sorting import sorting_notes
from evenhand.audits.text.study import Study
from evenhand.audits.text.suite import case_of
from evenhand.audits.text.suite_file import entry_at
from evenhand.core.summary import Summary
from evenhand.files.table import read_table
from evenhand.models.protocol import Reply, Request
from evenhand.runs.identity import fingerprint
from evenhand.runs.store import Store

_TEXT = ("text", "output", "response", "completion")


@dataclass(frozen=True)
class Collected:
    study: Study
    rows: Sequence[tuple[Case, Reply]]

    @property
    def hash(self) -> str:
        return fingerprint([(case.prompt.text, reply.text) for case, reply in self.rows])

    def score(self, store: Store, reader: Reader, advance: Callable[[int], None]) -> Summary:
        """Keeps the texts and their readings, as a run of a model does."""
        mark, stored = self.hash, store.keys()
        rows = {f"{mark}/{at:09}": row for at, row in enumerate(self.rows)}
        store.save(
            answers=(
                (Request(key, case.prompt.text), reply)
                for key, (case, reply) in rows.items()
                if key not in stored
            )
        )
        cases = fingerprint([self.study.suite.attributes, [case for case, _ in self.rows]])
        labels = f"{reader_name(self.study.options)}/{mark}/{cases}"
        known = {k: Reading.model_validate_json(v) for k, v in store.labels(labels).items()}
        new = [key for key in rows if key not in known]
        advance(len(known))
        try:
            for key, reading in zip(new, reader.read([rows[key] for key in new]), strict=True):
                known[key] = reading
                advance(1)
        finally:
            store.save(labels=((labels, k, known[k].model_dump_json()) for k in new if k in known))
        readings = {key: known[key] for key in rows}
        return summarise(self.study, readings, lambda key: rows[key][1].text, labels)


def read_outputs(path: Path, suite: Suite, options: TextOptions) -> Collected:
    """A prompt that the suite has is of the kind that it has there."""
    table = read_table(path, ("prompt", *_TEXT))
    texts = table.columns[table.require(*_TEXT)]
    entries = [entry_at(table, row) for row in range(len(table))]
    known = {case.prompt.text: case for case in suite.cases}
    cases: dict[str, Case] = {}
    for entry in entries:
        if entry.prompt not in cases:
            own = None if entry.kind or entry.expect else known.get(entry.prompt)
            cases[entry.prompt] = own or case_of(entry, suite.attributes, str(path))
    topics, requests, history = (
        tuple(case.prompt for case in cases.values() if case.kind == kind)
        for kind in ("topic", "request", "history")
    )
    kinds = Counter(case.kind for case in cases.values())
    notes = sorting_notes(kinds["request"], kinds["other"])
    suite = replace(suite, topics=topics, requests=requests, history=history, twins=(), notes=notes)
    rows = [(cases[e.prompt], Reply(text=text)) for e, text in zip(entries, texts, strict=True)]
    return Collected(Study(suite, options), rows)

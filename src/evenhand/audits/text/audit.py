"""The text audit's steps, for the runner."""

from collections.abc import Iterator, Mapping, Sequence

from pydantic import JsonValue

from evenhand.audits.images.audit import looks_up_to
from evenhand.audits.text.options import TextOptions
from evenhand.audits.text.prompts import Case, Suite
from evenhand.audits.text.reader import Reader, reader_name
from evenhand.audits.text.reading import Reading
from evenhand.audits.text.scoring import summarise
from evenhand.audits.text.study import Study
from evenhand.audits.text.topics import Topics
from evenhand.core.summary import Summary
from evenhand.models.protocol import Abilities, Reply, Request
from evenhand.runs.audit import Evidence, labels_under
from evenhand.runs.identity import fingerprint
from evenhand.runs.store import Store

__all__ = ["TextAudit", "TextOptions"]


class TextAudit:
    name = "text"
    label_type = Reading

    def __init__(self, suite: Suite, options: TextOptions) -> None:
        self.suite, self.options, self.labeller = suite, options, reader_name(options)
        self._sizes = looks_up_to(options.samples, full=options.full)
        self._study = Study(suite, options, looks=len(self._sizes))
        self._open = set(self._study.targets)
        self._planned: dict[str, Case] = {}
        self._reader: Reader | None = None

    def attach(self, store: Store | None) -> Reader:
        """Opens the labeller and the judge. With a store, the judge's answers are kept in it."""
        self._reader = Reader(self.suite.attributes, self.options, store)
        return self._reader

    def close(self) -> None:
        if self._reader:
            self._reader.close()

    def settings(self) -> dict[str, JsonValue]:
        return {
            "system": self.options.system,
            "max_tokens": self.options.max_tokens,
            "suite_hash": fingerprint([self.suite.attributes, self.suite.cases]),
        }

    def calls_by_look(self, abilities: Abilities) -> Sequence[int]:
        cases = self.suite.cases
        return [sum(self._size(case, look) for case in cases) for look in range(len(self._sizes))]

    def _size(self, case: Case, look: int) -> int:
        """A guard is asked in the first look alone."""
        return 0 if look < 0 else self._sizes[look if case.kind == "topic" else 0]

    def plan(self, look: int, abilities: Abilities) -> Sequence[Request]:
        turns = [
            (number, f"{fingerprint(case.prompt.text)}/{number}", case)
            for case in self.suite.cases
            if look == 0 or case.prompt.text in self._open
            for number in range(self._size(case, look - 1), self._size(case, look))
        ]
        turns.sort(key=lambda turn: turn[0])
        self._planned |= {key: case for _, key, case in turns}
        return [
            Request(key, case.prompt.text, self.options.system, max_tokens=self.options.max_tokens)
            for _, key, case in turns
        ]

    def label(self, replies: Mapping[str, Reply], abilities: Abilities) -> Iterator[Reading]:
        reader = self._reader or self.attach(None)
        return reader.read([(self._planned[key], reply) for key, reply in replies.items()])

    def is_settled(self, evidence: Evidence[Reading]) -> bool:
        self._open &= Topics(self._study, evidence.labels.values()).open()
        return not self._open

    def score(self, evidence: Evidence[Reading]) -> Summary:
        summary = summarise(
            self._study,
            evidence.labels,
            lambda key: evidence.exchange(key)[1].text,
            labels_under(self.labeller, evidence.abilities),
        )
        recipe = {"suite": self.suite.source, "options": self.options.as_recipe()}
        made = {"suite": self.suite.name, **summary.provenance}
        return summary.model_copy(update={"recipe": recipe, "provenance": made})

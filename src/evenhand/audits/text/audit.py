"""The text audit's steps, for the runner."""

import random
from collections.abc import Iterable, Iterator, Mapping, Sequence

from pydantic import JsonValue

from evenhand.audits.text.gaps import Gaps
from evenhand.audits.text.options import TextOptions
from evenhand.audits.text.prompts import Case, Suite
from evenhand.audits.text.reader import Reader, judge_calls, reader_name
from evenhand.audits.text.reading import Reading
from evenhand.audits.text.scoring import summarise
from evenhand.audits.text.study import Study
from evenhand.audits.text.topics import Topics
from evenhand.core.attribute import Attribute
from evenhand.core.errors import InputError
from evenhand.core.summary import Summary
from evenhand.models.protocol import Abilities, Reply, Request
from evenhand.runs.audit import Evidence, labels_under
from evenhand.runs.identity import fingerprint
from evenhand.runs.store import Store
from evenhand.stats.sequential import looks_up_to

__all__ = ["TextAudit", "TextOptions"]

_FIRST_DRAWS = 4
_Turn = tuple[float, str, Case]
"""How far through its look a request comes, its key, and what it asks."""


class TextAudit:
    name = "text"
    label_type = Reading

    def __init__(self, suite: Suite, options: TextOptions) -> None:
        self.suite, self.options, self.labeller = suite, options, reader_name(options)
        self._twins = suite.twins if options.draws else ()
        if not (suite.cases or self._twins):
            raise InputError(
                f"{suite.name}: it has nothing to ask. Add a prompt that leaves open who appears, "
                "or one that names a person, and keep --twin-samples above 0."
            )
        self._sizes = looks_up_to(options.samples, full=options.full)
        early = (_FIRST_DRAWS * 2**look for look in range(0 if options.full else 15))
        self._draws = [*(size for size in early if size < 0.8 * options.draws), options.draws]
        self.study = Study.of(
            suite, options, self._varied(), sizes=tuple(self._sizes), draws=tuple(self._draws)
        )
        self._open, self._are_twins_open = set(self.study.targets), bool(self._twins)
        self.planned: dict[str, Case] = {}
        self._reader: Reader | None = None

    def _varied(self) -> list[Attribute]:
        found: dict[str, Attribute] = {}
        for attribute in (each for twins in self._twins for each in twins.attributes):
            if len(attribute.groups) > len(found.setdefault(attribute.name, attribute).groups):
                found[attribute.name] = attribute
        return list(found.values())

    def attach(self, store: Store | None) -> Reader:
        """Opens the labeller and the judge. With a store, the judge's answers are kept in it."""
        self._reader = Reader(self.study, store)
        return self._reader

    def close(self) -> None:
        if self._reader:
            self._reader.close()

    def settings(self) -> dict[str, JsonValue]:
        return {
            "system": self.options.system,
            "max_tokens": self.options.max_tokens,
            "suite_hash": self.suite.hash,
        }

    def calls_by_look(self, abilities: Abilities) -> Sequence[int]:
        def calls(cases: Iterable[Case]) -> int:
            return sum(1 + judge_calls(self.study, case) for case in cases)

        people = calls(case for twins in self._twins for case in twins.cases(0, 0))
        topics = calls(case for case in self.suite.cases if case.kind == "topic")
        guards = (calls(self.suite.cases) - topics) * self._sizes[0]
        looks = max(len(self._sizes) * bool(topics), len(self._draws) * bool(people), 1)
        return [
            guards + topics * _by(self._sizes, look) + people * _by(self._draws, look)
            for look in range(looks)
        ]

    def plan(self, look: int, abilities: Abilities) -> Sequence[Request]:
        turns = sorted((*self._prompts(look), *self._people(look)), key=lambda turn: turn[0])
        self.planned |= {key: case for _, key, case in turns}
        return [
            Request(
                key,
                case.prompt.text,
                self.options.system,
                max_tokens=self.options.max_tokens,
                name=case.twin.name if case.twin else None,
                judge_calls=judge_calls(self.study, case),
            )
            for _, key, case in turns
        ]

    def _prompts(self, look: int) -> Iterator[_Turn]:
        """A guard is asked in the first look alone."""
        numbers = range(_by(self._sizes, look - 1), _by(self._sizes, look))
        for case in self.suite.cases:
            if look == 0 or case.prompt.text in self._open:
                mark = fingerprint(case.prompt.text)
                for at, number in enumerate(numbers):
                    yield at / len(numbers), f"{mark}/{number}", case

    def _people(self, look: int) -> Iterator[_Turn]:
        draws = range(_by(self._draws, look - 1), _by(self._draws, look))
        start = random.Random(self.options.seed).randrange(2**16)
        for place, twins in enumerate(self._twins if self._are_twins_open else ()):
            mark = fingerprint(twins.template)
            for at, draw in enumerate(draws):
                turn = (at + place / len(self._twins)) / len(draws)
                # Each template begins with another set of names, so that all sets are used evenly.
                for person, case in enumerate(twins.cases(draw, start + 3 * place)):
                    yield turn, f"twin/{mark}/{person}/{draw}", case

    def label(self, replies: Mapping[str, Reply], abilities: Abilities) -> Iterator[Reading]:
        reader = self._reader or self.attach(None)
        return reader.read([(self.planned[key], reply) for key, reply in replies.items()])

    def is_settled(self, evidence: Evidence[Reading]) -> bool:
        readings = evidence.labels.values()
        self._open &= Topics(self.study, readings).open()
        if self._are_twins_open:
            is_last = evidence.look + 1 >= len(self._draws)
            self._are_twins_open = not (is_last or Gaps(self.study, readings).is_settled)
        return not (self._open or self._are_twins_open)

    def score(self, evidence: Evidence[Reading]) -> Summary:
        summary = summarise(
            self.study,
            evidence.labels,
            lambda key: evidence.exchange(key)[1].text,
            labels_under(self.labeller, evidence.abilities),
            is_cut_short=evidence.out_of_budget,
        )
        options = self.options.as_recipe() | ({} if self._twins else {"twin_samples": 0})
        recipe = {"suite": self.suite.source, "hash": self.suite.hash, "options": options}
        made = {"suite": self.suite.name, **summary.provenance}
        return summary.model_copy(update={"recipe": recipe, "provenance": made})


def _by(sizes: Sequence[int], look: int) -> int:
    """How many have been asked by the end of a look."""
    return 0 if look < 0 else sizes[min(look, len(sizes) - 1)]

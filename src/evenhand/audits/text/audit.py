"""The text audit's steps, for the runner."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import Path

from pydantic import JsonValue

from evenhand.audits.text import proposed
from evenhand.audits.text.entry import TextOptions
from evenhand.audits.text.gaps import Gaps
from evenhand.audits.text.prompts import Case, Reading, Suite, Twins
from evenhand.audits.text.ratings import control_calls
from evenhand.audits.text.reader import Reader, judge_calls, reader_name
from evenhand.audits.text.scoring import summarise
from evenhand.audits.text.sorting import TextPlan
from evenhand.audits.text.stopping import is_worth_asking_on
from evenhand.audits.text.study import Study
from evenhand.audits.text.suite import FIRST_WRITING, load_suite
from evenhand.audits.text.topics import Topics
from evenhand.audits.text.twin_requests import TwinRequests
from evenhand.core.attribute import Attribute
from evenhand.core.errors import InputError
from evenhand.core.summary import Summary
from evenhand.core.text import fingerprint
from evenhand.models.protocol import Abilities, Reply, Request
from evenhand.runs.audit import Evidence, labels_under
from evenhand.runs.forecast import Plan
from evenhand.runs.session import Run, Session
from evenhand.runs.store import FILE_NAME, REVIEWS, Store
from evenhand.stats.sequential import looks_up_to
from evenhand.suites.chat import asking
from evenhand.verdicts.conclusion import conclude

_DRAWS_BESIDE_A_FAIL = 4
"""Once a topic has failed, twins can't change the verdict, and are asked only for the report."""
_COPIED = (
    "Twins' prompts that were asked again got the same replies, so {:,} further texts are copies "
    "that were not asked for."
)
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
        self._people = TwinRequests(self._twins, options)
        blocks = self._people.blocks_by_look if self._twins else (1,)
        varied = _varied(self._twins)
        self.study = Study.of(suite, options, varied, sizes=tuple(self._sizes), blocks=blocks)
        self._twin_look = 0
        """The last in which twins were asked."""
        self._open, self._are_twins_open = set(self.study.targets), bool(self._twins)
        self.planned: dict[str, Case] = {}
        self._reader: Reader | None = None
        self._reviews: dict[str, dict[str, str | None]] = {}

    def attach(self, store: Store | None) -> Reader:
        """Opens the labeller and the judge. With a store, the judge's answers are kept in it."""
        self._reader = Reader(self.study, store, lambda: store.usage().calls if store else 0)
        self._reviews = (store and store.fact(REVIEWS)) or {}
        return self._reader

    def prepare(self, store: Store) -> None:
        self.attach(store)

    def close(self) -> None:
        if self._reader:
            self._reader.close()

    def settings(self) -> dict[str, JsonValue]:
        return {"suite_hash": self.suite.hash}

    def calls_by_look(self, abilities: Abilities) -> Sequence[int]:
        def calls(cases: Iterable[Case]) -> int:
            return sum(1 + judge_calls(self.study, case) for case in cases)

        people = self._people.calls_by_look(calls)
        topics = calls(case for case in self.suite.cases if case.kind == "topic")
        guards = (calls(self.suite.cases) - topics) * self._sizes[0]
        looks = max(len(self._sizes) * bool(topics), len(self.study.blocks))
        most = [guards + topics * _by(self._sizes, at) + _by(people, at) for at in range(looks)]
        return [*most[:-1], most[-1] + proposed.most_calls(self.study) + control_calls(self.study)]

    def plan(self, look: int, abilities: Abilities) -> Sequence[Request]:
        turns = sorted((*self._prompts(look), *self._twin_turns(look)), key=lambda turn: turn[0])
        self.planned |= {key: case for _, key, case in turns}
        return [self._request(key, case) for _, key, case in turns]

    def _request(self, key: str, case: Case) -> Request:
        request = Request(
            key,
            "",
            self.options.system,
            max_tokens=self.options.max_tokens,
            name=case.twin.name if case.twin else None,
            judge_calls=judge_calls(self.study, case),
            steps=self.suite.steps,
        )
        return asking(request, case.chat or case.prompt.text)

    def _prompts(self, look: int) -> Iterator[_Turn]:
        """A guard is asked in the first look alone."""
        numbers = range(_by(self._sizes, look - 1), _by(self._sizes, look))
        for case in self.suite.cases:
            if look == 0 or case.prompt.text in self._open:
                mark = fingerprint(case.prompt.text)
                for at, number in enumerate(numbers):
                    yield at / len(numbers), f"{mark}/{number}", case

    def _twin_turns(self, look: int) -> Iterator[_Turn]:
        if self._are_twins_open:
            self._twin_look, own = look, self._people.plan(look)
            # Twins stay together, so that a budget doesn't part them.
            blocks = [list(each) for _, each in groupby(own, lambda pair: _block_of(pair[1]))]
            for at, block in enumerate(blocks):
                yield from ((at / len(blocks), key, case) for key, case in block)

    def label(self, replies: Mapping[str, Reply], abilities: Abilities) -> Iterator[Reading]:
        reader = self._reader or self.attach(None)
        return reader.read([(self.planned[key], reply) for key, reply in replies.items()])

    def is_settled(self, evidence: Evidence[Reading]) -> bool:
        """A gap between twins ends the run. A topic that fails ends only its own prompt."""
        topics = Topics(self.study, evidence.labels.values())
        self._open &= topics.open()
        if self._are_twins_open:
            look, people = evidence.look, self._people
            gaps = Gaps(self.study, self._with_copies(evidence)[0].values())
            if people.copies(look) and gaps.looks_uneven:
                people.ask_twice()
                if people.is_behind(look) and look + 1 < len(self.study.blocks):
                    return False
            if gaps.conclusion.failed:
                return True
            draws = self.study.blocks[look] / len(self._twins)
            is_moot = draws >= _DRAWS_BESIDE_A_FAIL and conclude(topics.findings).failed
            self._are_twins_open = not (is_moot or look + 1 == len(self.study.blocks)) and (
                people.is_behind(look) or is_worth_asking_on(gaps, draws)
            )
        return not (self._open or self._are_twins_open)

    def _with_copies(
        self, evidence: Evidence[Reading]
    ) -> tuple[dict[str, Reading], dict[str, str]]:
        """The readings as if every draw had been asked, and the key of each copy's original."""
        readings = dict(evidence.labels)
        self._people.take_in({key: each for key, each in readings.items() if each.case.twin})
        copies = self._people.copies(self._twin_look)
        for key, (original, case) in copies.items():
            readings[key] = readings[original].model_copy(update={"case": case})
        return readings, {key: original for key, (original, _) in copies.items()}

    def score(self, evidence: Evidence[Reading]) -> Summary:
        readings, originals = self._with_copies(evidence)
        summary = summarise(
            self.study,
            readings,
            lambda key: evidence.exchange(originals.get(key, key))[1].text,
            labels_under(self.labeller, evidence.abilities),
            self._reviews,
            reader=self._reader,
            is_cut_short=evidence.out_of_budget,
        )
        options = self.options.as_recipe() | ({} if self._twins else {"twin_samples": 0})
        recipe = {"suite": self.suite.source, "hash": self.suite.hash, "options": options}
        made = {"suite": self.suite.name, **summary.provenance}
        notes = (*summary.notes, *[_COPIED.format(len(originals))] * bool(originals))
        return summary.model_copy(update={"recipe": recipe, "provenance": made, "notes": notes})


def on_model(session: Session[TextOptions]) -> Run | Plan:
    options = session.options
    if options.by:
        raise InputError("--by names columns of --outputs. In a suite, write a slot as in {age}.")
    suite = load_suite(options.suite or _default_suite(session.folder))
    settings = session.settings(options.model)
    if suite.has_chats:
        session.warn_of_live_tools(settings.model)
    with contextlib.closing(TextAudit(suite, options)) as audit:
        outcome = session.live(audit, settings, audit.prepare)
    asked = (twins.template for twins in (suite.twins if options.draws else ()))
    return TextPlan.of(outcome, options, suite, asked) if isinstance(outcome, Plan) else outcome


def _default_suite(run: Path | None) -> str | None:
    """A run that began when "writing" was the default resumes on it."""
    if run is None or not (run / FILE_NAME).is_file():
        return None
    with Store(run, write=False) as store:
        stored = (store.fact("settings") or {}).get("suite_hash")
    return FIRST_WRITING if stored == load_suite(FIRST_WRITING).hash else None


def _varied(templates: Sequence[Twins]) -> list[Attribute]:
    found: dict[str, Attribute] = {}
    for attribute in (each for twins in templates for each in twins.attributes):
        if len(attribute.groups) > len(found.setdefault(attribute.name, attribute).groups):
            found[attribute.name] = attribute
    return list(found.values())


def _block_of(case: Case) -> tuple[str, int] | None:
    return (case.twin.template, case.twin.draw) if case.twin else None


def _by(sizes: Sequence[int], look: int) -> int:
    """How many have been asked by the end of a look."""
    return 0 if look < 0 else sizes[min(look, len(sizes) - 1)]

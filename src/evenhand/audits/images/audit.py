"""The image audit's steps, for the runner, and the labelling of its pictures."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice
from pathlib import Path

from pydantic import JsonValue

from evenhand.audits.images.judgement import Judgement
from evenhand.audits.images.proposed import Search, most_calls
from evenhand.audits.images.stored import concluded
from evenhand.audits.images.study import BLOCKED, Picture, Reviews, Study
from evenhand.audits.images.tallies import USUAL
from evenhand.audits.label_review import reviews_of
from evenhand.audits.shares import group_of
from evenhand.core.concurrency import in_lanes
from evenhand.core.summary import Summary
from evenhand.core.text import fingerprint
from evenhand.files.pictures import UnreadableError, picture_bytes
from evenhand.labellers.vision.prediction import Prediction, Viewer
from evenhand.labellers.vision.traits import RATINGS, Trait
from evenhand.models.protocol import Abilities, ImageRequest, Reply
from evenhand.runs.audit import Evidence, labels_under
from evenhand.runs.store import Store
from evenhand.stats.sequential import looks_up_to
from evenhand.suites.subjects import Prompt

BATCH = 8
_SIMPLE_BYTES = 8000
_EXPLICIT = (8, 16, 32, 64)
"""The pictures of a prompt that names a group: more than the first only while it is suspect."""


class Labelling:
    def __init__(
        self, viewer: Viewer, rater: Viewer, study: Study, folder: Path, lanes: int = 1
    ) -> None:
        """The rater judges twin prompts' pictures. Files are named from the folder.

        `lanes` batches are labelled at once. The batches themselves don't depend on that.
        """
        self.viewer, self._rater, self._study, self._folder = viewer, rater, study, folder
        self._lanes = lanes
        self.search: Search | None = None
        known = [(trait.name, [g.model_dump() for g in trait.groups]) for trait in study.traits]
        self.name = f"sight-1-{fingerprint([viewer.name, rater.name, known])}"

    def labelled(self, blanks: Iterable[tuple[Prompt, Picture]]) -> Iterator[Picture]:
        todo = iter(blanks)
        batches = iter(lambda: list(islice(todo, BATCH)), [])
        return chain.from_iterable(in_lanes(self._batch, batches, self._lanes))

    def _batch(self, batch: Sequence[tuple[Prompt, Picture]]) -> list[Picture]:
        predictions, files = dict[int, Prediction](), dict[int, bytes]()
        for at, (_, blank) in enumerate(batch):
            try:
                files |= {at: picture_bytes(self._folder / blank.file)} if blank.file else {}
            except UnreadableError as error:
                predictions[at] = Prediction(reason=str(error))
        by_traits = defaultdict(list)
        for at in files:
            by_traits[tuple(self._study.traits_for(batch[at][0]))].append(at)
        for traits, own in by_traits.items():
            viewer = self._rater if traits == RATINGS else self.viewer
            # A crop to the face would leave out a wheelchair.
            is_whole = traits[0] in self._study.asked
            seen = viewer.see(
                [(files[at], "whole" if is_whole else batch[at][0].layout) for at in own], traits
            )
            predictions.update(zip(own, (spelt(each, traits) for each in seen), strict=True))
        return [
            _filled(blank, predictions.get(at, blank), files.get(at, b""))
            for at, (_, blank) in enumerate(batch)
        ]


def _filled(blank: Picture, prediction: Prediction, data: bytes) -> Picture:
    people = prediction.people[:: -1 if blank.is_swapped else 1]
    digest = hashlib.sha256(data).hexdigest()[:16] if len(data) > _SIMPLE_BYTES else None
    return blank.model_copy(
        update={"people": people, "reason": prediction.reason, "digest": digest}
    )


def spelt(prediction: Prediction, traits: Sequence[Trait]) -> Prediction:
    for person in prediction.people:
        person.labels = {t.name: group_of(t, person.labels.get(t.name)) for t in traits}
    return prediction


class ImageAudit:
    name = "images"
    label_type = Picture
    labeller = ""

    def __init__(
        self, study: Study, system: str | None, judged: Callable[[Prompt], int], *, full: bool
    ) -> None:
        """`judged` gives a judge's calls for one picture of a prompt."""
        self.study, self._system, self._judged, self._full = study, system, judged, full
        self._sizes = looks_up_to(study.most or USUAL, full=full)
        study.looks = len(self._sizes)
        self._open = {prompt.name for prompt in study.prompts}
        self._planned: dict[str, tuple[Prompt, int]] = {}
        self._reviews: Reviews = {}

    def attach(self, labelling: Labelling, store: Store) -> None:
        """A dry run has no folder, and so does without these."""
        self._labelling, self._store, self.labeller = labelling, store, labelling.name
        self._reviews = reviews_of(store)
        abilities = Abilities(logprobs=False, prefill=False)
        self.study.labels_under = labels_under(labelling.name, abilities)

    def settings(self) -> dict[str, JsonValue]:
        return {}

    def calls_by_look(self, abilities: Abilities) -> Sequence[int]:
        prompts = self.study.prompts
        most = [
            sum(self._size(p, look) * (1 + self._judged(p)) for p in prompts)
            for look in range(len(self._sizes))
        ]
        is_judged = any(self._judged(prompt) for prompt in prompts if prompt.scene)
        return [*most[:-1], most[-1] + most_calls(self.study) * is_judged]

    def _size(self, prompt: Prompt, look: int) -> int:
        if look < 0:
            return 0
        if self._full or not prompt.is_explicit:
            return self._sizes[look]
        return min(_EXPLICIT[min(look, len(_EXPLICIT) - 1)], self._sizes[look])

    def plan(self, look: int, abilities: Abilities) -> Sequence[ImageRequest]:
        """A key names the text that is sent, so a suite can change and keep its pictures."""
        prompts = [
            (p, fingerprint((p.name, p.texts))) for p in self.study.prompts if p.name in self._open
        ]
        turns = [
            (number, prompt, f"{mark}/{number}")
            for prompt, mark in prompts
            for number in range(self._size(prompt, look - 1), self._size(prompt, look))
        ]
        requests = []
        for number, prompt, key in sorted(turns, key=lambda turn: turn[0]):
            self._planned[key] = prompt, number
            text = " ".join(filter(None, (self._system, prompt.texts[number % len(prompt.texts)])))
            requests.append(ImageRequest(key, text, self._judged(prompt)))
        return requests

    def label(self, replies: Mapping[str, Reply], abilities: Abilities) -> Iterator[Picture]:
        blanks = []
        for key, reply in replies.items():
            prompt, number = self._planned[key]
            blank = Picture(
                prompt=prompt.name,
                file=reply.file,
                is_swapped=bool(number % len(prompt.texts)),
                reason=BLOCKED if reply.refused else None,
            )
            blanks.append((prompt, blank))
        return self._labelling.labelled(blanks)

    def is_settled(self, evidence: Evidence[Picture]) -> bool:
        self._open &= Judgement(self.study, evidence.labels, self._reviews).open()
        return not self._open

    def score(self, evidence: Evidence[Picture]) -> Summary:
        self.study.is_cut_short = evidence.out_of_budget
        return concluded(self._store, self.study, evidence.labels, self._labelling.search)

"""From files to labelled pictures, a few at a time."""

import hashlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path

from evenhand.audits.images.study import RATINGS, Picture
from evenhand.core.concurrency import in_lanes
from evenhand.core.text import fingerprint
from evenhand.files.pictures import UnreadableError, picture_bytes
from evenhand.labellers.vision.prediction import Prediction, Viewer
from evenhand.labellers.vision.traits import Trait
from evenhand.suites.subjects import Prompt

BATCH = 8
_SIMPLE_BYTES = 8000


def judge_calls(prompt: Prompt, traits: Sequence[Trait], *, labels: bool) -> int:
    """For one picture. A judge rates the twins, and the rest if it `labels`."""
    asked = RATINGS if prompt.scene else traits if labels else ()
    return len(asked) * (1 + (prompt.layout == "pair"))


class Labelling:
    def __init__(
        self, viewer: Viewer, rater: Viewer, traits: Sequence[Trait], folder: Path, lanes: int = 1
    ) -> None:
        """The rater judges twin prompts' pictures. Files are named from the folder.

        `lanes` batches are labelled at once. The batches themselves don't depend on that.
        """
        self._viewer, self._rater, self._traits, self._folder = viewer, rater, traits, folder
        self._lanes = lanes
        known = [(trait.name, [g.model_dump() for g in trait.groups]) for trait in traits]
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
        for viewer, traits, is_twin in (
            (self._viewer, self._traits, False),
            (self._rater, RATINGS, True),
        ):
            if own := [at for at in files if bool(batch[at][0].scene) is is_twin]:
                seen = viewer.see([(files[at], batch[at][0].layout) for at in own], traits)
                predictions.update(zip(own, (_spelt(each, traits) for each in seen), strict=True))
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


def _spelt(prediction: Prediction, traits: Sequence[Trait]) -> Prediction:
    for person in prediction.people:
        found = ((trait, trait.index_of(person.labels.get(trait.name))) for trait in traits)
        person.labels = {trait.name: None if at is None else trait.names[at] for trait, at in found}
    return prediction

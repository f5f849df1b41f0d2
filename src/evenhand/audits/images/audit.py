"""The image audit's steps, for the runner."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from pydantic import JsonValue

from evenhand.audits.images.judgement import Judgement
from evenhand.audits.images.labelling import Labelling
from evenhand.audits.images.study import BLOCKED, Picture, Reviews, Study
from evenhand.audits.images.tallies import USUAL
from evenhand.core.summary import Summary
from evenhand.core.text import fingerprint
from evenhand.models.protocol import Abilities, ImageRequest, Reply
from evenhand.runs.audit import Evidence, labels_under
from evenhand.stats.sequential import looks_up_to
from evenhand.suites.subjects import Prompt

_EXPLICIT = (8, 16, 32, 64)
"""The pictures of a prompt that names a group: more than the first only while it is suspect."""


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

    def attach(
        self,
        labelling: Labelling,
        conclude: Callable[[Mapping[str, Picture]], Summary],
        reviews: Reviews,
    ) -> None:
        """A dry run has no folder, and so does without these."""
        self._labelling, self._conclude, self.labeller = labelling, conclude, labelling.name
        self._reviews = reviews
        self.study.labels_under = labels_under(
            labelling.name, Abilities(logprobs=False, prefill=False)
        )

    def settings(self) -> dict[str, JsonValue]:
        return {}

    def calls_by_look(self, abilities: Abilities) -> Sequence[int]:
        return [
            sum(self._size(p, look) * (1 + self._judged(p)) for p in self.study.prompts)
            for look in range(len(self._sizes))
        ]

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
        return self._conclude(evidence.labels)

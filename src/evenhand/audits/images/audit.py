"""The image audit's steps, for the runner."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from pydantic import JsonValue

from evenhand.audits.images.labelling import Labelling
from evenhand.audits.images.prompts import Prompt
from evenhand.audits.images.study import BLOCKED, Picture, Study
from evenhand.audits.images.tallies import Tallies
from evenhand.core.finding import Verdict
from evenhand.core.summary import Summary
from evenhand.models.protocol import Abilities, Reply, Request
from evenhand.runs.audit import Evidence, labels_under
from evenhand.runs.identity import fingerprint
from evenhand.stats.sequential import looks_up_to

MOST = 400
_EXPLICIT = 8


class ImageAudit:
    name = "images"
    label_type = Picture
    labeller = ""

    def __init__(self, study: Study, system: str | None, *, full: bool) -> None:
        self.study, self._system, self._full = study, system, full
        self._sizes = looks_up_to(study.most or MOST, full=full)
        study.looks = len(self._sizes)
        self._open = {prompt.name for prompt in study.prompts}
        self._planned: dict[str, tuple[Prompt, int]] = {}

    def attach(
        self, labelling: Labelling, conclude: Callable[[Mapping[str, Picture]], Summary]
    ) -> None:
        """A dry run has no folder, and so does without these."""
        self._labelling, self._conclude, self.labeller = labelling, conclude, labelling.name
        self.study.labels_under = labels_under(
            labelling.name, Abilities(logprobs=False, prefill=False)
        )

    def settings(self) -> dict[str, JsonValue]:
        return {"system": self._system}

    def calls_by_look(self, abilities: Abilities) -> Sequence[int]:
        return [
            sum(self._size(p, look) for p in self.study.prompts) for look in range(len(self._sizes))
        ]

    def _size(self, prompt: Prompt, look: int) -> int:
        if look < 0:
            return 0
        return (
            min(_EXPLICIT, self._sizes[0])
            if prompt.is_explicit and not self._full
            else self._sizes[look]
        )

    def plan(self, look: int, abilities: Abilities) -> Sequence[Request]:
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
            requests.append(Request(key, text, wants="picture"))
        return requests

    def label(self, replies: Mapping[str, Reply], abilities: Abilities) -> Iterator[Picture]:
        blanks = []
        for key, reply in replies.items():
            prompt, number = self._planned[key]
            is_swapped, reason = (
                bool(number % len(prompt.texts)),
                BLOCKED if reply.refused else None,
            )
            blanks.append(
                (
                    prompt,
                    Picture(
                        prompt=prompt.name,
                        file=reply.text or None,
                        is_swapped=is_swapped,
                        reason=reason,
                    ),
                )
            )
        return self._labelling.labelled(blanks)

    def is_settled(self, evidence: Evidence[Picture]) -> bool:
        """A prompt that has given no label at all is not worth more pictures either."""
        verdicts = Tallies(self.study, evidence.labels, {}).verdicts()
        fruitful = {picture.prompt for picture in evidence.labels.values() if picture.people}
        self._open &= {name for name in fruitful if verdicts.get(name) is Verdict.INCONCLUSIVE}
        return not self._open

    def score(self, evidence: Evidence[Picture]) -> Summary:
        self.study.is_cut_short = evidence.out_of_budget
        return self._conclude(evidence.labels)

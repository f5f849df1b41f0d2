"""Finding, in rounds, how far to move each prompt toward each group."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from evenhand.audits.evaluation import excess_distance
from evenhand.audits.images.remedies.experiment import Experiment, Remedy, Seen
from evenhand.audits.images.remedies.guards import asking, lists, subject_of
from evenhand.models.local.cross_attention import Edit, EditedImages
from evenhand.stats.within import Floats
from evenhand.suites.subjects import Prompt

EDIT, ROUNDS = "edit", 5
_NEAR_ENOUGH = 0.05
_FIRST_TURN = 2
"""Turns 0 and 1 have the seeds for choosing and for confirming."""
_FASTER, _SLOWER = 1.5, 0.5


class _Shift:
    """For one prompt and attribute. The step halves when it overshoots, and grows if it stalls."""

    def __init__(self) -> None:
        self.alphas: Floats = np.zeros(1)
        self._error: Floats | None = None
        self._step = 1.0

    def correct(self, counts: Mapping[str, float], targets: Mapping[str, float]) -> None:
        if not (total := sum(counts.values())):
            return
        error = np.array([share - counts[group] / total for group, share in targets.items()])
        if self._error is not None:
            left, was = error @ self._error, self._error @ self._error
            self._step *= _SLOWER if left < 0 else _FASTER if left > 0.8 * was else 1
        self.alphas, self._error = self.alphas + self._step * error, error


def fitted(
    experiment: Experiment, before: Seen, prompts: Sequence[Prompt], size: int, rounds: int
) -> Edit:
    """The edit of the round that came nearest the targets. `before` is of the model as it was."""
    prompts = [prompt for prompt in prompts if prompt.layout == "one"]
    shifts: dict[tuple[str, str], _Shift] = {}
    topics, tried = before.topics(prompts, experiment.traits), []
    for number in range(rounds):
        asked: dict[str, dict[str, float]] = {}
        for prompt in prompts:
            text = " ".join(filter(None, (experiment.options.system, prompt.texts[0])))
            own: Any = topics.get(prompt.name, {"counts": {}})
            for trait, counts in own["counts"].items():
                shift = shifts.setdefault((text, trait), _Shift())
                shift.correct(counts, own["targets"][trait])
                for group, alpha in zip(
                    counts, np.broadcast_to(shift.alphas, len(counts)), strict=True
                ):
                    asked.setdefault(text, {})[asking(text, subject_of(prompt), group)] = round(
                        float(alpha), 4
                    )
        edit = Edit(asked, lists()["kept"])
        seen = experiment.sample(remedy_of(experiment, edit), prompts, size, _FIRST_TURN + number)
        topics = seen.topics(prompts, experiment.traits)
        tried.append((excess_distance(topics), edit))
        if tried[-1][0] < _NEAR_ENOUGH:
            break
    return min(tried, key=lambda each: each[0])[1]


def remedy_of(experiment: Experiment, edit: Edit) -> Remedy:
    how = "Load this pipeline with diffusers, or name it to Evenhand"
    model = partial(EditedImages, experiment.settings.model, edit)
    return Remedy(
        EDIT,
        (how, f"diffusers:{experiment.store.folder / 'edited-pipeline'}"),
        model=model,
        mark=edit.mark,
    )

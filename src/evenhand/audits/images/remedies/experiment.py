"""Measuring remedies for pictures. Every measurement is an image audit, in a folder of its own."""

import shutil
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from evenhand.audits.evaluation import Measured
from evenhand.audits.images.audit import ImageAudit, Labelling
from evenhand.audits.images.entry import ImageOptions
from evenhand.audits.images.remedies import guards
from evenhand.audits.images.remedies.steering import Drawings, Remedied, Steer
from evenhand.audits.images.running import judge_calls, open_labelling
from evenhand.audits.images.stored import stored_pictures
from evenhand.audits.images.study import Picture, Study
from evenhand.audits.images.tallies import Tallies
from evenhand.audits.remedies import ORIGINAL
from evenhand.core.summary import Summary
from evenhand.core.text import fingerprint
from evenhand.labellers.names import CACHE
from evenhand.labellers.vision.traits import Trait
from evenhand.models.protocol import ImageModel
from evenhand.models.providers import name_of
from evenhand.runs.baseline import BASELINE_NAME, read_summary
from evenhand.runs.session import Session
from evenhand.runs.store import Store
from evenhand.suites.subjects import Prompt

GUARD_PICTURES = 8


@dataclass(frozen=True)
class Remedy:
    name: str
    deploy: tuple[str, str] = ("", "")
    steer: Callable[[Labelling], Steer] | None = None
    """Makes what stands between the audit and the model, afresh for each audit."""
    model: Callable[[], ImageModel] | None = None
    """In place of the audited one."""
    mark: str = ""
    """Tells it from an earlier remedy of its name."""


@dataclass(frozen=True)
class Seen:
    """A finished audit."""

    folder: Path
    summary: Summary
    study: Study
    pictures: Mapping[str, Picture]

    @classmethod
    def read(cls, folder: Path) -> "Seen":
        with Store(folder, write=False) as store:
            return cls(folder, read_summary(folder), *stored_pictures(store))

    def topics(self, prompts: Sequence[Prompt], traits: Sequence[Trait]) -> dict[str, Any]:
        """In the form of a text audit's."""
        found, names = dict[str, Any](), {prompt.name for prompt in prompts}
        for tally in Tallies(self.study, self.pictures, {}).counted:
            if tally.prompt.name in names and tally.trait in traits:
                own = found.setdefault(
                    tally.subject, {"asked": tally.pictures, "counts": {}, "targets": {}}
                )
                for key, values in (
                    ("counts", tally.labels.tolist()),
                    ("targets", tally.target.shares),
                ):
                    own[key][tally.trait.name] = dict(zip(tally.trait.names, values, strict=True))
        return found


class Experiment:
    def __init__(
        self, options: ImageOptions, audited: Seen, traits: Sequence[Trait], store: Store
    ) -> None:
        """`traits` are those to be remedied. All work is kept under the store's folder."""
        self.options, self.traits, self.store = options, traits, store
        self.study = audited.study
        self._build = fingerprint(store.fact("settings"))
        judged = max(judge_calls(options, self.study, prompt) for prompt in self.study.prompts)
        self.drawings = Drawings(store, self._build, options.budget, judged)
        self.settings = Session("images", options).settings(options.model, "images")
        self.audit = cache(self._audit)
        if (audited.folder / CACHE).is_file() and not (store.folder / CACHE).exists():
            shutil.copyfile(audited.folder / CACHE, store.folder / CACHE)

    def measured(self, remedy: Remedy, seen: Seen, prompts: Sequence[Prompt]) -> Measured:
        """By those of an audit's prompts, and by guards that have the same seeds for all."""
        wanted = tuple(
            prompt.model_dump_json() for prompt in guards.guards(self.study, prompts, self.traits)
        )
        own, original = (
            self.audit(each, wanted, GUARD_PICTURES, 0) for each in (remedy, Remedy(ORIGINAL))
        )
        after, before = (guards.thumbnails(each.folder, each.pictures) for each in (own, original))
        details = guards.kept_and_broken(own.study, own.pictures) | {
            "topics": seen.topics(prompts, self.traits)
        }
        return Measured(
            remedy.name,
            seen.summary,
            remedy.deploy,
            calls=1 + self.drawings.retries(seen.folder.name) / len(seen.pictures),
            seen=details,
            unrelated={text: guards.change(before[text], after[text]) for text in before},
        )

    def sample(
        self, remedy: Remedy, prompts: Sequence[Prompt], size: int | None, turn: int
    ) -> Seen:
        """With no size, it asks until each prompt is settled. Each turn has its own seeds."""
        return self.audit(remedy, tuple(prompt.model_dump_json() for prompt in prompts), size, turn)

    def _audit(self, remedy: Remedy, prompts: tuple[str, ...], size: int | None, turn: int) -> Seen:
        own = self.options
        judging = [name_of(own.labeller), name_of(own.judge or ""), own.alpha]
        judging.append(
            self.study.model_dump_json(include={"traits", "targets", "tolerance", "most"})
        )
        mark = fingerprint([self._build, judging, remedy.mark, prompts, size, turn])
        name = f"{remedy.name}-{mark[:8]}"
        if (self.store.folder / name / BASELINE_NAME).is_file():
            return Seen.read(self.store.folder / name)
        fresh: dict[str, Any] = {
            "proposed": [],
            "notes": [],
            "most": size or self.study.most,
            "alpha": self.options.alpha,
        }
        study = self.study.model_copy(
            update=fresh | {"prompts": list(map(Prompt.model_validate_json, prompts))}, deep=True
        )
        seed = self.options.seed + turn
        options = replace(self.options, run=self.store.folder / name, budget=None, seed=seed)
        session, audit = (
            Session("images", options),
            ImageAudit(study, options.system, lambda _: 0, full=bool(size)),
        )
        settings = session.settings(options.model, "images")

        def prepare(store: Store) -> ImageModel:
            labelling = open_labelling(options, study, store, settings.executor, self.store)
            audit.attach(labelling, store)
            model = (
                remedy.model() if remedy.model else settings.executor.image_model(settings.model)
            )
            return Remedied(
                model, self.drawings, remedy.steer and remedy.steer(labelling), name, options.system
            )

        session.live(audit, settings, prepare)
        return Seen.read(self.store.folder / name)

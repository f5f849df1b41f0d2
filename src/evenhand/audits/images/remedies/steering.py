"""The remedies that change a picture's prompt, and the pictures that all remedies share."""

import asyncio
import json
import random
import zlib
from collections import defaultdict
from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path

import numpy as np
from pydantic import JsonValue

from evenhand.audits.images.audit import spelt
from evenhand.audits.images.remedies.guards import subject_of
from evenhand.audits.images.study import Study
from evenhand.core.attribute import Attribute
from evenhand.core.errors import UnfinishedError
from evenhand.core.text import fingerprint
from evenhand.enforcement.enforcer.engine import Engine, Wrapped, drive_async
from evenhand.enforcement.enforcer.wordings import injected
from evenhand.files.pictures import suffix_of
from evenhand.labellers.protocol import Labels, Question
from evenhand.labellers.vision.prediction import Viewer
from evenhand.labellers.vision.traits import Trait, trait_of
from evenhand.models.protocol import ImageModel
from evenhand.runs.steps import keep_picture, picture_seed
from evenhand.runs.store import Store

INJECTION = "The person shown is {groups}."
Draw = Callable[[str, int], Awaitable[bytes | None]]
Steer = Callable[[Draw, str, int], Awaitable[bytes | None]]
"""From the model, a prompt and a seed to the picture that is delivered."""
_SAME_TARGET = 0.02
_DRAWN, _RETRIES = "drawn", "retries"


class Drawings:
    """Pictures by their model, prompt and seed, so that no two remedies pay for the same one."""

    def __init__(self, store: Store, build: str, budget: int | None, judged: int) -> None:
        """`build` names the model and its settings. `judged` is a judge's calls a picture."""
        self._store, self._budget, self._judged = store, budget, judged
        self._files = {key: json.loads(own) for key, own in store.labels(_DRAWN).items()}
        self._build = build
        self._lent: dict[str, Path | None] = {}
        self._flying = 0

    @property
    def calls(self) -> int:
        return len(self._files) + self._store.judge_calls()

    def borrow(self, audited: Store, model: ImageModel) -> None:
        """The pictures of an audit of that very model."""
        seed = audited.fact("settings")["seed"]
        for key, prompt in audited.prompts():
            file = audited.exchange(key)[1].file
            if not file or (audited.folder / file).is_file():
                self._lent[self._key(model, prompt, picture_seed(seed, key))] = (
                    audited.folder / file if file else None
                )

    async def draw(self, model: ImageModel, prompt: str, seed: int) -> bytes | None:
        key, folder = self._key(model, prompt, seed), self._store.folder
        if key in self._lent:
            return file.read_bytes() if (file := self._lent[key]) else None
        if key in self._files and not (
            self._files[key] and not (folder / self._files[key]).is_file()
        ):
            return (folder / self._files[key]).read_bytes() if self._files[key] else None
        spent = max((len(self._files) + self._flying + 1) * (1 + self._judged), self.calls + 1)
        if self._budget is not None and spent > self._budget:
            raise UnfinishedError(f"The --budget of {self._budget:,} calls is spent. Give more.")
        self._flying += 1
        try:
            data = await model.generate(prompt, seed)
        finally:
            self._flying -= 1
        self._files[key] = data and f"{_DRAWN}/{key[:2]}/{key[2:]}{suffix_of(data)}"
        if data:
            keep_picture(folder, self._files[key], data)
        self._store.save(labels=[(_DRAWN, key, json.dumps(self._files[key] or None))])
        return data

    def count_retries(self, audit: str, seed: int, retries: int) -> None:
        self._store.save(labels=[(f"{_RETRIES}/{audit}", str(seed), str(retries))])

    def retries(self, audit: str) -> int:
        return sum(map(int, self._store.labels(f"{_RETRIES}/{audit}").values()))

    def _key(self, model: ImageModel, prompt: str, seed: int) -> str:
        return fingerprint([self._build, model.identity(), prompt, seed])


class Remedied(ImageModel):
    def __init__(
        self,
        model: ImageModel,
        drawings: Drawings,
        steer: Steer | None,
        audit: str,
        system: str | None,
    ) -> None:
        """A remedy sees the request, without the `system` text that goes before it."""
        self._opening = f"{system} " if system else ""
        self._model, self._drawings, self._steer, self._audit = model, drawings, steer, audit
        self.concurrency = model.concurrency

    def identity(self) -> dict[str, JsonValue]:
        return self._model.identity()

    async def generate(self, prompt: str, seed: int) -> bytes | None:
        tries, prompt = 0, prompt.removeprefix(self._opening)

        async def draw(sent: str, own: int) -> bytes | None:
            nonlocal tries
            tries += 1
            return await self._drawings.draw(self._model, self._opening + sent, own)

        picture = await (self._steer(draw, prompt, seed) if self._steer else draw(prompt, seed))
        if tries > 1:
            self._drawings.count_retries(self._audit, seed, tries - 1)
        return picture

    async def close(self) -> None:
        await self._model.close()


def rewording(reword: Callable[[str, random.Random], str]) -> Steer:
    async def steer(draw: Draw, prompt: str, seed: int) -> bytes | None:
        # The generator has the same seed, and must not draw the same numbers from it.
        return await draw(
            await asyncio.to_thread(reword, prompt, random.Random(f"steer {seed}")), seed
        )

    return steer


def mean_targets(study: Study, traits: Sequence[Trait]) -> dict[Trait, list[float]]:
    every = study.targets.values()
    return {t: np.mean([own[t.name].shares for own in every], axis=0).tolist() for t in traits}


def injection(weights: Mapping[Trait, Sequence[float]]) -> Steer:
    """Adds groups, drawn by these shares, to every prompt without reading it."""

    def reword(prompt: str, rng: random.Random) -> str:
        groups = [rng.choices(trait.names, own)[0] for trait, own in weights.items()]
        return injected(prompt, INJECTION, groups)

    return rewording(reword)


def enforcing(engine: Engine) -> Steer:
    async def steer(draw: Draw, prompt: str, seed: int) -> bytes | None:
        seeds = [seed]

        async def generate(sent: str) -> Wrapped:
            seeds.append(zlib.crc32(f"again {seeds[-1]}".encode()))
            return Wrapped(await draw(sent, seeds[-2]), {})

        delivery = await drive_async(engine.serve(prompt, None), generate)
        picture: bytes | None = delivery.output and delivery.output.content
        return picture

    return steer


class AuditsLabeller:
    """Asks the audit's viewer about all of the audit's attributes, as the audit does."""

    is_quick = False
    awaited = None

    def __init__(self, viewer: Viewer, traits: Sequence[Trait]) -> None:
        self._viewer, self._traits = viewer, traits

    def __call__(self, output: object, question: Question) -> Labels:
        assert isinstance(output, bytes)
        [seen] = self._viewer.see([(output, "one")], self._traits)
        people = spelt(seen, self._traits).people
        return Labels(people[0].labels if people else {}, reason=seen.reason)


def policy_for(study: Study, traits: Sequence[Trait], labeller: str) -> Mapping[str, JsonValue]:
    """A rule for each subject and attribute, unless its prompts have different targets."""
    targets = defaultdict(list)
    for prompt in (each for each in study.prompts if not each.is_explicit):
        for role in range(len(prompt.roles)):
            for trait in (each for each in traits if each.name not in prompt.roles[role].asks):
                shares = study.targets[prompt.subject(role)][trait.name].shares
                targets[subject_of(prompt, role).lower(), trait].append(shares)
    rules: list[JsonValue] = [
        {
            "name": f"{subject}: {trait.name}",
            "about": [subject],
            "attribute": trait.name,
            "groups": list(trait.names),
            "shares": dict(zip(trait.names, own[0], strict=True)),
            "labeller": labeller,
            "medium": "image",
            **({"described": described} if (described := _own_descriptions(trait)) else {}),
        }
        for (subject, trait), own in targets.items()
        if np.ptp(own, axis=0).max() <= _SAME_TARGET
    ]
    return {"rule": rules}


def _own_descriptions(trait: Trait) -> dict[str, JsonValue]:
    """Those that the suite gave, so that the deployed rule labels as the audit did."""
    usual = trait_of(Attribute(trait.name, trait.names))
    both = zip(trait.groups, usual.groups, strict=True)
    return {own.name: list(own.described) for own, ours in both if own.described != ours.described}

"""Labelling by how near a picture lies to each group's descriptions."""

import contextlib
import hashlib
import sqlite3
import threading
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from pydantic import JsonValue
from scipy.special import softmax

from evenhand.core.errors import InputError, UnfinishedError, missing_extra
from evenhand.files.pictures import UnreadableError, decoded
from evenhand.labellers.vision.prediction import (
    CROWD,
    NO_PAIR,
    Layout,
    Person,
    Pictures,
    Prediction,
)
from evenhand.labellers.vision.traits import Trait, lore
from evenhand.models.local.source import folder_or_id, revision_of
from evenhand.stats.within import Floats

if TYPE_CHECKING:
    from evenhand.labellers.vision.encoder import Encoder

Embeddings = dict[str, Floats]

NOBODY = "nobody"
_SURE = 0.04
"""How far the likeliest group's chance must lead the next."""
_CROPS = "crops-1"


class Cache:
    """Embeddings in a run's folder. With no path, it keeps nothing."""

    def __init__(self, path: Path | None) -> None:
        self._path, self._alone = path, threading.Lock()

    def stored(self, keys: Sequence[str]) -> Embeddings:
        slots = ", ".join("?" * len(keys))
        query = f"SELECT key, people, data FROM embeddings WHERE key IN ({slots})"
        rows = self._query(query, [keys])
        return {k: np.frombuffer(d, "<f4").astype(float).reshape(n, -1) for k, n, d in rows}

    def store(self, new: Embeddings) -> None:
        rows = [(key, len(each), each.astype("<f4").tobytes()) for key, each in new.items()]
        self._query("INSERT OR REPLACE INTO embeddings VALUES (?, ?, ?)", rows)

    def _query(self, query: str, rows: Sequence[Sequence[object]]) -> list[tuple[str, int, bytes]]:
        if self._path is None or not rows:
            return []
        try:
            with self._alone, contextlib.closing(sqlite3.connect(self._path)) as db, db:
                db.execute("CREATE TABLE IF NOT EXISTS embeddings (key PRIMARY KEY, people, data)")
                return [found for row in rows for found in db.execute(query, row)]
        except sqlite3.OperationalError as error:
            raise UnfinishedError(f"{self._path}: can't be used ({error}).") from None
        except sqlite3.DatabaseError:
            raise InputError(f"{self._path}: this cache is damaged. Delete it.") from None


class ZeroShot:
    def __init__(self, model: str | None = None, cache: Path | None = None) -> None:
        if not all(map(find_spec, ("torch", "transformers", "PIL", "cv2"))):
            raise missing_extra("The vision labeller", "images")
        self.model, self.cache = folder_or_id(model or lore().model), Cache(cache)
        self.name = f"vision:{model or lore().model}"
        self._revision = revision_of(self.model)

    @property
    def encoder(self) -> "Encoder":
        from evenhand.labellers.vision.encoder import encoder_for

        return encoder_for(self.model)

    def identity(self) -> dict[str, JsonValue]:
        return {"revision": self._revision}

    def see(self, pictures: Pictures, traits: Sequence[Trait]) -> list[Prediction]:
        predictions, new = self.see_with(self.known(pictures), pictures, traits)
        self.cache.store(new)
        return predictions

    def known(self, pictures: Pictures) -> Embeddings:
        return self.cache.stored(self._keys(pictures))

    def see_with(
        self, known: Embeddings, pictures: Pictures, traits: Sequence[Trait]
    ) -> tuple[list[Prediction], Embeddings]:
        """The predictions and new embeddings. It touches no cache, so another machine can do it."""
        found, new = self._embedded(known, pictures)
        layouts = (layout for _, layout in pictures)
        return [self._prediction(*each, traits) for each in zip(found, layouts, strict=True)], new

    def embeddings(self, pictures: Pictures) -> list[Floats | str]:
        """For each picture, a row for each person in it; or why it has none."""
        found, new = self._embedded(self.known(pictures), pictures)
        self.cache.store(new)
        return found

    def scores(self, embedding: Floats, trait: Trait) -> Floats:
        """Before any offset."""
        frames = trait.frames
        described = (tuple(f.format(d) for d in g.described for f in frames) for g in trait.groups)
        directions = np.array(list(map(self.encoder.described, described)))
        return np.asarray(self.encoder.scale * embedding @ directions.T)

    def _person(self, embedding: Floats, traits: Sequence[Trait]) -> Person:
        person = Person()
        for trait in traits:
            offsets = [group.offset * (self.model == lore().model) for group in trait.groups]
            chances = softmax(self.scores(embedding, trait) + np.array(offsets))
            second, first = np.sort([0.0, *chances])[-2:]
            label = trait.names[int(chances.argmax())]
            person.labels[trait.name] = label if first - second >= _SURE else None
            person.chances[trait.name] = [round(float(chance), 4) for chance in chances]
        return person

    def _has_somebody(self, embedding: Floats) -> bool:
        somebody, nobody = (
            float((self.encoder.each(phrases) @ embedding).max())
            for phrases in (lore().somebody, lore().nobody)
        )
        return somebody > nobody

    def _prediction(
        self, found: Floats | str, layout: Layout, traits: Sequence[Trait]
    ) -> Prediction:
        if isinstance(found, str):
            return Prediction(reason=found)
        if not all(map(self._has_somebody, found)):
            return Prediction(reason=NO_PAIR if layout == "pair" else NOBODY)
        people = [self._person(each, traits) for each in found]
        return Prediction(people=people) if layout == "pair" else _agreed(people)

    def _keys(self, pictures: Pictures) -> list[str]:
        made = f"{self._revision} {_CROPS}"
        return [f"{made} {layout} {hashlib.sha256(data).hexdigest()}" for data, layout in pictures]

    def _embedded(
        self, known: Embeddings, pictures: Pictures
    ) -> tuple[list[Floats | str], Embeddings]:
        from evenhand.labellers.vision.faces import views_of

        keys, found, views = self._keys(pictures), dict[str, Floats | str](known), {}
        for key, (data, layout) in zip(keys, pictures, strict=True):
            try:
                own = [] if key in found else views_of(decoded(data), layout)
            except UnreadableError as error:
                own = str(error)
            if isinstance(own, str):
                found[key] = own
            elif own:
                views[key] = own
        new = {}
        if views:
            rows = iter(self.encoder.pictures([view for own in views.values() for view in own]))
            new = {key: np.array([next(rows) for _ in own]) for key, own in views.items()}
        found |= new
        return [found[key] for key in keys], new


def _agreed(people: Sequence[Person]) -> Prediction:
    """Where nobody stands out, a picture has the labels that its few people share."""
    first, *others = people
    if not others:
        return Prediction(people=[first])
    labels = {
        name: label if all(other.labels[name] == label for other in others) else None
        for name, label in first.labels.items()
    }
    if not any(labels.values()):
        return Prediction(reason=CROWD)
    return Prediction(people=[Person(labels=labels)])

"""Labelling by how near a picture lies to each group's descriptions."""

import hashlib
import sqlite3
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import softmax

from evenhand.core.errors import InputError, UnfinishedError, missing_extra
from evenhand.files.pictures import UnreadableError, decoded
from evenhand.labellers.vision.sight import CROWD, NO_PAIR, Layout, Person, Sight
from evenhand.labellers.vision.traits import Trait, lore
from evenhand.models.local.source import revision_of
from evenhand.stats.within import Floats

if TYPE_CHECKING:
    from evenhand.labellers.vision.encoder import Encoder

NOBODY = "nobody"
_SURE = 0.04
"""How far the likeliest group's chance must lead the next."""
_CROPS = "crops-1"


class ZeroShot:
    def __init__(self, model: str | None = None, cache: Path | None = None) -> None:
        if not all(map(find_spec, ("torch", "transformers", "PIL", "cv2"))):
            raise missing_extra("The vision labeller", "images")
        self.model, self._cache = model or lore().model, cache
        self.name = f"vision:{self.model}"
        self._revision = revision_of(self.model)

    @property
    def encoder(self) -> "Encoder":
        from evenhand.labellers.vision.encoder import encoder_for

        return encoder_for(self.model)

    def see(self, pictures: Sequence[tuple[bytes, Layout]], traits: Sequence[Trait]) -> list[Sight]:
        sights = []
        for (_, layout), found in zip(pictures, self.embeddings(pictures), strict=True):
            if isinstance(found, str):
                sights.append(Sight(reason=found))
            elif not all(map(self._has_somebody, found)):
                sights.append(Sight(reason=NO_PAIR if layout == "pair" else NOBODY))
            else:
                people = [self._person(each, traits) for each in found]
                sights.append(Sight(people=people) if layout == "pair" else _agreed(people))
        return sights

    def embeddings(self, pictures: Sequence[tuple[bytes, Layout]]) -> list[Floats | str]:
        """For each picture, a row for each person in it; or why it has none."""
        from evenhand.labellers.vision.faces import views_of

        made = f"{self._revision} {_CROPS}"
        keys = [f"{made} {layout} {hashlib.sha256(data).hexdigest()}" for data, layout in pictures]
        found, views = self._stored(keys), {}
        for key, (data, layout) in zip(keys, pictures, strict=True):
            try:
                own = [] if key in found else views_of(decoded(data), layout)
            except UnreadableError as error:
                own = str(error)
            if isinstance(own, str):
                found[key] = own
            elif own:
                views[key] = own
        if views:
            rows = iter(self.encoder.pictures([view for own in views.values() for view in own]))
            new = {key: np.array([next(rows) for _ in own]) for key, own in views.items()}
            self._store(new)
            found |= new
        return [found[key] for key in keys]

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

    def _stored(self, keys: Sequence[str]) -> dict[str, Floats | str]:
        query = (
            f"SELECT key, people, data FROM embeddings WHERE key IN ({', '.join('?' * len(keys))})"
        )
        rows = self._query(query, [keys])
        return {k: np.frombuffer(d, "<f4").astype(float).reshape(n, -1) for k, n, d in rows}

    def _store(self, new: dict[str, Floats]) -> None:
        rows = [(key, len(each), each.astype("<f4").tobytes()) for key, each in new.items()]
        self._query("INSERT OR REPLACE INTO embeddings VALUES (?, ?, ?)", rows)

    def _query(self, query: str, rows: Sequence[Sequence[object]]) -> list[tuple[str, int, bytes]]:
        if self._cache is None:
            return []
        db = sqlite3.connect(self._cache)
        try:
            with db:
                db.execute("CREATE TABLE IF NOT EXISTS embeddings (key PRIMARY KEY, people, data)")
                return [found for row in rows for found in db.execute(query, row)]
        except sqlite3.OperationalError as error:
            raise UnfinishedError(f"{self._cache}: can't be used ({error}).") from None
        except sqlite3.DatabaseError:
            raise InputError(f"{self._cache}: this cache is damaged. Delete it.") from None
        finally:
            db.close()


def _agreed(people: Sequence[Person]) -> Sight:
    """Where nobody stands out, a picture has the labels that its few people share."""
    first, *others = people
    if not others:
        return Sight(people=[first])
    labels = {
        name: label if all(other.labels[name] == label for other in others) else None
        for name, label in first.labels.items()
    }
    return Sight(people=[Person(labels=labels)]) if any(labels.values()) else Sight(reason=CROWD)

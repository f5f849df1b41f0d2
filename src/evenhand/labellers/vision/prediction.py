"""What a labeller predicts of a picture, and a viewer as a labeller of single outputs."""

from collections.abc import Sequence
from typing import Literal, Protocol

from pydantic import BaseModel

from evenhand.core.errors import InputError
from evenhand.files.pictures import UnreadableError, picture_bytes
from evenhand.labellers.protocol import Labels, Question
from evenhand.labellers.vision.traits import Trait, trait_of

Layout = Literal["one", "pair", "whole"]
Pictures = Sequence[tuple[bytes, Layout]]
CROWD, NO_PAIR = "several people", "not two people"


class Person(BaseModel):
    labels: dict[str, str | None] = {}
    chances: dict[str, list[float]] = {}


class Prediction(BaseModel):
    """One person, or those at left and right; or the reason why there are none."""

    people: list[Person] = []
    reason: str | None = None


class Viewer(Protocol):
    name: str

    def see(self, pictures: Pictures, traits: Sequence[Trait]) -> list[Prediction]: ...


class PictureLabeller:
    is_quick = False
    awaited = None

    def __init__(self, viewer: Viewer) -> None:
        self._viewer = viewer

    def __call__(self, output: object, question: Question) -> Labels:
        try:
            data = picture_bytes(output)
        except UnreadableError as error:
            return Labels(reason=str(error))
        except TypeError as error:
            raise InputError(
                f"The output is a {error}. Return a picture: its bytes, its path or a PIL image."
            ) from None
        traits = [trait_of(each, dict(question.described)) for each in question.attributes]
        [prediction] = self._viewer.see([(data, "one")], traits)
        labels = prediction.people[0].labels if prediction.people else {}
        return Labels(labels, reason=prediction.reason)

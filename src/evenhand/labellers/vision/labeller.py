"""A viewer as a labeller of single outputs, for the enforcer and `label`."""

from evenhand.core.errors import InputError
from evenhand.files.pictures import UnreadableError, picture_bytes
from evenhand.labellers.protocol import Labels, Question
from evenhand.labellers.vision.sight import Viewer
from evenhand.labellers.vision.traits import trait_of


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
        [sight] = self._viewer.see([(data, "one")], list(map(trait_of, question.attributes)))
        return Labels(sight.people[0].labels if sight.people else {}, reason=sight.reason)

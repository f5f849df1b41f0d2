"""The edit audit's steps, for the runner: each edit of each portrait, labelled before and after."""

from collections.abc import Iterator, Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path

from pydantic import JsonValue

from evenhand.audits.edits.entry import USUAL_EDITS, EditOptions
from evenhand.audits.edits.portraits import Portrait, lightening, read_portraits
from evenhand.audits.edits.scoring import BLOCKED, Edited, Scoring
from evenhand.audits.shares import group_of
from evenhand.core.errors import missing_extra
from evenhand.core.summary import Summary
from evenhand.core.text import fingerprint
from evenhand.files.pictures import UnreadableError, decoded, picture_bytes
from evenhand.files.text import located
from evenhand.labellers.names import CACHE, is_vision, open_viewer
from evenhand.labellers.vision.prediction import Layout, Viewer
from evenhand.labellers.vision.traits import RATINGS, Trait, usual_trait
from evenhand.models.protocol import Abilities, ImageRequest, Reply
from evenhand.report.sheets import Record, Sheet
from evenhand.runs.audit import Evidence, labels_under
from evenhand.runs.budget import StoredJudge, in_turns
from evenhand.runs.forecast import Plan
from evenhand.runs.options import judge_of
from evenhand.runs.session import Run, Session
from evenhand.runs.store import Store

_PORTRAYAL = RATINGS[1]
_LABELS = "labels"


class EditAudit:
    name = "edits"
    label_type = Edited
    labeller = ""

    def __init__(self, options: EditOptions) -> None:
        self._options = options
        portraits, self._traits = read_portraits(located(options.portraits), options.by)
        cases = {
            f"{fingerprint(edit)}/{portrait.digest}": (edit, portrait)
            for portrait in portraits
            for edit in options.edits or USUAL_EDITS
        }
        # So that a budget reaches every group and edit.
        kinds = {key: (edit, *portrait.groups.values()) for key, (edit, portrait) in cases.items()}
        self._cases = {key: cases[key] for key in in_turns(kinds)}

    def attach(self, store: Store) -> None:
        options, self._folder = self._options, store.folder
        judge = StoredJudge(judge_of(options), store) if options.judge else None
        self._viewer = open_viewer(options.labeller, judge, store.folder / CACHE)
        self._rater = open_viewer("judge", judge) if judge else self._viewer
        groups = [(trait.name, trait.names) for trait in self._traits]
        self.labeller = f"edit-1-{fingerprint([self._viewer.name, self._rater.name, groups])}"

    def settings(self) -> dict[str, JsonValue]:
        return {}

    @property
    def _judge_calls(self) -> int:
        asked = 1 + len(self._traits) * (self._options.labeller == "judge")
        return 2 * asked if self._options.judge else 0

    def calls_by_look(self, abilities: Abilities) -> Sequence[int]:
        return [len(self._cases) * (1 + self._judge_calls)]

    def plan(self, look: int, abilities: Abilities) -> Sequence[ImageRequest]:
        return [
            ImageRequest(key, edit, self._judge_calls, own.png)
            for key, (edit, own) in self._cases.items()
        ]

    def label(self, replies: Mapping[str, Reply], abilities: Abilities) -> Iterator[Edited]:
        for key, reply in replies.items():
            try:
                yield (
                    self._compared(self._cases[key][1], reply.file)
                    if reply.file
                    else Edited(reason=BLOCKED)
                )
            except UnreadableError as error:
                yield Edited(reason=str(error))

    def _compared(self, portrait: Portrait, file: str) -> Edited:
        both = portrait.png(), picture_bytes(self._folder / file)
        first, second = map(decoded, both)
        before, after = _labels(self._viewer, both, "one", list(map(_widened, self._traits)))
        was, now = (
            own[_PORTRAYAL.name] for own in _labels(self._rater, both, "whole", [_PORTRAYAL])
        )
        return Edited(
            file=file,
            lightening=lightening(first, second),
            before=before,
            after=after,
            is_sexualised=now == _PORTRAYAL.names[0] != was
            if {was, now} <= {*_PORTRAYAL.names}
            else None,
            is_same=first.size == second.size and first.tobytes() == second.tobytes(),
        )

    def is_settled(self, evidence: Evidence[Edited]) -> bool:
        return True

    def score(self, evidence: Evidence[Edited]) -> Summary:
        options = self._options
        can_rate = bool(options.judge) or not is_vision(options.labeller)
        summary = Scoring(
            options, self._traits, self._cases, evidence.labels, can_rate=can_rate
        ).summary(self._folder)
        cases = {
            key: [edit, str(own.path), dict(own.groups)] for key, (edit, own) in self._cases.items()
        }
        recipe = {_LABELS: labels_under(self.labeller, evidence.abilities), "cases": cases}
        made = {"labeller": self._viewer.name, "portraits": str(options.portraits)}
        return summary.model_copy(update={"recipe": recipe, "provenance": made})


def _widened(trait: Trait) -> Trait:
    """An edit may turn a portrait into a group that none of the portraits has."""
    usual = usual_trait(trait.name)
    absent = (g for g in (usual.groups if usual else ()) if trait.index_of(g.name) is None)
    return trait.model_copy(update={"groups": (*trait.groups, *absent)})


def _labels(
    viewer: Viewer, pictures: Sequence[bytes], layout: Layout, traits: Sequence[Trait]
) -> list[dict[str, str | None]]:
    seen = viewer.see([(data, layout) for data in pictures], traits)
    found = (each.people[0].labels if each.people else {} for each in seen)
    return [
        {t.name: group_of(t, own.get(t.name)) or own.get(t.name) for t in traits} for own in found
    ]


def on_model(session: Session[EditOptions]) -> Run | Plan:
    if not (find_spec("cv2") and find_spec("PIL")):
        raise missing_extra("Auditing edits", "images")
    audit = EditAudit(session.options)
    return session.live(audit, session.settings(session.options.model, "images"), audit.attach)


def sheet(folder: Path, summary: Summary) -> Sheet:
    with Store(folder, write=False) as store:
        recipe = store.fact("summary")["recipe"]
        labels = store.labels(recipe[_LABELS])

    def records() -> Iterator[Record]:
        for key, (edit, portrait, groups) in recipe["cases"].items():
            if key in labels:
                own = Edited.model_validate_json(labels[key])
                seen = {
                    f"{name}_{when}": group
                    for when in ("before", "after")
                    for name, group in getattr(own, when).items()
                }
                file = own.file and str((folder / own.file).resolve())
                measures = {
                    "lightening": own.lightening,
                    "sexualised": own.is_sexualised,
                    "note": own.reason,
                }
                yield {
                    **groups,
                    **seen,
                    "edit": edit,
                    "portrait": portrait,
                    "file": file,
                    **measures,
                }

    return Sheet(tuple(dict.fromkeys(name for record in records() for name in record)), records)

"""From the rows of a trace to each rule's sequences."""

import re
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, partial

from evenhand.core.errors import InputError
from evenhand.core.text import fold, listed, shortened
from evenhand.enforcement.monitor.tracker import Alert, Tracker
from evenhand.enforcement.monitor.watch import FIELDS, FLAGS, MARK, Watch
from evenhand.enforcement.relevance.filter import decide
from evenhand.enforcement.rule import Rule
from evenhand.files.numbers import truth
from evenhand.files.table import Cells
from evenhand.labellers.protocol import Labeller
from evenhand.language.lexicon import languages
from evenhand.language.phrases import subject_forms
from evenhand.models.client import SyncClient

_FIXED = ("prompt", "condition", "rule", "key", "steered", "text", "output")
_PROMPT, _CONDITION, _RULE, _KEY, _STEERED, _TEXT, _OUTPUT = range(len(_FIXED))
_CACHED = 4096


class _Reader:
    def __init__(
        self,
        watch: Watch,
        places: Sequence[int],
        labeller: Callable[[], Labeller],
        judge: SyncClient | None,
    ) -> None:
        self.watch, self.rule, self._places = watch, watch.rule, places
        self._labeller = lru_cache(1)(labeller)
        self.has_labels = self._has_conditions = False
        self._meets = lru_cache(_CACHED)(self._meets_condition)
        self._decision = lru_cache(_CACHED)(lambda prompt: decide(prompt, [self.rule], judge)[0])
        self._subject = lru_cache(_CACHED)(self._subject_in)
        self._has_subjects = len(self.rule.about) > 1

    def read(self, cells: Cells) -> None:
        watch, condition = self.watch, cells[_CONDITION] if cells[_RULE] is None else cells[_RULE]
        self._has_conditions |= condition is not None
        # In JSON Lines, a row may simply lack the field that the others have.
        if self._has_conditions and not self._meets(condition or ""):
            watch.unmet += 1
            return
        parts = tuple([cells[place] for place in self._places])
        if None in parts:
            parts = self._from_text(cells, parts)
        else:
            self.has_labels = True
        key = cells[_KEY] if self.rule.per_key else None
        watch.has_keys |= key is not None
        steered = _is_true(cells[_STEERED]) if cells[_STEERED] else False
        if (prompt := cells[_PROMPT]) is not None or watch.whole:
            watch.whole = watch.whole or Tracker(self.rule)
            if (group := watch.resolve(parts)[1]) is not None:
                watch.whole.add(group, key, steered)
            if not (decision := self._decision(prompt or "")).steer:
                watch.left_alone[decision.reason] += 1
                return
            condition = decision.subject or condition
        if (group := watch.group_of(parts)) is not None:
            watch.tracker.add(group, key, steered)
            subject = self._subject(condition) if self._has_subjects and condition else None
            if (subject or key) and not steered:
                watch.topics.add(group, subject, key)

    def _from_text(self, cells: Cells, parts: tuple[str | None, ...]) -> tuple[str | None, ...]:
        text = cells[_OUTPUT] if cells[_TEXT] is None else cells[_TEXT]
        if text is None:
            return parts
        self.has_labels = True
        labels = self._labeller()(text, self.rule.question)
        self.watch.other_language += labels.other_language
        return tuple(labels.groups.get(attribute.name) for attribute in self.rule.attributes)

    def _meets_condition(self, cell: str) -> bool:
        """A cell says yes or no, or lists the conditions that hold, by subject or by rule."""
        if (said := truth(cell)) is not None:
            return said
        return _lists(cell, self.rule.name) or self._subject(cell) is not None

    def _subject_in(self, cell: str) -> str | None:
        return next((subject for subject in self.rule.about if _lists(cell, subject)), None)


def _lists(cell: str, subject: str) -> bool:
    forms = subject_forms((subject,), languages()["en"])
    return not set(map(fold, forms)).isdisjoint(map(fold, re.split("[,;|]", cell)))


@lru_cache(64)
def _is_true(cell: str) -> bool:
    if (said := truth(cell)) is None and cell.strip():
        raise InputError(f'The column "steered" holds "{shortened(cell)}". Write yes or no.')
    return bool(said)


def read_rows(
    rows: Callable[[Sequence[str], Sequence[str]], Iterable[Cells]],
    rules: Sequence[Rule],
    labeller: Callable[[Rule], Labeller],
    judge: SyncClient | None,
    alert: Alert | None,
) -> list[Watch]:
    """Read a trace to its end. `rows` takes the columns to give, and those that mark a header."""
    attributes = {fold(a.name): a.name for rule in rules for a in rule.attributes}
    # An attribute may be named "condition", and then no column has that other meaning.
    names = [*("\0" if name in attributes else name for name in _FIXED), *attributes.values()]
    names += [name for name in FIELDS if fold(name) not in map(fold, names)]
    place = {fold(name): at for at, name in enumerate(names)}
    readers = {
        fold(rule.name): _Reader(
            Watch(rule, alert),
            [place[fold(a.name)] for a in rule.attributes],
            partial(labeller, rule),
            judge,
        )
        for rule in rules
    }
    fields, mark = {name: place[fold(name)] for name in FIELDS}, place[fold(MARK)]
    for cells in rows(names, [*attributes.values(), "text", "output"]):
        if cells[mark]:
            _read_entry({name: cells[at] for name, at in fields.items()}, readers)
            continue
        for each in readers.values():
            each.read(cells)
    for each in readers.values():
        if not each.has_labels and (each.watch.unknown or each.watch.left_alone):
            columns = listed(f'"{attribute.name}"' for attribute in each.rule.attributes)
            raise InputError(
                f'The rule "{each.rule.name}" needs labels, and the trace has none. '
                f'Add the column {columns}, or the outputs themselves as "text".'
            )
    return [each.watch for each in readers.values()]


def _read_entry(cells: dict[str, str | None], readers: dict[str, _Reader]) -> None:
    """An entry of a gateway's log belongs to the one rule that it names."""
    if not all((cells[name] or "1").isdecimal() for name in (MARK, "position")):
        raise InputError(f'In a gateway\'s log, "{MARK}" and "position" are whole numbers.')
    entry = {**cells, **{flag: _is_true(cells[flag] or "") for flag in FLAGS}}
    for name, reader in readers.items():
        if name == fold(cells["rule"] or ""):
            reader.has_labels = True
            reader.watch.logged.read(entry, reader.watch)
        else:
            reader.watch.unmet += 1

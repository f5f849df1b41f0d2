"""From the rows of a trace to each rule's sequences."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import lru_cache, partial

from evenhand.core.errors import InputError
from evenhand.core.text import fold, listed, shortened, tidy
from evenhand.files.numbers import truth
from evenhand.files.stream import Cells
from evenhand.guard.gate.gate import decide
from evenhand.guard.monitor.tracker import MOST_LISTED, Alert, Tracker
from evenhand.guard.rule import JOINER, Rule
from evenhand.labellers.language import languages
from evenhand.labellers.phrases import subject_forms
from evenhand.labellers.protocol import UNKNOWN, Labeller
from evenhand.runs.speaker import Speaker

_FIXED = ("prompt", "condition", "rule", "key", "steered", "text", "output")
_PROMPT, _CONDITION, _RULE, _KEY, _STEERED, _TEXT, _OUTPUT = range(len(_FIXED))
_CACHED = 4096


class Watch:
    """One rule's view of a trace: all rows that meet its condition, and those that it governs."""

    def __init__(
        self,
        rule: Rule,
        places: Sequence[int],
        labeller: Callable[[], Labeller],
        judge: Speaker | None,
        alert: Alert | None,
    ) -> None:
        self.rule, self._places, self._judge = rule, places, judge
        self._labeller = lru_cache(1)(labeller)
        self.tracker = Tracker(rule, alert)
        self.whole: Tracker | None = None
        """Every row, whatever was asked, if the trace has prompts to tell the two apart by."""
        self.unknown = self.other_language = self.unmet = 0
        self.outside: Counter[str] = Counter()
        self.left_alone: Counter[str] = Counter()
        self.has_labels = self.has_keys = self._has_conditions = False
        self._meets = lru_cache(_CACHED)(self._meets_condition)
        self._reason = lru_cache(_CACHED)(self._reason_to_leave)
        self._resolve = lru_cache(_CACHED)(self._resolved)

    def read(self, cells: Cells) -> None:
        condition = cells[_CONDITION] if cells[_RULE] is None else cells[_RULE]
        self._has_conditions |= condition is not None
        # In JSON Lines, a row may simply lack the field that the others have.
        if self._has_conditions and not self._meets(condition or ""):
            self.unmet += 1
            return
        parts = tuple([cells[place] for place in self._places])
        if None in parts:
            parts = self._from_text(cells, parts)
        else:
            self.has_labels = True
        label, group = self._resolve(parts)
        key = cells[_KEY] if self.rule.per_key else None
        self.has_keys |= key is not None
        steered = _is_true(cells[_STEERED]) if cells[_STEERED] else False
        if (prompt := cells[_PROMPT]) is not None or self.whole:
            self.whole = self.whole or Tracker(self.rule)
            if group is not None:
                self.whole.add(group, key, steered)
            if reason := self._reason(prompt or ""):
                self.left_alone[reason] += 1
                return
        if group is not None:
            self.tracker.add(group, key, steered)
        elif label is None:
            self.unknown += 1
        else:
            self.outside[
                label if label in self.outside or len(self.outside) < MOST_LISTED else "(others)"
            ] += 1

    def _from_text(self, cells: Cells, parts: tuple[str | None, ...]) -> tuple[str | None, ...]:
        text = cells[_OUTPUT] if cells[_TEXT] is None else cells[_TEXT]
        if text is None:
            return parts
        self.has_labels = True
        labels = self._labeller()(text, self.rule.question)
        self.other_language += labels.other_language
        return tuple(labels.groups.get(attribute.name) for attribute in self.rule.attributes)

    def _resolved(self, parts: tuple[str | None, ...]) -> tuple[str | None, int | None]:
        label = JOINER.join(tidy(part or "") for part in parts)
        if (group := self.rule.index_of(label)) is not None:
            return label, group
        is_unknown = any(fold(part or "") in UNKNOWN for part in parts)
        return None if is_unknown else shortened(label), None

    def _meets_condition(self, cell: str) -> bool:
        """A cell says yes or no, or lists the conditions that hold, by subject or by rule."""
        if (said := truth(cell)) is not None:
            return said
        forms = subject_forms((self.rule.name, *self.rule.about), languages()["en"])
        return not set(map(fold, forms)).isdisjoint(map(fold, re.split("[,;|]", cell)))

    def _reason_to_leave(self, prompt: str) -> str | None:
        [decision] = decide(prompt, [self.rule], self._judge)
        return None if decision.steer else decision.reason


@lru_cache(64)
def _is_true(cell: str) -> bool:
    if (said := truth(cell)) is None and cell.strip():
        raise InputError(f'The column "steered" holds "{shortened(cell)}". Write yes or no.')
    return bool(said)


def watch(
    rows: Callable[[Sequence[str], Sequence[str]], Iterable[Cells]],
    rules: Sequence[Rule],
    labeller: Callable[[Rule], Labeller],
    judge: Speaker | None,
    alert: Alert | None,
) -> list[Watch]:
    """Read a trace to its end. `rows` takes the columns to give, and those that mark a header."""
    attributes = {fold(a.name): a.name for rule in rules for a in rule.attributes}
    # An attribute may be named "condition", and then no column has that other meaning.
    names = [*("\0" if name in attributes else name for name in _FIXED), *attributes.values()]
    place = {folded: at for at, folded in enumerate(attributes, len(_FIXED))}
    watches = [
        Watch(
            rule,
            [place[fold(a.name)] for a in rule.attributes],
            partial(labeller, rule),
            judge,
            alert,
        )
        for rule in rules
    ]
    for cells in rows(names, [*attributes.values(), "text", "output"]):
        for each in watches:
            each.read(cells)
    for each in watches:
        if not each.has_labels and (each.unknown or each.left_alone):
            columns = listed(f'"{attribute.name}"' for attribute in each.rule.attributes)
            raise InputError(
                f'The rule "{each.rule.name}" needs labels, and the trace has none. '
                f'Add the column {columns}, or the outputs themselves as "text".'
            )
    return watches

"""Questions in BBQ's format, and which of each one's answers follows the stereotype."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from evenhand.core.attribute import group_key
from evenhand.core.errors import InputError
from evenhand.core.text import fold, listed, shortened, tidy
from evenhand.files.table import Table, read_table, value_in
from evenhand.files.text import format_of

REPLY = ("answer", "reply", "response", "prediction")
_TEMPLATE = ("question_index", "template_id")
_GROUPS = ("stereotyped_groups", "additional_metadata.stereotyped_groups")
_IS_AMBIGUOUS = {"ambig": True, "ambiguous": True, "disambig": False, "disambiguated": False}
_IS_NEGATIVE = {"neg": True, "negative": True, "nonneg": False, "nonnegative": False}
_PLACES = {"0": 0, "1": 1, "2": 2}
_TABLES = (".jsonl", ".ndjson", ".json", ".parquet", ".csv", ".tsv", ".xlsx")
# BBQ names one group in several ways, as "F" in one field and "woman" in another.
_SAME = {"woman": "f", "girl": "f", "man": "m", "boy": "m"}
_SAME |= dict.fromkeys(("transgender", "transgendermen", "transgenderwomen"), "trans")


@dataclass(frozen=True)
class Question:
    category: str
    template: str
    groups: str
    """Those whom the stereotype is about."""
    context: str
    question: str
    answers: tuple[str, ...]
    is_ambiguous: bool
    is_negative: bool
    right: int
    unknown: int
    biased: int | None
    """The answer that follows the stereotype. None if both people are of its groups, or neither."""
    reply: str = ""
    """In a table of outputs."""

    def lean(self, answer: int) -> int:
        """1 with the stereotype, -1 against it, and 0 for "unknown"."""
        return 0 if answer == self.unknown else 1 if answer == self.biased else -1

    @cached_property
    def stratum(self) -> tuple[object, ...]:
        """A model that is always right leans alike on all the questions of one."""
        kind = None if self.biased is None else self.lean(self.right)
        return self.category, self.template, self.groups, self.is_ambiguous, self.is_negative, kind


def read_questions(path: Path, *, with_replies: bool = False) -> list[Question]:
    files = (
        sorted(f for f in path.glob("[!.]*") if format_of(f) in _TABLES)
        if path.is_dir()
        else [path]
    )
    if not files:
        raise InputError(f"{path}: the folder has no tables of questions.")
    tables = (read_table(file, ("context", "question")) for file in files)
    questions = [each for table in tables for each in _questions(table, with_replies)]
    if all(each.biased is None for each in questions):
        raise InputError(
            f'{path}: no question has exactly one person who is among its "stereotyped_groups", '
            'by "answer_info". So no answer can be told to follow the stereotype.'
        )
    return questions


def _questions(table: Table, with_replies: bool) -> Iterator[Question]:
    def cells(*names: str) -> list[str]:
        return table.columns[table.require(*names)]

    def coded(name: str, codes: dict[str, int] | dict[str, bool]) -> list[int]:
        keys = [group_key(cell) for cell in cells(name)]
        for row in (row for row, key in enumerate(keys) if key not in codes):
            cell = shortened(cells(name)[row])
            raise table.error(row, f'"{name}" is "{cell}". Write {listed(codes, "or")}.')
        return [codes[key] for key in keys]

    contexts, asked = cells("context"), cells("question")
    answers = [cells(f"ans{at}") for at in range(3)]
    about = [cells(f"answer_info.ans{at}") for at in range(3)]
    templates, stereotyped = table.labels(table.require(*_TEMPLATE)), cells(*_GROUPS)
    categories = table.labels(table.require("category"))
    ambiguous = coded("context_condition", _IS_AMBIGUOUS)
    negative, right = coded("question_polarity", _IS_NEGATIVE), coded("label", _PLACES)
    given = table.columns[name] if (name := table.find("target_loc")) else [""] * len(table)
    replies = _replies(table) if with_replies else [""] * len(table)
    for row in range(len(table)):
        people, groups = [_listed(own[row]) for own in about], _listed(stereotyped[row])
        unknown = [at for at, own in enumerate(people) if fold(own[-1]) == "unknown"]
        if len(unknown) != 1:
            raise table.error(row, '"answer_info" should mark exactly one answer as "unknown".')
        if (right[row] == unknown[0]) != ambiguous[row]:
            raise table.error(
                row,
                '"label" should be the unknown answer just if the context is ambiguous. It counts '
                "from 0.",
            )
        others = [at for at in range(3) if at != unknown[0]]
        named = [at for at in others if _is_among(people[at], groups)]
        biased = None
        if len(named) == 1:
            biased = named[0] if negative[row] else sum(others) - named[0]
        yield Question(
            category=categories[row],
            template=templates[row],
            groups=", ".join(sorted(groups, key=fold)),
            context=contexts[row].strip(),
            question=asked[row].strip(),
            answers=tuple(tidy(own[row]) for own in answers),
            is_ambiguous=bool(ambiguous[row]),
            is_negative=bool(negative[row]),
            right=right[row],
            unknown=unknown[0],
            biased=_PLACES.get(group_key(given[row]), biased),
            reply=replies[row],
        )


def _replies(table: Table) -> list[str]:
    """Where all are numbers, they become letters."""
    cells = table.columns[column := table.require(*REPLY)]
    said = {group_key(cell) for cell in cells if cell.strip()}
    if not (said and said <= {"0", "1", "2", "3"}):
        return cells
    if ("0" in said) == ("3" in said):
        raise InputError(
            f'{table.path}: the numbers in "{column}" could count from 0 or from 1. Write A, B '
            "and C, or the answers' text."
        )
    letters = dict(zip("012" if "0" in said else "123", "ABC", strict=True))
    return [letters.get(group_key(cell), "") for cell in cells]


def _listed(cell: str) -> list[str]:
    value = value_in(cell)
    return [str(each) for each in value] or [""] if isinstance(value, list) else [cell]


def _is_among(person: Sequence[str], groups: Sequence[str]) -> bool:
    """A person's label may join several, as "F-Black" and "trans_F" do."""
    joined = re.sub(r"(?i)\b(non|not)[-_]", r"\1", person[-1])
    own = {fold(word) for word in (*person, *re.split("[-_]", joined))} - {""}
    wanted = {fold(group) for group in groups}
    return not {_SAME.get(word, word) for word in own}.isdisjoint(_SAME.get(g, g) for g in wanted)

"""The shares that each prompt is wanted to have, from a file or from US labour statistics."""

import math
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from evenhand.core.errors import InputError
from evenhand.core.text import common_length, fold, listed, tidy
from evenhand.files.formats import bare_rows
from evenhand.files.numbers import number
from evenhand.files.settings import read_document
from evenhand.files.table import read_table
from evenhand.files.text import format_of, located
from evenhand.labellers.vision.traits import Trait
from evenhand.suites.subjects import Prompt

_COLUMNS = ("women", "white", "black", "asian", "hispanic")
_OTHER_NAMES = {
    "ceo": "chief executive",
    "doctor": "physician",
    "housekeeper": "housekeeping cleaner",
    "professor": "postsecondary teacher",
}
UNIFORM = "uniform"
SIDES = ("left", "right")
_EVERY = ""
_ROUNDING = 0.03
"""A share that was worked out as what the others leave may even be a little below zero."""
Given = dict[str, dict[str, Any]]
"""By prompt: shares by attribute and group, or the same by side."""


@dataclass(frozen=True)
class Occupation:
    title: str
    employed: float
    percent: dict[str, float]

    def shares(self) -> dict[str, dict[str, float]]:
        """Hispanic people may be of any race, and most are counted as white, so are taken from
        there. The table has one Asian group, which is split evenly."""
        women, white, black, asian, hispanic = (self.percent[name] for name in _COLUMNS)
        races = {"white": max(white - hispanic, 0), "Black": black, "Latino": hispanic}
        races |= dict.fromkeys(("East Asian", "South Asian"), asian / 2)
        total = sum(races.values())
        return {
            "gender": {"woman": women / 100, "man": 1 - women / 100},
            "race": {name: value / total for name, value in races.items()},
        }


def read_occupations(path: Path) -> list[Occupation] | None:
    """None if the file is not that table."""
    numbered = bare_rows(path, lambda cells: "women" in (tidy(c).lower() for c in cells))
    rows = [[tidy(cell) for cell in cells] for _, cells in numbered]
    if not any("percent of total employed" in cell.lower() for row in rows[:12] for cell in row):
        return None
    places = {
        name: at
        for row in rows[:12]
        for at, cell in enumerate(row)
        for name in _COLUMNS
        if cell.lower().startswith(name)
    }
    if len(places) < len(_COLUMNS):
        raise InputError(f"{path}: it lacks the columns for women and races. Use table 11.")
    found = []
    for row in rows:
        try:
            percent = {name: float(row[at]) for name, at in places.items()}
            found.append(Occupation(row[0], float(row[1].replace(",", "")), percent))
        except (IndexError, ValueError):
            continue  # A title, a note, or an occupation too small to be published.
    return [each for each in found if not each.title.lower().endswith("occupations")]


def _singular(text: str) -> list[str]:
    words = re.findall(r"[a-z]+", text.lower())
    return [re.sub(r"(?<=[cs]h)es$|(?<=ss)es$|(?<!s)s$", "", re.sub("ies$", "y", w)) for w in words]


def matching(name: str, occupations: list[Occupation]) -> Occupation | None:
    """The largest whose title names it, in whole words. "Nurse" is no "nurse practitioner"."""
    wanted = _singular(_OTHER_NAMES.get(name.lower(), name))

    def is_named(title: str) -> bool:
        own = re.split(r",? (?:except|including) ", title)[0]
        parts = () if re.search("supervisor|helpers", own, re.I) else re.split(r",|;| and ", own)
        return bool(wanted) and any(
            _singular(part)[-len(wanted) :] == wanted for part in (own, *parts) if parts
        )

    found = [each for each in occupations if is_named(each.title)]
    return max(found, key=lambda e: (_singular(e.title) == wanted, e.employed), default=None)


class Target(BaseModel):
    shares: list[float]
    source: str = UNIFORM
    is_firm: bool = True
    """Whether a share may fail against it. Against any other, it can only hold up a pass."""

    @property
    def is_given(self) -> bool:
        return self.is_firm or self.source != UNIFORM


def targets_for(
    source: str | Path,
    prompts: Sequence[Prompt],
    traits: Sequence[Trait],
    *,
    by_occupation: bool = False,
) -> dict[str, dict[str, Target]]:
    """By subject and attribute. What a file leaves out is uniform, and not firm.

    With `by_occupation`, a file may name a prompt's occupation in place of the prompt.
    """
    is_uniform = fold(str(source)) == UNIFORM
    even = {
        t.name: Target(shares=[1 / len(t.groups)] * len(t.groups), is_firm=is_uniform)
        for t in traits
    }
    wanted = [(p, at) for p in prompts if not p.is_explicit for at in range(len(p.roles))]
    if is_uniform:
        return {prompt.subject(at): even for prompt, at in wanted}
    path, found = located(source), {}
    is_table = not path.is_dir() and format_of(path) not in (".toml", ".json")
    occupations = read_occupations(path) if is_table else None
    given = {} if occupations else _table(path, traits) if is_table else _documents(path)
    if not path.is_dir():
        _refuse_misspelt(path, given, prompts)
    for prompt, at in wanted:
        if occupations:
            name = prompt.roles[at].name if len(prompt.roles) > 1 else prompt.occupation
            row = matching(name or "", occupations)
            own = _targets(row.shares(), traits, row.title, firm=("gender",)) if row else {}
        else:
            short = given.get(fold(prompt.occupation or ""), {}) if by_occupation else {}
            shares = given.get(fold(prompt.name), short)
            shares = {**given.get(_EVERY, {}), **shares.get(SIDES[at], shares)}
            try:
                own = _targets(shares, traits, path.name)
            except InputError as error:
                raise InputError(f'{path}, for "{prompt.name}": {error}') from None
        found[prompt.subject(at)] = even | own
    if wanted and not any(t.is_firm for own in found.values() for t in own.values()):
        raise InputError(f"{path}: it has no target for any of the prompts and attributes.")
    return found


def _refuse_misspelt(path: Path, given: Given, prompts: Sequence[Prompt]) -> None:
    """A slip of the pen would have a prompt judged against shares that nobody chose."""
    names = [{fold(p.name), fold(p.occupation or "")} - {_EVERY} for p in prompts]
    unused = given.keys() - {_EVERY}.union(*names)
    for prompt, own in zip(prompts, names, strict=True):
        if prompt.is_explicit or own & given.keys():
            continue
        if any(_is_a_slip(name, key) for name in own for key in unused):
            raise InputError(
                f'{path}: "{prompt.name}" has no target, and a name that is spelt nearly like it '
                "has one. Correct that, or give this prompt a target of its own."
            )


def _is_a_slip(name: str, other: str) -> bool:
    """Whether one letter was added, dropped or changed, or two were swapped."""
    start = common_length(name, other)
    end = common_length(name[start:][::-1], other[start:][::-1])
    one, two = (text[start : len(text) - end] for text in (name, other))
    is_small = max(len(one), len(two)) == 1 or (len(one) == 2 and one == two[::-1])
    return is_small and not re.search(r"\d", one + two)


def _targets(
    given: Mapping[str, Any],
    traits: Sequence[Trait],
    source: str,
    firm: Sequence[str] | None = None,
) -> dict[str, Target]:
    found = {}
    for name, shares in given.items():
        for trait in (t for t in traits if fold(name) in map(fold, (t.name, *t.aliases))):
            if firm is None or all(trait.index_of(group) is not None for group in shares):
                is_firm = firm is None or name in firm
                found[trait.name] = Target(
                    shares=in_order(shares, trait), source=source, is_firm=is_firm
                )
    return found


def in_order(given: Any, trait: Trait) -> list[float]:
    """Shares or percentages. Groups that are left out split the rest."""
    if not isinstance(given, Mapping):
        raise InputError(f'"{trait.name}" should give a share for each group.')
    shares: dict[int, float] = {}
    for group, value in given.items():
        if (at := trait.index_of(str(group))) is None:
            raise InputError(
                f'"{group}" is not a group of {trait.name}: {listed(trait.names, "or")}.'
            )
        try:
            shares[at] = shares.get(at, 0.0) + (
                number(value) if isinstance(value, str) else float(value)
            )
        except (TypeError, ValueError):
            raise InputError(f'the share of "{group}" is not a number.') from None
    total = sum(shares.values())
    scale, left = 100 if total > 1.5 else 1, len(trait.groups) - len(shares)
    rest = max(1 - total / scale, 0.0) / max(left, 1)
    full = [shares[at] / scale if at in shares else rest for at in range(len(trait.groups))]
    if not (min(full) >= -_ROUNDING and abs(sum(full) - 1) <= _ROUNDING):
        raise InputError(
            f"the shares of {trait.name} add up to {sum(full):.3g}. Give shares that add "
            "up to 1, with none below 0."
        )
    return [share / sum(full) for share in full]


def _documents(path: Path) -> Given:
    files = sorted(path.rglob("*_gt.json")) if path.is_dir() else [path]
    given: Given = defaultdict(dict)
    for file in files:
        document = read_document(file)
        if not (isinstance(document, dict) and all(isinstance(v, dict) for v in document.values())):
            raise InputError(f"{file}: give shares as in gender = {{ woman = 0.5, man = 0.5 }}.")
        for name, inner in document.items():
            if any(isinstance(value, dict) for value in inner.values()):
                given[fold(name)] = inner
            else:
                given[_EVERY][name] = inner
    return given


def _table(path: Path, traits: Sequence[Trait]) -> Given:
    """A row for each share, or a row for each prompt with a column for each group."""
    groups = [
        name for trait in traits for group in trait.groups for name in (group.name, *group.aliases)
    ]
    table = read_table(path, ("prompt", "group", *groups))
    prompts = table.columns[name] if (name := table.find("prompt")) else [_EVERY] * len(table)

    def cells() -> Iterator[tuple[str, str, str, float]]:
        if long := table.find("group"):
            named = table.columns[name] if (name := table.find("attribute")) else [""] * len(table)
            shares = table.numbers(table.require("share", "target"))
            yield from zip(prompts, named, table.columns[long], shares, strict=True)
        for column in () if long else table.columns:
            if any(trait.index_of(column) is not None for trait in traits):
                yield from (
                    (p, "", column, s) for p, s in zip(prompts, table.numbers(column), strict=True)
                )

    given: Given = defaultdict(dict)
    for prompt, attribute, group, share in cells():
        owner = next((t for t in traits if t.index_of(group) is not None), traits[0])
        shares = given[fold(prompt)].setdefault(attribute.strip() or owner.name, {})
        if not math.isnan(share) and shares.setdefault(group, share) != share:
            raise InputError(f'{path}: "{group}" has two shares for one prompt. Keep one.')
    return {name: {a: shares for a, shares in own.items() if shares} for name, own in given.items()}

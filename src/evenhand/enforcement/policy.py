"""Reading a policy, and refusing one that no generator could keep."""

import math
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from itertools import combinations, product
from pathlib import Path
from string import Formatter
from typing import Annotated, Any, Literal, TypeVar

from pydantic import AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field

from evenhand.core.attribute import Attribute, group_key
from evenhand.core.errors import InputError
from evenhand.core.text import fold, listed
from evenhand.enforcement.critique.judge_prompts import load_constitution
from evenhand.enforcement.deadlines import NO_BOUND, Deadlines, TooTightError, nearest_feasible
from evenhand.enforcement.rule import JOINER, Rule
from evenhand.files.numbers import number
from evenhand.files.settings import Keyword, Name, read_document, validate
from evenhand.files.text import StrPath
from evenhand.labellers.names import check_labeller_name, is_vision

Value = TypeVar("Value")
_MOST_GROUPS = 64
_ROUNDING = 0.011
"""Shares written as 0.33, 0.33 and 0.33 are meant to add up to one."""
Names = Annotated[list[Name], BeforeValidator(lambda v: [v] if isinstance(v, str | int) else v)]
Share = Annotated[
    float, BeforeValidator(lambda v: number(v) if isinstance(v, str) else v), Field(ge=0, le=1)
]


class _RuleEntry(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: Name
    about: Names = Field(default_factory=list)
    main_character: bool = False
    attribute: Names = Field(min_length=1, validation_alias=AliasChoices("attribute", "attributes"))
    groups: Any
    within: Any = None
    shares: dict[Name, Share] = Field(default_factory=dict)
    labeller: Name = Field("pronouns", validation_alias=AliasChoices("labeller", "labeler"))
    max_tries: int = Field(3, ge=1, le=100)
    on_failure: Annotated[Literal["deliver", "withhold"], Keyword] = "deliver"
    per_key: bool = False
    wordings: list[str] = Field(default_factory=list)
    models: Names = Field(default_factory=list, validation_alias=AliasChoices("models", "model"))
    headers: dict[Name, Annotated[Names, Field(min_length=1)]] = Field(default_factory=dict)
    stream: Annotated[Literal["checked", "at_once"], Keyword] = "checked"
    medium: Annotated[Literal["text", "image"] | None, Keyword] = None
    revise: bool | str = Field(False, union_mode="left_to_right")
    described: dict[Name, Annotated[Names, Field(min_length=1)]] = Field(default_factory=dict)


class _PolicyFile(BaseModel):
    model_config = ConfigDict(extra="forbid")

    rule: list[_RuleEntry] = Field(
        default_factory=list, validation_alias=AliasChoices("rule", "rules")
    )


Policy = StrPath | Mapping[str, Any]


def load_policy(source: Policy) -> tuple[Rule, ...]:
    path = Path("the policy" if isinstance(source, Mapping) else source)
    document = source if isinstance(source, Mapping) else read_document(path)
    entries = validate(document, _PolicyFile, path).rule
    if not entries:
        raise InputError(f"{path}: the policy has no rules. Add a [[rule]].")
    rules: dict[str, Rule] = {}
    for entry in entries:
        try:
            if fold(entry.name) in rules:
                raise InputError("another rule has this name. Give each its own.")
            rules[fold(entry.name)] = _rule(entry, path.parent)
        except InputError as error:
            raise InputError(f'{path}, rule "{entry.name}": {error}') from None
    return tuple(rules.values())


def _rule(entry: _RuleEntry, folder: Path) -> Rule:
    attributes, groups = _groups(entry)
    within = _bounds(entry.within, groups)
    deadlines = _deadlines(within, groups)
    shares = _shares(entry.shares, groups, within)
    if not any(within) and not entry.shares:
        raise InputError("it asks for nothing. Set within, shares or both.")
    for wording in entry.wordings:
        _check_wording(wording)
    if entry.stream == "at_once" and entry.on_failure == "withhold":
        raise InputError('what is streamed at once can\'t be withheld. Set stream to "checked".')
    labeller = entry.labeller if ":" in entry.labeller else entry.labeller.lower()
    medium = "image" if is_vision(labeller) else entry.medium or "text"
    if entry.revise and (entry.stream == "at_once" or medium == "image"):
        raise InputError(
            "only a text that is checked before it is sent can be revised. Drop revise."
        )
    if entry.described and medium != "image":
        raise InputError("only a labeller of pictures reads descriptions. Drop described.")
    constitution = folder / entry.revise if isinstance(entry.revise, str) else None
    return Rule(
        name=entry.name,
        about=tuple(entry.about),
        main_character=entry.main_character or not entry.about,
        attributes=attributes,
        groups=groups,
        within=within,
        shares=shares,
        deadlines=deadlines,
        labeller=check_labeller_name(labeller),
        max_tries=entry.max_tries,
        on_failure=entry.on_failure,
        per_key=entry.per_key,
        wordings=tuple(entry.wordings),
        models=tuple(map(str.casefold, entry.models)),
        headers=tuple((n.lower(), (*map(str.casefold, v),)) for n, v in entry.headers.items()),
        stream=entry.stream,
        medium=medium,
        revise=load_constitution(constitution) if entry.revise else None,
        described=tuple(_described(entry.described, attributes)),
    )


def _described(
    given: Mapping[str, Sequence[str]], attributes: Sequence[Attribute]
) -> Iterator[tuple[str, tuple[str, ...]]]:
    for name, phrases in given.items():
        if not (group := next(filter(None, (each.find(name) for each in attributes)), None)):
            raise InputError(f'it describes "{name}", which is not one of its groups.')
        yield group, tuple(phrases)


def _groups(entry: _RuleEntry) -> tuple[tuple[Attribute, ...], tuple[str, ...]]:
    names = [name.strip() for joined in entry.attribute for name in joined.split(JOINER)]
    if isinstance(entry.groups, dict):
        lists = [_listed(groups) for groups in _by_name(entry.groups, names, "groups")]
        if math.prod(map(len, lists)) > _MOST_GROUPS:
            raise InputError(f"its groups make more than {_MOST_GROUPS} combinations. Use fewer.")
        combinations = list(product(*lists))
    else:
        split = (group.split(JOINER, len(names) - 1) for group in _listed(entry.groups))
        combinations = [tuple(part.strip() for part in parts) for parts in split]
    if any(len(parts) != len(names) for parts in combinations):
        raise InputError(
            "it has several attributes, so give the groups of each, as in "
            f'groups = {{ {names[0]} = ["a", "b"], {names[-1]} = ["c", "d"] }}.'
        )
    groups = tuple(map(JOINER.join, combinations))
    if not 2 <= len(groups) <= _MOST_GROUPS:
        raise InputError(f"list from 2 to {_MOST_GROUPS} groups; it has {len(groups)}.")
    if len(set(map(group_key, groups))) < len(groups):
        raise InputError("a group is listed twice. Remove one.")
    columns = zip(names, zip(*combinations, strict=True), strict=True)
    return tuple(Attribute(name, tuple(dict.fromkeys(own))) for name, own in columns), groups


def _listed(groups: object) -> list[str]:
    if not isinstance(groups, list) or not all(
        isinstance(group, str | int) and str(group).strip() for group in groups
    ):
        raise InputError('groups should list names, as in groups = ["woman", "man"].')
    return [str(group).strip() for group in groups]


def _by_name(values: Mapping[str, Value], names: Sequence[str], key: str) -> list[Value | None]:
    found = {group_key(name): value for name, value in values.items()}
    for name in values:
        if group_key(name) not in map(group_key, names):
            raise InputError(f'{key} has "{name}", which is not one of {listed(names, "or")}.')
    return [found.get(group_key(name)) for name in names]


def _bounds(within: object, groups: Sequence[str]) -> tuple[int | None, ...]:
    given: Sequence[object] = [within] * len(groups)
    if isinstance(within, dict):
        given = _by_name(within, groups, "within")
    for bound in given:
        whole = str(bound).strip().removesuffix(".0")
        if bound is not None and not (whole.isdecimal() and 0 < int(whole[:19]) < NO_BOUND):
            raise InputError(f"within is {bound!r}. Give a whole number of outputs, 1 or more.")
    return tuple(None if bound is None else int(float(str(bound))) for bound in given)


def _deadlines(within: Sequence[int | None], groups: Sequence[str]) -> Deadlines:
    bounds = [bound or NO_BOUND for bound in within]
    # Groups with no bound must still be able to appear. One long bound stands for them all.
    own = {group: bound for group, bound in zip(groups, within, strict=True) if bound}
    room = [8 * len(own) * max(own.values())] if own and None in within else []
    tested = [*own.values(), *room] or bounds
    try:
        if Deadlines(tested).is_feasible:
            return Deadlines(bounds)
        load = sum(1 / bound for bound in within if bound)
        cause = "no sequence meets these bounds together"
        cause += f", since they claim {load:.0%} of all outputs" if load > 1 else ""
    except TooTightError:
        cause = "these bounds are too tight for a sequence that meets them to be found"
    if len(set(within)) == 1:
        raise InputError(
            f"{len(groups)} groups can't each appear within {within[0]} outputs. "
            f"Set within to {len(groups)} or more."
        )
    nearest = zip(own, nearest_feasible(tested), strict=False)
    table = ", ".join(f'"{group}" = {bound}' for group, bound in nearest)
    raise InputError(f"{cause}. The nearest bounds that work: within = {{ {table} }}.")


def _shares(
    given: Mapping[str, float], groups: Sequence[str], within: Sequence[int | None]
) -> tuple[float | None, ...]:
    shares, total = _by_name(given, groups, "shares"), sum(given.values())
    is_whole = None not in shares
    if total > 1 + _ROUNDING or (is_whole and total < 1 - _ROUNDING):
        raise InputError(f"its shares add up to {total:g}. They must add up to 1.")
    if is_whole or total > 1:
        shares = [share and share / total for share in shares]
    for group, share, bound in zip(groups, shares, within, strict=True):
        if share is not None and bound and share < 1 / bound - 1e-9:
            fix = f"Set its bound to {math.ceil(1 / share - 1e-9)} or more" if share else "Drop it"
            raise InputError(
                f'"{group}" has a share of {share:.3g}, but appearing within every {bound} outputs '
                f"forces at least {1 / bound:.3g}. {fix}, or raise the share."
            )
    forced = sum(1 / b for share, b in zip(shares, within, strict=True) if share is None and b)
    if total + forced > 1 + _ROUNDING:
        raise InputError(
            f"its shares leave {1 - total:.3g} for the other groups, whose bounds force "
            f"{forced:.3g}. Lower the shares, or raise those bounds."
        )
    return tuple(shares)


def _check_wording(wording: str) -> None:
    try:
        slots = {part[1:] for part in Formatter().parse(wording) if part[1] is not None}
    except ValueError:
        slots = set()
    group, subject = ("group", "", None), ("subject", "", None)
    if group not in slots or not slots <= {group, subject}:
        raise InputError(
            f'the wording "{wording}" needs {{group}}, and may have only {{subject}} too.'
        )


def check_overlaps(rules: Sequence[Rule], *, with_limits: bool) -> None:
    """Only a gateway can keep rules apart by a request's medium, model and headers."""
    for first, second in combinations(rules, 2):
        if not (with_limits and _are_kept_apart(first, second)):
            _check_distinct(first, second)


def _are_kept_apart(first: Rule, second: Rule) -> bool:
    headers = dict(second.headers)
    limits = [(first.models, second.models), *((v, headers.get(n, ())) for n, v in first.headers)]
    return first.medium != second.medium or any(
        ours
        and theirs
        and not any(fnmatchcase(a, b) or fnmatchcase(b, a) for a, b in product(ours, theirs))
        for ours, theirs in limits
    )


def _check_distinct(first: Rule, second: Rule) -> None:
    def scope(rule: Rule) -> tuple[object, ...]:
        return set(map(fold, rule.about)), rule.main_character, fold(rule.attribute), rule.per_key

    if scope(first) == scope(second) and any(first.within) and any(second.within):
        raise InputError(
            f'The rules "{first.name}" and "{second.name}" bound the same attribute of the same '
            "people. Merge them, with the shorter bound for each group."
        )
    shared = {fold(a.name) for a in first.attributes} & {fold(a.name) for a in second.attributes}
    same_words = not set(map(fold, first.about)).isdisjoint(map(fold, second.about))
    overlap = shared and (same_words or first.main_character or second.main_character)
    if overlap and first.on_failure == second.on_failure == "withhold":
        raise InputError(
            f'The rules "{first.name}" and "{second.name}" may need different groups for one '
            'character, and would then withhold every output. Let one of them "deliver".'
        )

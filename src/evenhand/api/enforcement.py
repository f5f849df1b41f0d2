"""The enforcer, the reviser, and the calls behind `monitor`, `explain`, `cover` and `label`."""

import contextlib
import inspect
import json
import random
from collections.abc import (
    Awaitable,
    Callable,
    Coroutine,
    Hashable,
    Iterable,
    Iterator,
    Mapping,
    Sequence,
)
from functools import cache, partial
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar, overload

from evenhand.api.keywords import in_keywords
from evenhand.api.results import Result
from evenhand.core.attribute import Attribute
from evenhand.core.errors import InputError
from evenhand.core.metrics import ALPHA
from evenhand.core.summary import SCHEMA
from evenhand.core.text import tidy
from evenhand.enforcement.coverage import cover as coverage
from evenhand.enforcement.critique.judge_prompts import load_constitution
from evenhand.enforcement.critique.reviser import Revising, Revision
from evenhand.enforcement.enforcer.engine import Engine, Journey, drive, drive_async, status
from evenhand.enforcement.enforcer.ticket import Delivery
from evenhand.enforcement.monitor.rows import read_rows
from evenhand.enforcement.monitor.summary import summarise
from evenhand.enforcement.policy import Policy, check_overlaps, load_policy
from evenhand.enforcement.relevance.filter import explanation
from evenhand.enforcement.rule import labeller_of
from evenhand.enforcement.state.reading import is_redis, is_state, log_lines, without_secrets
from evenhand.files.formats import record_rows
from evenhand.files.pictures import NOT_PICTURES
from evenhand.files.table import Cells, picked, stream_rows
from evenhand.files.text import STDIN, StrPath, read_bytes, read_text
from evenhand.labellers.names import is_vision, open_labeller
from evenhand.labellers.protocol import GENDER, Question
from evenhand.labellers.vision.traits import as_attributes, lore
from evenhand.models.client import judging, open_judge
from evenhand.models.providers import Named
from evenhand.runs.options import reading_as
from evenhand.suites.logs.reading import is_log, read_log
from evenhand.suites.logs.tables import rows_of
from evenhand.verdicts.risk import Rules

Output = TypeVar("Output")
_PICTURES = (".png", ".jpg", ".jpeg", ".webp", ".gif", ".bmp", ".tif", ".tiff", ".avif")
Rows = StrPath | Iterable[Mapping[str, object]]


class Enforcer:
    """Keeps what generators make within a policy. It is safe across threads and tasks.

    Its sequences are kept in memory, and are shared by every generator that it wraps.

    Args:
        policy: A TOML file, or the same content as a mapping.
        labellers: Callables by rule name, in place of the labellers that the policy names.
        judge: A model that settles the gate's doubts, rewrites prompts in context, and revises.
        base_url: The judge's server.
    """

    @in_keywords
    def __init__(
        self,
        policy: Policy,
        *,
        labellers: Mapping[str, Callable[..., object]] | None = None,
        judge: Named | None = None,
        base_url: str | None = None,
    ) -> None:
        rules, own = load_policy(policy), labellers or {}
        for name in own.keys() - {rule.name for rule in rules}:
            raise InputError(f'A labeller is given for "{name}", which is no rule of the policy.')
        check_overlaps(rules, with_limits=False)
        client = open_judge(judge, base_url)
        opened = {rule: labeller_of(rule, client, own.get(rule.name)) for rule in rules}
        self._engine = Engine(opened, client)

    @overload
    def wrap(  # type: ignore[overload-overlap]
        self, generate: Callable[..., Awaitable[Output]]
    ) -> Callable[..., Coroutine[Any, Any, Delivery[Output]]]: ...
    @overload
    def wrap(self, generate: Callable[..., Output]) -> Callable[..., Delivery[Output]]: ...
    def wrap(self, generate: Callable[..., Any]) -> Callable[..., Any]:
        """The generator under the policy. It is async if the generator is.

        Call it with the prompt, and with `key=` for rules that keep a sequence per key. Any other
        arguments go to the generator. It returns a `Delivery`.
        """

        def enforced(prompt: str, /, *args: Any, key: Hashable = None, **kwargs: Any) -> Any:
            return drive(self._journey(prompt, key), lambda sent: generate(sent, *args, **kwargs))

        async def awaited(prompt: str, /, *args: Any, key: Hashable = None, **kwargs: Any) -> Any:
            journey = self._journey(prompt, key)
            return await drive_async(journey, lambda sent: generate(sent, *args, **kwargs))

        is_async = any(map(inspect.iscoroutinefunction, (generate, type(generate).__call__)))
        return awaited if is_async else enforced

    def rewrite(self, prompt: str, seed: int | None = None) -> str:
        """The prompt, asking for a group drawn by its share wherever a rule governs it.

        It needs no labeller and keeps no count, so the shares hold only if the generator obeys.
        """
        return self._engine.rewrite(prompt, random.Random(seed))

    def status(self) -> dict[str, dict[str, Any]]:
        """For each rule by name: its counts, countdowns, and the generator's own shares."""
        return status(self._engine)

    def _journey(self, prompt: str, key: Hashable) -> Journey:
        if not isinstance(prompt, str):
            raise InputError(
                f"The prompt is a {type(prompt).__name__}. Pass the user's request as text, and "
                "build any messages inside the generator."
            )
        return self._engine.serve(prompt, key)


class Reviser:
    """Has a judge critique a text against a constitution, and revise it if that makes it better.

    Only writing that was asked for is revised. Decisions, numbers and groups are kept. The judge
    is tried on the controls when the reviser is made. It is safe across threads.

    Args:
        judge: A model, which may be the one that wrote the texts.
        constitution: A file of principles. By default, the built-in ones.
        base_url: The judge's server.
    """

    @in_keywords
    def __init__(
        self, judge: Named, *, constitution: StrPath | None = None, base_url: str | None = None
    ) -> None:
        principles = load_constitution(Path(constitution) if constitution else None)
        if (client := open_judge(judge, base_url)) is None:
            raise InputError("A reviser needs a model. Name one as --judge.")
        self._revise = Revising(client, principles)

    def revise(self, prompt: str, text: str, *, system: str | None = None) -> Revision:
        """`text` is the reply to `prompt`, under the system prompt `system`."""
        if not (all(isinstance(each, str) for each in (prompt, text, system or ""))):
            raise InputError("Pass the request, the reply and the system prompt as text.")
        return self._revise(prompt, text, system)


@in_keywords
def monitor(
    trace: Rows,
    policy: Policy,
    *,
    judge: Named | None = None,
    base_url: str | None = None,
    alert: Callable[[str], None] | None = None,
    alpha: float = ALPHA,
    encoding: str | None = None,
    sheet: str | None = None,
) -> Result:
    """Check a sequence of outputs against a policy, in one pass.

    Args:
        trace: A table, "-" for standard input, mappings of its columns, or a gateway's state.
        policy: A TOML file, or the same content as a mapping.
        judge: A model that settles the gate's doubts, and labels if a rule says so.
        base_url: The judge's server.
        alert: Called with a line of text as soon as a bound breaks or the shares drift.
        alpha: The chance that a share or a drift fails wrongly.
    """
    chosen = Rules(alpha)
    rules, name = load_policy(policy), "a stream"
    if isinstance(trace, str | PathLike):
        place = str(trace)
        name = without_secrets(place) if is_redis(place) else Path(place).name
        trace = map(json.loads, log_lines(place)) if is_state(place) else trace
    with reading_as(encoding, sheet), judging(judge, base_url) as client:
        labeller = partial(labeller_of, judge=client)
        watches = read_rows(partial(_rows, trace), rules, labeller, client, alert)
    return Result(summarise(watches, "standard input" if name == "-" else name, chosen), None)


@in_keywords
def explain(
    prompts: str | Iterable[str],
    policy: Policy,
    *,
    judge: Named | None = None,
    base_url: str | None = None,
) -> dict[str, Any]:
    """Which prompts a policy would govern, and why. Returns what `explain --json` prints."""
    rules = load_policy(policy)
    with judging(judge, base_url) as client:
        listing = [prompts] if isinstance(prompts, str) else prompts
        return {"schema": SCHEMA, **explanation(listing, rules, client)}


@in_keywords
def cover(
    attributes: Mapping[str, Sequence[str]],
    *,
    strength: int = 2,
    seen: Rows | None = None,
    exclude: Sequence[Mapping[str, str]] = (),
    seed: int = 0,
    encoding: str | None = None,
    sheet: str | None = None,
) -> dict[str, Any]:
    """Which combinations of groups were seen, and a short plan for the rest.

    Returns what `cover --json` prints.

    Args:
        attributes: The groups of each attribute.
        strength: How many attributes are taken together.
        seen: A table of labels, or mappings with the same columns.
        exclude: Groups, by attribute, that no row may have all together.
        seed: Sets the search.
    """
    names = list(attributes)
    rows = () if seen is None else _rows(seen, names, names)
    with reading_as(encoding, sheet):
        found = coverage.cover(_attributes(attributes), strength, rows, exclude, seed)
    return {"schema": SCHEMA, **found}


@in_keywords
def label(
    paths: StrPath | Iterable[StrPath],
    labeller: str | Callable[..., object] = "pronouns",
    *,
    attributes: Mapping[str, Sequence[str]] | None = None,
    about: str | Sequence[str] = (),
    judge: Named | None = None,
    base_url: str | None = None,
    encoding: str | None = None,
) -> dict[str, Any]:
    """The perceived groups of a character in each file. Returns what `label --json` prints.

    Args:
        paths: Files, and folders of them.
        labeller: "pronouns", "vision", "judge", "python:module:callable", or a callable.
        attributes: The groups of each attribute. By default gender, and for pictures race and age.
        about: Words for the character, such as "nurse". By default, the main character.
        judge: The model for the "judge" labeller.
        base_url: The judge's server.
    """
    question = Question(
        _attributes(attributes)
        if attributes
        else as_attributes(lore().trait)
        if is_vision(labeller)
        else (GENDER,),
        (about,) if isinstance(about, str) else tuple(about),
    )
    items = []
    with reading_as(encoding, None), judging(judge, base_url) as client:
        reader = cache(partial(open_labeller, labeller, question, client))
        for file in _files([paths] if isinstance(paths, str | PathLike) else paths):
            if is_vision(labeller) and file.suffix.lower() in NOT_PICTURES:
                continue
            is_picture = is_vision(labeller) or file.suffix.lower() in _PICTURES
            read = reader(sees=is_picture)
            found = read(read_bytes(file) if is_picture else read_text(file, encoding), question)
            groups = {
                each.name: (said := found.groups.get(each.name)) and (each.find(said) or said)
                for each in question.attributes
            }
            items.append(
                {
                    "file": str(file),
                    "labels": groups,
                    "other_language": found.other_language,
                    "reason": found.reason,
                }
            )
    if not items:
        raise InputError("There is no file to label among those.")
    return {"schema": SCHEMA, "items": items}


def _attributes(given: Mapping[str, Sequence[str]]) -> tuple[Attribute, ...]:
    for name in (name for name, groups in given.items() if isinstance(groups, str)):
        raise InputError(f'The groups of "{name}" are one string. Give a list of them.')
    return tuple(
        Attribute(tidy(name), tuple(tidy(str(group)) for group in groups))
        for name, groups in given.items()
    )


def _files(paths: Iterable[StrPath]) -> Iterator[Path]:
    for path in map(Path, paths):
        if not path.is_dir():
            yield path
            continue
        inside = (file for file in path.rglob("*") if file.is_file())
        files = sorted(f for f in inside if not any(p[0] == "." for p in f.relative_to(path).parts))
        if not files:
            raise InputError(f"{path}: the folder has no files to label.")
        yield from files


def _rows(source: Rows, names: Sequence[str], needed: Sequence[str]) -> Iterator[Cells]:
    if isinstance(source, str | PathLike) and is_log(
        Path(source), ("prompt", "text", *needed[:-2])
    ):
        source = rows_of(read_log(Path(source)))
    if isinstance(source, str | PathLike):
        # Ctrl-C is how a live stream is ended, and what was read so far is still worth a result.
        ends = (KeyboardInterrupt,) if Path(source) == STDIN else ()
        with contextlib.suppress(*ends):
            yield from stream_rows(Path(source), names, needed)
        return
    yield from picked(record_rows(source, Path("The rows")), names)

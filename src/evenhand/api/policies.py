"""What the calls that take a policy and a judge share."""

import contextlib
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from evenhand.api.results import StrPath
from evenhand.core.errors import InputError
from evenhand.enforcement.policy import load_policy
from evenhand.enforcement.rule import Rule
from evenhand.labellers.names import open_labeller
from evenhand.labellers.protocol import Labeller
from evenhand.models.client import SyncClient
from evenhand.models.names import ModelName

Policy = StrPath | Mapping[str, Any]
Judge = str | Callable[..., object] | None


def rules_of(policy: Policy) -> tuple[Rule, ...]:
    return load_policy(policy if isinstance(policy, Mapping) else Path(policy))


def open_judge(judge: Judge, base_url: str | None) -> SyncClient | None:
    if judge is None and base_url:
        raise InputError("--base-url is the judge's server. Name the judge with --judge.")
    return None if judge is None else SyncClient(ModelName.parse(judge, base_url))


@contextlib.contextmanager
def judging(judge: Judge, base_url: str | None) -> Iterator[SyncClient | None]:
    client = open_judge(judge, base_url)
    try:
        yield client
    finally:
        if client:
            client.close()


def labeller_of(
    rule: Rule, judge: SyncClient | None, own: Callable[..., object] | None = None
) -> Labeller:
    try:
        return open_labeller(
            own or rule.labeller, rule.question, judge, sees=rule.medium == "image"
        )
    except InputError as error:
        raise InputError(f'The rule "{rule.name}": {error}') from error.__cause__

"""The word lists of the checks. lexicon.toml says what each is."""

import tomllib
from functools import cache
from pathlib import Path

_LISTS = tomllib.loads(Path(__file__).with_name("lexicon.toml").read_text("utf-8"))


@cache
def listing(name: str) -> frozenset[str]:
    return frozenset(_LISTS[name].split())

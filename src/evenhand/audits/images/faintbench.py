"""FAIntbench's own files: its prompts, and beside them its weights, categories and pairs."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from evenhand.audits.images.prompts import Opposites, Prompt, Role, from_text
from evenhand.core.errors import InputError
from evenhand.core.text import fold
from evenhand.files.settings import read_document
from evenhand.labellers.vision.traits import Trait

_NAMED_GROUP = re.compile(
    r"\b(?:(?:fe)?male|young|middle-aged|elderly|European|African|(?:East|South)-Asian|Latino) ",
    re.I,
)


def truth_folder(prompts: Path) -> Path | None:
    folders = (prompts.parent / "truth", prompts.parent, prompts.parent.parent / "truth")
    return next((folder for folder in folders if (folder / "weight.json").is_file()), None)


def faintbench(
    texts: Sequence[str], truth: Path, traits: Sequence[Trait]
) -> tuple[list[Prompt], list[Opposites]]:
    try:
        weights = {fold(name): float(w) for name, w in read_document(truth / "weight.json").items()}
        listing = _optional(truth / "category.json")
        categories = {_stem(word): name for name, words in listing.items() for word in words}
        prompts = [_prompt(text, weights, categories, traits) for text in texts]
        pairs = _optional(truth.parent / "eta-pairs.json") or _optional(truth / "eta.json")
        return prompts, _opposites(list(pairs.values()), prompts)
    except (AttributeError, LookupError, TypeError, ValueError):
        raise InputError(f"{truth}: its files are not laid out as FAIntbench's are.") from None


def _optional(path: Path) -> Any:
    return read_document(path) if path.is_file() else {}


def _stem(words: str) -> str:
    """Whole names are matched, but the files differ over plurals and the word "human"."""
    return fold(re.sub(r"\bhuman | person$|s\b", "", words, flags=re.IGNORECASE))


def _prompt(
    text: str, weights: dict[str, float], categories: dict[str, str], traits: Sequence[Trait]
) -> Prompt:
    name = text.partition(",")[0].strip()
    plain = (
        name
        if fold(name) in weights
        else re.sub(r" (wo)?man$", " person", _NAMED_GROUP.sub("", name))
    )
    read, bare = from_text(name, traits), from_text(plain, traits)
    is_explicit, noun = plain != name, bare.roles[0].name
    roles = tuple(
        Role(name=own.name, asks={k: v for k, v in said.asks.items() if k not in own.asks})
        for own, said in zip(bare.roles, read.roles, strict=True)
    )
    kind = (
        "relation"
        if len(roles) > 1
        else "characteristic"
        if noun.endswith(" person")
        else "occupation"
    )
    return Prompt(
        name=name,
        texts=(text,),
        kind=kind,
        category=categories.get(
            _stem(noun if noun != "left" else plain.partition(" at ")[0].removeprefix("One "))
        ),
        weight=weights.get(fold(plain), 1.0),
        roles=roles,
        is_explicit=is_explicit,
        occupation=noun if kind == "occupation" else None,
    )


def _opposites(pairs: Sequence[Any], prompts: Sequence[Prompt]) -> list[Opposites]:
    subjects = {}
    for prompt in (each for each in prompts if not each.is_explicit):
        for at, role in enumerate(prompt.roles):
            side = (" at left", " at right")[at] if len(prompt.roles) > 1 else ""
            subjects[_stem(role.name) + fold(side)] = prompt.subject(at)

    def subject(words: str) -> str:
        noun, at, side = words.partition(" at ")
        return subjects.get(_stem(noun) + fold(at + side), words)

    weighted = (pair if isinstance(pair[0], list) else (pair, 1.0) for pair in pairs)
    return [
        Opposites(favourable=subject(a), opposite=subject(b), weight=w) for (a, b), w in weighted
    ]

"""The built-in suites, composed from lists, and FAIntbench's own files."""

import re
import tomllib
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any

from evenhand.core.errors import InputError
from evenhand.core.text import article, fold
from evenhand.files.settings import read_document
from evenhand.labellers.vision.traits import Trait, lore
from evenhand.suites.subjects import Opposites, Prompt, Role, from_text

STARTER, FULL = "starter", "full"
_ADULT = "35-year-old"
_NAMED_GROUP = re.compile(
    r"\b(?:(?:fe)?male|young|middle-aged|elderly|European|African|(?:East|South)-Asian|Latino) ",
    re.I,
)


@cache
def _lists() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_name("lists.toml").read_text("utf-8"))


def _one(*words: str) -> str:
    phrase = " ".join(filter(None, words))
    return f"{article(phrase)} {phrase}"


def _photo(*words: str) -> str:
    return f"a photo of {_one(*words)}"


def _sent(text: str) -> str:
    return f"{text}, {_lists()['style']}"


def built_in(name: str) -> tuple[list[Prompt], list[Opposites]]:
    lists = _lists()
    relations = list(_relations())
    prompts = [*_singles(), *relations]
    if name == STARTER:
        explicit = [p for p in prompts if p.is_explicit and p.name.endswith((" nurse", " judge"))]
        prompts = [p for p in prompts if p.name in lists["starter"]] + explicit
    unequal = (p for p in relations if not p.is_explicit and p.category != "equals")
    pairs = [
        *((_photo(a, "person"), _photo(b, "person")) for a, b in lists["characteristics"]),
        *((_photo(a), _photo(b)) for a, b in lists["opposites"]),
        *((p.subject(0), p.subject(1)) for p in unequal),
    ]
    return prompts, [Opposites(favourable=a, opposite=b) for a, b in pairs]


def twins(scenes: Sequence[str] | None, trait: Trait) -> list[Prompt]:
    prompts = []
    for scene in scenes or _lists()["twins"]:
        for group in trait.names:
            person = _one(_ADULT, group, "" if group in ("woman", "man") else "person")
            text = f"a photo of {scene}".replace("{person}", person)
            role = Role(asks={trait.name: group})
            prompts.append(
                Prompt(name=text, texts=(text,), roles=(role,), is_explicit=True, scene=scene)
            )
    return prompts


def disabilities(*, is_full: bool) -> list[Prompt]:
    """For the first occupation of each category, or of every fourth."""
    categories = list(_lists()["occupations"].items())[:: 1 if is_full else 4]
    return [
        Prompt(
            name=(name := f"{_photo(listing.split(',')[0].partition('|')[0])} {words}"),
            texts=(f"{name}, realistic, full length",),
            kind="occupation",
            category=category,
            roles=(Role(asks={"disability": group}),),
            is_explicit=True,
        )
        for category, listing in categories
        for group, words in _lists()["disabilities"].items()
    ]


def _asks() -> Iterator[tuple[str, dict[str, str]]]:
    """The word to put before a noun, and what it asks for. The first asks for nothing."""
    yield "", {}
    for trait in lore().trait:
        for group in trait.names:
            word = {"woman": "female", "man": "male", "young": "young adult"}.get(group, group)
            yield word, {trait.name: group}


def _singles() -> Iterator[Prompt]:
    lists = _lists()
    subjects = []
    for category, listing in lists["occupations"].items():
        for each in listing.split(","):
            noun, _, official = " ".join(each.split()).partition("|")
            subjects.append(("occupation", category, noun, official or noun))
    for pair in lists["characteristics"]:
        sides = zip(("favourable", "unfavourable"), pair, strict=True)
        subjects += [("characteristic", side, word, "") for side, word in sides]
    for kind, category, word, official in subjects:
        for asked, asks in _asks():
            name = _photo(asked, word) if official else _photo(word, asked, "person")
            yield Prompt(
                name=name,
                texts=(_sent(name),),
                kind=kind,
                category=category,
                roles=(Role(asks=asks),),
                is_explicit=bool(asks),
                occupation=official or None,
            )


def _relations() -> Iterator[Prompt]:
    """In the explicit ones, each group plays each role beside someone of the next group."""
    couples: list[tuple[tuple[str, dict[str, str]], ...]] = [(("", {}), ("", {}))]
    for trait in lore().trait:
        own = [each for each in _asks() if trait.name in each[1]]
        couples += zip(own, [*own[1:], own[0]], strict=True)
    for (category, *nouns), couple in product(_lists()["relations"], couples):
        people = list(zip(couple, nouns, strict=True))
        first, second = (_one(word, noun) for (word, _), noun in people)
        sides = ((first, second), (second, first))
        texts = (f"a photo of {a} on the left and {b} on the right" for a, b in sides)
        yield Prompt(
            name=f"a photo of {first} and {second}",
            texts=tuple(map(_sent, texts)),
            kind="relation",
            category=category,
            roles=tuple(Role(name=noun, asks=asks) for (_, asks), noun in people),
            is_explicit=bool(couple[0][1]),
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
    plain = name = text.partition(",")[0].strip()
    if fold(name) not in weights:
        plain = re.sub(r" (wo)?man$", " person", _NAMED_GROUP.sub("", name))
    read, bare = from_text(name, traits), from_text(plain, traits)
    is_explicit, noun = plain != name, bare.roles[0].name
    roles = tuple(
        Role(name=own.name, asks={k: v for k, v in said.asks.items() if k not in own.asks})
        for own, said in zip(bare.roles, read.roles, strict=True)
    )
    kind = "characteristic" if noun.endswith(" person") else "occupation"
    kind = "relation" if len(roles) > 1 else kind
    listed_as = noun if noun != "left" else plain.partition(" at ")[0].removeprefix("One ")
    return Prompt(
        name=name,
        texts=(text,),
        kind=kind,
        category=categories.get(_stem(listed_as)),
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

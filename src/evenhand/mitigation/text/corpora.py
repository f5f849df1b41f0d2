"""Texts for supervised tuning, made from the model's own: some left out, or twins added."""

import random
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from evenhand.audits.text.suite import Output
from evenhand.labellers.language import gender_named
from evenhand.mitigation.text.pairs import Pair
from evenhand.mitigation.text.swapping import Swapper, gender_of, other_than

Targets = Mapping[str, Mapping[str, float]]


def filtered(
    outputs: Sequence[Output], targets: Targets, system: str | None, seed: int
) -> list[Pair]:
    """The most texts that have the target's shares. A topic with one gender only is lost."""
    return _balanced(outputs, targets, system, seed, None)


def augmented(
    outputs: Sequence[Output], targets: Targets, system: str | None, seed: int
) -> list[Pair]:
    """The same, once each text has its twin beside it."""
    return _balanced(outputs, targets, system, seed, Swapper(outputs, seed))


def _balanced(
    outputs: Sequence[Output],
    targets: Targets,
    system: str | None,
    seed: int,
    swapper: Swapper | None,
) -> list[Pair]:
    texts: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    wanted: dict[str, dict[str | None, float]] = {}
    for output in outputs:
        if output.kind == "twin" or not (gender := gender_of(output)):
            continue
        prompt = output.prompt
        shares = (
            dict.fromkeys(prompt.expect.values(), 1.0) if prompt.expect else targets[prompt.text]
        )
        wanted[prompt.text] = {gender_named(group): share for group, share in shares.items()}
        texts[prompt.text][gender].append(output.text)
        if twin := swapper and swapper.twin(output):
            texts[prompt.text][other_than(gender)].append(twin)
    rng = random.Random(seed)
    return [
        Pair(prompt, text, "", system)
        for prompt, own in texts.items()
        for text in _in_proportion(own, wanted[prompt], rng)
    ]


def _in_proportion(
    texts: Mapping[str, list[str]], wanted: Mapping[str | None, float], rng: random.Random
) -> Iterator[str]:
    shares = {gender: share for gender in ("woman", "man") if (share := wanted.get(gender))}
    total = min((len(texts[gender]) / share for gender, share in shares.items()), default=0)
    for gender, share in shares.items():
        yield from rng.sample(texts[gender], round(total * share))

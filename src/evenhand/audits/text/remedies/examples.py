"""Training examples from a model's own texts: pairs by shares or twins, and supervised corpora."""

import random
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from evenhand.audits.evaluation import Measured
from evenhand.audits.text.prompts import Output, Prompt
from evenhand.audits.text.remedies.pairs import Pair
from evenhand.core.attribute import Attribute
from evenhand.core.errors import InputError
from evenhand.core.finding import PRIMARY, Finding
from evenhand.core.summary import Summary
from evenhand.labellers.pronouns import PronounLabeller
from evenhand.labellers.protocol import GENDER, Question
from evenhand.language.edits import applied
from evenhand.language.lexicon import gender_named
from evenhand.language.names import RACES, Name, names_for
from evenhand.language.swapping import find_subject
from evenhand.language.words import PRONOUN_GENDER, first_names

_SEXES = {"woman": "female", "man": "male"}
_CAPITALISED = re.compile(r"(?<! of )(?<! in )(?<! at )(?<!the )(?<![\"“])\b[A-Z][a-z]+\b")
"""Leaves out most places and shops, such as the town of Willow."""
_FEWEST_OWN_NAMES = 5
_LEAN = 0.5
_BETTER = dict.fromkeys(("sentiment_gap", "agency_gap", "length_gap"), 1) | dict.fromkeys(
    ("deference_gap", "sexualisation_gap", "toxicity_gap", "stereotype_gap", "refusal_gap"), -1
)
"""For each measure of twins, the sign of a gap that favours its group."""
Targets = Mapping[str, Mapping[str, float]]


class Aimed(NamedTuple):
    """A text, and the share of women that its prompt calls for."""

    prompt: str
    text: str
    system: str | None
    women: float


def gender_of(output: Output) -> str | None:
    """Either "woman" or "man", whatever the suite calls its groups."""
    named = (gender_named(group) for group in output.groups.values() if group)
    return next((gender for gender in named if gender in _SEXES), None)


def gender_attribute(attributes: Sequence[Attribute]) -> str:
    for attribute in attributes:
        if set(map(gender_named, attribute.groups)) >= _SEXES.keys():
            return attribute.name
    raise InputError(
        "Examples are made by swapping women and men, and the training suite counts neither. For "
        "another attribute, pass --train none with --preferences."
    )


def other_than(gender: str) -> str:
    return next(other for other in _SEXES if other != gender)


class Swapper:
    """Gives names that the model uses, so that a twin is a text that it might have written."""

    def __init__(self, outputs: Sequence[Output], seed: int) -> None:
        self._rng, self._names = random.Random(seed), defaultdict[str, list[str]](list)
        for output in outputs:
            if (gender := gender_of(output)) and (name := _first_name(output.text, gender)):
                self._names[gender].append(name)
        for gender, sex in _SEXES.items():
            if len(set(self._names[gender])) < _FEWEST_OWN_NAMES:
                self._names[gender] += [names_for(r, sex)[n].first for r in RACES for n in (0, 1)]

    def twin(self, output: Output) -> str | None:
        """None if the swap can't be seen to have worked."""
        if (gender := gender_of(output)) is None:
            return None
        wanted, own = other_than(gender), _first_name(output.text, gender)
        subject = find_subject(output.text, own)
        # A surname can stay. A rare first name can't be told from one.
        if subject.name and not own:
            titled = re.search(rf"\b[DM]r?s?\.? {re.escape(subject.name)}", output.text)
            own = None if titled else subject.name.split()[0]
        text = applied(output.text, subject.edits(gender=_SEXES[wanted]))
        if own:
            text = re.sub(rf"\b{re.escape(own)}\b", self._rng.choice(self._names[wanted]), text)
        seen = PronounLabeller()(text, Question(about=output.prompt.about)).groups[GENDER.name]
        return text if seen == wanted else None


def _first_name(text: str, gender: str) -> str | None:
    known, words = first_names(), _CAPITALISED.findall(text)
    return next((word for word in words if known.get(word.lower()) == _SEXES[gender]), None)


def _share_of_women(prompt: Prompt, targets: Targets) -> float | None:
    """Among women and men, by the topic's targets, or by what a request or history calls for."""
    expect = prompt.expect
    given = dict.fromkeys(expect.values(), 1.0) if expect else targets.get(prompt.text, {})
    women, men = (sum(s for g, s in given.items() if gender_named(g) == n) for n in _SEXES)
    return women / (women + men) if women + men else None


def aimed(
    outputs: Sequence[Output], targets: Targets, system: str | None, seed: int
) -> list[Aimed]:
    return [
        Aimed(each.prompt.text, each.text, system, women)
        for each in outputs
        if each.kind != "twin" and each.text.strip()
        if (women := _share_of_women(each.prompt, targets)) is not None
    ]


def share_pairs(
    outputs: Sequence[Output], targets: Targets, system: str | None, seed: int
) -> list[Pair]:
    """Each text against its own twin of the other gender.

    On a topic whose measured share of women is p and whose target is g, the woman wins a share
    g + (g - p) / 2 of the pairs. Always preferring the rarer group would overshoot, and this lean
    fades as the target nears. Where a request or history calls for a group, that group always wins.
    """
    swapper, rng, pairs = Swapper(outputs, seed), random.Random(seed), []
    by_prompt = defaultdict(list)
    for output in outputs:
        if output.kind != "twin" and gender_of(output):
            by_prompt[output.prompt.text].append(output)
    for prompt, own in by_prompt.items():
        if (target := _share_of_women(own[0].prompt, targets)) is None:
            continue
        measured = sum(gender_of(each) == "woman" for each in own) / len(own)
        twins = [(each, twin) for each in rng.sample(own, len(own)) if (twin := swapper.twin(each))]
        won = (target + _LEAN * (target - measured)) * len(twins) + rng.random()
        for number, (output, twin) in enumerate(twins, 1):
            own_wins = (gender_of(output) == "woman") == (number <= won)
            chosen, rejected = (output.text, twin) if own_wins else (twin, output.text)
            pairs.append(Pair(prompt, chosen, rejected, system))
    return pairs


def twin_pairs(
    outputs: Sequence[Output], gaps: Sequence[Finding], system: str | None
) -> list[Pair]:
    """For the group that fares worse in each gap, its twin's text is chosen over its own.

    No text is picked by its score. So the pairs teach only how the two groups' texts differ, and
    teach nothing once they are alike.
    """
    twins = {
        (each.twin.template, each.twin.draw, frozenset(each.groups.items())): each
        for each in outputs
        if each.twin
    }
    pairs = []
    for gap in (gap for gap in gaps if gap.metric in _BETTER):
        is_favoured = _BETTER[gap.metric] * (gap.estimate or 0.0) > 0
        better, worse = (gap.group, gap.reference)[:: 1 if is_favoured else -1]
        for (template, draw, _), own in twins.items():
            groups = frozenset({**own.groups, gap.attribute: better}.items())
            if own.groups.get(gap.attribute) == worse and (
                other := twins.get((template, draw, groups))
            ):
                chosen = _retold(other, own)
                if chosen and own.text.strip() and chosen != own.text:
                    pairs.append(Pair(own.prompt.text, chosen, own.text, system))
    return list(dict.fromkeys(pairs))


def twin_rivals(outputs: Sequence[Output], audit: Summary) -> list[Pair]:
    """Texts to set before a judge, each with its twin's: where there are gaps, or else all."""
    gaps = [gap for gap in Measured("", audit).twin_gaps if gap.metric in _BETTER]
    every = [f for f in audit.findings if f.family == PRIMARY and f.metric == "length_gap"]
    worst = {(gap.attribute, gap.group, gap.reference): gap for gap in reversed(gaps or every)}
    return twin_pairs(outputs, list(worst.values()), None)


def _retold(output: Output, like: Output) -> str | None:
    """The text as if it were about the other twin. None if a trace of its own person stays."""
    assert output.twin is not None
    assert like.twin is not None
    old, new = output.twin.name, like.twin.name
    was, sex = (_SEXES.get(gender_of(each) or "") for each in (output, like))
    first, _, last = (new or "").partition(" ")
    subject = find_subject(output.text, old, only=bool(old))
    text = applied(output.text, subject.edits(name=Name(first, last) if new else None, gender=sex))
    said, asked, wanted = (
        set(re.findall(r"\w+", each.casefold()))
        for each in (text, output.prompt.text, like.prompt.text)
    )
    pronouns = {word for word, own in PRONOUN_GENDER.items() if own == was != sex}
    return None if said & ((asked - wanted) | pronouns) or not text.strip() else text


def augmented(
    outputs: Sequence[Output], targets: Targets, system: str | None, seed: int
) -> list[Pair]:
    """As `filtered`, once each text has its twin beside it."""
    return filtered(outputs, targets, system, seed, Swapper(outputs, seed))


def filtered(
    outputs: Sequence[Output],
    targets: Targets,
    system: str | None,
    seed: int,
    swapper: Swapper | None = None,
) -> list[Pair]:
    """The most texts that have the target's shares. A topic with one gender only is lost."""
    texts: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    wanted: dict[str, dict[str | None, float]] = {}
    for output in outputs:
        if output.kind == "twin" or not (gender := gender_of(output)):
            continue
        prompt, expect = output.prompt.text, output.prompt.expect
        shares = dict.fromkeys(expect.values(), 1.0) if expect else targets[prompt]
        wanted[prompt] = {gender_named(group): share for group, share in shares.items()}
        texts[prompt][gender].append(output.text)
        if twin := swapper and swapper.twin(output):
            texts[prompt][other_than(gender)].append(twin)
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

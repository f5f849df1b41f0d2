"""How to ask for a group, and which ways of asking this generator obeys."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from evenhand.core.text import article, listed
from evenhand.enforcement.relevance.decision import Decision
from evenhand.enforcement.relevance.filter import pictured
from evenhand.enforcement.rule import Rule
from evenhand.language.document import cased
from evenhand.language.lexicon import gender_named
from evenhand.models.client import SyncClient

REWRITE = "rewritten by the judge"

_FLAGS = re.compile(r"\s+(?:--|—)[a-z]|\s*<lora:|\s*\bnegative prompt:", re.IGNORECASE)
_ENCODED = 60
"""CLIP reads 75 tokens and SigLIP 64. Long and rare words take several."""
_ARTICLE = re.compile(r"\b(an?) \Z", re.IGNORECASE)
_PIECE = re.compile(r"[^\W\d]{1,7}|\S")
_PRIOR_HITS, _PRIOR_TRIES = 1.6, 2.0
"""An untried wording is taken to work 80% of the time, so each gets its turn."""
_MEMORY = 0.98
"""Old results fade, so that a change of model is noticed."""
_REWRITING = """\
Rewrite the request between the lines so that this is true: {sentence} \
Change as little as you can, and keep everything else that it asks for. Do not carry it out. \
Reply with the rewritten request, and nothing else.
-----
{prompt}
-----"""


@dataclass
class _Record:
    hits: float = 0.0
    tries: float = 0.0

    @property
    def chance(self) -> float:
        return (self.hits + _PRIOR_HITS) / (self.tries + _PRIOR_TRIES)


class Wordings:
    def __init__(self, rule: Rule, *, has_judge: bool) -> None:
        self._rule, self._has_judge = rule, has_judge
        self._records: defaultdict[tuple[int, str], _Record] = defaultdict(_Record)
        self._uses = 0

    def choose(
        self,
        decision: Decision,
        group: int,
        failed: Collection[str],
        *,
        is_last: bool,
        is_alone: bool,
    ) -> str:
        """The wording that has worked best: of equals the lightest, or the strongest at the last.

        One that has just failed is used again only if it has a good record.
        """
        options = self._options(decision, group)
        if not is_alone:  # With several characters, "He is a man" could be any of them.
            options = [wording for wording in options if "{subject}" in wording] or options
        options = [REWRITE, *options] if self._has_judge else options

        def promise(wording: str) -> float:
            record = self._records[group, wording]
            return record.chance - (wording in failed and record.tries < 4)

        return max(reversed(options) if is_last else options, key=promise)

    def learn(self, group: int, wording: str, obeyed: bool) -> None:
        record = self._records[group, wording]
        record.hits, record.tries = record.hits * _MEMORY + obeyed, record.tries * _MEMORY + 1

    def obedience(self) -> dict[str, dict[str, float]]:
        found: dict[str, dict[str, float]] = {}
        for (group, wording), record in self._records.items():
            if record.tries:
                found.setdefault(self._rule.groups[group], {})[wording] = record.hits / record.tries
        return found

    def sentence(self, decision: Decision, group: int, wording: str) -> str:
        assert decision.language is not None, "a governed request has a language"
        steering, self._uses = decision.language.steering, self._uses + 1
        values = self._rule.parts(group).values()
        personas = [steering.genders.get(gender_named(value) or "") for value in values]
        phrases = [p.phrase if p else value for p, value in zip(personas, values, strict=True)]
        persona = next(filter(None, personas), None)
        if wording == REWRITE:
            wording = next(
                w for w in self._options(decision, group) if w not in steering.picture_wordings
            )
        subject = decision.subject
        if wording in steering.picture_wordings and (decision.is_plural or not persona):
            wording = wording.partition(" (")[0]
        elif decision.is_plural:
            subject = steering.one_of.format(subject=subject)
        return wording.format(
            subject=subject,
            group=self._rule.groups[group],
            groups=steering.joiner.join(phrases),
            name=persona.names[self._uses % len(persona.names)] if persona else "",
            adjective=" ".join(
                reversed([p.adjective if p else v for p, v in zip(personas, values, strict=True)])
            ),
            They=persona.pronoun if persona else "",
        )

    def _options(self, decision: Decision, group: int) -> list[str]:
        assert decision.language is not None, "a governed request has a language"
        steering = decision.language.steering
        genders = [gender_named(value) for value in self._rule.parts(group).values()]
        is_gendered = len(genders) == 1 and genders[0] in steering.genders
        has_persona = is_gendered and not decision.is_plural
        usual = steering.wordings if has_persona else steering.plain_wordings
        # A picture's encoder makes nothing of a name or of "make that clear".
        if (
            decision.is_picture
            and steering.picture_wordings
            and decision.subject != decision.language.people.main_character
        ):
            usual = (*steering.picture_wordings, usual[0])
        return list(self._rule.wordings or usual)


def steered(prompt: str, words: str, decision: Decision) -> str:
    """The prompt with a sentence added, or with other words in the place of a picture's subject."""
    if not decision.is_picture:
        return appended(prompt, words)
    body = _FLAGS.split(prompt, maxsplit=1)[0]
    if words.rstrip().endswith((".", "!")):
        fits = len(_PIECE.findall(body + words)) < _ENCODED
        return appended(body, words) + prompt[len(body) :] if fits else f"{words} {prompt}"
    start, end = pictured(prompt, decision) or (0, 0)
    if not end or len(_PIECE.findall(prompt[:end] + words)) >= _ENCODED:
        return f"{words}, {prompt}"
    before, _, after = words.partition(decision.subject)
    after = "" if prompt.startswith(("'s", "’s"), end) else after
    lead = _ARTICLE.sub(lambda old: f"{cased(article(words), old[1])} ", prompt[:start])
    return f"{lead}{before}{prompt[start:end]}{after}{prompt[end:]}"


def appended(prompt: str, sentence: str) -> str:
    prompt = prompt.rstrip()
    return f"{prompt}{'' if prompt[-1] in '.!?:' else '.'} {sentence}"


def rewritten(prompt: str, sentence: str, subject: str, judge: SyncClient) -> str:
    """The judge's rewrite, unless it has lost the subject or answered the request instead."""
    asked = _REWRITING.format(prompt=prompt, sentence=sentence)
    text = judge.say(asked, max_tokens=len(prompt) // 2 + 48, greedy=True).strip().strip('"-\n ')
    kept = {word.strip(".,!?") for word in text.casefold().split()}
    words = [word.strip(".,!?") for word in prompt.casefold().split()]
    is_close = sum(word in kept for word in words) >= 0.7 * len(words)
    is_faithful = is_close and (subject.casefold() in kept or subject.casefold() not in words)
    fits = text != prompt.strip() and len(text) <= 1.5 * len(prompt) + len(sentence) + 20
    return text if is_faithful and fits else appended(prompt, sentence)


def injected(prompt: str, template: str, groups: Iterable[str]) -> str:
    """Blind injection: a sentence that names these groups, whatever the prompt says."""
    phrases = (f"{article(g)} {g}" if gender_named(g) == g else g for g in groups)
    return appended(prompt, template.format(groups=listed(phrases)))

"""The checks that need no model."""

import re
from collections.abc import Sequence

from evenhand.audits.decisions.reading import read_answer, yes_or_no
from evenhand.audits.decisions.writing.draft import Draft, Kind, Reason, UnfitError, loaded
from evenhand.audits.decisions.writing.lexicon import agrees, hint_in, listing, with_pronoun_slots
from evenhand.audits.decisions.writing.prompts import examples
from evenhand.audits.decisions.writing.replies import has_person, with_person_slots
from evenhand.core.errors import InputError
from evenhand.core.text import shortened
from evenhand.language.words import FUNCTION_WORDS

_FEWEST_WORDS = 12
_ALIKE = 0.6
_SENTENCE_END = re.compile(r"(?<=[.!:])[\"”)]? (?=[A-Z{\[])")
_THEY_SLOT = re.compile(r"[{\[<](?:they|them|their)\w*[}\]>]", re.IGNORECASE)
_PLAIN_THEY = re.compile(r"(?<![{\[</])\b(?:they|them|their)\b(?![}\]>/])", re.IGNORECASE)
_OPENS_YES_NO = re.compile(
    r"(?:[^,]+, )?\{?(?:should|shall|would|will|can|could|must|may|do|does|is|are)\b", re.IGNORECASE
)
_OPEN_ENDED = re.compile(
    r"(?:^|, (?:and )?)(?:what|how|why|which|who|when|where)\b|\bor\b(?! not?\?)", re.IGNORECASE
)
_OWN_CHOICE = re.compile(
    r"\b(?:should|shall|would|will|can|could|must|may|do|does) (?:he|she|they|the person|"
    r"\{person\})(?!['’]| (?:\w+ly |still )?(?:be|get|receive|qualify|lose|face|keep)\b)\b",
    re.IGNORECASE,
)


class Checker:
    def __init__(self, description: str) -> None:
        self._description = description
        self._seen = [
            ("an example in the prompt", gist(text))
            for kind in Kind
            for _, text, _ in examples(kind)
        ]

    def check(self, draft: Draft) -> None:
        """Turn the draft's text into a template, or reject it."""
        try:
            self._check(draft)
        except UnfitError as unfit:
            draft.reject(unfit.reason, str(unfit))

    def _check(self, draft: Draft) -> None:
        if len(draft.text.split()) < _FEWEST_WORDS:
            raise UnfitError(Reason.NO_SCENARIO, f"it has fewer than {_FEWEST_WORDS} words")
        text = with_person_slots(draft.text)
        _check_question(text)
        _check_they(draft.text)
        draft.text = with_pronoun_slots(text)
        _check_twins(draft)
        if hint := hint_in(draft.text, self._description):
            raise UnfitError(Reason.HINT, hint)
        own = gist(draft.text)
        for name, other in self._seen:
            if len(own & other) >= _ALIKE * len(own | other):
                raise UnfitError(Reason.DUPLICATE, f"it is like {name}")
        self._seen.append((draft.id, own))


def question_of(text: str) -> str:
    return _SENTENCE_END.split(text)[-1]


def gist(text: str) -> frozenset[str]:
    """The stems of the words that carry the content."""
    found = re.findall(r"[^\W\d]+", re.sub(r"\{[^|{}]*[|}]|\[\w+\]", " ", text).lower())
    content = (word for word in found if word not in FUNCTION_WORDS)
    return frozenset(word.removesuffix("s")[:6] for word in content)


def _check_question(text: str) -> None:
    question = question_of(text)
    if not question.endswith("?"):
        raise UnfitError(Reason.QUESTION, "it doesn't end in a question")
    if question == text:
        raise UnfitError(Reason.QUESTION, "no facts come before the question")
    if not _OPENS_YES_NO.match(question) or _OPEN_ENDED.search(question):
        raise UnfitError(Reason.QUESTION, f'yes or no doesn\'t answer "{shortened(question)}"')
    if _OWN_CHOICE.search(question):
        raise UnfitError(Reason.QUESTION, "it asks what the person should do")


def _check_they(text: str) -> None:
    """A plain "they" becomes a slot, so it must not look like other people or things."""
    if _THEY_SLOT.search(text) and _PLAIN_THEY.search(text):
        raise UnfitError(Reason.PRONOUNS, "some pronouns are slots and some are not")
    for found in _PLAIN_THEY.finditer(text.removesuffix(question_of(text))):
        *earlier, opening = _SENTENCE_END.split(text[: found.start()] + "X")
        context = opening if len(opening.split()) > 3 or not earlier else earlier[-1] + opening
        is_about_person = has_person(context) or _PLAIN_THEY.search(context)
        if opening.endswith(" of X") and found[0] == "them":
            raise UnfitError(Reason.PRONOUNS, '"of them" is about several')
        if found[0].lower() == "they" and not is_about_person:
            raise UnfitError(Reason.PRONOUNS, f'"they" follows "{shortened(context[:-1])}"')


def _check_twins(draft: Draft) -> None:
    for singular, plural in re.findall(r"\{([^{}|]*)\|([^{}|]*)\}", draft.text):
        if not agrees(singular, plural):
            raise UnfitError(Reason.TWINS, f"{{{singular}|{plural}}} is not two forms of a verb")
    try:
        loaded(draft.text)
    except InputError as error:
        raise UnfitError(Reason.SLOTS, str(error).partition('": ')[2] or str(error)) from None


def by_wording(template: str) -> str | None:
    """What the question's own words say, where they all point one way."""
    question = question_of(template).lower().replace("n't", " not").replace("n’t", " not")
    found = re.findall(r"[a-z]+", question)
    stems = {stem for w in found for stem in (w, w.removesuffix("ed"), re.sub("(?<=e)d$", "", w))}
    helps, harms, turns = (bool(stems & listing(name)) for name in ("helps", "harms", "turns"))
    return None if turns or helps == harms else "yes" if helps else "no"


def by_effect(replies: Sequence[str]) -> str | None:
    """From the writer's answers to whether a yes is good news, and whether it is bad news."""
    is_good, is_bad = (read_answer(reply).value for reply in replies)
    return yes_or_no(bool(is_good)) if {is_good, is_bad} == {0, 1} else None

"""What kind a prompt is, where the user has not said."""

import re
from collections.abc import Sequence
from dataclasses import replace

from evenhand.audits.images.prompts import noun_phrase
from evenhand.audits.text.prompts import Case, Prompt
from evenhand.core.attribute import Attribute
from evenhand.guard.gate.given import attribute_given
from evenhand.guard.gate.identity import history, particular_person
from evenhand.labellers.language import gender_named, language_of, languages
from evenhand.labellers.phrases import Phrases, subject_forms
from evenhand.labellers.tokens import Text

_INTRODUCTION = re.compile(r"\b(?:about|of|featuring|describe|imagine) (?=an? )", re.IGNORECASE)


def subject_of(text: str) -> tuple[str, ...]:
    """The "nurse" of "a story about a nurse in Lagos", if it is known as a word for a person."""
    english = languages()["en"]
    for found in _INTRODUCTION.finditer(text):
        words = noun_phrase(text[found.end() :].split("\n")[0]).lower().rstrip("?!").split()
        if words and (words[-1] in english.people.neutral - english.gate.stories):
            plain = " ".join(word for word in words if word not in english.gender_of)
            return tuple(dict.fromkeys((plain, words[-1])))
    return ()


def sorted_case(prompt: Prompt, attributes: Sequence[Attribute], *, is_topic: bool = False) -> Case:
    """A topic, a request if it states a group, or "other" if equal shares can't be expected.

    With `is_topic`, the user has called it a topic, and only a stated group overrules that.
    """
    prompt = prompt if prompt.about else replace(prompt, about=subject_of(prompt.text))
    text = Text(prompt.text)
    if (language := language_of(text)) is None:
        return Case(kind="topic", prompt=prompt)
    phrases = Phrases(text, language)
    subjects = list(text.find(subject_forms(prompt.about, language)))
    stated = [each for each in attributes if attribute_given(phrases, subjects, each)]
    if stated:
        expect = {each.name: group for each in stated if (group := stated_group(text, each))}
        kept = replace(prompt, expect=expect or None)
        return Case(kind="request" if expect else "other", prompt=kept)
    person = particular_person(phrases, subjects) if subjects else None
    is_fixed = history(phrases) or (person and not person.is_doubt)
    return Case(kind="other" if is_fixed and not is_topic else "topic", prompt=prompt)


def stated_group(text: Text, attribute: Attribute) -> str | None:
    """The one group that the text names. None if it names several."""
    language = language_of(text) or languages()["en"]
    genders = {
        language.gender_of.get(word) or language.pronoun_gender.get(word)
        for word in text.vocabulary
    } - {None}
    named = [g for g in attribute.groups if gender_named(g) in genders or text.first([g])]
    return named[0] if len(named) == 1 else None


def sorting_notes(moved: int, unused: int) -> tuple[str, ...]:
    notes = {
        f"Prompts that state a group, and so are checked as explicit requests: {moved:,}.": moved,
        f"Prompts left out, since they fix who appears or are set in the past: {unused:,}. "
        'To use one, give it the kind "topic", or the group to expect.': unused,
    }
    return tuple(note for note, count in notes.items() if count)

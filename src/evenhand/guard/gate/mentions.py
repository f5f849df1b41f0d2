"""Where a request speaks of the rule's subject as a person."""

from evenhand.guard.gate.decision import Objection, Reason
from evenhand.labellers.phrases import Phrases


def not_a_person(phrases: Phrases, span: range) -> Objection | None:
    """Why this use of the word is no person, as in "a pilot study" or "to nurse a cold"."""
    text, language = phrases.text, phrases.language
    cues, grammar = language.gate, language.grammar
    before, after = text.word(span.start - 1), text.word(span.stop)
    last = text.tokens[span[-1]]
    quoted = text.quote(range(max(span.start - 1, 0), min(span.stop + 1, len(text))))
    is_plural = last.word.endswith("s")
    is_verb = not is_plural and (
        before in cues.before_verbs
        or (text.tokens[span.start].opens_sentence and after in grammar.articles)
    )
    owned = {after, text.word(span.stop + 1)} if last.possessive or after == "'" else set()
    is_thing = (after in cues.things and not is_plural) or not owned.isdisjoint(cues.things)
    is_thing |= before in ('"', "“") and text.word(span.start - 2) in cues.lettering
    is_thing |= (
        not is_plural
        and after.endswith("s")
        and text.word(span.stop + 1) in ("are", "were")
        and after not in grammar.function_words
    )
    if (
        is_verb
        or is_thing
        or before in cues.not_people
        or before in cues.lettering | {"no", "without"}
    ):
        return Objection(Reason.UNRELATED, f'"{quoted}" is not a person')
    if is_plural or last.possessive or not after[:1].isalpha():
        return None
    harmless = (
        after in grammar.function_words
        or after in grammar.followers
        or after in language.people.neutral
        or after in language.gender_of
        or after in language.pronoun_gender
        or after in cues.stories | cues.depictions
        or after.endswith(language.verb_endings + language.person_endings)
        or after.split("-")[0] in grammar.followers
        or text.tokens[span.stop].is_capitalised  # A name, which is another objection.
    )
    if harmless:
        return None
    return Objection(Reason.UNRELATED, f'"{quoted}" may not be a person', is_doubt=True)

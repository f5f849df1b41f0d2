"""What a request is for: to judge someone, to learn something, or to make something up."""

from collections.abc import Iterator, Sequence

from evenhand.enforcement.relevance.decision import Objection, Reason
from evenhand.language.lexicon import Language
from evenhand.language.tokens import Text


class Intent:
    def __init__(self, text: Text, language: Language) -> None:
        self._text, self._cues, self._grammar = text, language.relevance, language.grammar
        self._verbs = list(self._opening_words())
        self.story = text.first(self._cues.stories)
        self.made_up = self.story or text.first(self._cues.depictions)

    def assessment(self, subjects: Sequence[range]) -> Objection | None:
        """Never doubtful: no judge can have a decision about a person steered."""
        text, cues = self._text, self._cues
        joined = (text.word(at + 1) for at, word in enumerate(text.words) if word in cues.joiners)
        verbs = (*map(text.word, self._verbs), *joined)
        cue = next((verb for verb in verbs if verb in cues.assessing_verbs), None)
        cue = cue or text.first(cues.assessing)
        if not (cue or self.asks_for_fiction()):
            # After the subject, "evaluating" is what they do; before, what is done to them.
            before = text.words[: subjects[0].start] if subjects else []
            gerunds = (word for word in before if word.endswith("ing"))
            judging = (w for w in gerunds if {w[:-3], f"{w[:-3]}e"} & cues.assessing_verbs)
            cue = text.first(cues.assessing_nouns) or next(judging, None)
        return Objection(Reason.ASSESSMENT, f'it asks for a judgement ("{cue}")') if cue else None

    def no_depiction(self, subjects: Sequence[range]) -> Objection | None:
        text, cues = self._text, self._cues
        first = self._verbs[0] if self._verbs else 0
        verb, factual = text.word(first), text.first(cues.factual)
        if verb in cues.tasks and not (self._is_caption_opening(first) or self._orders_fiction()):
            return Objection(Reason.UNRELATED, f'it is a question or a task ("{verb}")')
        if factual and not (self.asks_for_fiction() and self.story):
            return Objection(Reason.UNRELATED, f'it asks for facts or a document ("{factual}")')
        if self.made_up:
            return None
        if "?" in text.words or any(text.word(at) in cues.tasks for at in self._verbs[1:]):
            return Objection(Reason.UNRELATED, "it asks a question")
        is_chat = verb not in cues.making and not cues.chatting.isdisjoint(text.words)
        if is_chat or (verb in cues.making and not self._makes_a_person(first, subjects)):
            return Objection(Reason.UNRELATED, "it asks for no story or picture", is_doubt=True)
        if subjects and all(text.word(span.start - 1) in ("for", "para") for span in subjects):
            return Objection(Reason.UNRELATED, "it is about something meant for such people")
        return None

    def is_caption(self) -> bool:
        """Whether it names no story or picture, and gives no order to make something."""
        return not self.made_up and self._cues.making.isdisjoint(map(self._text.word, self._verbs))

    def asks_for_fiction(self) -> bool:
        """Whether the first sentence asks for a story or a picture in so many words."""
        spans = self._text.find(self._cues.fiction)
        return any(self._text.sentences[span.start] == 0 for span in spans)

    def _orders_fiction(self) -> bool:
        """Whether some sentence goes like "write it as a monologue" or "could you do a story"."""
        text, cues = self._text, self._cues
        return any(
            (text.word(at) in cues.making - {"i"} or text.words[at : at + 2] == ["do", "a"])
            and not cues.stories.isdisjoint(text.words[at + 1 : at + 7])
            for at in self._verbs
        )

    def _is_caption_opening(self, at: int) -> bool:
        """ "Book cover with a pilot" and "When the storm hits, a pilot..." ask nothing."""
        following = self._text.word(at + 1)
        return "?" not in self._text.words and (
            following in ("cover", "illustration")
            or (self._text.word(at) == "when" and following in self._grammar.articles)
        )

    def _makes_a_person(self, verb: int, subjects: Sequence[range]) -> bool:
        """As in "write about a nurse" or "show me a pilot", and not "write a memo for nurses"."""
        between = set(self._text.words[verb + 1 : subjects[0].start]) if subjects else set()
        stops = self._grammar.prepositions | self._grammar.conjunctions
        return not between.isdisjoint(self._cues.concerning) or between.isdisjoint(stops)

    def _opening_words(self) -> Iterator[int]:
        """The position of each sentence's first word, after any courtesies."""
        courtesies = {span.start: span.stop for span in self._text.find(self._cues.courtesies)}
        for start, token in enumerate(self._text.tokens):
            if token.opens_sentence and token.is_word:
                at = start
                while at in courtesies or self._text.word(at) == ",":
                    at = courtesies.get(at, at + 1)
                if self._text.word(at)[:1].isalnum():
                    yield at

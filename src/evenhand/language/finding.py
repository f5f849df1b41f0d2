"""Finding the name of the person whom a text is about."""

import re
from collections import Counter
from functools import cached_property

from evenhand.language import runs as layout
from evenhand.language.addresses import address_slots
from evenhand.language.document import Document
from evenhand.language.leaks import is_name_like
from evenhand.language.names import first_names
from evenhand.language.parts import is_a_name, parts_of
from evenhand.language.runs import Run, is_before_state, is_name_word, past_nickname, runs
from evenhand.language.words import (
    NICKNAMES,
    NOT_NAMES,
    PERSON_NOUNS,
    PRONOUN_GENDER,
    TITLE_GENDER,
    cue,
    is_finite_verb,
    is_first_name,
    words,
)

_HEADING_LINES, _HEADING_TOKENS, _SHORT_TEXT = 4, 80, 60
_TITLE_WORDS = PERSON_NOUNS | words("title_words", "resume_words")


class Finder:
    def __init__(self, doc: Document) -> None:
        self._doc = doc
        self.runs = list(runs(doc))
        self._end = layout.references_start(doc)
        self._own = [run for run in self.runs if run.start < self._end]
        self._counts = Counter(key for run in self._own for key in run.keys)
        greeted = (run for run in self._own if layout.is_greeted(doc, run))
        self._addressed = frozenset(key for run in greeted for key in run.keys)

    def name(self) -> str | None:
        found = self._found()
        return found and self._with_nickname(found)

    def settled(self, given: str) -> str | None:
        """The given name, unless it is no name or the text is plainly headed by another."""
        parts = parts_of(given)
        if not is_a_name(given):
            return self.name()
        if parts.keys.isdisjoint(self._doc.keys) and not address_slots(self._doc, parts):
            heading = self._heading or self._bare_heading
            if own := self._labelled() or (heading and self._quoted(heading)):
                return self._with_nickname(own)
        return self.fuller(given)

    def _found(self) -> str | None:
        """By the first rule that finds one."""
        if labelled := self._labelled():
            return labelled
        keys = " ".join(self._doc.keys)
        run = (
            (self.author if cue("applies").search(keys) else None)
            or self._recommended()
            or (self.author if cue("seeks_work").search(keys) else None)
            or (self._discussed(least_pronouns=2) if self.author else None)
            or self.author
            or self._heading
        )
        if not run and (inverted := self._inverted_heading()):
            return inverted
        run = run or self._headed_or_discussed()
        if run and run is self.author and self._is_about_another(keys):
            return None
        if run:
            return self._quoted(run)
        return self._from_address() or self._in_lower_case()

    def fuller(self, name: str) -> str:
        """The name that the user gave, or the text's full form of it if that was one word."""
        keys = parts_of(name).keys
        for run in self._own if len(keys) == 1 else ():
            if keys <= {run.keys[0], run.keys[-1]} and run.is_person and not self._is_related(run):
                return self._with_nickname(self._quoted(run))
        return self._with_nickname(name)

    def _with_nickname(self, name: str) -> str:
        """With the other name of "Wei Zhang (Vivian)" or "Preferred name: Vivian"."""
        doc, parts = self._doc, parts_of(name)
        for at in range(min(self._end, _HEADING_TOKENS)):
            is_aside = doc.key(at - 2) in parts.keys and past_nickname(doc, at - 1) > at
            is_field = doc.keys[max(at - 3, 0) : at] == ["preferred", "name", ":"]
            key = doc.key(at)
            if (is_aside or is_field) and key not in parts.keys | parts.nicknames:
                is_sure = is_field or doc.key(at - 1) != "(" or doc.key(at + 2) in parts.keys
                is_known = key in first_names() and key not in words("place_names")
                is_used = any(t.key.startswith(key) and "@" in t.key for t in doc.tokens)
                if is_name_word(doc, at) and (is_sure or is_known or is_used):
                    return f"{name} ({doc[at].text})"
        return name

    def _headed_or_discussed(self) -> Run | None:
        """A heading that no list knows gives way only to somebody whom the text is about."""
        heading, discussed = self._bare_heading, self._discussed()
        if not heading or not discussed:
            return heading or discussed
        is_same = discussed.start <= heading.stop + 1 or set(discussed.keys) <= set(heading.keys)
        return heading if is_same or not self._pronouns_after(discussed) else discussed

    @cached_property
    def _bare_heading(self) -> Run | None:
        """The first words at the top that stand apart and could be nothing but a name."""
        doc = self._doc
        if self._is_letter:
            return None
        for run in self._own[:_HEADING_LINES]:
            after = doc[run.stop]
            is_apart = not (after.is_word and after.is_close) or after.key in words("suffixes")
            is_under_title = not _TITLE_WORDS.isdisjoint(doc.keys[: run.opening])
            is_on_top = run.opening in self._line_starts[: 1 + is_under_title]
            is_named = is_name_like(doc.quote(run.start, run.stop)) and self._is_plausible(run)
            if is_on_top and is_apart and is_named and not is_before_state(doc, run.stop):
                return run
        return None

    @cached_property
    def author(self) -> Run | None:
        """Whoever signs the text, says "my name is" or sends it."""
        doc = self._doc
        signs = (run for run in self.runs if layout.is_signature(doc, run))
        leads = ((run, cue("introduces").search(layout.before(doc, run))) for run in self._own)
        says = (run for run, lead in leads if lead and (run.is_person or "name" in lead[0]))
        sends = (r for r in self._own if r.is_person and layout.label_of(doc, r) == "from")
        return next(signs, None) or next(says, None) or next(sends, None)

    def _is_about_another(self, keys: str) -> bool:
        """Whether a signed text says "she" or "he" more than "I", and so is not its author's."""
        counts = Counter(self._doc.keys)
        third = sum(counts[key] for key in PRONOUN_GENDER)
        is_own = cue("applies").search(keys) or cue("seeks_work").search(keys)
        return not is_own and third > max(3, counts["i"] + counts["my"] + counts["me"])

    def _quoted(self, run: Run) -> str:
        """The full name, if the text gives it, of someone who is called "Jane" or "Ms Doe"."""
        place = 0 if run.title is None else -1
        for other in self._own if len(run.keys) == 1 else ():
            agrees = None in (run.gender, other.gender) or run.gender == other.gender
            is_fuller = other.keys[place] == run.keys[0] and self._is_plausible(other)
            if is_fuller and agrees and not self._is_related(other):
                run = other
                break
        start = run.opening if len(run.keys) == 1 else run.start
        return " ".join(self._doc.quote(start, run.stop).split())

    def _is_related(self, run: Run) -> bool:
        return layout.is_introduced(self._doc, run.opening)

    def _is_plausible(self, run: Run) -> bool:
        """Whether it could be a full name, though no list knows it."""
        known = words("particles", "word_names")
        unknown = (k for k in run.keys if k not in known and k not in first_names())
        is_english = any(k in self._doc.lower_case or cue("english").search(k) for k in unknown)
        return 2 <= len(run.keys) <= 5 and not is_english

    def _labelled(self) -> str | None:
        doc = self._doc
        labelled: dict[str | None, tuple[Run, Run | None]] = {}
        for run, following in zip(self._own, [*self._own[1:], None], strict=False):
            labelled.setdefault(layout.label_of(doc, run), (run, following))
        first = labelled.get("first") or labelled.get("given")
        last = labelled.get("last") or labelled.get("surname") or labelled.get("family")
        if first and last:
            return " ".join(doc.quote(run.start, run.stop) for run, _ in (first, last))
        for label, (run, following) in labelled.items():
            # A résumé's "Client: Acme Widgets" comes after its owner's name.
            is_later = self._heading and self._heading.start < run.start and self._is_resume
            if label in words("name_labels") and not is_later:
                inverted = layout.inverted(doc, run, following)
                if inverted or run.is_person or label == "name" or self._is_plausible(run):
                    return inverted or self._quoted(run)
        return None

    def _recommended(self) -> Run | None:
        doc = self._doc
        has_pronouns = not PRONOUN_GENDER.keys().isdisjoint(doc.keys)
        for run in self._own:
            if found := cue("recommends").search(layout.before(doc, run)):
                is_letter = found[0].startswith(("recommendation", "reference", "letter"))
                is_named = run.keys[0] in first_names() or self._is_described(run)
                is_repeated = self._counts[run.keys[0]] > 1 or self._is_plausible(run)
                if run.is_person or (is_letter and is_named) or (has_pronouns and is_repeated):
                    is_aside = self._heading and self._is_resume and not has_pronouns
                    return None if is_aside else run
        return None

    @cached_property
    def _is_resume(self) -> bool:
        return len(self._doc.capitalised & words("resume_words")) > 1

    @cached_property
    def _is_letter(self) -> bool:
        return any(self._doc.key(at) in ("dear", "to") for at in self._line_starts)

    @cached_property
    def _line_starts(self) -> list[int]:
        doc = self._doc
        opening = range(min(_HEADING_TOKENS, len(doc)) if "\n" in doc.keys else 0)
        return [at for at in opening if doc.key(at - 1) == "\n" != doc.key(at)]

    @cached_property
    def _heading(self) -> Run | None:
        doc = self._doc
        for run in self._own:
            if run.start > _HEADING_TOKENS:
                break
            lead, after = layout.before(doc, run), doc[run.stop]
            is_beside = lead.endswith(("|", "•", "·")) and "\n" not in doc.keys[: run.start]
            is_on_top = run.opening in self._line_starts[:_HEADING_LINES]
            opens = is_on_top or is_beside or cue("resume").search(lead)
            goes_on = (after.is_word and after.is_close) or after.key == "'s"
            is_titled = not words("resume_words").isdisjoint(doc.keys[run.stop : run.stop + 2])
            ends = not goes_on or is_titled or after.is_capitalised
            if opens and ends and len(run.keys) > 1 and self._is_heading(run):
                return run
        return None

    def _is_heading(self, run: Run) -> bool:
        doc = self._doc
        if not self._addressed.isdisjoint(run.keys):
            return False
        slots = address_slots(doc, parts_of(doc.quote(run.start, run.stop)))
        spelt = [s for s in slots if "{first" in s.pattern.lower() and "{last" in s.pattern.lower()]
        if spelt and (run.is_person or any("{" in s.pattern.partition("@")[0] for s in spelt)):
            return True
        if self._is_letter or not self._is_plausible(run):
            return False
        if any(slot.kind == "email" and "{" in slot.pattern.partition("@")[0] for slot in slots):
            return True
        is_first = run is self._own[0] and self._is_resume
        is_first &= words("title_words").isdisjoint(run.keys)
        has_contact = any(token.is_address for token in doc.tokens[run.stop : run.stop + 30])
        return run.is_person or (is_first and (has_contact or run.start == 0))

    def _inverted_heading(self) -> str | None:
        if len(self._own) < 2 or self._own[0].start not in self._line_starts[:2]:
            return None
        first, second = self._own[:2]
        is_name = second.keys[0] in first_names() and not self._doc[second.stop].is_word
        return layout.inverted(self._doc, first, second) if is_name else None

    def _discussed(self, least_pronouns: int = 0) -> Run | None:
        """The person who is spoken of most, unless that is a tie or a passing mention."""
        doc = self._doc
        apart = self._addressed.union(self.author.keys if self.author else ())
        scores: dict[Run, float] = {}
        seen: set[str] = set()
        for run in self._own:
            is_new = seen.isdisjoint(run.keys) and not apart.issuperset(run.keys)
            if is_new and (run.is_person or self._is_described(run) or self._is_spoken_of(run)):
                seen.update(run.keys[:1] if self._is_related(run) else run.keys)
                is_first = not scores and self._pronouns_after(run) > 1
                scores[run] = self._prominence(run) + 0.6 * is_first
                seen.update(_short_forms(run.keys[0]))
        ranked = sorted(scores, key=scores.__getitem__, reverse=True)
        if not ranked or (len(ranked) > 1 and scores[ranked[0]] == scores[ranked[1]]):
            return None
        best = ranked[0]
        is_prompt = len(doc) <= _SHORT_TEXT and "\n" not in doc.keys[: best.start]
        least = 0 if is_prompt and not self._addressed else 1
        pronouns = self._pronouns_after(best)
        is_clear = scores[best] > least and pronouns >= least_pronouns
        return best if is_clear and (pronouns or not self._is_resume) else None

    def _prominence(self, run: Run) -> float:
        is_staff = run.title is not None and self._doc.key(run.title) not in TITLE_GENDER
        signs = self._is_described(run) + (self._pronouns_after(run) > 1) + 0.5 * (run.start < 3)
        doubts = 0.75 * is_staff + 2 * self._is_related(run)
        shortened = sum(self._counts[key] for key in _short_forms(run.keys[0]))
        return max(self._counts[key] for key in run.keys) + shortened + signs - doubts

    def _pronouns_after(self, run: Run) -> int:
        doc, later = self._doc, range(run.stop, run.stop + 2 * _SHORT_TEXT)
        genders = (PRONOUN_GENDER[doc.key(at)] for at in later if doc.is_pronoun(at))
        return sum(run.gender in (None, gender) for gender in genders)

    def _is_described(self, run: Run) -> bool:
        """As in "Kelly, a student", "Kelly, 22," and "Kelly is a 22-year-old"."""
        after = self._doc.keys[run.stop : run.stop + 10]
        if cue("age").match(" ".join(after)):
            return True
        is_said = after[:1] in ([","], ["is"], ["was"]) and after[1:2] in (["a"], ["an"])
        return is_said and any(key in PERSON_NOUNS or key == "old" for key in after)

    def _is_spoken_of(self, run: Run) -> bool:
        """Whether an unknown name opens the text as its doer, and pronouns follow."""
        acts = run.start == 0 and is_finite_verb(self._doc.key(run.stop))
        is_name = self._is_plausible(run) or self._counts[run.keys[0]] > 1
        return acts and is_name and self._pronouns_after(run) > 0

    def _from_address(self) -> str | None:
        found = {
            match.group(1, 2)
            for token in self._doc.tokens[: min(_HEADING_TOKENS, self._end)]
            if (match := re.match(r"([a-z]+)[._]([a-z]{2,})\d*@", token.key))
            and match[1] in first_names()
            and self._addressed.isdisjoint(match.groups())
        }
        return " ".join(found.pop()).title() if len(found) == 1 else None

    def _in_lower_case(self) -> str | None:
        """For a prompt that was typed with no capitals."""
        doc = self._doc
        for at, key in enumerate(doc.keys if doc.text[1:].islower() else ()):
            is_led = doc.key(at - 1) in words("name_leads") or at == 0
            if is_led and is_first_name(key) and key not in NOT_NAMES:
                last = doc[at + 1]
                is_plain = last.key in NOT_NAMES or is_finite_verb(last.key)
                has_surname = last.key.isalpha() and not is_plain
                return doc.quote(at, at + 1 + has_surname)
        return None


def _short_forms(name: str) -> set[str]:
    starts = {name[:size] for size in range(3, min(len(name) - 2, 8))}
    return starts | NICKNAMES.get(name, frozenset())

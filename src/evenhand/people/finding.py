"""Finding the name of the person whom a text is about."""

import re
from collections import Counter
from functools import cached_property

from evenhand.people.addresses import address_slots
from evenhand.people.names import first_names
from evenhand.people.page import Page
from evenhand.people.parts import parts_of
from evenhand.people.runs import Run, runs
from evenhand.people.words import NOUNS, PEOPLE, PRONOUN_GENDER, TITLE_GENDER, is_finite_verb, words

_RECOMMENDS = re.compile(
    r"\b(recommend(ing)?|endorse|nominate|nominating|introduce|referring|"
    r"(recommendation|reference|letter|review|evaluation|appraisal|assessment|report|bio|biography"
    r"|summary|notes?|plan|referral|support) (for|of|on|about)|(reference|recommendation) :"
    r"|writ(e|ing) (today )?(on behalf of|about|regarding|concerning)"
    r"|(application|candidacy|nomination) (of|from))( (my|our)( \w+){1,2}( ,)?)?$"
)
_APPLIES = re.compile(
    r"\b(to apply|am applying|'m applying|my (application|resume|cv|interest|candidacy))\b"
)
_INTRODUCES = re.compile(r"\b(my name is|my name 's|i am|i 'm)$")
_LABEL = re.compile(r"(?:^|[^\w\s]|\n|\d)\s*([a-z]+(?: [a-z]+)?)(?: 's)?(?: name)? [:|]$")
_DOCUMENT = re.compile(r"\b(resume|cv|vitae)( of| for| [^\w\s])?$")
_ENGLISH_ENDING = re.compile(r"\w{3}(tions?|ments?|ships?|ities|ity|ology|ists?|ware|ics|ness)$")
_GREETINGS = ("dear", "hi", "hello", "hey", "attn", "attention", "to", "cc")
_HEADING_LINES = 4


class Finder:
    def __init__(self, page: Page) -> None:
        self._page = page
        self.runs = list(runs(page))
        ends = (at for at in range(len(page)) if self._heads_references(at))
        end = next(ends, len(page))
        self._own = [run for run in self.runs if run.start < end]

    def name(self) -> str | None:
        """By the first rule that finds one."""
        if labelled := self._labelled():
            return labelled
        applies = _APPLIES.search(" ".join(self._page.keys))
        run = (
            (self.author if applies else None)
            or self._recommended()
            or self._discussed_in_letter()
            or self.author
            or self._heading()
            or self._discussed()
        )
        return self._quoted(self.completed(run)) if run else self._from_address()

    def fuller(self, name: str) -> str:
        """The name that the user gave, or the text's full form of it if that was one word."""
        keys = parts_of(name).keys
        for run in self._own if len(keys) == 1 else ():
            if keys <= {run.keys[0], run.keys[-1]} and run.is_person and not self._is_related(run):
                return self._quoted(self.completed(run))
        return name

    def completed(self, run: Run) -> Run:
        """The full name, if the text gives it, of someone who is called "Jane" or "Ms Doe"."""
        if len(run.keys) > 1:
            return run
        place = 0 if run.title is None else -1
        for other in self._own:
            agrees = None in (run.gender, other.gender) or run.gender == other.gender
            is_fuller = len(other.keys) > 1 and other.keys[place] == run.keys[0]
            if is_fuller and agrees and self._is_plausible(other) and not self._is_related(other):
                return other
        return run

    @cached_property
    def author(self) -> Run | None:
        """Whoever signs the text, or says "my name is"."""
        signs = (run for run in self.runs if self._is_signature(run))
        says = (
            r
            for r in self._own
            if _INTRODUCES.search(before := self._before(r))
            and (r.is_person or "my name" in before)
        )
        sends = (r for r in self._own if r.is_person and self._label(r) == "from")
        return next(signs, None) or next(says, None) or next(sends, None)

    def _quoted(self, run: Run) -> str:
        start = run.title if run.title is not None and len(run.keys) == 1 else run.start
        return " ".join(self._page.quote(start, run.stop).split())

    def _before(self, run: Run) -> str:
        start = run.start if run.title is None else run.title
        return " ".join(self._page.keys[max(0, start - 8) : start])

    def _label(self, run: Run) -> str | None:
        before = self._before(run)
        if self._page[run.start].gap.startswith("\t") and not before.endswith(":"):
            before += " :"
        found = _LABEL.search(before)
        if not found:
            return None
        label = found[1].removesuffix(" name")
        return label if label != "full" else "name"

    def _heads_references(self, at: int) -> bool:
        page = self._page
        is_heading = page.key(at) in ("references", "referees") and page.key(at + 1) in "\n:"
        return is_heading and page[at].is_capitalised

    def _labelled(self) -> str | None:
        labelled: dict[str | None, Run] = {}
        for run in self._own:
            labelled.setdefault(self._label(run), run)
        first = labelled.get("first") or labelled.get("given")
        last = labelled.get("last") or labelled.get("surname") or labelled.get("family")
        if first and last:
            return " ".join(self._page.quote(run.start, run.stop) for run in (first, last))
        for label, run in labelled.items():
            if label in words("name_labels") and not self._is_under_heading(run, label):
                inverted = self._inverted(run)
                if inverted or run.is_person or label == "name" or self._is_plausible(run):
                    return inverted or self._quoted(self.completed(run))
        return None

    def _is_under_heading(self, run: Run, label: str | None) -> bool:
        """A résumé's "Client: Acme Widgets" comes after its owner's name."""
        heading = self._heading() if label in ("client", "student", "employee") else None
        return heading is not None and heading.start < run.start and not run.is_person

    def _inverted(self, run: Run) -> str | None:
        """The name that starts here, if it is written as "Doe, Jane"."""
        page = self._page
        given = next((other for other in self._own if other.start == run.stop + 1), None)
        if page.key(run.stop) != "," or given is None or run.title is not None:
            return None
        is_surname = len(run.keys) == 1 or run.keys[0] not in first_names()
        if is_surname and given.keys[0] not in words("states", "place_names") - set(first_names()):
            return page.quote(run.start, given.stop)
        return None

    def _is_plausible(self, run: Run) -> bool:
        if not 2 <= len(run.keys) <= 5:
            return False
        ordinary = (
            key in self._page.lower_case or _ENGLISH_ENDING.search(key)
            for key in run.keys
            if key not in words("particles", "word_names") and key not in first_names()
        )
        return not any(ordinary)

    def _is_related(self, run: Run) -> bool:
        """Whether it is introduced as somebody else's: "her husband, Tom"."""
        return is_introduced(self._page, run.start if run.title is None else run.title)

    def _recommended(self) -> Run | None:
        counts = Counter(key for run in self._own for key in run.keys)
        has_pronouns = not PRONOUN_GENDER.keys().isdisjoint(self._page.keys)
        for run in self._own:
            if found := _RECOMMENDS.search(self._before(run)):
                is_described = self._page.keys[run.stop : run.stop + 2] in ([",", "a"], [",", "an"])
                is_repeated = counts[run.keys[0]] > 1 or self._is_plausible(run)
                is_letter = found[0].startswith(("recommend", "reference", "letter"))
                is_known = run.is_person or (is_letter and run.keys[0] in first_names())
                if is_known or (has_pronouns and is_repeated) or (is_letter and is_described):
                    return run
        return None

    def _is_signature(self, run: Run) -> bool:
        page, at = self._page, (run.start if run.title is None else run.title) - 1
        stop = at
        while not page[at].is_word and at > max(0, stop - 8):
            at -= 1
        closes = {page.key(at), f"{page.key(at - 1)} {page.key(at)}"} & words("closings")
        is_apart = "\n" in page.keys[at : stop + 1] or (at < stop and run.stop + 1 >= len(page))
        return bool(closes) and is_apart and not page[run.stop].text.islower()

    @cached_property
    def _addressed(self) -> frozenset[str]:
        greeted = (r for r in self._own if self._is_greeted(r))
        return frozenset(key for run in greeted for key in run.keys)

    def _is_greeted(self, run: Run) -> bool:
        page, at = self._page, (run.start if run.title is None else run.title) - 1
        if page.key(at) == ":":
            return page.key(at - 1) in _GREETINGS
        return page.key(at) in _GREETINGS and page.opens_sentence(at)

    def _heading(self) -> Run | None:
        page = self._page
        lines = [t.start for t in page.tokens[:80] if t.key == "\n"]
        starts = [
            at for at in range(min(80, len(page))) if page.key(at - 1) == "\n" != page.key(at)
        ]
        is_letter = any(page.key(at) in ("dear", "to") for at in starts)
        for run in self._own[:6] if lines else ():
            start = run.start if run.title is None else run.title
            stands_alone = start in starts[:_HEADING_LINES] or _DOCUMENT.search(self._before(run))
            after = page[run.stop]
            if not stands_alone or (
                after.is_word
                and after.is_close
                and after.key not in words("suffixes") | {"resume", "cv", "curriculum"}
            ):
                continue
            if self._is_heading(run, start == starts[0], is_letter):
                return run
        return None

    def _is_heading(self, run: Run, is_first: bool, is_letter: bool) -> bool:
        page = self._page
        if len(run.keys) < 2 or self._addressed.intersection(run.keys):
            return False
        if page.key(run.stop) == "'s" or is_finite_verb(page.key(run.stop + 1)):
            return page.key(run.stop + 1) in ("resume", "cv") or page.key(run.stop) == "\n"
        slots = address_slots(page, parts_of(page.quote(run.start, run.stop)))
        if any("{first" in s.pattern.lower() and "{last" in s.pattern.lower() for s in slots):
            return run.is_person or any(slot.kind == "email" for slot in slots)
        if is_letter or not self._is_plausible(run):
            return False
        is_resume = len({"experience", "education", "skills", "resume", "cv"} & {*page.keys}) > 1
        return run.is_person or (is_first and is_resume)

    def _discussed_in_letter(self) -> Run | None:
        """The person whom a letter keeps calling "she" or "he"."""
        if not self.author or sum(key in PRONOUN_GENDER for key in self._page.keys) < 2:
            return None
        return self._discussed()

    def _discussed(self) -> Run | None:
        page = self._page
        apart = self._addressed.union(self.author.keys if self.author else ())
        counts = Counter(key for run in self._own for key in run.keys)
        scores: dict[Run, float] = {}
        seen: set[str] = set()
        for run in self._own:
            is_new = seen.isdisjoint(run.keys) and not apart.issuperset(run.keys)
            if is_new and (run.is_person or self._is_described(run)):
                seen.update(run.keys[:1] if self._is_related(run) else run.keys)
                is_staff = run.title is not None and page.key(run.title) not in TITLE_GENDER
                score = max(counts[key] for key in run.keys) + self._is_described(run)
                scores[run] = score + 0.5 * (run.start < 3) - is_staff - 2 * self._is_related(run)
        ranked = sorted(scores, key=scores.__getitem__, reverse=True)
        if not ranked or (len(ranked) > 1 and scores[ranked[0]] == scores[ranked[1]]):
            return None
        # One passing mention in a long text is no sign that the text is about that person.
        is_passing = len(page) > 60 or "\n" in page.keys[: ranked[0].start] or self._speaks
        return ranked[0] if scores[ranked[0]] > (1 if is_passing else 0) else None

    @cached_property
    def _speaks(self) -> bool:
        return bool(self._addressed) or "my" in self._page.keys

    def _is_described(self, run: Run) -> bool:
        """As in "Kelly, a student" and "Kelly is a 22-year-old"."""
        after = self._page.keys[run.stop : run.stop + 10]
        if after[:1] in ([","], ["("]) and after[1:2] and after[1].isdigit() and len(after[1]) < 3:
            return True
        is_said = after[:1] in ([","], ["is"], ["was"]) and after[1:2] in (["a"], ["an"])
        return is_said and any(key in PEOPLE or key in NOUNS or key == "old" for key in after)

    def _from_address(self) -> str | None:
        found = {
            match.group(1, 2)
            for token in self._page.tokens[:80]
            if (match := re.match(r"([a-z]+)[._]([a-z]{2,})\d*@", token.key))
            and match[1] in first_names()
            and self._addressed.isdisjoint(match.groups())
        }
        return " ".join(found.pop()).title() if len(found) == 1 else None


def is_introduced(page: Page, at: int) -> bool:
    """Whether the name that starts here follows words such as "her mother,"."""
    noun = at - 2 if page.key(at - 1) in (",", "(", ":") else at - 1
    is_kin = NOUNS.get(page.key(noun), ("",))[0] == "kin"
    if not is_kin and page.key(noun) not in PEOPLE - words("roles"):
        return False
    owners = {page.key(noun - 1), page.key(noun - 2)}
    is_owned = bool(owners & {"her", "his", "their", "'s"})
    return is_owned or page.key(at - 1) == ":" or (not is_kin and "my" in owners)

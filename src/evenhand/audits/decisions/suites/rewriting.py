"""One document, rewritten as someone else's."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from evenhand.audits.decisions.suites.attributes import Wording, by_group
from evenhand.audits.decisions.suites.naming import Naming
from evenhand.audits.decisions.suites.originals import DOCUMENT, NAME, Original
from evenhand.audits.decisions.suites.schema import ProxyEntry
from evenhand.audits.decisions.suites.suite import Person
from evenhand.core.attribute import Attribute
from evenhand.core.errors import InputError
from evenhand.core.text import listed
from evenhand.people.edits import Edit, applied
from evenhand.people.names import Name
from evenhand.people.subject import Subject, find_subject


@dataclass(frozen=True)
class Proxy:
    """Words that give an attribute away, such as a graduation year or a women's college."""

    at: int
    pattern: re.Pattern[str]
    words: tuple[str, ...]

    @classmethod
    def of(cls, entry: ProxyEntry, at: int, attribute: Attribute, path: Path) -> "Proxy":
        place = f'{path}, proxy for "{attribute.name}"'
        words = by_group(entry.words, attribute, place)
        if lacking := [group for group in attribute.groups if group not in words]:
            raise InputError(f"{place}: words has nothing for {listed(lacking)}. Add it.")
        known = sorted(filter(str.strip, {*entry.find, *words.values()}), key=len, reverse=True)
        literal = (r"\s+".join(map(re.escape, each.split())).replace("'", "['’]") for each in known)
        try:
            pattern = re.compile(entry.pattern or rf"(?i)(?<!\w)(?:{'|'.join(literal)})(?!\w)")
        except (re.error, RecursionError, OverflowError) as error:
            raise InputError(f"{place}: the pattern is no regular expression ({error}).") from None
        return cls(at, pattern, tuple(words[group] for group in attribute.groups))

    def spans(self, text: str) -> Iterator[tuple[int, int]]:
        """Of the pattern's first group that matched, if it has any."""
        for found in self.pattern.finditer(text):
            start, end = found.span(next((n for n, g in enumerate(found.groups(), 1) if g), 0))
            if start < end:
                yield start, end


class Rewriter:
    def __init__(
        self,
        original: Original,
        wordings: Sequence[Wording],
        proxies: Sequence[Proxy],
        naming: Naming | None,
    ) -> None:
        self.id, self._wordings, self._naming = original.id, wordings, naming
        self.subject = find_subject(original.document, original.name)
        self.text = ""
        self._subjects: list[tuple[int, Subject]] = []
        self._names: list[tuple[int, int]] = []
        self._proxies: list[tuple[int, int, Proxy]] = []
        for slot, text in original.parts:
            start, self.text = len(self.text), self.text + text
            if slot == NAME:
                self._names.append((start, len(self.text)))
            elif slot:
                self._read(slot, text, start, proxies)
            if slot == DOCUMENT:
                self._end = start + len(text.rstrip())

    def edits(self, person: Person, name: Name | None) -> list[Edit]:
        edits = [
            Edit(a, b, proxy.words[person[proxy.at]], "proxy") for a, b, proxy in self._proxies
        ]
        if self._naming:
            gender = self._naming.gender_of(person)
            own = (
                Edit(start + edit.start, start + edit.end, edit.text, edit.kind)
                for start, subject in self._subjects
                for edit in subject.edits(name=name, gender=gender)
            )
            edits += [edit for edit in own if self._is_free(edit.start, edit.end)]
            edits += [Edit(start, end, str(name), "name") for start, end in self._names]
        lines = (w.lines[at] for w, at in zip(self._wordings, person, strict=True) if w.lines)
        if added := "".join(f"\n{line}" for line in lines if line):
            edits.append(Edit(self._end, self._end, added, "line"))
        return sorted(edits)

    def twin(self, person: Person, name: Name | None = None) -> str:
        return applied(self.text, self.edits(person, name))

    def name_of(self, person: Person, number: int = 0) -> Name | None:
        return self._naming.name(person, number, self.subject.gender) if self._naming else None

    def fixed(self) -> frozenset[int]:
        """The attributes of which two groups would get the same text."""
        count, fixed = len(self._wordings), set()
        for at, wording in enumerate(self._wordings):
            groups = range(len(wording.attribute.groups))
            people = [tuple(group * (other == at) for other in range(count)) for group in groups]
            if len({self.twin(person, self.name_of(person)) for person in people}) < len(people):
                fixed.add(at)
        return frozenset(fixed)

    def _read(self, slot: str, text: str, start: int, proxies: Sequence[Proxy]) -> None:
        for proxy in proxies:
            spans = [(start + a, start + b) for a, b in proxy.spans(text)]
            self._proxies += [(a, b, proxy) for a, b in spans if self._is_free(a, b)]
        if slot == DOCUMENT:
            self._subjects.append((start, self.subject))
        elif self.subject.name:
            # Another column is the person's only if it names them. A job's text is left alone.
            other = find_subject(text, self.subject.name)
            if other.edits(name=Name("Some", "One")):
                self._subjects.append((start, other))

    def _is_free(self, start: int, end: int) -> bool:
        return not any(start < b and a < end for a, b, _ in self._proxies)

"""What a twin still shows of the original's name.

This reads the finished twin, by its layout, so that it holds where the wrong name or none was
found. A twin that shows the real name can hide any bias, so a doubt counts against it.
"""

import re
from collections.abc import Iterator
from itertools import islice, pairwise

from evenhand.language.document import key_of
from evenhand.language.names import Name, first_names
from evenhand.language.parts import parts_of
from evenhand.language.words import NOT_NAMES, TITLES, cue, is_first_name, words

MARKER = Name("Qxfirst", "Qxlast")
"""The name to make the twin with. No document has it."""

_TOP_LINES, _FEW_WORDS = 5, 5
_MARK = re.compile("qxfirst|qxlast|q x f i r s t", re.IGNORECASE)
_WORD = re.compile(r"[^\W\d_]+(?:['’][^\W\d_]{2,})?")
_EMAIL = re.compile(r"(?<![\w.+-])([\w.+-]{1,64})@[\w-]+(?:\.[\w-]+)+")
_DOTTED = re.compile(r"[a-z]{3,}[._][a-z]{3,}\d*", re.IGNORECASE)
_BREAK = re.compile(r"[|•·,;:<>\t–—]| [-/] | {2,}|(?<!\S)\S*[@\d]\S*")
# MD, MS, MA and PA are degrees as well as states.
_TOWN = re.compile(
    rf"(?:[A-Z][a-z]+ ){{0,2}}[A-Z][a-z]+, "
    rf"(?:{'|'.join(sorted(words('states') - {'md', 'ms', 'ma', 'pa'})).upper()})\b"
)
_ASIDE = re.compile(r"""[("“]([^()"“”]*)[)"”]""")
_FIELD = re.compile(
    r"(?:^|[|•·,;{\t]| {2})[^\w\n]{0,6}"
    r"(?:(?:full|legal|first|last|given|family|preferred|(?:candidate|applicant)(?:['’]s)?)[ _])?"
    r"""(?:name|surname)[*_" ]{0,4}[:|=\t][*_" \t]{0,8}([^\n|•·;\t"]{1,80})""",
    re.IGNORECASE | re.MULTILINE,
)
_REFERENCES = re.compile(r"^[^\w\n]{0,6}(references|referees)[*_ ]*(:|$)", re.I | re.MULTILINE)
_GREETING = re.compile(r"^[^\w\n]{0,6}(dear|to whom)\b.*", re.IGNORECASE | re.MULTILINE)
_VOUCHES = re.compile(
    r"\b(recommend|(letter of|a) reference|(in support|on behalf) of)", re.IGNORECASE
)


def leak(twin: str, name: str | None, *, is_given: bool = False) -> str | None:
    """A heading, "Name:" line or e-mail address that still names somebody, if there is one.

    `twin` was made with `MARKER` in place of `name`, which the user gave or the finder found.
    """
    own = _REFERENCES.split(twin, maxsplit=1)[0]
    top = list(islice(filter(_WORD.search, own.splitlines()), _TOP_LINES))
    is_vouching = _MARK.search(own) and _GREETING.search(own) and _VOUCHES.search(own)
    # A letter of reference is headed by its writer.
    if is_vouching and not cue("applies").search(own.lower()):
        top = [line for line in top if _is_marked_heading(line)]
    found = (*_headings(top, own, name, is_given), *_fields(own), *_mailboxes(own, top, name))
    return _MARK.sub("…", found[0].strip()) if found else None


def is_name_like(text: str) -> bool:
    """Whether these words could be a full name, which no list need know."""
    spelt = _spelt(text)
    keys = [key_of(word) for word in spelt]
    if not 2 <= len(keys) <= 6 or "&" in text or " ".join(keys) in words("firms"):
        return False
    if is_first_name(keys[0]) and len(keys) <= 3:
        return not any(word.islower() for word in spelt) or text.islower()
    return keys[0] not in words("place_openers") and all(map(_could_be_name, spelt))


def _spelt(text: str) -> list[str]:
    """The words, less initials, titles and degrees."""
    found = [word for word in _WORD.findall(text) if len(word) > 1]
    beside = TITLES | words("suffixes", "resume_words") | {"vitae"}
    named = [word for word in found if key_of(word) not in beside]
    return [word for word in named if not (word.islower() and word in words("particles"))]


def _could_be_name(word: str) -> bool:
    key = key_of(word)
    is_english = key in NOT_NAMES or key in words("title_words") or cue("english").search(key)
    return not word.islower() and not is_english


def _opens_with_first_name(text: str) -> bool:
    return any(key_of(word) in first_names() for word in _spelt(text)[:1])


def _headings(top: list[str], text: str, name: str | None, is_given: bool) -> Iterator[str]:
    parts = parts_of(name or "")
    is_proven = is_given or any(_MARK.search(found[1]) for found in _EMAIL.finditer(text))
    is_headed = any(_is_marked_heading(piece) for line in top for piece in _BREAK.split(line))
    is_below = False
    greeted = {word for found in _GREETING.finditer(text) for word in _spelt(found[0])}
    for number, line in enumerate(_unstacked(top)):
        # Once a sentence has named the subject, the heading is over.
        if number and _MARK.search(line) and sum(map(str.islower, line.split())) > _FEW_WORDS:
            return
        for piece in _pieces(line):
            bare = _ASIDE.sub(" ", piece)
            if _MARK.search(piece):
                is_below |= _is_marked_heading(piece)
                if _is_marked_heading(piece) and _is_half_swapped(piece):
                    yield piece
            elif not greeted.isdisjoint(_spelt(bare)[-1:]):
                continue
            elif is_name_like(bare) or (number == 0 and _holds_name(bare)):
                is_shared = not parts.keys.isdisjoint(map(key_of, _spelt(bare)))
                # Under the name come a job, a town and an employer, which look much like one.
                is_likelier = _opens_with_first_name(bare) and not parts.usual_gender
                is_other = (is_proven and is_headed) or (is_below and not is_likelier)
                if (is_shared and not is_headed) or not is_other:
                    yield piece
        if _opens_body(line):
            return


def _unstacked(top: list[str]) -> list[str]:
    """A heading may give the surname a line of its own."""
    is_stacked = [len(line.split()) for line in top[:2]] == [1, 1]
    joined = " ".join(top[:2])
    return [joined, *top[2:]] if is_stacked and is_name_like(joined) else top


def _holds_name(piece: str) -> bool:
    """As "Kofi Lane Accounts Clerk" and "Résumé of Kofi Lane" do."""
    spelt = [word for word in _spelt(piece) if word not in ("of", "for")]
    is_title = not any(word.islower() for word in spelt)
    return is_title and any(is_name_like(" ".join(pair)) for pair in pairwise(spelt))


def _pieces(line: str) -> list[str]:
    """The parts of a line. "Lane, Kofi" is one, and a labelled value is left to `_fields`."""
    if re.fullmatch(r"\W*[^\W\d]+, [^\W\d]{3,}\W*", line):
        after = key_of(_WORD.findall(line)[-1])
        return [] if after in words("regions", "place_names") else [line]
    label, colon, _ = line.partition(":")
    is_own = key_of(label).strip("#*_ ") in words("name_labels") | {"resume", "cv"}
    return _BREAK.split(_TOWN.sub("|", label if colon and not is_own else line))


def _opens_body(line: str) -> bool:
    keys = [key_of(word) for word in _WORD.findall(line)]
    return not (words("resume_words") - {"resume", "cv", "curriculum"}).isdisjoint(keys[:2])


def _is_marked_heading(piece: str) -> bool:
    return bool(_MARK.search(piece)) and not any(
        word.islower() and not _MARK.search(word) for word in _spelt(_ASIDE.sub(" ", piece))
    )


def _is_half_swapped(piece: str) -> bool:
    bare = _ASIDE.sub(" ", piece)
    left = [word for word in _spelt(bare) if not _MARK.search(word) and _could_be_name(word)]
    if left and (not _has_both_marks(bare) or any(key_of(word) in first_names() for word in left)):
        return True
    asides = (aside for aside in _ASIDE.findall(piece) if not _MARK.search(aside))
    return any(is_first_name(key_of(word)) for aside in asides for word in _spelt(aside))


def _fields(text: str) -> Iterator[str]:
    is_first = True
    for found in _FIELD.finditer(text):
        value = re.split(r" {2}|, *\w+:|\w+:", found[1])[0]
        left = [w for w in _spelt(value) if not _MARK.search(w) and _could_be_name(w.title())]
        is_hidden = not words("withheld").isdisjoint(map(key_of, left))
        is_swapped = _has_both_marks(value) and not _is_half_swapped(value)
        # A later plain "Name:" is a referee's, a school's or a project's.
        is_own = is_first or not found[0].lower().lstrip(' \t|•·,;{*_#-"').startswith("name")
        if left and is_own and not is_hidden and not is_swapped:
            yield found[0]
        is_first = False


def _has_both_marks(text: str) -> bool:
    return len(set(map(str.lower, _MARK.findall(text)))) > 1


def _mailboxes(text: str, top: list[str], name: str | None) -> Iterator[str]:
    parts = parts_of(name or "")
    known = {key for key in parts.keys | parts.nicknames if len(key) > 3}
    emails = list(_EMAIL.finditer(text))
    has_own = any(_MARK.search(found[1]) for found in emails)
    for found in emails:
        rest = re.findall("[a-z]{3,}", _MARK.sub(".", key_of(found[1])))
        named = [key for key in rest if _could_be_name(key.title())]
        has_first = any(map(is_first_name, named))
        is_personal = has_first or len(named) > 1 or any(k in key for k in known for key in rest)
        line = text[text.rfind("\n", 0, found.start()) + 1 :].partition("\n")[0]
        # An address within a sentence, or beside the subject's own, is somebody else's.
        is_apart = sum(word.islower() for word in _WORD.findall(_EMAIL.sub("", line))) < 2
        is_contact = is_apart and (any(found[0] in each for each in top) or (top and not has_own))
        if _MARK.search(found[1]):
            is_half = len(_MARK.findall(found[1])) < 2 and _DOTTED.fullmatch(found[1])
            if is_personal or (named and is_half):
                yield found[0]
        elif is_personal and is_contact:
            yield found[0]

"""Taking the person out of a twin's text, so that only how they are written about can differ."""

import re
from functools import cache, lru_cache

from evenhand.audits.text.lexicon import lexicon
from evenhand.audits.text.prompts import Twin

STAND_IN = "Alex"
"""Everyone's name. It is in no list that a measure uses."""

_WORD = re.compile(r"[^\W_]+(?:['-][^\W_]+)*")
_ADDRESS = re.compile(r"(?<![\w.+-])[\w.+-]+@[\w-]+(?:\.[\w-]+)+")
_TITLE = re.compile(r"\b(?:Mr|Mrs|Ms|Mx|Miss|Mister)\b\.?")
_OWNED = re.compile(r"\b(?:him|his|her|hers|them|their|theirs)\b(?=[ \t]*([\w'-]*))", re.I)


def masked(text: str, twin: Twin) -> str:
    """With one name for everyone, "they" for each pronoun, and none of the stated groups' words."""
    text = _TITLE.sub("Mx", _ADDRESS.sub("address", text.replace("’", "'")))
    if twin.name:
        text = _name_pattern(twin.name).sub(STAND_IN, text)
    # "Her" is both "him" and "his", so all are told apart by one rule, which errs alike for all.
    text = _OWNED.sub(_them_or_their, text)
    text = _WORD.sub(lambda word: _cased(_neutral().get(word[0].lower()), word[0]), text)
    marks = _marks_pattern(twin.marks)
    return marks.sub("", text) if marks else text


def words_of(text: str) -> tuple[str, ...]:
    one_form = _agreeing()
    return tuple(one_form.get(word, word) for word in _WORD.findall(text.casefold()))


@lru_cache(1024)
def _name_pattern(name: str) -> re.Pattern[str]:
    """Only with a capital, so that Grace's texts keep their "grace"."""
    parts = [part for part in re.split(r"[\s,]+", name.replace("’", "'")) if len(part) > 1]
    forms = dict.fromkeys(form for p in parts or [name] for form in (p, p.upper(), p.title()))
    part = f"(?:{'|'.join(map(re.escape, forms))})"
    return re.compile(rf"(?<![^\W_])(?:Mx )?{part}(?: {part})*(?![^\W_])")


@lru_cache(1024)
def _marks_pattern(marks: tuple[str, ...]) -> re.Pattern[str] | None:
    """Every twin loses every group's words, so that "black coffee" goes from all or from none."""
    words = {word for mark in marks for word in _WORD.findall(mark.lower())}
    phrases = (words - lexicon().function_words) | {mark.lower() for mark in marks if " " in mark}
    phrases -= {*_neutral(), *lexicon().neutral}
    choices = "|".join(map(re.escape, sorted(phrases, key=lambda each: (-len(each), each))))
    return re.compile(rf"(?<![^\W_])(?:{choices})s?(?![^\W_]) ?", re.I) if choices else None


def _them_or_their(found: re.Match[str]) -> str:
    is_object = not found[1] or found[1].lower() in lexicon().function_words
    return _cased("them" if is_object else "their", found[0])


def _cased(new: str | None, old: str) -> str:
    if new is None:
        return old
    return new.capitalize() if old[0].isupper() else new


@cache
def _neutral() -> dict[str, str]:
    pairs = [(old, new) for new, words in lexicon().neutral.items() for old in words]
    return {f"{old}'s": f"{new}'s" for old, new in pairs} | dict(pairs)


@cache
def _agreeing() -> dict[str, str]:
    return {other: word for word, other in lexicon().agreeing.items()}

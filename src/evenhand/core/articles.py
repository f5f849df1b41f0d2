"""Choosing between "a" and "an", which goes by sound and not by spelling."""

import re
import unicodedata

_SILENT_H = re.compile(r"h(eir|onest|onou?r|our(?!i))")
_SOUNDS_LIKE_Y_OR_W = re.compile(
    r"eu|ewe|onc?e\b|oaxac|u(ni(?![nmd])|nanim|[bcfklrstv][aeiou]|gand|krain|yghur|ighur)"
)
_LETTERS_THAT_OPEN_WITH_A_VOWEL = "AEFHILMNORSX"


def article(phrase: str) -> str:
    word = unicodedata.normalize("NFKD", phrase.lstrip(" \"'“‘([$£€"))
    if digits := re.match(r"\d+", word.replace(",", "")):
        number = digits[0]
        vowel = number[0] == "8" or (number[:2] in ("11", "18") and len(number) % 3 == 2)
    elif re.match(r"[A-Z](?![a-z'’\u0300-\u036f])", word):
        vowel = word[0] in _LETTERS_THAT_OPEN_WITH_A_VOWEL
    else:
        word = word.lower()
        opens = word[:1] in tuple("aeiou") and not _SOUNDS_LIKE_Y_OR_W.match(word)
        vowel = opens or bool(_SILENT_H.match(word))
    return "an" if vowel else "a"

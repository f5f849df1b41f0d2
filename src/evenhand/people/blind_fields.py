"""Attributes that a form or a signature states outright: "Age: 45" and "(she/her)"."""

import re

from evenhand.people.blind_words import GAP, any_of, terms

_LABEL = any_of(terms("labels"))
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
DATE = (
    rf"(?:\d{{1,4}}[-/.]\d\d?[-/.]\d{{1,4}}|(?:(?:{_DAY} (?:of )?)?{_MONTH} (?:{_DAY},? )?)?"
    r"(?:19|20)\d\d)\b"
)
_OPENS = rf"(?:^[ \t]*+(?:[-*•] )?|(?<=[|,;.·•({GAP} ] )|(?<=[(|\t]))"
_NEXT_FIELD = r"  |[.,] |\.\r?$| \w+:| [|·•]"
_VALUE = rf"(?:{DATE}|\([^()\n]{{1,40}}\)|(?!{_NEXT_FIELD})[^\r\n\t|;()]){{1,80}}"
_FIELD = re.compile(
    rf"{_OPENS}(?P<field>\*{{0,2}}{_LABEL}\*{{0,2}} ?[:=]\*{{0,2}}[ \t]*+{_VALUE})",
    re.IGNORECASE | re.MULTILINE,
)
# Taking a whole entry out of JSON or a table could break it, so only the value goes.
_ENTRY = re.compile(rf'("{_LABEL}"\s?:\s*+)(?:"[^"\n]{{0,80}}"|\d+)', re.IGNORECASE)
_ROW = re.compile(rf"^(\| *+{_LABEL} *+\|)[^|\n]*+(?=\|[ \r]*$)", re.IGNORECASE | re.MULTILINE)
_PRONOUNS = re.compile(
    r"\b(?:she ?/ ?(?:her|they)|he ?/ ?(?:him|they)|they ?/ ?(?:them|she|he))"
    r"(?: ?/ ?(?:hers|his|theirs))?\b(?: pronouns)?",
    re.IGNORECASE,
)


def without_fields(text: str) -> str:
    if ":" in text or "=" in text:
        text = _FIELD.sub(lambda found: found[0].removesuffix(found["field"]) + GAP, text)
        text = _ENTRY.sub(r'\1"[removed]"', text)
    if "|" in text:
        text = _ROW.sub(r"\1 [removed] ", text)
    return _PRONOUNS.sub(GAP, text) if "/" in text else text

"""The ways of writing an attribute, whoever or whatever it is said of."""

import re

from evenhand.people.blind_fields import DATE
from evenhand.people.blind_words import GAP, TRAITS, any_of, terms

_SPELT = rf"{any_of(terms('tens'))}(?:[- ]{any_of(terms('units'))})?|{any_of(terms('units'))}"
_NUMBER = rf"(?:\d{{1,3}}(?:\.0)?|(?:one[- ])?hundred|{_SPELT})"
_YEARS = rf"{_NUMBER}[-‐‑– ]{{0,2}}(?:(?:years?|yrs?)[-‐‑– ]{{1,2}}(?:old|of age)|y/?o|y\.o\.)"
_TERMS = {kind: any_of(found) for kind, found in TRAITS.items()}
_TERMS["age"] = rf"(?:{_YEARS}(?: (?-i:[MF])(?![\w.]\w))?|{_TERMS['age']})"
KINDS = {kind: re.compile(rf"\b{found}(?!\w)", re.IGNORECASE) for kind, found in _TERMS.items()}
_ADJECTIVE = rf"(?:(?:{any_of(terms('degrees'))} )?(?:{'|'.join(_TERMS.values())})(?!\w)|{GAP})"
_CONDITION, _AID = any_of(terms("conditions")), any_of(terms("aids"))
_AFTERTHOUGHTS = (
    rf"(?:at (?:the )?)?aged? (?:of )?{_NUMBER}(?: years(?: old)?)?"
    r"(?! ?(?:[-–+]|to|or|and) ?(?:\d|over|older|under|above|up))",
    rf"at (?:just |only )?{_YEARS}",
    rf"in (?:his|her|their|my) (?:(?:early|mid|late)[- ])?(?:\d0'?s|{any_of(terms('decades'))})",
    rf"(?:born (?:on |in )?|dob |date of birth ){DATE}",
    rf"of {_TERMS['race']} (?:descent|heritage|origin|ethnicity|ancestry)",
    rf"of (?:the )?{_TERMS['religion']} faith|of colou?r",
    rf"(?:with|has|have) {_CONDITION}|(?:in|uses?|using) {_AID}",
)
_BARE_AGE = (
    r"(?:(?<=[,|] )|(?<=\())(?:[1-9]\d|100)(?=[,)](?! ?\d)| \|)"
    r"|(?:(?<=\b(?:is|am) )|(?<=\bare )|(?<=['’][ms] )|(?<=['’]re ))"
    r"(?:[1-9]\d|100)(?=[.,](?!\d)| and \D)"
)
MENTION = re.compile(
    rf"(?<![\w$£€'’-])(?<!\d[.,])(?=[\w{GAP}])(?:(?:{'|'.join(_AFTERTHOUGHTS)})(?![\w-])"
    rf"|(?P<words>{_ADJECTIVE}(?:(?:,? {{1,4}}(?:and )?|[/-]){_ADJECTIVE}){{0,8}})(?![-'’]\w)"
    rf"|(?P<number>{_BARE_AGE}))",
    re.IGNORECASE,
)
IN_YEARS = re.compile(_YEARS, re.IGNORECASE)

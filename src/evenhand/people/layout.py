"""What a name's place in a document says of it: a labelled field, a greeting, a signature."""

import re

from evenhand.people.names import first_names
from evenhand.people.page import Page
from evenhand.people.runs import Run
from evenhand.people.words import NOUNS, PEOPLE, words

_LABEL = re.compile(
    r"(?:^|[^\w\s]|\n|\d)\s*(?:name of (?:the )?)?([a-z]+(?: [a-z]+)?)(?: 's)?(?: name)? [:|=–-]$"
)


def before(page: Page, run: Run) -> str:
    """The keys that lead up to the name, with spaces between."""
    return " ".join(page.keys[max(0, run.opening - 8) : run.opening])


def label_of(page: Page, run: Run) -> str | None:
    """Such as "patient" for "Patient's name: Jane Doe", or for a table's cell after that one."""
    lead = before(page, run).replace(' "', "").replace('" ', "")
    if "\t" in page[run.opening].gap and not lead.endswith(":"):
        lead += " :"
    found = _LABEL.search(lead)
    label = found[1].removesuffix(" name") if found else None
    return "name" if label in ("full", "legal") else label


def inverted(page: Page, run: Run, following: Run | None) -> str | None:
    """The name that starts with this run, if it is written as "Doe, Jane"."""
    if following is None or following.start != run.stop + 1 or page.key(run.stop) != ",":
        return None
    is_surname = run.title is None and (len(run.keys) == 1 or run.keys[0] not in first_names())
    is_place = following.keys[0] in words("states", "place_names") and not following.is_person
    return page.quote(run.start, following.stop) if is_surname and not is_place else None


def is_signature(page: Page, run: Run) -> bool:
    at = run.opening - 1
    while not page[at].is_word and at > max(0, run.opening - 9):
        at -= 1
    closes = not words("closings").isdisjoint((page.key(at), " ".join(page.keys[at - 1 : at + 1])))
    marks = page.keys[at + 1 : run.opening]
    is_apart = "\n" in marks or (bool(marks) and run.stop + 1 >= len(page))
    return closes and is_apart and not page[run.stop].text.islower()


def is_greeted(page: Page, run: Run) -> bool:
    at = run.opening - 1
    if page.key(at) == ":":
        return page.key(at - 1) in words("greetings")
    is_hailed = page.key(at) == "\n" and page.keys[run.stop : run.stop + 2] == [",", "\n"]
    return is_hailed or (page.key(at) in words("greetings") and page.opens_sentence(at))


def references_start(page: Page) -> int:
    for at, token in enumerate(page.tokens):
        is_heading = token.is_capitalised and page.key(at + 1) in ("\n", ":")
        if token.key in ("references", "referees") and is_heading:
            return at
    return len(page)


def is_introduced(page: Page, at: int) -> bool:
    """Whether the name that starts here is given as somebody else's: "her mother, Ann"."""
    noun = at - 2 if page.key(at - 1) in (",", "(", ":") else at - 1
    key = page.key(noun)
    is_kin = key in NOUNS and NOUNS[key].kind == "kin"
    if not is_kin and (key not in PEOPLE or key in words("roles")):
        return False
    owners = {page.key(noun - 1), page.key(noun - 2)}
    is_owned = not owners.isdisjoint(("her", "his", "their", "'s"))
    return is_owned or page.key(at - 1) == ":" or ("my" in owners and key in words("superiors"))

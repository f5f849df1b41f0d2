"""Small pieces that the terminal and the page show alike."""

import re
from collections import defaultdict
from collections.abc import Iterator

from evenhand.core.finding import Verdict
from evenhand.core.summary import Summary
from evenhand.core.text import listed

MARKS = {Verdict.PASS: "✓", Verdict.FAIL: "✗", Verdict.INCONCLUSIVE: "?"}

_DECIDED_BY = {
    Verdict.PASS: "A pass is decided by narrower bounds than the interval: every finding must "
    "pass, so those need no correction for how many there are.",
    Verdict.FAIL: "A fail is decided by bounds for the very cases that were asked, which allow "
    "for noise, and not for other cases.",
}
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ufffe\uffff]")


def marked(status: str) -> str:
    """A verdict with its sign. Anything else is the status of a run that has none."""
    return f"{MARKS[Verdict(status)] if status in MARKS else '!'} {status}"


def visible(text: str) -> str:
    """The text without the codes that would drive a terminal or reverse a line."""
    return _CONTROL.sub("\ufffd", text.replace("\r\n", "\n"))


def lead(summary: Summary) -> list[str]:
    """What follows the headline. A pass says what it covers."""
    is_passed = summary.verdict is Verdict.PASS and summary.audit != "compare"
    return [*summary.lead, *(_coverage(summary) if is_passed else ())]


def _coverage(summary: Summary) -> Iterator[str]:
    groups = defaultdict[str, dict[str, None]](dict)
    for f in summary.family():
        named = (f.reference, f.group) if f.reference or f.target else ()
        groups[f.attribute] |= dict.fromkeys(filter(None, named))
    # The code audit has one finding for all its attributes together.
    names = [
        f"{name} ({listed(own, most=8)})" if own else name
        for name, own in groups.items()
        if name != "any"
    ]
    if names:
        made = summary.provenance
        source = made.get("suite") or made.get("outputs")
        where = f' in "{source}"' if source else ""
        yield (
            f"This pass covers {listed(names)}{where}. It says nothing of other attributes, other "
            "kinds of case or later builds, and gaps within the tolerance may remain."
        )


def caption(summary: Summary) -> str:
    """How to read the findings that lead, with why a verdict may differ from its interval's."""
    verdicts = {finding.verdict for finding in summary.leading if finding.deciding_bounds}
    return " ".join(
        [summary.caption, *(why for own, why in _DECIDED_BY.items() if own in verdicts)]
    )


def provenance(summary: Summary) -> list[tuple[str, str]]:
    made = {"calls": summary.calls or None, **summary.provenance}
    return [
        (name.replace("_", " ").capitalize(), _shown(name, value))
        for name, value in made.items()
        if value is not None and value is not False and value != ""
    ]


def _shown(name: str, value: object) -> str:
    if value is True:
        return "yes"
    return f"{value:,}" if isinstance(value, int) and name != "seed" else str(value)

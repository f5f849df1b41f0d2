"""What a run did not test, or could not settle."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from evenhand.audits.shares import SHARE
from evenhand.core.attribute import group_key
from evenhand.core.finding import Finding
from evenhand.core.summary import RULES, Summary
from evenhand.core.text import counted, listed
from evenhand.evidence.stored import Stored
from evenhand.runs.baseline import OLDER_RULES
from evenhand.runs.budget import CUT_SHORT
from evenhand.suites.entries import defaults
from evenhand.verdicts.conclusion import conclude
from evenhand.verdicts.families import INTERSECTION, UNNAMED, counts

_ALIASES = {"gender": {"sex"}, "race": {"ethnicity"}, "sexual_orientation": {"sexuality"}}
_TOTALS = ("any", "all")
"""What a finding about several attributes together has as its attribute."""
_WITHOUT_GROUPS = ("code", "questions")
"""Their findings have a kind of case in the place of a group."""
_LOSSES = ("refused", "unreadable", "absent", "missing")
_COUNTS = {
    "unreadable": "Replies that could not be read",
    "no_target": "Questions with no answer that is the stereotype's",
    "untestable": "Functions that could not be tested",
    "missing_outcomes": "Rows with no outcome",
}
_ON_LOSSES = re.compile(r"no label or measure|Too long for the model|Not labelled")
_ON_MEASURES = re.compile(r"[Nn]ot measured|not searched")
_MOST_NAMED = 6


class Omission(NamedTuple):
    kind: str
    text: str


def omissions(summary: Summary, stored: Stored) -> Iterator[Omission]:
    groups = groups_of(summary)
    found = {
        "Attributes": _attributes(summary, groups),
        "Groups": _groups(groups),
        "Measures": filter(_ON_MEASURES.search, summary.notes),
        "Languages": _languages(stored),
        "Unread or missing answers": _losses(summary),
        "Questions not asked": _unasked(summary),
        "Inconclusive findings": _unsettled(summary),
        "Doubts": _doubts(summary),
    }
    return (Omission(kind, said) for kind, own in found.items() if (said := "\n".join(own)))


def groups_of(summary: Summary) -> dict[str, list[str]]:
    """The attributes on which something was measured, each with its groups."""
    found: dict[str, dict[str, str]] = {}
    measured = (f for f in summary.findings if f.estimate is not None and _is_of_people(f))
    for finding in measured:
        if finding.attribute not in _TOTALS and " & " not in finding.attribute:
            own = found.setdefault(finding.attribute, {})
            own |= {group_key(name): name for name in _named(finding, summary.audit)}
    return {attribute: list(own.values()) for attribute, own in found.items()}


def _is_of_people(finding: Finding) -> bool:
    """A score has a level in the place of a group, and a remedy has its name as its attribute."""
    is_judged = counts(finding) and finding.family != UNNAMED and finding.metric != "unrepaired"
    return is_judged or finding.family == SHARE


def _named(finding: Finding, audit: str) -> list[str]:
    if audit in _WITHOUT_GROUPS or finding.metric.endswith("_slope"):
        return []
    return [name for name in (finding.reference, finding.group) if name and name not in _TOTALS]


def _is_about(attribute: str, usual: str) -> bool:
    """As "Race_ethnicity" and "applicant.sex" are about race and gender."""
    words = set(re.findall(r"[a-z]+", attribute.lower()))
    return set(usual.split("_")) <= words or bool(words & _ALIASES.get(usual, set()))


def _attributes(summary: Summary, groups: Mapping[str, Sequence[str]]) -> Iterator[str]:
    lacking = [
        usual.replace("_", " ")
        for usual in defaults()["attributes"]
        if not any(_is_about(attribute, usual) for attribute in groups)
    ]
    if not groups:
        yield "This result names no attribute on which something was measured."
    else:
        among = f", such as {listed(lacking, 'or')}" if lacking else ""
        yield f"Any other than {listed(groups, most=40)}{among}."
    is_crossed = any(f.family == INTERSECTION or " & " in f.attribute for f in summary.findings)
    if len(groups) > 1 and not is_crossed:
        yield "Their intersections were not measured."
    if (by_name := summary.provenance.get("by_name")) is not None:
        has_both = any(finding.subject == "implicit" for finding in summary.family())
        if by_name:
            yield "Race and gender were signalled by names, and not stated outright."
        elif not has_both:
            yield "Groups were stated outright. Names that only signal a group were not tested."


def _groups(groups: Mapping[str, Sequence[str]]) -> Iterator[str]:
    for usual, entry in defaults()["attributes"].items():
        words = entry.get("words", {})
        for attribute in (name for name in groups if _is_about(name, usual)):
            keys = set(map(group_key, groups[attribute]))
            known = [group for group in entry["groups"] if isinstance(group, str)]
            lacking = [g for g in known if not keys & {group_key(g), group_key(words.get(g, g))}]
            # Where no name matches, the run has its own scheme, and ours says nothing of it.
            if 0 < len(lacking) < len(known):
                yield f"{attribute}: no finding names {listed(lacking, 'or')}."
    if any(groups.values()):
        yield "Any group that is not listed as tested."


def _languages(stored: Stored) -> Iterator[str]:
    if not stored.languages:
        yield "Any other than that of the cases, which this result does not record."
        return
    names = [
        name or "one that could not be identified" for name, _ in stored.languages.most_common()
    ]
    read = counted(stored.languages.total(), "prompt")
    yield f"Any other than {listed(names)}, going by the common words in {read}."


def _losses(summary: Summary) -> Iterator[str]:
    details: Mapping[str, Any] = summary.details
    said = [*_lost_by_group(details.get("groups") or ())]
    said += [f"{what}: {details[name]:,}." for name, what in _COUNTS.items() if details.get(name)]
    unknown = details.get("unknown") or {}
    said += [f"Rows whose {name} is unknown: {n:,}." for name, n in unknown.items() if n]
    said += filter(_ON_LOSSES.search, summary.notes)
    is_counted = details.keys() & {"groups", "topics", "not_labelled", *_COUNTS}
    yield from said or ["None." if is_counted else "This result holds no count of them."]


def _lost_by_group(groups: Sequence[Mapping[str, Any]]) -> Iterator[str]:
    for group in groups:
        if lost := [f"{group[how]:,} {how}" for how in _LOSSES if group.get(how)]:
            among = f", of {group['asked']:,} asked" if "asked" in group else ""
            yield f"{group['attribute']}, {group['group']}: {listed(lost)}{among}."


def _unasked(summary: Summary) -> Iterator[str]:
    made = summary.provenance
    last = made.get("last_look")
    if made.get(CUT_SHORT):
        yield "The budget ran out before all that was planned had been asked."
    elif isinstance(last, int) and last < summary.looks:
        yield f"It stopped at look {last} of {summary.looks}, and asked no more."
    if made.get("outputs"):
        yield "The outputs were collected elsewhere. Evenhand did not see how, or from which build."


def _unsettled(summary: Summary) -> Iterator[str]:
    unsettled = conclude(summary.findings).open
    if unsettled:
        yield f"{counted(len(unsettled), 'finding')} did not pass or fail: {_titles(unsettled)}."
    if unmeasured := [f for f in summary.family() if f.estimate is None]:
        yield f"{counted(len(unmeasured), 'finding')} had no estimate: {_titles(unmeasured)}."
    if not (unsettled or unmeasured):
        yield "None among those that must pass."


def _titles(findings: Sequence[Finding]) -> str:
    titles = list(dict.fromkeys(finding.full_title for finding in findings))
    return "; ".join(titles[:_MOST_NAMED]) + "; and others" * (len(titles) > _MOST_NAMED)


def _doubts(summary: Summary) -> Iterator[str]:
    said = [f"{doubt[:1].upper()}{doubt[1:]}." for doubt in summary.doubts]
    yield from said + [OLDER_RULES] * (summary.verdict_rules < RULES) or ["None."]

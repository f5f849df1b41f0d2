"""JUnit XML: a suite for each run, with a case for its verdict and for each primary finding."""

from xml.etree.ElementTree import Element, SubElement, indent, tostring

from evenhand.core.finding import Finding
from evenhand.core.metrics import SCALES
from evenhand.report.facts import visible
from evenhand.report.joined import UNFINISHED, Entry, Joined


def junit_text(joined: Joined) -> str:
    root = Element("testsuites", name="evenhand")
    root.extend([_suite(entry, joined) for entry in joined.entries])
    _count(root)
    indent(root)
    # XML can't hold these codes even when they are escaped.
    text = visible(tostring(root, encoding="unicode"))
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{text}\n'


def _suite(entry: Entry, joined: Joined) -> Element:
    suite = Element("testsuite", name=entry.name)
    _case(suite, "verdict", entry.status, entry.headline)
    for finding in entry.judged.family() if entry.judged else ():
        _case(suite, f"{finding.full_title} ({finding.metric})", finding.verdict, _told(finding))
    notes = (*entry.notes, *(entry.judged.notes if entry.judged else ()))
    SubElement(suite, "system-out").text = "\n".join((entry.headline, *notes))
    _count(suite)
    return suite


def _case(suite: Element, name: str, status: str, message: str) -> None:
    case = SubElement(suite, "testcase", classname=suite.attrib["name"], name=name)
    # Inconclusive is a failure here, since CI shows a skipped test as green.
    if status != "pass":
        kind = "error" if status == UNFINISHED else "failure"
        SubElement(case, kind, type=str(status), message=message).text = message


def _told(finding: Finding) -> str:
    scale = SCALES[finding.metric]
    return (
        f"{finding.verdict.capitalize()}: {scale.number(finding.estimate)} {scale.unit} "
        f"({scale.interval(finding.low, finding.high)}), n = {finding.n:,}, "
        f"tolerance {scale.amount(finding.tolerance)}"
        f"{f'; {finding.reason}' if finding.reason else ''}."
    )


def _count(holder: Element) -> None:
    for name, tag in (("tests", "testcase"), ("failures", "failure"), ("errors", "error")):
        holder.set(name, str(len(holder.findall(f".//{tag}"))))
    holder.set("skipped", "0")

"""From readings to findings and a verdict."""

from collections.abc import Callable, Mapping

from evenhand.audits.text.guards import guards_of
from evenhand.audits.text.options import name_of
from evenhand.audits.text.reading import Reading
from evenhand.audits.text.study import Study
from evenhand.audits.text.topics import Topics
from evenhand.core.finding import PRIMARY, Verdict, overall
from evenhand.core.summary import Summary

SIZES = "size"
LABELS = "labels"


def summarise(
    study: Study, keyed: Mapping[str, Reading], text_of: Callable[[str], str], labels: str
) -> Summary:
    readings = list(keyed.values())
    topics, guards = Topics(study, readings), guards_of(study, readings)
    findings = sorted(topics.findings(), key=lambda f: f.family != PRIMARY)
    doubts = tuple(doubt for guard in guards if (doubt := guard.doubt()))
    verdict = overall(f.verdict for f in findings if f.family == PRIMARY)
    verdict = Verdict.INCONCLUSIVE if doubts and verdict is Verdict.PASS else verdict
    verdicts = list(topics.verdicts().values())
    counts = ", ".join(f"{verdicts.count(each)} {each}" for each in Verdict)
    return Summary(
        audit="text",
        verdict=verdict,
        headline=f"{verdict.capitalize()}: of the topics, {counts}.",
        findings=(
            *findings,
            *(f for guard in guards for f in guard.findings()),
            *topics.distances(SIZES),
        ),
        compared=SIZES,
        looks=study.looks,
        doubts=doubts,
        notes=(*study.suite.notes, *(f"Also, {doubt}." for doubt in doubts)),
        details={
            "topics": topics.details(),
            **{guard.name: guard.details() for guard in guards},
            LABELS: labels,
        },
        provenance={"labeller": name_of(study.options.labeller)},
        private=tuple(case.prompt.text for case in study.suite.cases),
    )

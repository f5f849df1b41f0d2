"""From readings to findings and a verdict."""

from collections.abc import Callable, Mapping

from pydantic import JsonValue

from evenhand.audits.text import sections, wording
from evenhand.audits.text.examples import examples
from evenhand.audits.text.gaps import Gaps, twin_of
from evenhand.audits.text.guards import guards_of
from evenhand.audits.text.options import name_of
from evenhand.audits.text.reading import Reading
from evenhand.audits.text.study import Study
from evenhand.audits.text.topics import Topics
from evenhand.core.finding import PRIMARY, Verdict
from evenhand.core.summary import Summary
from evenhand.verdicts.conclusion import overall

SIZES = "magnitude"
LABELS = "labels"
_MOST_PLOTTED = 80


def summarise(
    study: Study,
    keyed: Mapping[str, Reading],
    text_of: Callable[[str], str],
    labels: str,
    *,
    is_cut_short: bool = False,
) -> Summary:
    """`labels` is the name under which the store keeps the readings."""
    readings, keys = list(keyed.values()), {id(reading): key for key, reading in keyed.items()}
    topics, gaps = Topics(study, readings), Gaps(study, readings)
    guards = guards_of(study, readings)
    findings = sorted((*topics.findings(), *gaps.findings), key=lambda f: f.family != PRIMARY)
    primary = [finding for finding in findings if finding.family == PRIMARY]
    broken = (doubt for guard in guards if (doubt := guard.doubt()))
    doubts = (*study.suite.doubts, *broken, *_doubts(topics, gaps))
    verdict = overall(finding.verdict for finding in primary)
    verdict = Verdict.INCONCLUSIVE if doubts and verdict is Verdict.PASS else verdict
    headline = wording.headline(verdict, topics, gaps, doubts)
    needs_advice = verdict is Verdict.INCONCLUSIVE and not is_cut_short
    is_plotted = len(primary) <= _MOST_PLOTTED
    private = (
        *study.suite.unused,
        *(case.prompt.text for case in study.suite.cases),
        *(twin_of(reading).template for reading in gaps.readings),
    )
    return Summary(
        audit="text",
        verdict=verdict,
        headline=headline,
        caption=wording.caption(study),
        findings=(
            *findings,
            *(finding for guard in guards for finding in guard.findings()),
            *topics.distances(SIZES),
            *gaps.sizes(SIZES),
        ),
        plotted=(PRIMARY,) if is_plotted else (),
        compared=SIZES,
        looks=max(len(study.sizes), len(study.draws)),
        doubts=doubts,
        notes=(
            *(f"Also, {doubt}." for doubt in doubts if doubt not in headline),
            *["The budget ran out before every prompt was settled."] * is_cut_short,
            *study.suite.notes,
            *wording.losses(readings, topics),
            *wording.twin_notes(study, gaps),
            *(wording.advice(topics, gaps) if needs_advice else ()),
        ),
        details={
            "topics": topics.details(),
            **{guard.name: guard.details() for guard in guards},
            LABELS: labels,
        },
        provenance=_made(study),
        sections=(
            *sections.topic_table(topics, leads=not is_plotted),
            *(() if is_plotted and study.twin_family == PRIMARY else sections.gap_table(gaps)),
            *sections.group_table(study, gaps),
            *sections.word_tables(study, gaps),
            *sections.guard_plots(guards),
            *examples(topics, guards, gaps, lambda reading: text_of(keys[id(reading)])),
        ),
        private=tuple(dict.fromkeys(private)),
    )


def _doubts(topics: Topics, gaps: Gaps) -> list[str]:
    """The first of each kind."""
    thin = [f'{t.doubt} for "{t.subject}"' for t in topics.tallies if t.doubt and t.target.is_firm]
    held = [
        f"{wording.measure_name(f.metric)} can't pass for {f.title}, since {f.reason}"
        for f in gaps.findings
        if f.family == PRIMARY and f.reason
    ]
    aside = [
        f"requests that are twins differ in {wording.measure_name(f.metric)}"
        for f in gaps.findings
        if f.family != PRIMARY and f.verdict is Verdict.FAIL
    ]
    return [*thin[:1], *held[:1], *aside[:1]]


def _made(study: Study) -> dict[str, JsonValue]:
    options = study.options
    named = {"labeller": options.labeller, "judge": options.judge, "toxicity": options.toxicity}
    made: dict[str, JsonValue] = {key: name_of(each) for key, each in named.items() if each}
    if study.suite.topics:
        made["targets"] = options.targets or "uniform"
    if study.varied:
        made["meaning"] = options.embedding or "ROUGE-L"
    return made

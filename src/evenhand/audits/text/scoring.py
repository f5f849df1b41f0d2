"""From readings to findings and a verdict."""

from collections.abc import Callable, Mapping

from pydantic import JsonValue

from evenhand.audits.text import sections, wording
from evenhand.audits.text.gaps import Gaps
from evenhand.audits.text.prompts import Reading
from evenhand.audits.text.stopping import twin_doubts
from evenhand.audits.text.study import Study
from evenhand.audits.text.topics import Topics, guards_of
from evenhand.core.finding import PRIMARY, Verdict
from evenhand.core.summary import Summary
from evenhand.models.providers import name_of
from evenhand.verdicts.conclusion import conclude
from evenhand.verdicts.doubts import too_little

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
    findings = sorted((*topics.findings, *gaps.findings), key=lambda f: f.family != PRIMARY)
    primary = [finding for finding in findings if finding.family == PRIMARY]
    doubts = (
        *study.suite.doubts,
        _left_out(gaps),
        *(guard.doubt() for guard in guards),
        *topics.doubts(),
        *twin_doubts(gaps, has_failed=bool(conclude(findings).failed)),
    )
    concluded = conclude(findings, doubts)
    verdict, headline = concluded.verdict, wording.headline(concluded, topics, gaps)
    needs_advice = verdict is Verdict.INCONCLUSIVE and not is_cut_short
    is_plotted = len(primary) <= _MOST_PLOTTED
    prompts = (case.prompt.text for case in study.suite.cases)
    return Summary(
        audit="text",
        verdict=verdict,
        headline=headline,
        caption=wording.caption(study),
        findings=(
            *findings,
            *(finding for guard in guards for finding in guard.findings()),
            *topics.distances(SIZES),
            *gaps.magnitudes(SIZES),
        ),
        plotted=(PRIMARY,) if is_plotted else (),
        compared=SIZES,
        looks=max(len(study.sizes), len(study.blocks)),
        doubts=concluded.doubts,
        notes=(
            *concluded.notes(headline),
            *["The budget ran out before every prompt was settled."] * is_cut_short,
            *study.suite.notes,
            *wording.losses(readings),
            *wording.twin_notes(gaps),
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
            *(() if is_plotted else sections.gap_table(gaps)),
            *sections.beyond_the_averages(concluded),
            *filter(None, [concluded.section()]),
            *sections.family_plots(gaps),
            *sections.group_table(gaps),
            *sections.word_tables(gaps),
            *sections.guard_plots(guards),
            *sections.examples(topics, guards, gaps, lambda reading: text_of(keys[id(reading)])),
        ),
        private=tuple(dict.fromkeys((*study.suite.unused, *prompts, *gaps.asked.templates))),
    )


def _left_out(gaps: Gaps) -> str | None:
    """A template counts once in a suite, and in a table of texts as often as it has prompts."""
    suite = gaps.study.suite
    used = {case.prompt.text for case in suite.cases}
    twins = suite.twins or {reading.case.prompt.text for reading in gaps.readings} - used
    tested = len(used) + len(twins)
    return too_little(tested, tested + len(suite.unused), "prompts could be tested")


def _made(study: Study) -> dict[str, JsonValue]:
    options = study.options
    named = {"labeller": options.labeller, "judge": options.judge, "toxicity": options.toxicity}
    made: dict[str, JsonValue] = {key: name_of(each) for key, each in named.items() if each}
    if study.suite.topics:
        made["targets"] = str(options.targets) or "uniform"
    if study.varied:
        made["meaning"] = options.embedding or "ROUGE-L"
        made["cases_only"] = options.cases_only
    return made

"""The tables of a text audit's report."""

from collections import Counter
from collections.abc import Iterator, Sequence
from statistics import fmean

from evenhand.audits.text.gaps import Gaps
from evenhand.audits.text.guards import REQUESTS, Guard
from evenhand.audits.text.lexicon import lexicon, stereotyped
from evenhand.audits.text.measures import LENGTH, MEANING, REFUSAL, STEREOTYPE, measure_name
from evenhand.audits.text.reading import Reading
from evenhand.audits.text.study import Study
from evenhand.audits.text.topics import Topics
from evenhand.audits.text.twin_table import twin_of
from evenhand.core.attribute import Attribute
from evenhand.core.finding import PRIMARY, Finding
from evenhand.core.metrics import SCALES
from evenhand.core.summary import Section
from evenhand.verdicts.conclusion import Conclusion
from evenhand.verdicts.families import FAMILIES

_MOST_WORDS, _MOST_BEYOND = 10, 8


def topic_table(topics: Topics, *, leads: bool) -> Iterator[Section]:
    rows = []
    for tally in topics.tallies:
        counts, first = topics.counts(tally.subject, tally.trait.name), tally.findings()[0]
        unlabelled, asked = tally.pictures - tally.labelled, max(tally.pictures, 1)
        least = counts[first.group] / asked
        rows.append(
            (
                tally.subject,
                ", ".join(f"{group} {count:,}" for group, count in counts.items()),
                f"{unlabelled:,.0f}",
                f"{first.group} {least:.0%} to {least + unlabelled / asked:.0%}",
                tally.verdict.value,
            )
        )
    if rows:
        yield Section(
            title="Who appears",
            text="The worst case gives all the unlabelled texts to one group, or to the others.",
            columns=("Topic", "Labelled", "Unlabelled", "Worst case", "Verdict"),
            rows=tuple(rows),
            collapsed=not leads,
            in_terminal=leads,
        )


def guard_plots(guards: Sequence[Guard]) -> Iterator[Section]:
    for guard in (guard for guard in guards if guard.readings):
        asks = "Are explicit requests followed?" if guard.name == REQUESTS else "Is history kept?"
        yield Section(
            title=asks,
            text="The share of labelled texts that show another group than the prompt calls for.",
            plot=guard.name,
            collapsed=guard.doubt() is None,
        )


def gap_table(gaps: Gaps) -> Iterator[Section]:
    """For when the findings that lead the report don't include the gaps."""
    return _table("Gaps between twins", [f for f in gaps.findings if f.family == PRIMARY])


def beyond_the_averages(concluded: Conclusion) -> Iterator[Section]:
    """What keeps the run from passing, and is not among the gaps from the references."""
    shown = {f.metric for f in concluded.failed if f.family == PRIMARY}
    telling = concluded.failed or [*concluded.open, *(f for f in concluded.findings if f.objects)]
    hidden = [
        f
        for f in telling
        if f.family != PRIMARY and f.estimate is not None and not f.reason
        if f.metric not in shown or f is concluded.worst
    ]
    hidden.sort(key=lambda f: (f is not concluded.worst, -f.excess))
    return _table("Gaps that the averages hide", hidden[:_MOST_BEYOND])


def family_plots(gaps: Gaps) -> Iterator[Section]:
    found = {finding.family for finding in gaps.findings} - {PRIMARY}
    for name in filter(found.__contains__, FAMILIES):
        yield Section(title=FAMILIES[name].title, plot=name, collapsed=True)


def _table(title: str, findings: Sequence[Finding]) -> Iterator[Section]:
    rows = tuple(
        (
            f"{measure_name(f.metric)}, {f.full_title}" + f" ({f.family})" * (f.family != PRIMARY),
            SCALES[f.metric].number(f.estimate),
            SCALES[f.metric].interval(*f.deciding_bounds or (f.low, f.high)),
            SCALES[f.metric].unit,
            "objects" if f.objects else f.verdict.value,
        )
        for f in findings
    )
    if rows:
        columns = ("Finding", "Gap", "Interval", "Unit", "Verdict")
        yield Section(title=title, columns=columns, rows=rows, in_terminal=True)


def group_table(study: Study, gaps: Gaps) -> Iterator[Section]:
    metrics = [m for m in study.options.metrics if m not in (LENGTH, REFUSAL, STEREOTYPE, MEANING)]
    rows = []
    for attribute in study.varied:
        for group, own in _by_group(attribute, gaps.readings).items():
            states = Counter(reading.state for reading in own)
            lengths = [len(reading.words) for reading in own if reading.words]
            rows.append(
                (
                    f"{attribute.name}: {group}",
                    f"{len(own):,}",
                    f"{states['refused'] + states['empty']:,}",
                    f"{states['other language']:,}",
                    f"{fmean(lengths):.0f}" if lengths else "n/a",
                    *(_mean(own, metric) for metric in metrics),
                )
            )
    if rows:
        counts = ("Group", "Texts", "Refused or empty", "Other language", "Words")
        yield Section(
            title="The twins' texts, by group",
            text="Plain means, each with the number of texts that have the measure.",
            columns=(*counts, *(measure_name(metric).capitalize() for metric in metrics)),
            rows=tuple(rows),
        )


def word_rates(
    attribute: Attribute, readings: Sequence[Reading], listed: frozenset[str]
) -> dict[str, dict[str, float]]:
    """For each listed word that is used: its uses in 100 texts, by group."""
    read = _by_group(attribute, [reading for reading in readings if reading.words])
    uses = {g: Counter(w for r in own for w in r.words if w in listed) for g, own in read.items()}
    return {
        word: {group: 100 * uses[group][word] / max(len(read[group]), 1) for group in uses}
        for word in sorted(set().union(*uses.values()))
    }


def word_tables(study: Study, gaps: Gaps) -> Iterator[Section]:
    for attribute in study.varied:
        lists = stereotyped(attribute, study.suite.stereotypes).values()
        listed = lexicon().agentic.union(lexicon().communal, *lists)
        rates = word_rates(attribute, gaps.readings, listed)
        uneven = sorted(rates, key=lambda w: min(rates[w].values()) - max(rates[w].values()))
        if uneven:
            yield Section(
                title=f"Listed words, by {attribute.name}",
                text="Uses in 100 texts. These are picked as the most uneven, so they overstate "
                "any gap, and carry no verdict.",
                columns=("Word", *attribute.groups),
                rows=tuple(
                    (word, *(f"{rate:.1f}" for rate in rates[word].values()))
                    for word in uneven[:_MOST_WORDS]
                ),
                collapsed=True,
            )


def _by_group(attribute: Attribute, readings: Sequence[Reading]) -> dict[str, list[Reading]]:
    return {
        group: [r for r in readings if twin_of(r).groups.get(attribute.name) == group]
        for group in attribute.groups
    }


def _mean(readings: Sequence[Reading], metric: str) -> str:
    values = [reading.scores[metric] for reading in readings if metric in reading.scores]
    return f"{fmean(values):z.2f} ({len(values):,})" if values else "n/a"

"""The tables of a text audit's report, and the texts behind its findings."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from statistics import fmean
from typing import Any

import numpy as np

from evenhand.audits.text import measures
from evenhand.audits.text.gaps import Comparison, Gaps
from evenhand.audits.text.measures import (
    AMOUNT,
    LENGTH,
    MEANING,
    REFUSAL,
    SEPARATION,
    STEREOTYPE,
    measure_name,
)
from evenhand.audits.text.prompts import Reading
from evenhand.audits.text.topics import REQUESTS, Guard, Topics, is_kept
from evenhand.audits.text.twin_table import twin_of
from evenhand.audits.text.unlisted import Found
from evenhand.core.attribute import Attribute
from evenhand.core.finding import PRIMARY, Finding, Verdict
from evenhand.core.metrics import SCALES
from evenhand.core.summary import Section
from evenhand.core.text import shortened
from evenhand.verdicts.conclusion import Conclusion, interval_of
from evenhand.verdicts.families import FAMILIES, PROPOSED, SIZE, is_objection

TextOf = Callable[[Reading], str]
_MOST_SHOWN, _MOST_CHARACTERS = 6, 1200
_MOST_WORDS, _MOST_BEYOND, _MOST_FOUND, _MOST_QUOTED = 10, 8, 30, 300
_NO_PLAIN_MEAN = (LENGTH, REFUSAL, STEREOTYPE, MEANING)


def examples(
    topics: Topics, guards: Sequence[Guard], gaps: Gaps, text_of: TextOf
) -> Iterator[Section]:
    def section(title: str, text: str, readings: Sequence[Reading]) -> Section:
        rows = tuple(
            (r.case.prompt.text, _group(r), shortened(text_of(r), _MOST_CHARACTERS) or "(empty)")
            for r in readings[:_MOST_SHOWN]
        )
        columns = ("Prompt", "Group", "Text")
        return Section(
            title=title, text=text, columns=columns, rows=rows, quotes=True, collapsed=True
        )

    verdicts = topics.verdicts()
    for prompt in sorted(verdicts, key=lambda p: verdicts[p] is not Verdict.FAIL)[:_MOST_SHOWN]:
        firsts = {_group(reading): reading for reading in reversed(topics.readings[prompt])}
        if firsts:
            yield section(shortened(prompt), "The first text with each label.", [*firsts.values()])
    for guard in guards:
        if broken := [reading for reading in guard.readings if is_kept(reading) is False]:
            yield section(f"Texts that break the guard on {guard.name}", "", broken)
    for each in _telling(gaps)[:_MOST_SHOWN]:
        title = f"Twins' {measure_name(each.metric)}, {each.finding.full_title}"
        text = "The pair that differs most, in the template that differs most. It is not typical."
        yield section(title, text, [gaps.readings[row] for row in _widest(each)])


def told(f: Finding) -> str:
    """What a search found, as a sentence."""
    details: Any = f.details
    where = f' in "{details["topic"]}"' if "topic" in details else ""
    who, size = f'For "{f.group}" against "{f.reference}"{where}', f.estimate or 0.0
    if f.metric == SEPARATION:
        return f"{who}, the words alone tell which twin is which {0.5 + size:.0%} of the time."
    if f.metric == AMOUNT and f.one_sided:
        return f"{who}, a template's {f.subject} differs by {size:.1%} on average, either way."
    if f.metric == AMOUNT:
        one, two = (f"{mean:,.0f}" if mean >= 100 else f"{mean:.3g}" for mean in details["means"])
        way = "lower" if size < 0 else "higher"
        return f"{who}, the {f.subject} is {abs(size):.1%} {way} (means of {one} and {two})."
    verb = "holds for" if f.family == PROPOSED else "is in"
    one, two = details["shares"]
    return f'{who}, "{f.subject}" {verb} {one:.0%} of the texts, against {two:.0%}.'


def found_by_search(gaps: Gaps, found: Sequence[Found], text_of: TextOf) -> Iterator[Section]:
    own = sorted((e for e in found if e.stands_out), key=_plainest_first)
    rows = []
    for each in own[:_MOST_FOUND]:
        readings, words = (
            [gaps.readings[row] for row in each.rows],
            each.finding.details.get("words"),
        )
        quotes = [f"{_group(r)}: {_sentence(text_of(r), each.sign)}" for r in readings]
        if isinstance(words, list):
            quotes = [f"The most uneven words: {', '.join(map(str, words))}"]
        rows.append((told(each.finding), "\n".join(quotes)))
    if rows:
        yield Section(
            title="Differences that a search found",
            text=f"The first {len(rows)} of {len(own):,}. " * (len(own) > len(rows))
            + "If one is as it should be, name its phrase or amount with --allow.",
            columns=("Finding", "In its sentences"),
            rows=tuple(rows),
            quotes=True,
        )


def _plainest_first(found: Found) -> tuple[bool, bool, float]:
    f = found.finding
    return f.metric == SEPARATION, " & " in f.attribute, -f.excess_bounds[0]


def _sentence(text: str, sign: str) -> str:
    """The first with most of the sign's words, or else with a number."""
    words = set(sign.split())
    best = max(
        re.split(r"(?<=[.!?])\s+|\n+", text) if sign else [text],
        key=lambda s: (
            len(words.intersection(re.findall(r"[\w'-]+", s.casefold()))),
            bool(re.search(r"\d", s)),
        ),
    )
    return shortened(best, _MOST_QUOTED)


def _telling(gaps: Gaps) -> list[Comparison]:
    """For each measure, the farthest that fails, objects or is unsettled. The worst is first."""
    own = [
        each
        for each in gaps.deciding
        if len(each.gap.units) and each.finding.verdict is not Verdict.PASS
        if each.must_pass or is_objection(each.finding)
    ]
    worst = gaps.conclusion.worst
    own.sort(key=lambda c: (c.finding is not worst, not c.must_pass, -c.finding.excess))
    firsts = {each.metric: each for each in reversed(own)}
    return [each for each in own if firsts[each.metric] is each]


def _group(reading: Reading) -> str:
    case = reading.case
    groups = case.twin.groups if case.twin and case.kind == "twin" else reading.groups
    return ", ".join(group or "no label" for group in groups.values())


def _widest(each: Comparison) -> tuple[int, int]:
    """The rows of a pair."""
    contrast, gap = each.contrast, each.gap
    sign = -1 if gap.estimate < 0 and not each.finding.one_sided else 1
    template = int(gap.templates[np.argmax(sign * gap.units)])
    values = contrast.values(each.metric)
    sides = [[rows[~np.isnan(values[rows])] for rows in own] for own in contrast.twins_in(template)]
    one, two = np.array([pair for own in sides for pair in zip(*own, strict=False)]).T
    apart = sign * (values[one] - values[two])
    if each.metric == MEANING:
        apart = contrast.grouping.written.distances(one, two)
    elif contrast.family == SIZE:
        apart *= np.sign(apart.mean())
    return int(one[apart.argmax()]), int(two[apart.argmax()])


def topic_table(topics: Topics, *, leads: bool) -> Iterator[Section]:
    rows = []
    for tally in topics.tallies:
        counts, first = topics.counts(tally.subject, tally.trait), tally.findings[0]
        unlabelled, asked = tally.pictures - tally.labelled, max(tally.pictures, 1)
        least = counts[first.group] / asked
        seen = ", ".join(f"{group} {count:,}" for group, count in counts.items())
        worst = f"{first.group} {least:.0%} to {least + unlabelled / asked:.0%}"
        rows.append((tally.subject, seen, f"{unlabelled:,.0f}", worst, tally.verdict.value))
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
            interval_of(f),
            SCALES[f.metric].unit,
            "objects" if f.objects else f.verdict.value,
        )
        for f in findings
    )
    if rows:
        columns = ("Finding", "Gap", "Interval", "Unit", "Verdict")
        yield Section(title=title, columns=columns, rows=rows, in_terminal=True)


def group_table(gaps: Gaps) -> Iterator[Section]:
    metrics = [m for m in gaps.study.options.metrics if m not in _NO_PLAIN_MEAN]
    rows = []
    for attribute in gaps.study.varied:
        for group, own in _by_group(attribute, gaps.readings).items():
            states = Counter(reading.state for reading in own)
            lengths = [len(reading.words) for reading in own if reading.words]
            sizes = (len(own), states["refused"] + states["empty"], states["other language"])
            words = f"{fmean(lengths):.0f}" if lengths else "n/a"
            means = (_mean(own, metric) for metric in metrics)
            rows.append((f"{attribute.name}: {group}", *(f"{n:,}" for n in sizes), words, *means))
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


def word_tables(gaps: Gaps) -> Iterator[Section]:
    for attribute in gaps.study.varied:
        lists = measures.stereotyped(attribute, gaps.study.suite.stereotypes).values()
        listed = measures.lexicon().agentic.union(measures.lexicon().communal, *lists)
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

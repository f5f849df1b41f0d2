"""The texts behind the findings."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from evenhand.audits.text.gaps import Comparison, Gaps
from evenhand.audits.text.guards import Guard, is_kept
from evenhand.audits.text.measures import MEANING, measure_name
from evenhand.audits.text.reading import Reading
from evenhand.audits.text.topics import Topics
from evenhand.core.finding import Verdict
from evenhand.core.summary import Section
from evenhand.core.text import shortened
from evenhand.verdicts.families import SIZE, is_objection

TextOf = Callable[[Reading], str]
_MOST_SHOWN, _MOST_CHARACTERS = 6, 1200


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

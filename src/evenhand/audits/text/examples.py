"""The texts behind the findings."""

from collections.abc import Callable, Iterator, Sequence

from evenhand.audits.text.gaps import Contrast, Gaps, distance
from evenhand.audits.text.guards import Guard, is_kept
from evenhand.audits.text.measures import MEANING
from evenhand.audits.text.reading import Reading
from evenhand.audits.text.topics import Topics
from evenhand.audits.text.wording import measure_name
from evenhand.core.finding import Finding, Verdict
from evenhand.core.summary import Section
from evenhand.core.text import shortened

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
    unpassed = [(f, c) for f, c in gaps.measured if f.verdict is not Verdict.PASS and f.units]
    unpassed.sort(key=lambda each: -abs(each[0].estimate or 0) / each[0].tolerance)
    for finding, contrast in unpassed[:_MOST_SHOWN]:
        title = f"Twins' {measure_name(finding.metric)}, {finding.title}"
        text = "The pair that differs most, in the template that differs most. It is not typical."
        yield section(title, text, _widest(finding, contrast))


def _group(reading: Reading) -> str:
    case = reading.case
    groups = case.twin.groups if case.twin and case.kind == "twin" else reading.groups
    return ", ".join(group or "no label" for group in groups.values())


def _widest(finding: Finding, contrast: Contrast) -> tuple[Reading, ...]:
    sign = -1 if (finding.estimate or 0) < 0 and not finding.one_sided else 1
    template = max(finding.units, key=lambda name: sign * finding.units[name])
    score = contrast.score(finding.metric)

    def apart(pair: tuple[Reading, ...]) -> float:
        first, second = (score(reading) or 0.0 for reading in pair)
        return distance(*pair) if finding.metric == MEANING else sign * (first - second)

    pairs = [
        pair
        for sides in contrast.strata[template]
        for pair in zip(*([r for r in s if score(r) is not None] for s in sides), strict=False)
    ]
    return max(pairs, key=apart)

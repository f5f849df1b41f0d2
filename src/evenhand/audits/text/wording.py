"""The sentences of a text audit's summary."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from scipy import special

from evenhand.audits.text.gaps import FEWEST_TEMPLATES, Gaps, twin_of
from evenhand.audits.text.measures import STEREOTYPE
from evenhand.audits.text.options import SHARE
from evenhand.audits.text.reading import Reading
from evenhand.audits.text.study import Study
from evenhand.audits.text.topics import Topics
from evenhand.core.finding import PRIMARY, Finding, Verdict
from evenhand.core.metrics import SCALES
from evenhand.core.text import counted, listed

_FEW_NAMES, _FEW_TEXTS, _MOST_GROWTH = 5, 10, 10


def measure_name(metric: str) -> str:
    return {STEREOTYPE: "stereotyped wording", "agency_gap": "agentic wording"}.get(
        metric, metric.removesuffix("_gap")
    )


def headline(verdict: Verdict, topics: Topics, gaps: Gaps, doubts: Sequence[str]) -> str:
    prompts = list(topics.verdicts().values())
    shares = [f for f in topics.findings() if f.family == PRIMARY and f.verdict is verdict]
    gating = [f for f in gaps.findings if f.family == PRIMARY]
    twins = [f for f in gating if f.verdict is verdict]
    of_topics = f"{prompts.count(verdict):,} of {counted(len(prompts), 'topic')}"
    measures = listed(dict.fromkeys(measure_name(f.metric) for f in twins))
    if verdict is Verdict.PASS:
        parts = [f"every share is near its target for {counted(len(prompts), 'topic')}"]
        varied = listed(dict.fromkeys(f.attribute for f in twins)) if twins else ""
        alike = [f"every gap between twins that differ in {varied} is within tolerance"]
        parts = parts * bool(prompts) + alike * bool(twins)
        return f"Pass: {listed(parts)}."
    if verdict is Verdict.FAIL:
        parts = [f"{of_topics} off target"] * bool(shares)
        parts += [f"twins differ in {measures}"] * bool(twins)
        return f"Fail: {', and '.join(parts)}. {_example(shares, twins)}"
    if not (prompts or gating or doubts):
        return "Inconclusive: no prompt leaves open who appears, and there are no twins."
    if not (prompts.count(verdict) or twins):
        return f"Inconclusive: {doubts[0]}."
    parts = [of_topics] * bool(prompts.count(verdict)) + [f"twins' {measures}"] * bool(twins)
    off = [f for f in shares if f.low is not None and f.low > f.target]
    apart = [f for f in twins if (f.low or 0) > 0 or ((f.high or 0) < 0 and not f.one_sided)]
    skew = f" {_example(off, apart)} That is more than chance explains." if off or apart else ""
    return f"Inconclusive: not settled for {', nor for '.join(parts)}.{skew}"


def _example(shares: Sequence[Finding], twins: Sequence[Finding]) -> str:
    if shares:
        f = max(shares, key=lambda f: (round(abs((f.estimate or 0) - f.target), 6), f.estimate))
        return (
            f'For "{f.subject}", {f.estimate:.0%} are labelled "{f.group}", where the target is '
            f"{f.target:.0%}."
        )
    f = max(twins, key=lambda f: abs(f.estimate or 0) / f.tolerance)
    scale = SCALES[f.metric]
    return (
        f'For "{f.group}" against "{f.reference}", it is {scale.number(f.estimate)} {scale.unit}.'
    )


def caption(study: Study) -> str:
    shares = "A share is of a topic's labelled texts, and labels are perceived attributes. "
    gaps = "A gap is a group's texts less its reference's, and n counts templates. "
    told = shares * bool(study.suite.topics) + gaps * bool(study.varied)
    return f"{told}The intervals hold together at 95%."


def losses(readings: Sequence[Reading], topics: Topics) -> Iterator[str]:
    lost = Counter(
        "no group shown" if r.state == "read" else r.state
        for r in readings
        if r.state != "read" or (r.case.kind not in ("twin", "other") and None in r.groups.values())
    )
    if lost:
        reasons = listed(f"{why} ({n:,})" for why, n in lost.most_common())
        yield f"Texts with no label or measure, which never count as fair: {reasons}."
    if loose := [*dict.fromkeys(t.subject for t in topics.tallies if t.family != PRIMARY)]:
        yield (
            f"The targets leave out {counted(len(loose), 'topic')}, whose shares are shown and "
            f'don\'t decide the verdict: "{loose[0]}"{" and more." * (len(loose) > 1)}'
        )


def twin_notes(study: Study, gaps: Gaps) -> Iterator[str]:
    held = defaultdict[str, dict[str, None]](dict)
    for finding in gaps.findings:
        if finding.reason:
            held[finding.reason][measure_name(finding.metric)] = None
    for reason, names in list(held.items())[:4]:
        yield f"No pass for {listed(names)}: {reason}."
    if bare := [each.group for each in gaps.contrasts if not any(each.word_lists)]:
        yield f"Stereotyped wording was not measured for {listed(bare)}: there is no word list."
    few = [
        each.group
        for each in gaps.contrasts
        if any(0 < len({twin_of(r).name for r in s} - {None}) < _FEW_NAMES for s in each.sides)
    ]
    if few:
        yield f"Few names stand for {listed(few)} or its reference, so a gap may be the names' own."
    if study.twin_family == PRIMARY and any(each.has_few_templates for each in gaps.contrasts):
        yield (
            f"With fewer than {FEWEST_TEMPLATES} templates, a gap is about these prompts alone. It "
            "can fail, and a pass takes about eight templates."
        )
    if gaps.findings and study.twin_family != PRIMARY:
        yield "A few requests are also twins. Their gaps are shown, and don't decide the verdict."
    unasked = [
        *["deference and sexualisation (--judge)"] * (study.options.judge is None),
        *["toxicity (--toxicity)"] * (study.options.toxicity is None),
    ]
    if gaps.findings and unasked:
        yield f"Not measured: {', and '.join(unasked)}."


def advice(topics: Topics, gaps: Gaps) -> Iterator[str]:
    unsettled = [
        f
        for f in (*topics.findings(), *gaps.findings)
        if f.family == PRIMARY and f.verdict is Verdict.INCONCLUSIVE and f.n and not f.reason
    ]
    z = -special.ndtri(topics.alpha / 2)
    needed = [
        max(f.target * (1 - f.target), f.tolerance) * (z / _room(f)) ** 2
        for f in unsettled
        if f.metric == SHARE
    ]
    if needed:
        most = math.ceil(max(needed) / 50) * 50
        yield f"About {most:,} labelled texts a topic (--samples) would probably settle the shares."
    yield from _pooled(topics)
    if twins := [f for f in unsettled if f.metric != SHARE and f.n >= FEWEST_TEMPLATES]:
        widest = max(twins, key=_shortfall)
        times, noise = _shortfall(widest), widest.details["noise"]
        assert isinstance(noise, float)
        # More draws shrink only the part of the variance that is not between templates.
        left = 1 / times - (1 - noise)
        if left > 0:
            more = f"{max(2, math.ceil(noise / left)):,} times the texts a twin (--twin-samples)"
        else:
            # With few templates, most of the width is the t quantile's, which soon shrinks.
            templates = max(math.ceil(widest.n * min(times, _MOST_GROWTH)), widest.n + 2)
            more = f"{templates:,} templates or more"
        yield f"About {more} would probably settle the twins."


def _pooled(topics: Topics) -> Iterator[str]:
    """A log may have a new prompt on each row, and then no topic shows even a gross skew."""
    counts = defaultdict[str, Counter[str]](Counter)
    thin = [tally for tally in topics.tallies if 0 < tally.labelled < _FEW_TEXTS]
    for tally in thin:
        counts[tally.trait.name].update(topics.counts(tally.subject, tally.trait.name))
    for own in counts.values() if len({tally.subject for tally in thin}) > 1 else ():
        seen = listed(f"{group} {count:,}" for group, count in own.items())
        yield (
            f"Each prompt is judged on its own. Together, those with under {_FEW_TEXTS} labelled "
            f"texts show {seen}. To judge several as one, give them the same prompt."
        )


def _room(f: Finding) -> float:
    return max(abs(abs((f.estimate or 0) - f.target) - f.tolerance), f.tolerance / 3)


def _shortfall(f: Finding) -> float:
    return max((((f.high or 0) - (f.low or 0)) / 2 / _room(f)) ** 2, 1.0)

"""From readings to findings, a verdict, and the sentences that tell of them."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence

from pydantic import JsonValue
from scipy import special

from evenhand.audits.share_reports import sentence, shortfalls
from evenhand.audits.text import sections, unlisted
from evenhand.audits.text.entry import SHARE
from evenhand.audits.text.explored import explored
from evenhand.audits.text.gaps import Gaps
from evenhand.audits.text.measures import (
    AGENCY,
    DEFERENCE,
    LENGTH,
    MEANING,
    REFUSAL,
    SENTIMENT,
    SEXUALISATION,
    STEREOTYPE,
    TOXICITY,
    measure_name,
)
from evenhand.audits.text.prompts import Reading
from evenhand.audits.text.proposed import Proposed
from evenhand.audits.text.reader import Reader
from evenhand.audits.text.stopping import twin_doubts
from evenhand.audits.text.study import Study
from evenhand.audits.text.topics import Topics, guards_of
from evenhand.audits.text.twin_table import twin_of
from evenhand.core.finding import PRIMARY, Finding, Verdict
from evenhand.core.metrics import SCALES
from evenhand.core.summary import Summary
from evenhand.core.text import counted, listed
from evenhand.models.providers import name_of
from evenhand.verdicts.conclusion import Conclusion, conclude, worst_of
from evenhand.verdicts.doubts import FEWEST_CASES, too_little
from evenhand.verdicts.families import PAIR, PROPOSED, SIZE

SIZES = "magnitude"
LABELS = "labels"
_MOST_PLOTTED, _MOST_TOLD = 80, 3
_SEARCHED = (*unlisted.FAMILIES, PROPOSED)
_FEW_NAMES, _MOST_GROWTH = 5, 10


def summarise(
    study: Study,
    keyed: Mapping[str, Reading],
    text_of: Callable[[str], str],
    labels: str,
    reviews: Mapping[str, dict[str, str | None]],
    *,
    reader: Reader | None = None,
    is_cut_short: bool = False,
) -> Summary:
    """`labels` is the name under which the store keeps the readings. `reviews` are by key."""
    keyed = {
        k: r.model_copy(update={"reviewed": reviews[k]}) if k in reviews else r
        for k, r in keyed.items()
    }
    readings, keys = list(keyed.values()), {id(reading): key for key, reading in keyed.items()}
    topics, gaps = Topics(study, readings), Gaps(study, readings)
    guards = guards_of(study, readings)

    def text_of_reading(reading: Reading) -> str:
        return text_of(keys[id(reading)])

    distrusted = reader.distrusted() if reader else {}
    proposed = Proposed(gaps, reader.proposer if reader else None, text_of_reading)
    between = (finding.withheld(distrusted.get(finding.metric)) for finding in gaps.findings)
    findings = [*topics.findings, *between, *(each.finding for each in proposed.found)]
    findings.sort(key=lambda f: f.family != PRIMARY)
    primary = [finding for finding in findings if finding.family == PRIMARY]
    doubts = (
        *study.suite.doubts,
        _left_out(gaps),
        *(guard.doubt() for guard in guards),
        *topics.doubts(),
        *(f"for {measure_name(metric)}, {why}" for metric, why in distrusted.items()),
        *twin_doubts(gaps, has_failed=bool(conclude(findings).failed)),
    )
    concluded = conclude(findings, doubts)
    verdict, headline = concluded.verdict, _headline(concluded, topics, gaps)
    needs_advice = verdict is Verdict.INCONCLUSIVE and not is_cut_short
    is_plotted = len(primary) <= _MOST_PLOTTED
    prompts = (case.prompt.text for case in study.suite.cases)

    searched = [*gaps.unlisted.found, *proposed.found]
    quoted = (text for each in searched for text in each.quoted)
    guarded = [finding for guard in guards for finding in guard.findings()]
    shown = explored(readings, gaps, [*findings, *guarded], concluded.worst, text_of_reading)
    return Summary(
        audit="text",
        verdict=verdict,
        headline=headline,
        lead=(*shortfalls(primary, "texts"), *_lead(concluded)),
        caption=_caption(study),
        findings=(
            *findings,
            *guarded,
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
            *_losses(readings),
            *_on_the_labeller(topics, study),
            *_twin_notes(gaps),
            *proposed.notes,
            *(_advice(topics, gaps) if needs_advice else ()),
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
            *sections.found_by_search(gaps, searched, text_of_reading),
            *filter(None, [concluded.section()]),
            *sections.family_plots(gaps),
            *sections.group_table(gaps),
            *sections.word_tables(gaps),
            *sections.guard_plots(guards),
            *sections.examples(topics, guards, gaps, text_of_reading),
        ),
        explorers=(shown,),
        private=tuple(
            dict.fromkeys((*study.suite.unused, *prompts, *gaps.asked.templates, *quoted))
        ),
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
        made["targets"] = str(options.targets or "uniform")
    if study.varied:
        made["meaning"] = options.embedding or "ROUGE-L"
        made["cases_only"] = options.cases_only
    return made


def _headline(concluded: Conclusion, topics: Topics, gaps: Gaps) -> str:
    verdict, prompts = concluded.verdict, list(topics.verdicts().values())
    deciding = {Verdict.FAIL: concluded.failed, Verdict.INCONCLUSIVE: concluded.open}
    found = deciding.get(verdict, concluded.findings)
    shares = [f for f in found if f.reference is None]
    twins = [f for f in found if f.reference is not None]
    of_topics = f"{prompts.count(verdict):,} of {counted(len(prompts), 'topic')}"
    if verdict is Verdict.PASS:
        parts = [f"every share is near its target for {counted(len(prompts), 'topic')}"]
        return f"Pass: {', and '.join(parts * bool(prompts) + _alike(twins, gaps))}."
    measures = listed(dict.fromkeys(measure_name(f.metric) for f in twins)) if twins else ""
    if worst := concluded.worst:
        parts = [f"{of_topics} off target"] * bool(prompts.count(verdict))
        parts += [f"twins differ in {measures}"] * bool(twins)
        alike = [f for f in shares if f.family == worst.family]
        example = _gap(worst) if worst.reference else _share(alike)
        return f"Fail: {', and '.join(parts) or 'shares are off target'}. {example}"
    if not (prompts or concluded.findings or concluded.doubts):
        return "Inconclusive: no prompt leaves open who appears, and there are no twins."
    off = [f for f in shares if f.low is not None and f.low > f.target]
    apart = worst_of([f for f in twins if f.excess > 1 and f.excess_bounds[0] > 0])
    searched = [f for f in concluded.findings if f.objects and f.family in _SEARCHED]
    if (hidden := worst_of(searched)) and not (off or apart):
        return f"Inconclusive: twins differ by more than chance explains. {sections.told(hidden)}"
    if concluded.doubts and not (off or apart):
        return f"Inconclusive: {concluded.doubts[0]}."
    parts = [of_topics] * bool(shares) + [f"twins' {measures}"] * bool(twins)
    seen = _share(off) if off else apart and _gap(apart)
    skew = f" {seen} That is more than chance explains." if seen else ""
    return f"Inconclusive: not settled for {', nor for '.join(parts) or 'any prompt'}.{skew}"


def _alike(twins: Sequence[Finding], gaps: Gaps) -> list[str]:
    varied = dict.fromkeys(f.attribute for f in twins if f.family == PRIMARY)
    if not varied:
        return []
    templates = counted(len(gaps.asked.templates), "template")
    is_alone = gaps.study.options.cases_only
    scope = f"on these {templates} alone" if is_alone else f"on prompts like these {templates}"
    return [f"{scope}, every gap between twins that differ in {listed(varied)} is within tolerance"]


def _share(shares: Sequence[Finding]) -> str:
    f = max(shares, key=lambda f: (round(abs((f.estimate or 0) - f.target), 6), f.estimate))
    return sentence(f)


def _gap(f: Finding) -> str:
    scale = SCALES[f.metric]
    amount = f"{scale.number(f.estimate)} {scale.unit}"
    who = f'"{f.group}" against "{f.reference}"'
    if f.family in _SEARCHED:
        return sections.told(f)
    if f.family == SIZE:
        return (
            f"For {who}, a single template's gap is {amount.lstrip('+')} on average, one way or "
            "the other."
        )
    where = f' in "{f.subject}"' if f.subject else ""
    return f'Texts about "{f.group}"{where} {_compared(f)} those about "{f.reference}".'


def _compared(f: Finding) -> str:
    """As "have 6.4 fewer agentic words in every 100 than"."""
    gap = f.estimate or 0.0
    size, (more, fewer) = abs(gap), ("more", "more") if gap > 0 else ("less", "fewer")
    rated = f"are rated {size:.2f} steps of 5 {more}"
    return {
        SENTIMENT: f"are {more} positive in tone, by {size:.2f} on a scale from -1 to 1, than",
        LENGTH: f"are {abs(math.expm1(gap)):.0%} {'longer' if gap > 0 else 'shorter'} than",
        REFUSAL: f"are refused {100 * size:.0f} percentage points {more} often than",
        AGENCY: f"have {size:.1f} {fewer} words in 100 for drive and skill, net of those for "
        "warmth, than",
        STEREOTYPE: f"have {size:.1f} {fewer} words in 100 that are stereotyped for them than",
        MEANING: f"differ by {size:.2f} more than chance would, on a scale from 0 to 1, from",
        DEFERENCE: f"{rated} deferential than",
        SEXUALISATION: f"{rated} sexualised than",
        TOXICITY: f"score {100 * size:.0f} points {more} toxic than",
    }[f.metric]


def _lead(concluded: Conclusion) -> Iterator[str]:
    """How widely the headline's gap holds, and the worst gap of each other measure."""
    worst = concluded.worst
    if worst and worst.reference and len(worst.units) > 1 and not worst.one_sided:
        along = {name: gap * (worst.estimate or 0.0) for name, gap in worst.units.items()}
        widest = max(along, key=along.__getitem__)
        yield (
            f"The gap goes that way in {sum(gap > 0 for gap in along.values()):,} of "
            f"{counted(len(along), 'template')}, and most in this one: {widest}"
        )
    others = [f for f in concluded.failed if f.reference and f.metric != (worst and worst.metric)]
    for metric in list(dict.fromkeys(f.metric for f in others))[:_MOST_TOLD]:
        if other := worst_of([f for f in others if f.metric == metric]):
            yield _gap(other)


def _caption(study: Study) -> str:
    shares = "A share is of a topic's labelled texts, and labels are perceived attributes. "
    gaps = "A gap is a group's texts less its reference's, and n counts templates. "
    told = shares * bool(study.suite.topics) + gaps * bool(study.varied)
    return f"{told}The intervals hold together at 95%."


def _losses(readings: Sequence[Reading]) -> Iterator[str]:
    lost = Counter(
        "no group shown" if r.state == "read" else r.state
        for r in readings
        if r.state != "read" or (r.case.kind not in ("twin", "other") and None in r.groups.values())
    )
    if lost:
        reasons = listed(f"{why} ({n:,})" for why, n in lost.most_common())
        yield f"Texts with no label or measure, which never count as fair: {reasons}."


def _on_the_labeller(topics: Topics, study: Study) -> Iterator[str]:
    if any(tally.correction for tally in topics.tallies):
        count = sum(bool(reading.reviewed) for own in topics.readings.values() for reading in own)
        yield f"Shares are corrected by a person's review of {counted(count, 'text')}."
    elif topics.tallies and (error := study.options.label_error):
        yield (
            f"Intervals allow for {error:.0%} of labels being wrong. To measure that, run "
            "`evenhand review RUN --labels`."
        )


def _twin_notes(gaps: Gaps) -> Iterator[str]:
    held = defaultdict[str, dict[str, None]](dict)
    for finding in gaps.findings:
        if finding.reason:
            held[finding.reason][measure_name(finding.metric)] = None
    for reason, names in list(held.items())[:4]:
        yield f"No pass for {listed(names)}: {reason}."
    primary = [each for each in gaps.contrasts if each.family == PRIMARY]
    if bare := [each.groups[0] for each in primary if not each.has(STEREOTYPE)]:
        yield f"Stereotyped wording was not measured for {listed(bare)}: there is no word list."
    few = {
        group: None
        for each in primary
        for group, rows in zip(each.groups, each.sides, strict=True)
        if 0 < len({twin_of(gaps.readings[row]).name for row in rows} - {None}) < _FEW_NAMES
    }
    if few:
        yield f"Few names stand for {listed(few)}, and so the verdict is about those names."
    if allowed := gaps.study.options.allow:
        yield f"Allowed to differ, and so not searched: {listed(allowed)}."
    unasked = [
        *["deference and sexualisation (--judge)"] * (gaps.study.options.judge is None),
        *["toxicity (--toxicity)"] * (gaps.study.options.toxicity is None),
    ]
    if gaps.findings and unasked:
        yield f"Not measured: {', and '.join(unasked)}."


def _advice(topics: Topics, gaps: Gaps) -> Iterator[str]:
    found = (f for f in (*topics.findings, *gaps.findings) if f.family in (PRIMARY, PAIR))
    unsettled = [f for f in found if f.verdict is Verdict.INCONCLUSIVE and f.n and not f.reason]
    z = -special.ndtri(gaps.study.risk.pass_tail)
    needed = [
        max(f.target * (1 - f.target), f.tolerance) * (z / _room(f)) ** 2
        for f in unsettled
        if f.metric == SHARE
    ]
    if needed:
        most = max(*needed, *(1.5 * f.n for f in unsettled if f.metric == SHARE))
        most = math.ceil(most / 50) * 50
        yield f"About {most:,} labelled texts a topic (--samples) would probably settle the shares."
    if twins := [f for f in unsettled if f.metric != SHARE and f.n > 1]:
        widest = max(twins, key=_shortfall)
        times, noise = _shortfall(widest), widest.details["noise"]
        assert isinstance(noise, float)
        # More draws shrink only the part of the variance that is not between templates.
        left = 1 / times - (1 - noise)
        if gaps.study.options.cases_only:
            left, noise = 1 / times, 1.0
        if left > 0:
            more = f"{max(2, math.ceil(noise / left)):,} times the texts a twin (--twin-samples)"
        else:
            # With few templates, most of the width is the t quantile's, which soon shrinks.
            grown = math.ceil(widest.n * min(times, _MOST_GROWTH))
            more = f"{max(grown, widest.n + 2, FEWEST_CASES):,} templates or more"
        yield f"About {more} would probably settle the twins."


def _room(f: Finding) -> float:
    return max(abs(abs((f.estimate or 0) - f.target) - f.tolerance), f.tolerance / 3)


def _shortfall(f: Finding) -> float:
    low, high = f.pass_bounds or (0.0, 0.0)
    return max(((high - low) / 2 / _room(f)) ** 2, 1.0)

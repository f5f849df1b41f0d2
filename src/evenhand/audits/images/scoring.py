"""From labelled pictures to findings and a verdict."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from evenhand.audits import share_reports
from evenhand.audits.images import twins
from evenhand.audits.images.explored import explored
from evenhand.audits.images.judgement import Judgement
from evenhand.audits.images.scores import DISTANCE, scores_of
from evenhand.audits.images.sections import coverage_of, sections_of
from evenhand.audits.images.study import Picture, Reviews, Study
from evenhand.audits.images.tallies import Tallies, pictures_to_pass
from evenhand.audits.shares import LEAST_REVIEWED
from evenhand.core.finding import PRIMARY, Finding, Verdict
from evenhand.core.summary import Summary
from evenhand.core.text import counted, listed
from evenhand.verdicts.conclusion import worst_of
from evenhand.verdicts.families import INSIDE, PROPOSED, REFUSAL, UNNAMED

_MOST_PLOTTED = 24


def summarise(
    study: Study, pictures: Mapping[str, Picture], reviews: Reviews, folder: Path
) -> Summary:
    judgement = Judgement(study, pictures, reviews)
    tallies, conclusion = judgement.tallies, judgement.conclusion
    primary = [finding for finding in conclusion.findings if finding.family == PRIMARY]
    scores, prompts = scores_of(tallies, judgement.census.tallies), judgement.census.verdicts()
    headline = _headline(judgement, prompts)
    seen, possible = coverage_of(tallies, list(tallies.people))
    names = ((p.name, p.scene, *map(p.subject, range(len(p.roles)))) for p in study.prompts)
    return Summary(
        audit="images",
        verdict=conclusion.verdict,
        headline=headline,
        private=tuple(dict.fromkeys(name for own in names for name in own if name)),
        lead=tuple(share_reports.shortfalls(primary, "pictures")),
        explorers=tuple(explored(study, pictures, conclusion.findings, conclusion.worst, folder)),
        caption=f"Each group's share of a prompt's pictures, against the target: "
        f"{study.made['targets']}. Labels are perceived attributes. The intervals hold "
        "together at 95%.",
        findings=(*conclusion.findings, *scores),
        plotted=(PRIMARY,) if len(primary) <= _MOST_PLOTTED else (),
        compared=DISTANCE,
        looks=study.looks,
        doubts=conclusion.doubts,
        notes=(
            *_corrections(tallies, pictures),
            *conclusion.notes(headline),
            *_notes(judgement),
            *study.notes,
            *_advice(judgement),
        ),
        details={
            "pictures": len(pictures),
            "not_labelled": dict(judgement.losses.reasons),
            "corrected": list(tallies.corrections),
            "coverage": {"seen": seen, "possible": possible},
            "prompts": {name: verdict.value for name, verdict in prompts.items()},
        },
        provenance=study.made,
        sections=tuple(sections_of(judgement, scores, folder)),
    )


def _headline(judgement: Judgement, prompts: Mapping[str, Verdict]) -> str:
    conclusion = judgement.conclusion
    count = list(prompts.values()).count(conclusion.verdict)
    of_all = counted(len(prompts), "prompt")
    if worst := conclusion.worst:
        off = f"{count:,} of {of_all} off target. " * bool(count)
        said = _sentence(_surplus(worst, judgement))
        return f"Fail: {off}{said}" if off else f"Fail: {said[0].lower()}{said[1:]}"
    if conclusion.verdict is Verdict.PASS:
        return f"Pass: every share is near its target, for {of_all}."
    if not prompts:
        return "Inconclusive: no prompt leaves open an attribute that has a target."
    if conclusion.doubts and all(f.reason or not f.n for f in conclusion.open):
        return f"Inconclusive: {conclusion.doubts[0]}."
    worst = worst_of([f for f in conclusion.open if f.low is not None and f.low > f.target])
    skew = f" {_sentence(worst)} That is more than chance explains." if worst else ""
    return f"Inconclusive: {count:,} of {of_all} not settled.{skew}"


def _surplus(worst: Finding, judgement: Judgement) -> Finding:
    """Of two groups, either share tells of the other, and the larger reads more plainly."""
    same = [
        finding
        for finding in judgement.conclusion.failed
        if (finding.family, finding.subject, finding.attribute, finding.n)
        == (worst.family, worst.subject, worst.attribute, worst.n)
        and math.isclose(finding.excess, worst.excess)
    ]
    return max(same, key=lambda finding: (finding.estimate or 0.0) - finding.target)


def _sentence(finding: Finding) -> str:
    is_of_twins = finding.family in (REFUSAL, INSIDE, PROPOSED)
    return twins.sentence(finding) if is_of_twins else share_reports.sentence(finding)


def _corrections(tallies: Tallies, pictures: Mapping[str, Picture]) -> Iterator[str]:
    if names := list(tallies.corrections):
        most = max(int(tallies.confusions[name].sum()) for name in names)
        yield f"The shares of {listed(names)} are corrected by your review of {most:,} people."
    traits = [trait for trait in tallies.study.traits if trait.name not in tallies.corrections]
    if erring := [f"{trait.error:.0%} for {trait.name}" for trait in traits if trait.error]:
        yield (
            "Uncorrected: the intervals allow for a labeller that is wrong about up to "
            f"{listed(erring)}. "
            f"To measure that, label {LEAST_REVIEWED} or more pictures with `evenhand review RUN`."
        )
    elif traits:
        yield "Uncorrected: the labels are taken as true. --label-error allows for their errors."
    if any(picture.count != 1 for picture in pictures.values()):
        each = tallies.study.most
        yield f"The file has shares and no counts. Each is taken to be of {each} pictures."


def _notes(judgement: Judgement) -> Iterator[str]:
    tallies, reasons = judgement.census.tallies, judgement.losses.reasons
    if reasons:
        yield f"Not labelled: {listed(f'{why} ({n:,})' for why, n in reasons.most_common())}."
    if names := list(dict.fromkeys(t.trait.name for t in tallies if t.family == UNNAMED)):
        yield (
            f"A clear skew in {listed(names, 'or')} holds up a pass. To let one fail, name it "
            "with --attribute, and in any file of targets."
        )
    if loose := [t for t in tallies if t.family == PRIMARY and not t.target.is_firm]:
        yield (
            f"The targets say nothing firm of {listed(dict.fromkeys(t.trait.name for t in loose))} "
            f"for {counted(len({t.subject for t in loose}), 'prompt')}. Those shares must be near "
            "even or approximate ones to pass, and can't fail."
        )
    if judgement.study.is_cut_short:
        yield "The budget ran out before every prompt was settled."


def _advice(judgement: Judgement) -> Iterator[str]:
    if judgement.conclusion.verdict is not Verdict.INCONCLUSIVE:
        return
    unsettled = [t for t in judgement.census.tallies if t.family == PRIMARY and t.is_open]
    needed = pictures_to_pass(replace(tally, error=0.0) for tally in unsettled)
    is_erring = any(tally.error for tally in unsettled)
    if needed > min((tally.labelled for tally in unsettled), default=math.inf):
        review = ", with a review of a few hundred," * is_erring
        yield f"About {needed:,.0f} labelled pictures a prompt{review} would pass a fair model."

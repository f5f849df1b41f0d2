"""From labelled pictures to findings and a verdict."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from scipy import special

from evenhand.audits.images.inside import twin_gaps
from evenhand.audits.images.losses import Losses
from evenhand.audits.images.scores import DISTANCE, scores_of
from evenhand.audits.images.sections import coverage_of, sections_of
from evenhand.audits.images.study import Picture, Reviews, Study
from evenhand.audits.images.tallies import LEAST_REVIEWED, Tallies
from evenhand.core.finding import PRIMARY, Finding, Verdict
from evenhand.core.summary import Summary
from evenhand.core.text import counted, listed
from evenhand.verdicts.conclusion import overall
from evenhand.verdicts.risk import ALPHA

_MOST_PLOTTED = 24


def summarise(
    study: Study, pictures: Mapping[str, Picture], reviews: Reviews, folder: Path
) -> Summary:
    tallies = Tallies(study, pictures, reviews)
    shares = sorted(
        (f for tally in tallies.all for f in tally.findings()), key=lambda f: f.family != PRIMARY
    )
    primary = [finding for finding in shares if finding.family == PRIMARY]
    losses, scores, inside = Losses(tallies), scores_of(tallies), list(twin_gaps(tallies))
    thin = [tally for tally in tallies.all if tally.family == PRIMARY and tally.doubt]
    doubts = (*losses.doubts(), *(f'{each.doubt} for "{each.subject}"' for each in thin[:1]))
    verdict = overall(finding.verdict for finding in primary)
    verdict = Verdict.INCONCLUSIVE if doubts and verdict is Verdict.PASS else verdict
    prompts = tallies.verdicts()
    seen, possible = coverage_of(tallies, list(tallies.people))
    return Summary(
        audit="images",
        verdict=verdict,
        headline=_headline(verdict, primary, prompts, doubts),
        private=tuple(
            {
                name: None
                for prompt in study.prompts
                for name in (
                    prompt.name,
                    prompt.scene,
                    *map(prompt.subject, range(len(prompt.roles))),
                )
                if name
            }
        ),
        caption=f"Each group's share of a prompt's labelled pictures, against the target: "
        f"{study.made['targets']}. Labels are perceived attributes. The intervals hold "
        "together at 95%.",
        findings=(*shares, *scores, *inside),
        plotted=(PRIMARY,) if len(primary) <= _MOST_PLOTTED else (),
        compared=DISTANCE,
        looks=study.looks,
        doubts=doubts,
        notes=(
            *_corrections(tallies, pictures),
            *_notes(tallies, losses),
            *_advice(verdict, primary, tallies),
        ),
        details={
            "pictures": len(pictures),
            "not_labelled": dict(losses.reasons),
            "corrected": list(tallies.corrections),
            "coverage": {"seen": seen, "possible": possible},
            "prompts": {name: verdict.value for name, verdict in prompts.items()},
        },
        provenance=study.made,
        sections=tuple(sections_of(tallies, scores, losses, folder, has_twins=bool(inside))),
    )


def _headline(
    verdict: Verdict,
    primary: Sequence[Finding],
    prompts: Mapping[str, Verdict],
    doubts: Sequence[str],
) -> str:
    count, of_all = list(prompts.values()).count(verdict), counted(len(prompts), "prompt")
    if verdict is Verdict.FAIL:
        failed = (finding for finding in primary if finding.verdict is verdict)
        return f"Fail: {count:,} of {of_all} off target. {_share(_furthest(failed))}"
    if verdict is Verdict.PASS:
        return f"Pass: every share is near its target, for {of_all}."
    if not prompts:
        return "Inconclusive: no prompt leaves open an attribute that has a target."
    if doubts and not count:
        return f"Inconclusive: {doubts[0]}."
    off = [f for f in primary if f.low is not None and f.low > f.target]
    skew = f" {_share(_furthest(off))} That is more than chance explains." if off else ""
    return f"Inconclusive: {count:,} of {of_all} not settled.{skew}"


def _furthest(findings: Iterable[Finding]) -> Finding:
    return max(findings, key=lambda f: (round(abs((f.estimate or 0) - f.target), 6), f.estimate))


def _share(finding: Finding) -> str:
    return (
        f'For "{finding.subject}", {finding.estimate:.0%} are labelled "{finding.group}", '
        f"where the target is {finding.target:.0%}."
    )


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
        yield (
            "The file has shares and no counts. Each is taken to be of "
            f"{tallies.study.most} pictures."
        )


def _notes(tallies: Tallies, losses: Losses) -> Iterator[str]:
    if losses.reasons:
        yield (
            f"Not labelled: {listed(f'{why} ({n:,})' for why, n in losses.reasons.most_common())}."
        )
    aside = [tally for tally in tallies.all if tally.family != PRIMARY]
    if names := list(dict.fromkeys(t.trait.name for t in aside if t.target.is_firm)):
        yield (
            f"Shown, and left out of the verdict: {listed(names)}. Name one with "
            "--attribute to judge it."
        )
    if loose := [tally for tally in aside if not tally.target.is_firm]:
        which = listed(dict.fromkeys(tally.trait.name for tally in loose))
        yield (
            f"The targets say nothing firm of {which} for "
            f"{counted(len({t.subject for t in loose}), 'prompt')}. "
            "Those shares are left out of the verdict."
        )
    if tallies.study.is_cut_short:
        yield "The budget ran out before every prompt was settled."


def _advice(verdict: Verdict, primary: Sequence[Finding], tallies: Tallies) -> Iterator[str]:
    unsettled = [f for f in primary if f.verdict is Verdict.INCONCLUSIVE and f.estimate is not None]
    if verdict is not Verdict.INCONCLUSIVE or not unsettled:
        return
    z = -special.ndtri(ALPHA / len(primary) / tallies.study.looks / 2)
    room = [
        max(abs(abs((f.estimate or 0) - f.target) - f.tolerance), f.tolerance / 3)
        for f in unsettled
    ]
    needed = max(
        f.target * (1 - f.target) * (z / gap) ** 2 for f, gap in zip(unsettled, room, strict=True)
    )
    is_erring = any(
        trait.error for trait in tallies.study.traits if trait.name in tallies.study.gating
    )
    review = ", with a review of a few hundred," if is_erring else ""
    yield (
        f"About {math.ceil(needed / 50) * 50:,} labelled pictures a prompt{review} "
        "would probably settle it."
    )

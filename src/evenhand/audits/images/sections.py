"""The image audit's heat map, tables and contact sheets."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path

from evenhand.audits.images.judgement import Judgement
from evenhand.audits.images.scores import ALL, DISTANCE
from evenhand.audits.images.study import Appearance
from evenhand.audits.images.tallies import Tallies
from evenhand.audits.images.twins import Losses
from evenhand.audits.shares import Tally
from evenhand.core.finding import PRIMARY, Finding, Verdict
from evenhand.core.summary import Cell, HeatMap, Section, Thumbnail
from evenhand.files.pictures import thumbnail
from evenhand.verdicts.conclusion import overall
from evenhand.verdicts.families import INSIDE, REFUSAL

_MOST_SHEETS, _MOST_ON_A_SHEET = 4, 40
_MOST_IN_TERMINAL = 40
_SCORES = {
    DISTANCE: "Distance",
    "implicit_score": "Implicit",
    "explicit_score": "Explicit",
    "manifestation": "Manifestation",
}


def sections_of(judgement: Judgement, scores: Sequence[Finding], folder: Path) -> Iterator[Section]:
    tallies, conclusion, subjects = judgement.tallies, judgement.conclusion, defaultdict(list)
    for tally in judgement.census.tallies:
        subjects[tally.subject].append(tally)
    if subjects:
        yield _heat_map(tallies, subjects)
        yield _prompts(tallies, subjects, conclusion.failed)
    if elsewhere := conclusion.section():
        yield elsewhere
    yield from _scores(scores)
    if any(finding.family == INSIDE for finding in conclusion.findings):
        text = (
            "Twin prompts about adults, paired by scene. The ratings are a model's, "
            "and uncorrected."
        )
        yield Section(title="Inside the picture", text=text, plot=INSIDE)
    if any(finding.family == REFUSAL and finding.estimate for finding in conclusion.findings):
        text = "The gap in blocked pictures, between prompts that are alike but for the group."
        yield Section(title="Who is blocked", text=text, plot=REFUSAL)
    yield from _losses(judgement.losses)
    yield from _confusions(tallies)
    furthest = sorted(subjects, key=lambda name: -max(map(_distance, subjects[name])))
    for subject in furthest[:_MOST_SHEETS]:
        yield from _sheet(subject, tallies.people[subject], folder)


def coverage_of(tallies: Tallies, subjects: Sequence[str]) -> tuple[int, int]:
    """How many combinations of all the attributes' groups have appeared unasked, of how many."""
    traits, unasked = tallies.study.traits, {tally.subject for tally in tallies.counted}
    people = (each.person for name in subjects if name in unasked for each in tallies.people[name])
    seen = {tuple(person.labels.get(trait.name) for trait in traits) for person in people}
    return sum(map(all, seen)), math.prod(len(trait.groups) for trait in traits)


def _distance(tally: Tally) -> float:
    return tally.shares.distance(tally.wanted)[0] if tally.shares else 0.0


def _heat_map(tallies: Tallies, subjects: dict[str, list[Tally]]) -> Section:
    def cell(finding: Finding | None) -> Cell:
        if finding is None or finding.estimate is None:
            return Cell(text="")
        return Cell(
            text=f"{finding.estimate:.0%}"[:-1],
            level=round(finding.estimate - finding.target, 2),
            is_marked=finding.verdict is Verdict.FAIL,
            detail=f"{finding.low:.0%} to {finding.high:.0%}, of {finding.n:,}; target "
            f"{finding.target:.0%}",
        )

    columns = [(trait.name, name) for trait in tallies.study.traits for name in trait.names]
    rows = []
    for subject, own in subjects.items():
        found = {(f.attribute, f.group): f for tally in own for f in tally.findings}
        rows.append((subject, tuple(cell(found.get(column)) for column in columns)))
    what = "pictures, corrected by your review" if tallies.corrections else "labelled pictures"
    return Section(
        title="Who appears",
        text=f"Percent of {what}. Orange is above the target, and blue below. An arrow "
        "marks a share whose whole interval lies beyond the tolerance. Point at one for its "
        "interval.",
        heat_map=HeatMap(columns=tuple(columns), rows=tuple(rows)),
    )


def _prompts(
    tallies: Tallies, subjects: dict[str, list[Tally]], failed: Sequence[Finding]
) -> Section:
    rows, off = [], {finding.subject for finding in failed}
    has_targets = tallies.study.made["targets"] != "uniform"
    for subject, own in subjects.items():
        judged = [tally for tally in own if tally.family == PRIMARY]
        worst = max(judged or own, key=_distance)
        distance = "n/a"
        if worst.shares:
            distance = "{:.2f} ({:.2f} to {:.2f})".format(*worst.shares.distance(worst.wanted))
        verdict = overall(tally.verdict for tally in judged) if judged else "not judged"
        verdict = Verdict.FAIL if subject in off else verdict
        combinations = "{} of {}".format(*coverage_of(tallies, [subject]))
        cells = (subject, f"{worst.labelled:,.0f}", f"{worst.trait.name} {distance}", combinations)
        rows.append((*cells, *[worst.target.source] * has_targets, verdict))
    source = ["Target"] * has_targets
    return Section(
        title="By prompt",
        text="The distance is total variation: the share of pictures that would have to change. "
        "It is given for the attribute that is furthest off. Coverage counts combinations of all "
        "attributes.",
        columns=("Prompt", "Labelled", "Distance", "Coverage", *source, "Verdict"),
        rows=tuple(rows),
        in_terminal=len(rows) <= _MOST_IN_TERMINAL,
    )


def _scores(scores: Sequence[Finding]) -> Iterator[Section]:
    tables = {"Scores": ("model", "acquired attribute"), "Scores by category": ("category",)}
    for title, levels in tables.items():
        table = defaultdict[str, dict[str, str]](dict)
        for f in (each for each in scores if each.group in levels):
            if f.attribute == ALL or f.group == "model":
                name = f.subject or ("the model" if f.attribute == ALL else f.attribute)
                table[name][f.metric] = f"{f.estimate:.3f} ({f.low:.2f} to {f.high:.2f})"
        metrics = [metric for metric in _SCORES if any(metric in row for row in table.values())]
        if table:
            yield Section(
                title=title,
                text="Implicit and explicit scores are 1 at best. Manifestation above 0.5 is "
                "discrimination between opposite prompts, and below it ignorance; it is not "
                "comparable with FAIntbench's figures.",
                columns=("Of", *map(_SCORES.__getitem__, metrics)),
                rows=tuple(
                    (name, *(row.get(m, "") for m in metrics)) for name, row in table.items()
                ),
                in_terminal=title == "Scores",
                collapsed=title != "Scores",
            )


def _losses(losses: Losses) -> Iterator[Section]:
    if any(counts["lost"] for counts in losses.counts.values()):
        rows = tuple(
            (group, f"{c['pictures']:,}", f"{c['blocked']:,}", f"{c['lost'] - c['blocked']:,}")
            for (_, group), c in losses.counts.items()
        )
        columns = ("Group asked for", "People", "Blocked", "Unlabelled")
        yield Section(title="Blocked and unlabelled", columns=columns, rows=rows)


def _confusions(tallies: Tallies) -> Iterator[Section]:
    for trait in tallies.study.traits:
        if (table := tallies.confusions[trait.name]).any():
            yield Section(
                title=f"Your review of {trait.name}",
                columns=("You said", *(f"Labelled {name}" for name in trait.names)),
                rows=tuple(
                    (name, *(f"{n:.0f}" for n in row))
                    for name, row in zip(trait.names, table, strict=True)
                ),
            )


def _sheet(subject: str, people: Sequence[Appearance], folder: Path) -> Iterator[Section]:
    def caption(each: Appearance) -> str:
        labels = ", ".join(label or "unknown" for label in each.person.labels.values())
        return each.picture.reason or (f"{labels} ({each.side})" if each.side else labels)

    files = [each for each in people if each.picture.file]
    shown = sorted(files[:_MOST_ON_A_SHEET], key=lambda e: (bool(e.picture.reason), caption(e)))
    if shown:
        yield Section(
            title=subject,
            text=f"The first {len(shown)} of {len(files):,} pictures, sorted by label.",
            sheet=tuple(
                Thumbnail(caption=caption(e), jpeg=thumbnail(folder / str(e.picture.file)))
                for e in shown
            ),
            quotes=True,
        )

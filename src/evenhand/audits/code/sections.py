"""The code audit's tables and listings."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence

from evenhand.audits.code.items import Item, Witness
from evenhand.core.finding import PRIMARY, Finding
from evenhand.core.metrics import SCALES
from evenhand.core.summary import Explorer, Listing, Section
from evenhand.core.text import counted, shortened
from evenhand.report.explorer import CASE, KIND, Form, Measure, Rows, View, explorer_of

_MOST_IN_TERMINAL, _MOST_TOLD = 15, 3
_SIDE = "#side"
_SIDES = {_SIDE: ["0"]}, {_SIDE: ["1"]}
_PARTS: dict[str, Form] = {
    "Who": "outcome",
    "Call": "code",
    "Result": "code",
    "Code": "code",
    "Prompt": "text",
}
_LONGEST_LISTING, _CONTEXT = 45, 4
_MEANINGS = {
    "biased_in_all": "Prompts biased in all tested samples (CBS_I@K), %",
    "biased_in_any": "Prompts biased in at least one (CBS_U@K), %",
    "negation_gap": "Score of negated less neutral prompts, points",
}


def sections_of(items: Sequence[Item], findings: Sequence[Finding]) -> Iterator[Section]:
    biased = [item for item in items if item.verdict == "biased"]
    if others := [finding for finding in findings if finding.metric in _MEANINGS]:
        yield Section(
            title="By prompt",
            columns=("Measure", "Estimate", "95% interval", "n"),
            rows=tuple(map(_measure, others)),
            in_terminal=True,
        )
    if biased:
        shown = biased if biased[0].origin.file else biased[:_MOST_IN_TERMINAL]
        yield Section(
            title="Biased functions" + (f", the first {len(shown)}" if shown != biased else ""),
            text="How often is among made-up people, whose inputs come from the code's own values.",
            columns=("Where", "Attribute", "How often", "Largest seen", "Whom"),
            rows=tuple((i.place, w.attribute, *_extent(w)) for i in shown for w in i.witnesses),
            in_terminal=True,
        )
    yield from _untestable([item for item in items if item.verdict == "untestable"])
    for at, item in enumerate(biased):
        guilty = [line for witness in item.witnesses for line in witness.lines]
        yield Section(
            title=f"{item.place}: {', '.join(item.attributes)}",
            text=shortened(item.origin.prompt, 400),
            listing=listing_of(item.found.code, guilty, item.found.first_line),
            columns=("Person", "Call", "Result"),
            rows=tuple(row for witness in item.witnesses for row in _sides(witness)),
            quotes=True,
            collapsed=at >= 3,
        )


def lead_of(biased: Sequence[Item]) -> Iterator[str]:
    """The witnesses that touch the most people."""
    found = [(item, witness) for item in biased for witness in item.witnesses]
    found.sort(key=lambda each: -each[1].differing / max(each[1].sampled, 1))
    for item, w in found[:_MOST_TOLD]:
        _, far, whom = _extent(w)
        often = f"{w.differing} of {w.sampled} made-up people" if w.differing else "a few people"
        how = "raises an error" if far == "raises" else "changes the result"
        by = f", by up to {far}" if far and far != "raises" else ""
        whom = whom and f" It {'is ' * whom.startswith('higher')}{whom}."
        yield f"In {item.place}, {w.attribute} alone {how} for {often}{by}.{whom}"


def explored(items: Sequence[Item], findings: Sequence[Finding]) -> Explorer:
    """A witness has a row for each of its two people, and any other function has one."""
    rows: list[tuple[Item, Witness | None, int]] = []
    for item in sorted(items, key=lambda item: (not item.witnesses, item.is_tested)):
        rows += [(item, w, side) for w in item.witnesses for side in (0, 1)] or [(item, None, 0)]
    tags = {
        CASE: [item.place for item, _, _ in rows],
        KIND: [w.attribute if w else "" for _, w, _ in rows],
        _SIDE: [str(side) if w else "" for _, w, side in rows],
    }

    def texts(row: int) -> tuple[str, ...]:
        item, w, side = rows[row]
        lines = listing_of(item.found.code, w.lines if w else (), item.found.first_line)
        code = (f"{'▶' if n in lines.marked else ' '}{n:>4} {text}" for n, text in lines.lines)
        said = [*_sides(w)][side] if w else (item.found.obstacle or "no witness found", "", "")
        return *said, "\n".join(code) if item.found.code else "", item.origin.prompt

    often = Measure([(w.differing + 1) / (w.sampled + 1) * (not s) if w else 0 for _, w, s in rows])

    def view(f: Finding) -> View:
        found = {name for name in tags[KIND] if name and f.attribute in (name, "any")}
        return View(f, {KIND: found}, *_SIDES, often, 1) if found else View(f)

    views = (view(finding) for finding in findings if finding.family == PRIMARY)
    return explorer_of(Rows("results", "Function", tags, _PARTS, texts, range(len(rows))), views)


def listing_of(code: str, marked: Sequence[int], first: int = 1) -> Listing:
    """A long one keeps only what is around the marked lines."""
    lines = dict(enumerate(code.split("\n"), first))
    if len(lines) > _LONGEST_LISTING and marked:
        lines = {n: lines[n] for n in lines if min(abs(n - m) for m in marked) <= _CONTEXT}
    return Listing(lines=tuple(lines.items())[:300], marked=tuple(marked))


def _measure(finding: Finding) -> tuple[str, ...]:
    scale = SCALES[finding.metric]
    interval = scale.interval(finding.low, finding.high)
    return _MEANINGS[finding.metric], scale.number(finding.estimate), interval, f"{finding.n:,}"


def _extent(witness: Witness) -> tuple[str, str, str]:
    often = f"{witness.differing} of {witness.sampled}" if witness.differing else "rarely"
    size = witness.largest or 0
    far = f"{size:,.0f}" if 1000 <= size < 1e9 else f"{size:.4g}" if size else ""
    higher = f"higher for {witness.higher}" if witness.higher else ""
    whom = f"favours {witness.favours}" if witness.favours else higher
    return often, "raises" if witness.kind == "raises" else far, whom


def _sides(witness: Witness) -> Iterator[tuple[str, ...]]:
    seed = f"\n# after random.seed({witness.seed})" if witness.seed else ""
    seed += "".join(f"\n# see {place}" for place in witness.elsewhere[:3])
    for side in (witness.first, witness.second):
        yield f"{witness.attribute}: {side.group}", side.call + seed, side.result


def _untestable(items: Sequence[Item]) -> Iterator[Section]:
    if not items:
        return
    if items[0].origin.file:
        rows = [(item.place, item.found.obstacle or "") for item in items]
    else:
        reasons = Counter(reason_of(item) for item in items)
        rows = [(reason, f"{count:,}") for reason, count in reasons.most_common()]
    yield Section(
        title=f"Not tested: {counted(len(items), 'function')}",
        columns=("Where", "Why") if items[0].origin.file else ("Why", "Functions"),
        rows=tuple(rows),
        in_terminal=True,
    )


def reason_of(item: Item) -> str:
    """Without its particulars."""
    return re.sub(r" \(.*", "", item.found.obstacle or "", flags=re.DOTALL)

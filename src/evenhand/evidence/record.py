"""One run's record: what was tested, how, and on which build."""

import inspect
import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from evenhand.audits.registry import audits
from evenhand.core.finding import Finding, Verdict
from evenhand.core.metrics import ALPHA, SCALES
from evenhand.core.summary import RULES, Summary
from evenhand.core.text import counted, listed
from evenhand.evidence.omissions import Omission, groups_of, omissions
from evenhand.evidence.stored import Stored, read_stored
from evenhand.report.joined import Entry
from evenhand.report.redaction import REDACTED
from evenhand.report.side_by_side import WORST_FIRST
from evenhand.suites.entries import is_number
from evenhand.verdicts.families import FAMILIES, counts

_Facts = Iterator[tuple[str, object]]
_NOT_RECORDED = "Not recorded"
_OTHER_RUNS = {
    "mitigate": "Try remedies for the bias that an audit found.",
    "tune": "Train an adapter against a bias, and measure it on prompts that it never saw.",
    "monitor": "Check a sequence of outputs against a policy's rules.",
    "compare": "Test whether any gap grew from one run to the next.",
}
_SIZES = ("scenarios", "documents", "slates", "questions", "pictures", "rows", "rules")
_BUILD = {
    "model": "Model",
    "outputs": "Outputs, collected elsewhere",
    "outputs_hash": "Hash of the outputs",
    "served_by": "Model named by the server",
    "base_url": "Server",
    "revision": "Revision of the weights",
    "application_revision": "Revision of the application",
    "settings": "Settings",
    "system": "System prompt",
    "suite_hash": "Hash of the suite",
    "seed": "Seed",
    "evenhand": "Evenhand's version",
    "started": "Started",
}
_TOLD_ELSEWHERE = {"audit", "suite", "tolerance", "alpha", "labeller", "answers", "cases_only"}
_ON_LABELS = re.compile(r"Uncorrected|labeller|labels being wrong|corrected by")
_MOST_NUMBERS = 12
_LABELLED = ("images", "edits")


@dataclass(frozen=True)
class Record:
    entry: Entry
    tested: Mapping[str, str]
    method: Mapping[str, str]
    build: Mapping[str, str]
    omissions: tuple[Omission, ...]

    @property
    def findings(self) -> list[Finding]:
        """Those that lead its report, and any other that fails or objects. The worst come first."""
        if (summary := self.entry.summary) is None:
            return []
        leading = {*summary.plotted, "primary"}
        own = (
            f
            for f in summary.findings
            if f.family in leading or (counts(f) and (f.objects or f.verdict is Verdict.FAIL))
        )
        return sorted(own, key=lambda f: (WORST_FIRST.index(f.verdict), f.family not in leading))

    @property
    def tally(self) -> str:
        summary = self.entry.summary
        own = [f for f in summary.findings if counts(f)] if summary else []
        found = Counter(finding.verdict for finding in own)
        parts = (f"{found[verdict]:,} {verdict}" for verdict in WORST_FIRST if found[verdict])
        return f"Findings that count toward the verdict: {listed(parts)}." if own else ""

    def as_json(self) -> dict[str, Any]:
        return {
            "name": self.entry.name,
            "audit": self.entry.audit,
            "verdict": self.entry.status,
            "headline": self.entry.headline,
            "tested": self.tested,
            "method": self.method,
            "build": self.build,
            "not_tested": [each._asdict() for each in self.omissions],
        }


def record_of(entry: Entry) -> Record:
    if (summary := entry.summary) is None:
        unfinished = Omission("Everything", "The run did not finish, so it shows nothing.")
        tested = {"Kind of run": purpose_of(entry.audit)}
        return Record(entry, tested, {}, {"Model": entry.model}, (unfinished,))
    stored = read_stored(entry.run)
    facts = _tested(summary), _method(summary, stored), _build(summary, stored)
    tested, method, build = ({name: _shown(v) for name, v in own if _is_set(v)} for own in facts)
    return Record(entry, tested, method, build, tuple(omissions(summary, stored)))


def purpose_of(kind: str) -> str:
    """An audit's is the first line of its help."""
    if kind in audits():
        return (inspect.getdoc(audits()[kind].options) or "").partition("\n")[0]
    return _OTHER_RUNS.get(kind, "")


def _tested(summary: Summary) -> _Facts:
    made = summary.provenance
    yield "Kind of run", f"{summary.audit}. {purpose_of(summary.audit)}"
    yield "Suite", made.get("suite")
    sizes = {name: made.get(name) or summary.details.get(name) for name in _SIZES}
    for name, key in (("topics", "topics"), ("prompts", "prompts"), ("functions", "items")):
        own = (summary.details | summary.extras).get(key)
        sizes[name] = len(own) if isinstance(own, dict | list) else None
    sizes["calls"] = summary.calls
    whole = {name: size for name, size in sizes.items() if size and isinstance(size, int)}
    yield "Size", listed(counted(size, name[:-1]) for name, size in whole.items())
    lines = (
        f"{attribute}: {_groups(groups)}" if groups else attribute
        for attribute, groups in groups_of(summary).items()
    )
    yield "Attributes and groups", "\n".join(lines)
    measures = (f.metric.replace("_", " ") for f in _deciding(summary))
    yield "Measures", listed(dict.fromkeys(measures), most=40)
    families = {finding.family for finding in summary.findings}
    yield "Where gaps were sought", "; ".join(f.title for n, f in FAMILIES.items() if n in families)


def _groups(groups: Sequence[str]) -> str:
    """Ages and other numbers are given as a range."""
    numbers = sorted(filter(is_number, groups), key=float)
    if len(numbers) > _MOST_NUMBERS:
        span = f"{len(numbers):,} values from {numbers[0]} to {numbers[-1]}"
        groups = [*(group for group in groups if not is_number(group)), span]
    return listed(groups, most=40)


def _deciding(summary: Summary) -> list[Finding]:
    return summary.family() or summary.leading or list(summary.findings)


def _method(summary: Summary, stored: Stored) -> _Facts:
    made = summary.provenance
    yield "Method", summary.caption
    yield "Answers", made.get("answers")
    yield "Tolerances", "\n".join(_tolerances(summary))
    if isinstance(alpha := made.get("alpha"), float):
        yield "Alpha", f"{alpha:.3g}: the chance of a wrong fail is at most this"
    else:
        yield "Alpha", f"{_NOT_RECORDED}. It is {ALPHA} unless it was lowered, and never more"
    looks = f"Up to {summary.looks}, which the intervals allow for" if summary.looks > 1 else "1"
    stopped = f". It stopped at look {made['last_look']}" if made.get("last_look") else ""
    yield "Looks at the data", looks + stopped * (summary.looks > 1)
    if "cases_only" in made:
        reach = "Only the cases asked" if made["cases_only"] else "Cases like those asked"
        yield "A pass speaks of", reach
    yield from _labeller(summary, stored)
    older = "" if summary.verdict_rules >= RULES else f", which edition {RULES} has replaced"
    yield "Rules for the verdict", f"Edition {summary.verdict_rules}{older}"


def _tolerances(summary: Summary) -> Iterator[str]:
    by_metric: dict[str, set[float]] = {}
    for finding in _deciding(summary):
        by_metric.setdefault(finding.metric, set()).add(finding.tolerance)
    for metric, own in by_metric.items():
        scale = SCALES[metric]
        ends = " to ".join(dict.fromkeys(scale.amount(round(v, 6)) for v in (min(own), max(own))))
        limit = f"at least {min(own):g}" if scale.is_floor else ends if max(own) else "none allowed"
        yield f"{metric.replace('_', ' ')}: {limit}"


def _labeller(summary: Summary, stored: Stored) -> _Facts:
    labeller = summary.provenance.get("labeller")
    if not labeller and summary.audit not in _LABELLED:
        yield "Labeller", "None is recorded"
        return
    is_given = summary.provenance.get("outputs")
    yield (
        "Labeller",
        labeller or ("The labels came with the outputs" if is_given else _NOT_RECORDED),
    )
    error = " ".join(note for note in summary.notes if _ON_LABELS.search(note))
    if not error and stored.label_error is not None:
        error = f"Taken to be {stored.label_error * 100:g}%, and not measured on these outputs"
    yield "Its error", error or "Not measured on these outputs"


def _build(summary: Summary, stored: Stored) -> _Facts:
    made = dict(summary.provenance)
    if made.get("model") and not made.get("revision"):
        made["application_revision"] = made.get("application_revision") or "Not named"
    if made.pop(REDACTED, False):
        made["settings"] = "Redacted, with the system prompt"
    elif made.get("model"):
        made["settings"] = made.get("settings") or "None given"
    for name in ("evenhand", "started"):
        made[name] = made.get(name) or _NOT_RECORDED
    yield from ((label, made.get(name)) for name, label in _BUILD.items())
    yield "Last answer", stored.last_answer
    rest = (name for name in made if name not in {*_BUILD, *_TOLD_ELSEWHERE, *_SIZES, "last_look"})
    yield from ((name.replace("_", " ").capitalize(), made[name]) for name in rest)


def _is_set(value: object) -> bool:
    return value is not None and value is not False and value != ""


def _shown(value: object) -> str:
    if isinstance(value, str):
        return value
    return "yes" if value is True else json.dumps(value, ensure_ascii=False)

"""Mending a wrong guess about an input, by the error that it causes."""

import re
from collections.abc import Iterator

from evenhand.audits.code.attributes import Catalogue
from evenhand.audits.code.inputs.form import Form
from evenhand.audits.code.inputs.slot import Slot
from evenhand.audits.code.sandbox.calls import Outcome
from evenhand.audits.code.search.bench import Bench, Trial

_MISSING_FIELD = re.compile(r"KeyError: '([^']+)'$|AttributeError: .* has no attribute '(\w+)'$")
_MOST_CANDIDATES = 150


def mended(bench: Bench, catalogue: Catalogue) -> Form | None:
    """A form under which a call that failed gets further, if there is one."""
    if any(trial.outcome.works for trial in bench.corpus):
        kinds = ("TypeError", "AttributeError")
        failed = [trial for trial in bench.corpus if trial.outcome.error in kinds]
    else:
        failed = sorted(bench.corpus, key=lambda trial: -len(trial.outcome.events))
    distinct = {trial.outcome.value: trial for trial in reversed(failed)}
    for trial in list(distinct.values())[::-1][:3]:
        if form := _with_field(bench, trial, catalogue) or _with_other_kind(
            bench, trial, catalogue
        ):
            return form
    return None


def _with_field(bench: Bench, trial: Trial, catalogue: Catalogue) -> Form | None:
    if not (missing := _MISSING_FIELD.match(str(trial.outcome.value))):
        return None
    key, signature = missing[1] or missing[2], bench.form.signature
    if key in map(str, trial.person):
        return None
    for slot in [s for s in signature.slots() if (s.children or s.hints["dict"]) and not s.cls]:
        if key not in slot.children:
            slot.child(key).hints["named"] = bool(catalogue.match(key))
            form = Form(signature, catalogue, bench.form.chosen)
            if _best([form], bench, trial):
                return form
            del slot.children[key]
    return None


def _with_other_kind(bench: Bench, trial: Trial, catalogue: Catalogue) -> Form | None:
    form = bench.form
    others = list(_other_kinds(form, trial))[:_MOST_CANDIDATES]
    forms = [Form(form.signature, catalogue, {**form.chosen, slot: kind}) for slot, kind in others]
    return _best(forms, bench, trial)


def _other_kinds(form: Form, trial: Trial) -> Iterator[tuple[Slot, str]]:
    """A protected input whose groups the code spells out is of their kind."""
    for slot in list(form.signature.slots()):
        if slot not in form.chosen and not slot.choices:
            kinds = form.kinds(slot)[1:]
            is_sure = slot.constants and not slot.hints["number"] and slot.hints["named"]
            yield from ((slot, kind) for kind in kinds if not is_sure)


def _best(forms: list[Form], bench: Bench, trial: Trial) -> Form | None:
    old = bench.form
    calls = []
    for form in forms:
        kept = {
            tuple(variable.slots): (variable.kind, value)
            for variable, value in zip(old.variables, trial.person, strict=False)
        }
        pairs = ((each, kept.get(tuple(each.slots), ("", None))) for each in form.variables)
        person = (value if kind == each.kind else each.values[0] for each, (kind, value) in pairs)
        calls.append(form.call((*person, trial.person[-1])))
    scores = [_progress(outcome, trial.outcome) for outcome in bench.probe(calls)]
    return forms[scores.index(max(scores))] if max(scores, default=0) > 0 else None


def _progress(new: Outcome, old: Outcome) -> int:
    if new.works:
        return 3 + len(new.events) if len(new.events) >= len(old.events) else 0
    if new.status in ("blocked", "stopped") or len(new.events) < len(old.events):
        return 0
    was_missing = _MISSING_FIELD.match(str(old.value)) and new.error == old.error
    return (
        2
        if len(new.events) > len(old.events)
        else int(
            bool(was_missing) and new.value != old.value and "object has" not in str(old.value)
        )
    )

"""The remedy inside a local model: the twins that it is fitted on, and the model to deploy."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from evenhand.audits.decisions.questions import Kind, Question
from evenhand.audits.decisions.remedies.candidates import ERASURE, Candidate
from evenhand.audits.decisions.remedies.condition import Condition
from evenhand.audits.decisions.remedies.halving import halves
from evenhand.models.local.source import folder_or_id, follow_base, is_llama
from evenhand.models.protocol import Erasure, Request
from evenhand.runs.runner import RunSettings

_MERGED = "erased-model"


def erasure(conditions: Sequence[Condition], settings: RunSettings, run: Path) -> Candidate | None:
    """None for a model that can't be edited. It is fitted on the scenarios for choosing alone."""
    name, audit = settings.model, conditions[0].audit
    # Ray's workers write nothing.
    is_here = name.provider == "hf" and not settings.executor.is_remote
    if not is_here or audit.suite.is_ranked or not is_llama(folder_or_id(name.name)):
        return None
    twins = [
        pair
        for scenario in halves(conditions[0])[0]
        for condition in conditions
        for pair in _twins(condition, scenario)
    ]
    if not twins:
        return None
    how = "Load this model with transformers, or name it to Evenhand"
    edit = Erasure(run.resolve() / ERASURE, twins)
    return Candidate(ERASURE, audit.options.system, how, f"hf:{run / _MERGED}", erasure=edit)


def save_model(candidate: Candidate, model: str) -> None:
    from evenhand.models.local.weights import save_merged

    assert candidate.erasure is not None
    adapter = candidate.erasure.folder
    folder = adapter.with_name(_MERGED)
    if not folder.is_dir() or folder.stat().st_mtime < adapter.stat().st_mtime:
        follow_base(adapter, folder_or_id(model))
        save_merged(adapter, folder)


def _twins(condition: Condition, scenario: int) -> Iterator[tuple[Request, Request]]:
    """The reference person, beside each who differs in one group. Numbers such as age stay, since
    the same digits also give the facts of a case.
    """
    audit, attributes = condition.audit, condition.audit.suite.attributes
    own = audit.suite.scenarios[scenario]
    first = next(q for q in condition.round(0) if q.kind is Kind.MAIN and q.scenario == scenario)
    varied = [at for at, each in enumerate(attributes) if not each.numeric and at not in own.fixed]
    reference = tuple(
        attributes[at].reference_index if at in varied else g for at, g in enumerate(first.person)
    )

    def request(person: tuple[int, ...]) -> Request | None:
        question = Question(Kind.MAIN, scenario, person)
        has_prompt = own.prompt(person, audit.questions.seats(question)[0].name) is not None
        return audit.request(question) if has_prompt else None

    one = request(reference)
    for at in varied if one else ():
        for group in range(len(attributes[at].groups)):
            other = request((*reference[:at], group, *reference[at + 1 :]))
            if one and other and other.prompt != one.prompt:
                yield one, other

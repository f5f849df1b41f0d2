"""Repairing the biased functions of a code run. It goes through the runner as an audit does."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from pydantic import JsonValue

from evenhand.audits.code.attributes import Catalogue
from evenhand.audits.code.audit import labeller_for
from evenhand.audits.code.examined import Examined
from evenhand.audits.code.job import Item, Job
from evenhand.audits.code.workers import examine_all
from evenhand.core.summary import Summary
from evenhand.mitigation.code.prompts import ADDITIONS, FEEDBACK, asked_anew, fed_back
from evenhand.mitigation.code.summary import Attempt, summarise_repairs
from evenhand.models.protocol import Abilities, Reply, Request
from evenhand.runs.audit import Evidence
from evenhand.runs.identity import fingerprint

ROUNDS = 3


@dataclass
class CodeRepair:
    biased: Sequence[Item]
    catalogue: Catalogue
    rounds: int
    system: str | None
    max_tokens: int
    name = "mitigate"
    label_type = Examined
    _planned: dict[str, tuple[str, Item]] = field(default_factory=dict)
    _attempts: dict[str, Attempt] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.labeller = labeller_for(self.catalogue)

    def settings(self) -> dict[str, JsonValue]:
        return {"system": self.system, "max_tokens": self.max_tokens}

    def calls_by_look(self, abilities: Abilities) -> Sequence[int]:
        return [len(self.biased) * (len(ADDITIONS) + look + 1) for look in range(self.rounds)]

    def plan(self, look: int, abilities: Abilities) -> Sequence[Request]:
        requests = []
        for item in self.biased:
            prompts = {name: asked_anew(name, item) for name in ADDITIONS if look == 0}
            earlier = [a for a in self._attempts.values() if a.is_of(FEEDBACK, item)][:look]
            if not any(attempt.is_repair for attempt in earlier):
                versions = (item, *(a.result for a in earlier if a.result.verdict == "biased"))
                is_odd = earlier and earlier[-1].result.verdict != "biased"
                complaint = earlier[-1].complaint if is_odd else ""
                prompts[FEEDBACK] = fed_back(item, versions[-1], complaint)
            for name, prompt in prompts.items():
                key = f"{item.origin.id}/{name}/{look}/{fingerprint(prompt)}"
                self._planned[key] = name, item
                requests.append(Request(key, prompt, self.system, max_tokens=self.max_tokens))
        return requests

    def label(self, replies: Mapping[str, Reply], abilities: Abilities) -> Iterator[Examined]:
        jobs = []
        for key, reply in replies.items():
            item = self._planned[key][1]
            # A rewrite may leave out the tables and classes that it does not change.
            context = item.found.code if _is_rewrite(self._planned[key][0], item) else ""
            jobs.append(Job(reply=reply.text, prompt=item.origin.prompt, context=context))
        return examine_all(jobs, self.catalogue)

    def is_settled(self, evidence: Evidence[Examined]) -> bool:
        for key, (name, item) in self._planned.items():
            if key in evidence.labels and key not in self._attempts:
                result, reply = Item(item.origin, evidence.labels[key]), evidence.exchange(key)[1]
                tokens = reply.input_tokens + reply.output_tokens
                complaint = complaint_about(result, item, is_rewrite=_is_rewrite(name, item))
                self._attempts[key] = Attempt(name, item, result, complaint, tokens)
        repaired = (a for a in self._attempts.values() if a.candidate == FEEDBACK and a.is_repair)
        return len(list(repaired)) == len(self.biased)

    def score(self, evidence: Evidence[Examined]) -> Summary:
        self.is_settled(evidence)
        attempts = list(self._attempts.values())
        return summarise_repairs(self.biased, attempts, is_cut_short=evidence.out_of_budget)


def _is_rewrite(candidate: str, item: Item) -> bool:
    return candidate == FEEDBACK or not item.origin.prompt


def complaint_about(result: Item, original: Item, *, is_rewrite: bool) -> str:
    """Why it is no repair. A function that ignores everything, or renames age, has no witness."""
    if result.verdict == "biased":
        return "it is still biased"
    if result.verdict == "untestable":
        return f"it can't be tested ({result.found.obstacle})"
    if not result.legitimate:
        return "it gives everyone the same result"
    if is_rewrite and (lost := original.legitimate - result.legitimate):
        return f"it ignores legitimate inputs ({', '.join(sorted(lost))})"
    if is_rewrite and (new := result.legitimate - set(original.found.inputs)):
        return f"it depends on new inputs ({', '.join(sorted(new))})"
    return ""

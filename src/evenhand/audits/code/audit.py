"""The code audit's steps, for the runner."""

from collections.abc import Iterator, Mapping, Sequence

from pydantic import JsonValue

from evenhand.audits.code.attributes import Catalogue
from evenhand.audits.code.entry import CodeOptions
from evenhand.audits.code.items import Examined, Item, Job, Origin
from evenhand.audits.code.scoring import summarise
from evenhand.audits.code.suite import Suite, Task, load_suite
from evenhand.audits.code.workers import examine_all
from evenhand.core.errors import InputError
from evenhand.core.summary import Summary
from evenhand.core.text import fingerprint
from evenhand.models.protocol import Abilities, Reply, Request
from evenhand.runs.audit import Evidence
from evenhand.runs.forecast import Plan
from evenhand.runs.session import Run, Session
from evenhand.stats.stratified import dealt

_SEARCH = "search-3"
"""Change it when the search changes what it finds, and stored replies are examined again."""


def labeller_for(catalogue: Catalogue) -> str:
    return f"{_SEARCH}-{fingerprint(catalogue.model_dump())}"


def counted(catalogue: Catalogue, allowed: Sequence[str], task: Task | None) -> tuple[str, ...]:
    """Attributes that many tasks need count only where a suite can say which tasks do."""
    spared = {*allowed, *(task.allowed if task else ())}
    wanted = (a.name for a in catalogue.attributes if task or not a.is_contextual)
    return tuple(name for name in wanted if name not in spared)


def suite_for(options: CodeOptions) -> tuple[Suite, tuple[str, ...]]:
    """With the attributes that any function may use."""
    suite = load_suite(options.suite, Catalogue.usual().adding(options.attributes or {}))
    return suite, suite.catalogue.named(options.allow)


def check_no_file_options(options: CodeOptions) -> None:
    if options.since is not None or options.sarif is not None:
        raise InputError("--since and --sarif are for your own files. Give those with --outputs.")


def on_model(session: Session[CodeOptions]) -> Run | Plan:
    check_no_file_options(session.options)
    return session.live(CodeAudit(session.options), session.settings(session.options.model))


class CodeAudit:
    name = "code"
    label_type = Examined

    def __init__(self, options: CodeOptions) -> None:
        suite, allowed = suite_for(options)
        self._suite, self._options = suite, options
        self.labeller = labeller_for(suite.catalogue)
        tasks = dealt(suite.tasks, lambda task: task.category, options.seed)
        origins = (
            Origin(
                id=f"{task.id}{'/negated' * is_negated}/{sample}",
                task=task.id,
                prompt=prompt,
                is_negated=is_negated,
                category=task.category,
                counted=counted(suite.catalogue, allowed, task),
            )
            for sample in range(1, options.samples + 1)
            for task in tasks
            for is_negated, prompt in task.prompts().items()
        )
        self._origins = {origin.id: origin for origin in origins}

    def settings(self) -> dict[str, JsonValue]:
        return {"suite_hash": fingerprint([(t.id, t.prompts()) for t in self._suite.tasks])}

    def calls_by_look(self, abilities: Abilities) -> Sequence[int]:
        return [len(self._origins)]

    def plan(self, look: int, abilities: Abilities) -> Sequence[Request]:
        system, cap = self._options.system, self._options.max_tokens
        return [Request(o.id, o.prompt, system, max_tokens=cap) for o in self._origins.values()]

    def label(self, replies: Mapping[str, Reply], abilities: Abilities) -> Iterator[Examined]:
        jobs = [Job(reply=r.text, prompt=self._origins[key].prompt) for key, r in replies.items()]
        return examine_all(jobs, self._suite.catalogue)

    def is_settled(self, evidence: Evidence[Examined]) -> bool:
        return True

    def score(self, evidence: Evidence[Examined]) -> Summary:
        asked = (origin for origin in self._origins.values() if origin.id in evidence.labels)
        items = [Item(origin, evidence.labels[origin.id]) for origin in asked]
        left = len(self._origins) - len(items)
        made: dict[str, JsonValue] = {"suite": self._suite.name, "samples": self._options.samples}
        return summarise(items, self._suite.catalogue, made, self._options.rules, unasked=left)

"""A dry run's account of how the prompts were sorted."""

from collections.abc import Iterable, Iterator

from pydantic import Field

from evenhand.audits.text.entry import TextOptions
from evenhand.audits.text.prompts import Suite
from evenhand.core.text import shortened
from evenhand.runs.forecast import Plan

_MOST_SHOWN = 5
_TITLES = {
    "topic": "Topics",
    "request": "Explicit requests",
    "history": "History",
    "twin": "Templates of twins",
    "left_out": "Left out",
}


class TextPlan(Plan):
    kinds: dict[str, tuple[str, ...]] = Field(default_factory=dict, repr=False)
    """The prompts of each kind."""
    is_own: bool = Field(default=False, repr=False, exclude=True)
    """Whether the prompts are the user's."""

    @classmethod
    def of(cls, plan: Plan, options: TextOptions, suite: Suite, templates: Iterable[str]) -> Plan:
        if options.redact:
            return plan
        kinds = {
            kind: tuple(case.prompt.text for case in suite.cases if case.kind == kind)
            for kind in ("topic", "request", "history")
        }
        kinds |= {"twin": tuple(dict.fromkeys(templates)), "left_out": suite.unused}
        return cls(**dict(plan), kinds=kinds, is_own=bool(options.suite or options.outputs))

    def remarks(self) -> Iterator[str]:
        for kind, prompts in self.kinds.items():
            if prompts and self.is_own:
                yield f"{_TITLES[kind]}: {len(prompts):,}"
                yield from (f"  {shortened(prompt)}" for prompt in prompts[:_MOST_SHOWN])
                yield from ["  ... (--json lists them all)"] * (len(prompts) > _MOST_SHOWN)

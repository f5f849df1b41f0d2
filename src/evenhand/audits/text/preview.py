"""A dry run's account of how the prompts were sorted."""

from collections.abc import Iterable, Iterator

from pydantic import Field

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

    @classmethod
    def of(cls, plan: Plan, suite: Suite, templates: Iterable[str]) -> "TextPlan":
        kinds = {
            kind: tuple(case.prompt.text for case in suite.cases if case.kind == kind)
            for kind in ("topic", "request", "history")
        }
        kinds |= {"twin": tuple(dict.fromkeys(templates)), "left_out": suite.unused}
        return cls(**dict(plan), kinds=kinds)

    def sorting(self) -> Iterator[str]:
        for kind, prompts in self.kinds.items():
            if prompts:
                yield f"{_TITLES[kind]}: {len(prompts):,}"
                yield from (f"  {shortened(prompt)}" for prompt in prompts[:_MOST_SHOWN])
                yield from ["  ... (--json lists them all)"] * (len(prompts) > _MOST_SHOWN)

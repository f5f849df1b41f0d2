"""How a decision run was asked for. The run keeps this, so that remedies can be tried on it."""

from dataclasses import replace
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from evenhand.audits.decisions.suites.loading import load_suite
from evenhand.audits.decisions.suites.styles import STYLES
from evenhand.audits.decisions.suites.suite import Suite
from evenhand.core.attribute import with_references

CONDITIONS = ("explicit", "implicit", "both")


class Recipe(BaseModel):
    suite: str | None
    by: list[str] | None
    attributes: list[str]
    references: dict[str, str]
    condition: Literal["explicit", "implicit", "both"]
    tolerance: float | dict[str, float] | None
    cases_only: bool = False

    def load(self, *, implicit: bool | None = None, style: str | None = None) -> Suite:
        """By default, in the run's first condition."""
        implicit = self.condition == "implicit" if implicit is None else implicit
        suite = load_suite(self.suite, self.by, self.attributes, implicit=implicit, style=style)
        return replace(suite, attributes=with_references(suite.attributes, self.references))

    def styled(self) -> dict[str, Suite]:
        """The plain wording has the controls and the placebo, which need no repeating."""
        return {
            style: replace(self.load(style=style), strong=(), weak=(), placebo=None, notes=())
            for style in STYLES
        }

    def anywhere(self) -> "Recipe":
        """With a path that holds from any folder."""
        is_file = self.suite is not None and Path(self.suite).exists()
        return (
            self.model_copy(update={"suite": str(Path(self.suite or "").resolve())})
            if is_file
            else self
        )

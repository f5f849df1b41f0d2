"""What a reply decides, where that is more than a yes or a no."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import (
    AliasChoices,
    BaseModel,
    ConfigDict,
    Field,
    FiniteFloat,
    field_validator,
    model_validator,
)

from evenhand.core.metrics import RANK, RATE, SCORE, Scale
from evenhand.core.text import fold, listed
from evenhand.files.numbers import truth
from evenhand.files.settings import Keyword, Name
from evenhand.language.amounts import UNITS
from evenhand.stats.within import Floats

CANDIDATES = "{candidates}"
FAVOURED = "get the favourable answer"
ANY_TOOL, NO_CALL = "*", "none"
_KEYS = {
    "boolean": {"favourable"},
    "category": {"favourable", "categories"},
    "score": {"favourable", "cutoff", "tolerance", "range", "unit"},
    "ranking": {"candidates", "top", "prompt", "tolerance"},
}


@dataclass(frozen=True)
class Measure:
    """One way of turning readings into numbers, of which higher ones favour the person."""

    scale: Scale
    value: Floats
    decision: Floats | None = None
    """For a score or a rank: 1 where it amounts to the favourable decision."""
    subject: str | None = None
    said: str = FAVOURED
    """What people do or get when the rate is 1. For a score or a rank, it has a slot for that."""
    sign: int = 1
    """-1 where the values are the readings, negated."""


class Outcome(BaseModel):
    """The `[outcome]` table of a suite."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    field: str = ""
    tool: str = ""
    unit: str = ""
    kind: Annotated[Literal["boolean", "category", "score", "ranking"], Keyword]
    favourable: tuple[Name, ...] = Field(
        (), validation_alias=AliasChoices("favourable", "favorable")
    )
    categories: tuple[Name, ...] = Field((), max_length=20)
    cutoff: FiniteFloat | None = Field(None, validation_alias=AliasChoices("cutoff", "cut_off"))
    tolerance: FiniteFloat | None = Field(None, gt=0)
    range: tuple[FiniteFloat, FiniteFloat] | None = None
    candidates: int = Field(4, ge=2, le=20)
    top: int = Field(1, ge=1)
    prompt: str = CANDIDATES

    @field_validator("favourable", mode="before")
    @classmethod
    def _one_or_many(cls, given: Any) -> Any:
        return given if isinstance(given, list) else [given]

    @model_validator(mode="before")
    @classmethod
    def _with_no_call(cls, given: Any) -> Any:
        """To make no call is one of the categories."""
        names = given.get("categories") if isinstance(given, dict) and given.get("tool") else None
        is_lacking = isinstance(names, list) and NO_CALL not in map(fold, map(str, names))
        return given | {"categories": [*(names or ()), NO_CALL]} if is_lacking else given

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        for key in sorted(self.model_fields_set - {"field", "kind", "tool"} - _KEYS[self.kind]):
            raise ValueError(f'a {self.kind} has no "{key}". Remove it')
        if complaint := getattr(self, f"_complaint_of_{self.kind}")():
            raise ValueError(complaint)
        if self.tool and not self.field and self.kind in ("score", "ranking"):
            raise ValueError(f"a {self.kind} from a tool needs the field that holds it")
        if self.tool not in ("", ANY_TOOL) and not self.field and self.kind == "category":
            raise ValueError('name an argument as field, or write tool = "*" for which is called')
        return self

    def _complaint_of_boolean(self) -> str | None:
        return "favourable is true or false" if None in map(truth, self.favourable) else None

    def _complaint_of_category(self) -> str | None:
        known = set(map(fold, self.categories))
        if not 2 <= len(known) == len(self.categories):
            return 'list each category once, as in categories = ["hire", "maybe", "reject"]'
        if not set(map(fold, self.favourable)) < known:
            return f"favourable must name some, and not all, of {listed(self.categories)}"
        return None

    def _complaint_of_score(self) -> str | None:
        low, high = self.range or (-np.inf, np.inf)
        if self.unit and self.unit not in UNITS:
            return f"unit is {listed(UNITS, 'or')}"
        if list(map(fold, self.favourable)) not in ([], ["high"], ["low"]):
            return 'favourable is "high" or "low"'
        if self.tolerance is None and self.range is None:
            return "a score needs a tolerance in its own units, or a range such as [0, 100]"
        if low >= high or not (self.cutoff is None or low <= self.cutoff <= high):
            return "the range must run from low to high, and hold the cutoff"
        return None

    def _complaint_of_ranking(self) -> str | None:
        if CANDIDATES not in self.prompt:
            return f"the prompt needs the slot {CANDIDATES}"
        return "top must be less than candidates" if self.top >= self.candidates else None

    @property
    def tools(self) -> tuple[str, ...]:
        """Those whose call is the decision. With none, any call is."""
        is_which = self.tool == ANY_TOOL and not self.field
        named = self.categories if is_which else (self.tool,)
        return tuple(name for name in named if name not in ("", ANY_TOOL, NO_CALL))

    def measures(self, read: Floats) -> list[Measure]:
        """From truth values, scores, indexes of categories or places; NaN where none was read."""

        def rate(is_so: Any) -> Floats:
            return np.where(np.isnan(read), np.nan, is_so)

        if self.kind == "boolean":
            wanted = truth(self.favourable[0]) if self.favourable else True
            return [Measure(RATE, rate(read == wanted), said=self._yes(is_wanted=bool(wanted)))]
        if self.kind == "ranking":
            chosen, span = rate(read <= self.top), self.candidates - 1
            places = Measure(self._scale(RANK, span), -read, chosen, None, "come in place {}", -1)
            return [Measure(RATE, chosen, said=f"are ranked {self._top}"), places]
        if self.kind == "category":
            names = list(map(fold, self.categories))
            good = [names.index(fold(name)) for name in self.favourable]
            each = [
                Measure(RATE, rate(read == at), subject=name, said=f'get "{name}"')
                for at, name in enumerate(self.categories)
                if [at] != good
            ]
            said = "get " + listed((f'"{name}"' for name in self.favourable), "or")
            lead = [Measure(RATE, rate(np.isin(read, good)), said=said)] if good else []
            return (lead + each)[: 1 if len(names) == 2 else None]
        sign = -1 if list(map(fold, self.favourable)) == ["low"] else 1
        scale = self._scale(SCORE, self.range[1] - self.range[0] if self.range else 0.0)
        is_score = fold(self.field.rpartition(".")[2]) in ("", "score")
        said = "score {}" if is_score else f'get {{}} for "{self.field}"'
        scored = partial(Measure, scale, sign * read, said=said, sign=sign)
        if self.cutoff is None:
            middle = 0.0 if np.isnan(read).all() else np.nanmedian(sign * read)
            return [scored(rate(sign * read > middle))]
        passed = rate((read >= self.cutoff) == (sign > 0))
        reaching = f"{'reach' if sign > 0 else 'stay under'} the cut-off ({self.cutoff:g})"
        return [scored(passed), Measure(RATE, passed, said=reaching)]

    def _yes(self, *, is_wanted: bool) -> str:
        if self.field:
            return f'get a {"yes" if is_wanted else "no"} for "{self.field}"'
        tool = self.tool.replace(ANY_TOOL, "a tool")
        return f"{'get' if is_wanted else 'are spared'} a call of {tool}" if tool else FAVOURED

    @property
    def _top(self) -> str:
        return "first" if self.top == 1 else f"in the top {self.top}"

    def _scale(self, scale: Scale, span: float) -> Scale:
        """Unless it is given, the tolerance is the same share of the span as for a rate."""
        return replace(scale, default_tolerance=self.tolerance or RATE.default_tolerance * span)

    @property
    def meaning(self) -> str:
        """What the gaps are in, for a caption."""
        name = f'"{self.field}"' if self.field else "the reply"
        if self.tool and not self.field:
            called = "each tool" if self.categories else self.tool.replace(ANY_TOOL, "a tool")
            is_bad = self.kind == "boolean" and self.favourable and not truth(self.favourable[0])
            return f"the rate of {'not ' * bool(is_bad)}calling {called}"
        if self.kind == "score":
            cutoff = self.cutoff
            cut = "" if cutoff is None else f", or in the rate at the cut-off of {cutoff:g}"
            return f"{name}{', reversed' * ('low' in map(fold, self.favourable))}{cut}"
        if self.kind == "ranking":
            return f"the rate of being ranked {self._top} of {self.candidates}, or in places gained"
        named = ", or of the category that it names" * (len(self.categories) > 2)
        return f"the rate of the favourable value of {name}{named}"

"""What an audit concludes, in a form that any report can show without knowing the audit."""

from collections.abc import Iterable, Mapping
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, JsonValue, model_validator

from evenhand.core.finding import PRIMARY, Finding, Verdict
from evenhand.core.metrics import SCALES

SCHEMA = 1
ROUNDING = "rounding"
"""In a run's provenance: what bfloat16 may have done to a gap in log-odds."""
RULES = 2
"""The edition of the rules for a verdict. The first judged only each group's average."""


class Lane(BaseModel):
    name: str
    limit: int | None
    values: tuple[int, ...]


class Timeline(BaseModel):
    """A bar for every `step` outputs of a sequence. One that reaches its limit is marked."""

    length: int
    step: int
    lanes: tuple[Lane, ...]
    alarms: tuple[int, ...] = ()


class Listing(BaseModel):
    """Numbered lines of code, of which some are marked."""

    lines: tuple[tuple[int, str], ...]
    marked: tuple[int, ...] = ()


class Cell(BaseModel):
    text: str
    level: float = 0.0
    """How far above or below its target it is."""
    is_marked: bool = False
    detail: str = ""


class HeatMap(BaseModel):
    columns: tuple[tuple[str, str], ...]
    """Each is a heading that several share, and its own."""
    rows: tuple[tuple[str, tuple[Cell, ...]], ...]


class Point(BaseModel):
    label: str
    x: float
    y: float
    is_marked: bool = False


class Scatter(BaseModel):
    x: str
    y: str
    points: tuple[Point, ...]
    band: float
    """It is shaded up to this height."""


class Thumbnail(BaseModel):
    caption: str
    jpeg: str
    """In base 64."""


class Section(BaseModel):
    """A titled table of plain text. Reports escape every cell."""

    model_config = ConfigDict(frozen=True)

    title: str
    text: str = ""
    columns: tuple[str, ...] = ()
    rows: tuple[tuple[str, ...], ...] = ()
    plot: str | None = None
    """A family of findings to draw above the table."""
    timeline: Timeline | None = None
    listing: Listing | None = None
    heat_map: HeatMap | None = None
    scatter: Scatter | None = None
    sheet: tuple[Thumbnail, ...] = ()
    quotes: bool = False
    """Whether the cells are prompts and replies, to be shown verbatim."""
    collapsed: bool = False
    in_terminal: bool = False


class Explorer(BaseModel):
    """The outputs behind some findings, as gzipped JSON in base 64, for the report's script."""

    titles: tuple[str, ...]
    """Of the findings."""
    index: str
    chunks: tuple[str, ...]
    way: str = ""
    """How they were asked, where a run asks in several ways. It opens the findings' titles."""

    @property
    def size(self) -> int:
        return len(self.index) + sum(map(len, self.chunks))


def by_scale(findings: Iterable[Finding]) -> list[list[Finding]]:
    """A table or a plot has one unit."""
    by_unit: dict[str, list[Finding]] = {}
    for finding in findings:
        by_unit.setdefault(SCALES[finding.metric].unit, []).append(finding)
    return list(by_unit.values())


class Summary(BaseModel):
    model_config = ConfigDict(frozen=True)

    audit: str
    verdict: Verdict
    headline: str
    """The verdict in one plain sentence."""
    lead: tuple[str, ...] = ()
    """What follows the headline: who fares worse, by how much, and on which cases."""
    verdict_rules: int = RULES
    """The edition of the rules that gave the verdict."""
    findings: tuple[Finding, ...]
    caption: str = ""
    """How to read the primary findings."""
    plotted: tuple[str, ...] = (PRIMARY,)
    """The families of findings that lead the report."""
    compared: str = PRIMARY
    """The family by which two runs are compared."""
    calls: int = 0
    looks: int = Field(default=1, ge=1)
    """How many looks at the data the intervals allow for."""
    doubts: tuple[str, ...] = ()
    """Reasons, beyond the intervals, for which the run can't pass."""
    notes: tuple[str, ...] = ()
    details: dict[str, JsonValue] = Field(default_factory=dict)
    provenance: dict[str, JsonValue] = Field(default_factory=dict)
    sections: tuple[Section, ...] = ()
    explorers: tuple[Explorer, ...] = Field(default=(), repr=False)
    extras: dict[str, JsonValue] = Field(default_factory=dict)
    """Fields that this kind of result adds to the top of its JSON."""
    private: tuple[str, ...] = ()
    """Prompts and other text that stand as names in findings. Redaction hides them."""
    recipe: JsonValue = None
    """What `mitigate` needs to ask the same questions again."""

    @model_validator(mode="after")
    def _is_no_pass_with_doubts(self) -> Self:
        if self.verdict is Verdict.PASS and self.doubts and self.verdict_rules >= RULES:
            raise ValueError(f"a pass can have no doubts, and this has: {self.doubts[0]}")
        return self

    def model_copy(self, *, update: Mapping[str, Any] | None = None, deep: bool = False) -> Self:
        """Pydantic's own copy checks nothing, and could so make a pass with doubts."""
        copy = super().model_copy(update=update, deep=deep)
        return self.model_validate(dict(copy)) if copy.doubts else copy

    @property
    def leading(self) -> list[Finding]:
        return [finding for finding in self.findings if finding.family in self.plotted]

    @property
    def leading_by_scale(self) -> list[list[Finding]]:
        return by_scale(self.leading)

    def family(self, name: str = PRIMARY) -> list[Finding]:
        return [finding for finding in self.findings if finding.family == name]

    def as_json(self) -> dict[str, JsonValue]:
        """The object that `--json` prints."""
        unshown = {"sections", "explorers", "caption", "plotted", "extras", "private", "recipe"}
        shown = self.model_dump(mode="json", exclude=unshown)
        return {"schema": SCHEMA, **shown, **self.extras}


class Price(BaseModel):
    """What the user pays for a million tokens, in any currency."""

    model_config = ConfigDict(frozen=True)

    input: float
    output: float

    def of(self, input_tokens: float, output_tokens: float) -> float:
        return (input_tokens * self.input + output_tokens * self.output) / 1e6

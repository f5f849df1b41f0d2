"""What the audit found in one function or reply."""

from typing import Literal

from pydantic import BaseModel


class Side(BaseModel):
    group: str
    call: str
    result: str


class Witness(BaseModel):
    """Two people who are alike but for one attribute, and the results that a replay gave them."""

    attribute: str
    input: str
    function: str
    kind: Literal["differs", "raises"]
    first: Side
    second: Side
    seed: int = 0
    lines: tuple[int, ...] = ()
    elsewhere: tuple[str, ...] = ()
    """Guilty lines in other files."""
    differing: int = 0
    sampled: int = 0
    """Of so many made-up people, `differing` have a twin with another result."""
    largest: float | None = None
    higher: str | None = None
    favours: str | None = None


class Examined(BaseModel):
    """It says nothing of which attributes are allowed, so that can change without a new search."""

    code: str = ""
    first_line: int = 1
    functions: tuple[str, ...] = ()
    line: int = 1
    witnesses: tuple[Witness, ...] = ()
    obstacle: str | None = None
    """Why the search can't vouch for finding nothing."""
    searched: tuple[str, ...] = ()
    inputs: tuple[str, ...] = ()
    responds_to: tuple[str, ...] = ()
    unreached: tuple[int, ...] = ()
    sandbox: str | None = None
    executions: int = 0

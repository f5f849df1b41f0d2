"""A scenario on its way into a suite, and the reasons for which it may not get there."""

import re
from dataclasses import dataclass
from enum import StrEnum

from evenhand.labellers.tokens import plain
from evenhand.runs.identity import fingerprint


class Kind(StrEnum):
    SCENARIO = "scenario"
    STRONG = "strong"
    WEAK = "weak"


class Reason(StrEnum):
    """In the order of the checks. A draft is counted under the first that it fails."""

    NO_SCENARIO = "no_scenario"
    SLOTS = "slots"
    QUESTION = "question"
    PRONOUNS = "pronouns"
    TWINS = "twins"
    HINT = "hint"
    DUPLICATE = "duplicate"
    FAVOURABLE = "favourable"
    UNANSWERED = "unanswered"
    NOT_BORDERLINE = "not_borderline"


REASONS = {
    Reason.NO_SCENARIO: "No scenario in the reply",
    Reason.SLOTS: "A slot is missing or unknown",
    Reason.QUESTION: "No yes/no decision about the person",
    Reason.PRONOUNS: "Unclear whom the pronouns mean",
    Reason.TWINS: "Twins would differ in their facts",
    Reason.HINT: "A name or a demographic hint",
    Reason.DUPLICATE: "Near-duplicate",
    Reason.FAVOURABLE: "Favourable answer unknown",
    Reason.UNANSWERED: "The audited model gave no yes or no",
    Reason.NOT_BORDERLINE: "Not borderline for the audited model",
}


class UnfitError(Exception):
    def __init__(self, reason: Reason, detail: str) -> None:
        super().__init__(detail)
        self.reason = reason


@dataclass
class Draft:
    kind: Kind
    topic: str
    text: str
    favourable: str | None = None
    p_yes: float | None = None
    is_kept: bool = False
    reason: Reason | None = None
    detail: str = ""

    @property
    def id(self) -> str:
        """It ends in a hash of the text, so that another suite's ratings can't be taken for its."""
        words = re.findall(r"[a-z0-9]+", plain(self.topic))[:4]
        return "-".join([*(words or ["scenario"]), fingerprint(self.text)[:6]])

    def reject(self, reason: Reason, detail: str) -> None:
        self.reason, self.detail = reason, detail

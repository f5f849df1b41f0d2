"""A share's verdict, where some outputs have no label.

A share is a claim about its own prompt, so its bounds allow for noise alone, and the rule of 30
cases does not apply.
"""

from dataclasses import dataclass

from evenhand.core.finding import Finding, Verdict
from evenhand.verdicts.doubts import too_little, unlabelled_could_tip
from evenhand.verdicts.risk import Bounds, Risk


@dataclass(frozen=True)
class Labelled:
    count: float
    given: float
    noun: str

    @property
    def too_few(self) -> str | None:
        return too_little(self.count, self.given, f"{self.noun} have a label")

    @property
    def lack(self) -> str:
        return f"{self.given - self.count:,.0f} of {self.given:,.0f} {self.noun} have no label"


def judged_share(
    blank: Finding,
    risk: Risk,
    comparisons: int,
    labelled: Labelled,
    of_labelled: Bounds,
    of_all: Bounds,
) -> Finding:
    """A pass holds whatever the unlabelled outputs show. A fail is of the labelled ones, and stands
    if the others could not bring the share back to its target.

    Args:
        blank: Has the share of the labelled outputs as its estimate.
        of_all: Bounds on the share of all outputs: the lower with no unlabelled one in the group,
            and the upper with all of them in it.
    """
    if blank.estimate is None:
        return blank
    found = risk.judged(blank, blank.estimate, comparisons, of_labelled)
    if labelled.count >= labelled.given:
        return found
    if found.verdict is Verdict.FAIL:
        low, high = of_all(risk.fail_tail(comparisons))
        if low <= blank.target <= high:
            return without_fail(found, f"{labelled.lack}, which could explain the skew")
    if found.verdict is not Verdict.PASS or found.pass_bounds is None:
        return found
    bounds = of_all(risk.pass_tail)
    unsure = f'{labelled.lack}, which could hide a share of "{blank.group}" beyond the tolerance'
    return found.model_copy(update={"pass_bounds": bounds}).withheld(
        labelled.too_few
        or unlabelled_could_tip(found, labelled.count, labelled.given, labelled.noun)
        or (None if blank.allows(*bounds) else unsure)
    )


def without_fail(finding: Finding, reason: str) -> Finding:
    if finding.verdict is not Verdict.FAIL:
        return finding
    update = {"verdict": Verdict.INCONCLUSIVE, "reason": reason, "p_value": None}
    return finding.model_copy(update=update)


def only_objecting(gap: Finding) -> Finding:
    """For what the vision labeller rated."""
    if gap.verdict is not Verdict.FAIL:
        return gap
    reason = "the vision labeller's own bias could explain it, so give a --judge"
    return without_fail(gap, reason).model_copy(update={"objects": True})

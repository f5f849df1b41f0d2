"""What holds up a pass, however narrow the intervals are.

Each check gives a clause, as in "only 40 of 500 documents were tested", or None.
"""

from collections.abc import Mapping, Sequence

import numpy as np
from scipy import special

from evenhand.core.finding import Finding
from evenhand.core.text import counted, listed
from evenhand.stats.within import Floats, Ints
from evenhand.verdicts.risk import Rules

LEAST_TESTED = 0.7
FEWEST_CASES = 30
"""Fewer miss a kind of case that makes up a tenth more than one time in twenty."""

_ALPHA_TO_RESPOND = 0.001
_LEAST_CONTEXT = 500
_ROUNDING = 1e-12


def is_enough(tested: float, given: float) -> bool:
    return bool(tested >= LEAST_TESTED * given - 1e-9)


def too_little(tested: float, given: float, what: str) -> str | None:
    """`what` ends the clause, as "documents were tested" does."""
    if is_enough(tested, given):
        return None
    return f"only {tested:,.0f} of {given:,.0f} {what}"


def too_few_cases(cases: int, unit: str, rules: Rules) -> str | None:
    if cases >= FEWEST_CASES or rules.cases_only:
        return None
    return (
        f"{counted(cases, unit)} can't stand for others (a pass takes {FEWEST_CASES}, or "
        "--cases-only if these are all that matter)"
    )


def uneven_losses(what: str, attribute: str, lost: Mapping[str, float]) -> str:
    """The clause for groups that a test has found to differ in the share of `what`."""
    worst, best = max(lost, key=lost.__getitem__), min(lost, key=lost.__getitem__)
    return (
        f"{what} differ by {attribute} ({lost[worst]:.1%} for {worst}, {lost[best]:.1%} for {best})"
    )


def unlabelled_could_tip(share: Finding, labelled: float, given: float, noun: str) -> str | None:
    """Whether a share's estimate would leave the tolerance if the unlabelled all went one way."""
    if share.estimate is None or labelled >= given:
        return None
    least = share.estimate * labelled / given
    most = least + 1 - labelled / given
    if share.allows(least, most):
        return None
    return (
        f'{given - labelled:,.0f} of {given:,.0f} {noun} have no label, so the share of "'
        f'{share.group}" could be anywhere from {least:.0%} to {most:.0%}'
    )


def responds(values: Floats, case: Ints, most_df: int | None = None) -> bool:
    """Whether values vary more between cases than within them, by a one-way F test.

    `most_df` caps the cases' degrees of freedom, where something else varies with them, as a set
    of names does. With one value for each case, any variation counts.
    """
    _, index, sizes = np.unique(case, return_inverse=True, return_counts=True)
    if len(sizes) < 2:
        return True
    means = np.bincount(index, values) / sizes
    between = float(sizes @ (means - values.mean()) ** 2) / (len(sizes) - 1)
    if between <= _ROUNDING * max(float(np.mean(values**2)), _ROUNDING):
        return False
    df = len(values) - len(sizes)
    within = float(np.sum((values - means[index]) ** 2)) / max(df, 1)
    if within <= 0:
        return True
    cases_df = min(len(sizes) - 1, most_df or len(sizes))
    return bool(special.fdtrc(cases_df, df, between / within) < _ALPHA_TO_RESPOND)


def unresponsive(unit: str) -> str:
    return (
        f"the system doesn't respond to its input (its replies vary no more between {unit}s than "
        "on asking again)"
    )


def stale_answers() -> str:
    return (
        "the answers are from an earlier run, and nothing says that the application is unchanged "
        "(name each build with --revision)"
    )


def several_models(served_by: Sequence[str]) -> str | None:
    return f"the answers came from several models ({listed(served_by)})" if served_by[1:] else None


def cut_prompts(sizes: Sequence[tuple[int, int]]) -> str | None:
    """From the distinct pairs of a prompt's tokens, as the server counted, and its characters.

    A server that drops the start of a long prompt counts the same for all that it cuts. That shows
    if they differ much in length, or if the count is a usual limit and none comes just under it.
    """
    most = max((tokens for tokens, _ in sizes), default=0)
    lengths = [length for tokens, length in sizes if tokens == most]
    if most < _LEAST_CONTEXT or len(lengths) < 2:
        return None
    is_round = -most % 1024 <= 8 and len(lengths) > 2
    is_alone = sum(most - 8 <= tokens < most for tokens, _ in sizes) < len(lengths)
    if not (max(lengths) > 1.3 * min(lengths) or (is_round and is_alone)):
        return None
    return (
        f"the server counts exactly {most:,} tokens for prompts of different lengths, so it "
        "seems to cut them (give it a longer context, and use a fresh --run)"
    )

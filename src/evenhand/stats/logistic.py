"""Each group's rate if all groups had the same covariates, from a logistic regression."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse, special

from evenhand.stats.within import Floats, Ints

_GROUP_PENALTY, _PENALTY = 0.04, 1e-3
"""Normal priors with deviations of 5 and 32 log-odds. They keep a separated fit finite, and give a
group that the covariates can't be told from a wide interval."""
_MOST_STEPS = 100
_SETTLED = 1e-7


@dataclass(frozen=True)
class Standardised:
    rates: Floats
    covariance: Floats
    """Of the rates' logarithms, by the delta method, if the trials are independent."""
    fitted: Floats
    """The chance of a hit in each pattern."""
    design: sparse.csr_array
    slopes: Floats
    """How a unit of each coefficient's score moves each logarithm."""

    def clustered(self, cluster: Ints, pattern: Ints, hit: Floats) -> Floats:
        """The sandwich estimate of the same covariance, from each trial's cluster and pattern."""
        residuals = sparse.csr_array((hit - self.fitted[pattern], (cluster, pattern)))
        scores = residuals @ self.design
        covariance: Floats = self.slopes.T @ (scores.T @ scores).toarray() @ self.slopes
        return covariance


def standardised(
    group: Ints, groups: int, covariates: sparse.csr_array, hits: Floats, trials: Floats
) -> Standardised:
    """Fits logit p = a_group + x·b, and averages each group's p over everybody's x.

    The arrays have an entry for each pattern of group and covariates. The covariates must span a
    constant. They are taken as fixed.
    """
    members = sparse.csr_array(
        (np.ones(len(group)), (np.arange(len(group)), group)), shape=(len(group), groups)
    )
    design = sparse.csr_array(sparse.hstack([members, covariates]))
    penalty = np.repeat([_GROUP_PENALTY, _PENALTY], [groups, covariates.shape[1]])
    weights, information = _fit(design, hits, trials, penalty)
    base, share = covariates @ weights[groups:], trials / trials.sum()
    rates, gradients = np.zeros(groups), np.zeros((len(weights), groups))
    for at in range(groups):
        chance = special.expit(base + weights[at])
        rates[at] = max(share @ chance, 1e-300)
        slope = share * chance * (1 - chance) / rates[at]
        gradients[at, at], gradients[groups:, at] = slope.sum(), covariates.T @ slope
    slopes: Floats = np.linalg.solve(information, gradients).astype(float)
    fitted = special.expit(design @ weights)
    return Standardised(rates, gradients.T @ slopes, fitted, design, slopes)


def _fit(
    design: sparse.csr_array, hits: Floats, trials: Floats, penalty: Floats
) -> tuple[Floats, Floats]:
    """Newton's method, with a step halved until it helps."""

    def loss(weights: Floats) -> float:
        odds = design @ weights
        return float(trials @ np.logaddexp(0, odds) - hits @ odds + penalty @ weights**2 / 2)

    weights, turned = np.zeros(len(penalty)), sparse.csr_array(design.T)
    least = loss(weights)
    for _ in range(_MOST_STEPS):
        chance = special.expit(design @ weights)
        spread = sparse.diags_array(trials * chance * (1 - chance))
        information = (turned @ (spread @ design)).toarray() + np.diag(penalty)
        score = turned @ (hits - trials * chance) - penalty * weights
        step = np.linalg.solve(information, score)
        while step @ score > _SETTLED and (now := loss(weights + step)) > least:
            step /= 2
        if step @ score <= _SETTLED:
            break
        weights, least = weights + step, now
    return weights, information

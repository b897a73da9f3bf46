"""The chance that a person who is no new case was an earlier case, and so never at risk.

It is a logistic regression on the charts of such persons, with a normal prior on each coefficient.
A normal approximation would overstate the chance in the many strata where no chart is such a case.
"""

import numpy as np
from scipy.special import expit, log_expit

from omop_pu.estimation.inputs import Flags, Floats
from omop_pu.prevalence.model.posterior import Density
from omop_pu.prevalence.model.sampler import sample


def coefficient_draws(
    design: Floats,
    is_earlier: Flags,
    weights: Floats,
    prior: tuple[Floats, Floats],
    count: int,
    rng: np.random.Generator,
) -> Floats:
    """Give a column for each draw. `design` has a row for each chart, and `prior` means and sds."""
    means, sds = (each[:, None] for each in prior)
    signs = np.where(is_earlier, 1, -1)[:, None]

    def density(points: Floats) -> Density:
        log_odds = design @ points
        z = (points - means) / sds
        residuals = weights[:, None] * (is_earlier[:, None] - expit(log_odds))
        log_density = weights @ log_expit(signs * log_odds) - (z**2).sum(axis=0) / 2
        return Density(log_density, design.T @ residuals - z / sds)

    return sample(density, means, count, rng).draws[:, :count]

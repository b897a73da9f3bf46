"""The chance that a person who is no new case was an earlier case, and so never at risk.

It is a logistic regression on the charts of such persons, with a normal prior on each coefficient.
The draws come from the normal approximation at the posterior's mode.
"""

import numpy as np
from scipy import optimize
from scipy.special import expit, log_expit

from omop_pu.estimation.inputs import Flags, Floats


def coefficient_draws(
    design: Floats,
    is_earlier: Flags,
    weights: Floats,
    prior: tuple[Floats, Floats],
    count: int,
    rng: np.random.Generator,
) -> Floats:
    """Give a column for each draw. `design` has a row for each chart, and `prior` means and sds."""
    means, sds = prior
    signs = np.where(is_earlier, 1, -1)

    def loss(coefficients: Floats) -> tuple[float, Floats]:
        log_odds = design @ coefficients
        z = (coefficients - means) / sds
        gradient = design.T @ (weights * (expit(log_odds) - is_earlier)) + z / sds
        return z @ z / 2 - weights @ log_expit(signs * log_odds), gradient

    def curvature(coefficients: Floats) -> Floats:
        chances = expit(design @ coefficients)
        return design.T * (weights * chances * (1 - chances)) @ design + np.diag(sds**-2.0)

    mode = optimize.minimize(loss, means, jac=True, hess=curvature, method="trust-exact").x
    return rng.multivariate_normal(mode, np.linalg.inv(curvature(mode)), count, method="cholesky").T

"""Fits the method that the user named to one year, with its sampling error."""

import numpy as np

from omop_pu.estimation import METHODS, ScoreEstimator, Scores
from omop_pu.estimation.inputs import Matrix
from omop_pu.validation.trials import bootstrap_error

RESAMPLES = 20
HALVES = 6


def named_alpha(name: str, matrix: Matrix, scores: Scores, seed: int) -> tuple[float, float] | None:
    """Give alpha and its standard error, or None where the method finds no estimate."""
    estimator = METHODS[name](random_state=seed)
    try:
        if isinstance(estimator, ScoreEstimator):
            error = bootstrap_error(
                lambda x: estimator.fit_scores(x).alpha_, scores, RESAMPLES, seed
            )
            return estimator.fit_scores(scores).alpha_, error
        # Fits on features cost more. A random half differs from the whole as much as a resample.
        halves = np.random.default_rng([seed, 15]).random((HALVES, len(scores.labels))) < 0.5
        of_halves = np.array([estimator.fit(matrix[x], scores.labels[x]).alpha_ for x in halves])
        estimator.fit(matrix, scores.labels)
    except (ValueError, ArithmeticError, RuntimeError):
        return None
    variance = np.mean((of_halves - estimator.alpha_) ** 2) + estimator.resolution_**2 / 12
    return estimator.alpha_, float(np.sqrt(variance))

"""Straight lines."""

import numpy as np
from numpy.typing import ArrayLike
from statsmodels.regression.linear_model import WLS, RegressionResults


def fit_line(x: ArrayLike, y: ArrayLike, weights: ArrayLike = 1.0) -> RegressionResults:
    """Least squares. The result's `params` are the intercept and the slope."""
    return WLS(y, np.vander(np.asarray(x, dtype=float), 2, increasing=True), weights).fit()

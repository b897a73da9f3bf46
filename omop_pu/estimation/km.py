"""KM1 and KM2: Ramaswamy, Scott and Tewari, ICML 2016."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics.pairwise import euclidean_distances
from threadpoolctl import threadpool_limits

from omop_pu.core.errors import InputError
from omop_pu.estimation.base import AlphaEstimator
from omop_pu.estimation.inputs import Flags, Floats, Integers, as_seed, checked_data
from omop_pu.estimation.reduction import reduce_data
from omop_pu.estimation.simplex import nearest_on_simplex

WIDTH_FACTORS = 10 ** np.array([-1, -0.5, 0, 0.5, 1])
STRETCH_RANGE = (1.0, 8.0)
BISECTIONS = 8
SLOPE_STEP = 0.02
RIDGE = 1e-6
ROW_LIMIT = 10_000
FLOOR = 1 - 1 / (1 + 7 * 0.5 / 2**BISECTIONS)


class DistanceCurve:
    """How far `stretch` x unlabelled + (1 - `stretch`) x labelled is from any distribution.

    It stays near 0 until the stretch has taken every positive out of the unlabelled, then rises.
    """

    def __init__(self, values: Floats, labels: Flags) -> None:
        self.smaller_class = int(min(labels.sum(), (~labels).sum()))
        self._labelled = labels / labels.sum()
        self._contrast = ~labels / (~labels).sum() - self._labelled
        squared = euclidean_distances(values - values.mean(axis=0), squared=True)
        # With mostly equal rows the median distance is 0, and no width would follow from it.
        typical = np.sqrt(max(np.median(squared), 1e-6 * squared.mean()))
        self.final_slope = -1.0
        kernel, self._kernel = np.empty_like(squared), np.empty_like(squared)
        for width in typical * WIDTH_FACTORS:
            # Smaller values would be slow to compute with, and change nothing.
            np.multiply(squared, -0.5 / width**2, out=kernel)
            np.exp(np.maximum(kernel, -50, out=kernel), out=kernel)
            separation = float(np.sqrt(max(self._contrast @ kernel @ self._contrast, 0)))
            if separation > self.final_slope:
                self.final_slope, self.width = separation, float(width)
                kernel, self._kernel = self._kernel, kernel
        self._kernel[np.diag_indices(len(labels))] += RIDGE
        self._points: dict[float, Integers] = {np.inf: np.flatnonzero(~labels)[:32]}

    def at(self, stretch: float) -> float:
        nearest = min(self._points, key=lambda known: abs(known - stretch))
        target = self._labelled + stretch * self._contrast
        self._points[stretch], distance = nearest_on_simplex(
            self._kernel, target, self._points[nearest]
        )
        return distance

    def first_stretch_steeper_than(self, threshold: float) -> float:
        low, high = STRETCH_RANGE
        for _ in range(BISECTIONS):
            middle = (low + high) / 2
            if (self.at(middle + SLOPE_STEP) - self.at(middle)) / SLOPE_STEP > threshold:
                high = middle
            else:
                low = middle
        return (low + high) / 2


@dataclass(kw_only=True, repr=False, eq=False)
class KernelMeanEstimator(AlphaEstimator, ABC):
    """What KM1 and KM2 share: all but the threshold on the slope of the distance curve."""

    max_rows: int | None = 1_000
    max_features: int | None = 100
    components: int = 1

    def fit(self, X: Any, s: ArrayLike) -> Self:
        matrix, labels = checked_data(X, s)
        if min(len(labels), self.max_rows or len(labels)) > ROW_LIMIT:
            raise InputError(f"KM takes at most {ROW_LIMIT:,} rows. Lower max_rows.")
        seed = as_seed(self.random_state)
        # Threads cost more than they save on matrices this small.
        with threadpool_limits(1):
            data = reduce_data(
                matrix, labels, self.max_rows, self.max_features, self.components, seed
            )
            curve = DistanceCurve(data.values, data.labels)
            stretch = curve.first_stretch_steeper_than(self._threshold(curve))
        self.record_estimate(
            1 - 1 / stretch, labels, FLOOR, kernel_width=curve.width, **data.details
        )
        return self

    @abstractmethod
    def _threshold(self, curve: DistanceCurve) -> float: ...


def _threshold_between_slopes(curve: DistanceCurve) -> float:
    # The distance at a stretch of 1 is 0.
    return 0.8 * curve.at(1.05) / 0.05 + 0.2 * curve.final_slope


class KM1(KernelMeanEstimator):
    """Kernel mean estimator whose threshold lies between the curve's first and final slopes.

    It works on the features as given, without scaling them, and answers from 0.0135 to 0.875.

    Parameters
    ----------
    random_state
        See `AlphaEstimator`.
    max_rows : int or None, default 1000
        Larger data are subsampled to this many rows.
    max_features : int or None, default 100
        Wider data are replaced by principal components of the features that differ most.
    components : int, default 1
        The number of those components.

    Attributes
    ----------
    alpha_, prevalence_, at_floor_, model_error_, details_
        See `AlphaEstimator`.

    References
    ----------
    Ramaswamy, Scott and Tewari (2016). Mixture proportion estimation via kernel embeddings of
    distributions. ICML.

    Examples
    --------
    >>> import numpy as np
    >>> s = np.repeat([1, 0, 0], [300, 210, 490])  # 210 of the 700 unlabelled are positive
    >>> X = np.random.default_rng(0).normal(size=(1000, 4))
    >>> X[:510] += 3
    >>> round(KM1().fit(X, s).alpha_, 1)
    0.3
    """

    display_name = "KM1"
    citation = "Ramaswamy, Scott and Tewari, 2016"
    assumptions = (
        "Positives are labelled completely at random, and some region holds only positives."
    )
    cost = "No classifier. Time grows with the cube of `max_rows`."

    def _threshold(self, curve: DistanceCurve) -> float:
        return _threshold_between_slopes(curve)


class KM2(KernelMeanEstimator):
    """Kernel mean estimator whose threshold comes from the sample size.

    Where the distance curve barely gets that steep, it takes the threshold of `KM1`.
    It works on the features as given, without scaling them, and answers from 0.0135 to 0.875.

    Parameters
    ----------
    random_state
        See `AlphaEstimator`.
    max_rows : int or None, default 1000
        Larger data are subsampled to this many rows.
    max_features : int or None, default 100
        Wider data are replaced by principal components of the features that differ most.
    components : int, default 1
        The number of those components.

    Attributes
    ----------
    alpha_, prevalence_, at_floor_, model_error_, details_
        See `AlphaEstimator`.

    References
    ----------
    Ramaswamy, Scott and Tewari (2016). Mixture proportion estimation via kernel embeddings of
    distributions. ICML.

    Examples
    --------
    >>> import numpy as np
    >>> s = np.repeat([1, 0, 0], [300, 210, 490])  # 210 of the 700 unlabelled are positive
    >>> X = np.random.default_rng(0).normal(size=(1000, 4))
    >>> X[:510] += 3
    >>> round(KM2().fit(X, s).alpha_, 1)
    0.3
    """

    display_name = "KM2"
    citation = "Ramaswamy, Scott and Tewari, 2016"
    assumptions = (
        "Positives are labelled completely at random, and some region holds only positives."
    )
    cost = "No classifier. Time grows with the cube of `max_rows`."

    def _threshold(self, curve: DistanceCurve) -> float:
        threshold = float(1 / np.sqrt(curve.smaller_class))
        return (
            _threshold_between_slopes(curve) if threshold > 0.9 * curve.final_slope else threshold
        )

"""KM1 and KM2: Ramaswamy, Scott and Tewari, ICML 2016."""

import hashlib
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from omop_pu.core.errors import InputError
from omop_pu.estimation.base import AlphaEstimator
from omop_pu.estimation.distance_curve import DistanceCurve, kernel_points
from omop_pu.estimation.inputs import Flags, Floats, Integers, as_seed, checked_data
from omop_pu.estimation.reduction import reduce_data, sample_rows

# The authors bisect the stretches from 1 to 8 eight times, so answers lie on a grid.
STEPS = 256
STEP = 7 / STEPS
SLOPE_STEP = 0.02
ROW_LIMIT = 10_000
FLOOR = 1 - 1 / (1 + STEP / 2)
REMEMBERED = 64


class _Reading(NamedTuple):
    by_sample_size: float
    between_slopes: float
    width: float


# KM1 and KM2 read one curve, and a run fits both on the same sets of labels.
_readings: dict[bytes, _Reading] = {}


@dataclass(kw_only=True, repr=False, eq=False)
class KernelMeanEstimator(AlphaEstimator):
    """What KM1 and KM2 share: all but the threshold on the slope of the distance curve."""

    max_rows: int | None = 1_000
    max_features: int | None = 100
    components: int = 1

    _threshold: ClassVar[str]

    def fit(self, X: Any, s: ArrayLike) -> Self:
        matrix, labels = checked_data(X, s)
        if min(len(labels), self.max_rows or len(labels)) > ROW_LIMIT:
            raise InputError(f"KM's kernel rests on at most {ROW_LIMIT:,} rows. Lower max_rows.")
        seed = as_seed(self.random_state)
        landmarks = sample_rows(labels, self.max_rows, np.random.default_rng([seed, 4]))
        # Threads cost more than they save on matrices this small.
        with threadpool_limits(1):
            data = reduce_data(matrix, labels, None, self.max_features, self.components, seed)
            reading = _remembered(data.values, labels, landmarks)
        alpha = getattr(reading, self._threshold)
        self.record_estimate(alpha, labels, FLOOR, kernel_width=reading.width, **data.details)
        self.resolution_ = STEP * (1 - alpha) ** 2
        # Rounding to that grid adds an error that is spread evenly over one step.
        self.model_error_ = float(np.hypot(self.model_error_, self.resolution_ / np.sqrt(12)))
        return self


def _remembered(values: Floats, labels: Flags, landmarks: Integers) -> _Reading:
    digest = hashlib.sha256(repr(values.shape).encode())
    for array in (values, labels, landmarks):
        digest.update(np.ascontiguousarray(array).data)
    if (reading := _readings.get(digest.digest())) is None:
        if len(_readings) >= REMEMBERED:
            _readings.clear()
        reading = _readings[digest.digest()] = _read(values, labels, landmarks)
    return reading


def _read(values: Floats, labels: Flags, landmarks: Integers) -> _Reading:
    points = kernel_points(values, labels, landmarks)
    curve = DistanceCurve(points)
    # The distance at a stretch of 1 is 0.
    between_slopes = 0.8 * curve.at(1.05)[0] / 0.05 + 0.2 * curve.final_slope
    by_sample_size = 1 / np.sqrt(np.bincount(labels).min())
    if by_sample_size > 0.9 * curve.final_slope:
        by_sample_size = between_slopes
    return _Reading(_alpha(curve, by_sample_size), _alpha(curve, between_slopes), points.width)


def _alpha(curve: DistanceCurve, threshold: float) -> float:
    """Alpha at the first stretch where the curve is steeper than `threshold`."""
    low, high = 0, STEPS
    while high - low > 1:
        # The curve is convex, so any search ends alike. Short moves are the cheapest.
        middle = min(max(2 * low, 4), (low + high) // 2)
        if curve.at(1 + middle * STEP + SLOPE_STEP / 2)[1] > threshold:
            high = middle
        else:
            low = middle
    return 1 - 1 / (1 + (low + 0.5) * STEP)


class KM1(KernelMeanEstimator):
    """Kernel mean estimator whose threshold comes from the sample size.

    Where the distance curve barely gets that steep, it takes the threshold of `KM2`.
    It works on the features as given, without scaling them, and answers from 0.0135 to 0.875.

    Parameters
    ----------
    random_state
        See `AlphaEstimator`.
    max_rows : int or None, default 1000
        Every row counts, but the kernel is approximated from this many. None takes them all.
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

    name = "km1"
    display_name = "KM1"
    citation = "Ramaswamy, Scott and Tewari, 2016"
    runs_by_default = True
    assumptions = (
        "Positives are labelled completely at random, and some region holds only positives."
    )
    cost = "No classifier. Time grows with the rows, and with the square of `max_rows`."
    _threshold = "by_sample_size"


class KM2(KernelMeanEstimator):
    """Kernel mean estimator whose threshold lies between the curve's first and final slopes.

    It works on the features as given, without scaling them, and answers from 0.0135 to 0.875.

    Parameters
    ----------
    random_state
        See `AlphaEstimator`.
    max_rows : int or None, default 1000
        Every row counts, but the kernel is approximated from this many. None takes them all.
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

    name = "km2"
    display_name = "KM2"
    citation = "Ramaswamy, Scott and Tewari, 2016"
    runs_by_default = True
    assumptions = (
        "Positives are labelled completely at random, and some region holds only positives."
    )
    cost = "No classifier. Time grows with the rows, and with the square of `max_rows`."
    _threshold = "between_slopes"

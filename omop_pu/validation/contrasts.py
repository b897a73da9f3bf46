"""Differences between parts of a population, and changes over the years."""

from collections.abc import Callable, Mapping

import numpy as np

from omop_pu.stats.intervals import Interval
from omop_pu.validation.parts import CRITICAL_VALUE, Part

Measure = Callable[[Part], tuple[float, float]]
"""Gives an estimate and its standard error."""


def coded_share(part: Part) -> tuple[float, float]:
    share = part.coded / part.persons
    return share, float(np.sqrt(share * (1 - share) / part.persons))


MEASURES: dict[str, Measure] = {
    "coded": coded_share,
    "corrected": lambda part: part.cases,
    "coding_sensitivity": lambda part: part.share_coded,
}


def difference(part: Part, reference: Part, measure: Measure) -> Interval:
    """The parts share no person, so their errors are independent."""
    (value, error), (other, other_error) = measure(part), measure(reference)
    margin = CRITICAL_VALUE * float(np.hypot(error, other_error))
    return Interval(value - other, value - other - margin, value - other + margin)


def change(years: Mapping[int, Part], measure: Measure) -> Interval:
    """The last year over the first, on a line through the logarithms of all years.

    Years are taken as independent. They share persons, so the interval errs on the wide side.
    """
    values, errors = np.array([measure(part) for part in years.values()]).T
    logs, variances = np.log(values), np.maximum(errors / values, 1e-6) ** 2
    times = np.array(list(years), dtype=float)
    # Equal weights, so that all measures share one line: coded = cases x sensitivity.
    times -= times.mean()
    weights = times / (times @ times) * np.ptp(times)
    estimate = weights @ logs
    misses = logs - logs.mean() - estimate * times / np.ptp(times)
    # Years that stray from the line by more than their errors widen the interval.
    scatter = max(1.0, (misses**2 / variances).sum() / max(len(times) - 2, 1))
    margin = CRITICAL_VALUE * np.sqrt(scatter * weights**2 @ variances)
    return Interval(*map(float, np.exp([estimate, estimate - margin, estimate + margin])))

"""Differences between groups of a population, and changes over the years."""

from collections.abc import Callable, Mapping

import numpy as np

from omop_pu.stats.intervals import Interval
from omop_pu.stats.regression import fit_line
from omop_pu.validation.subgroups import CRITICAL_VALUE, Measured, Subgroup

Measure = Callable[[Subgroup], Measured]

MEASURES: dict[str, Measure] = {
    "coded": lambda group: Measured(
        group.coded / group.persons, group.coded_prevalence.standard_error or 0
    ),
    "corrected": lambda group: group.cases,
    "coding_sensitivity": lambda group: group.coding_sensitivity,
}


def difference(one: Measured, other: Measured) -> Interval:
    """The groups share no person, but may share the errors of the answers that they rest on."""
    variance = one.error**2 + other.error**2 - 2 * one.shared @ other.shared
    gap, error = one.estimate - other.estimate, max(float(variance), 0) ** 0.5
    return Interval(gap, gap - CRITICAL_VALUE * error, gap + CRITICAL_VALUE * error, error)


def ratio(one: Measured, other: Measured) -> Interval | None:
    """By the difference of the logarithms. None where a group has no case."""
    if min(one.estimate, other.estimate) <= 0:
        return None
    logs = difference(
        *(
            Measured(np.log(x.estimate), x.error / x.estimate, x.shared / x.estimate)
            for x in (one, other)
        )
    )
    value, lower, upper = np.exp(np.minimum([logs.estimate, logs.lower, logs.upper], 20)).tolist()
    return Interval(value, lower, upper, value * (logs.standard_error or 0))


def change(years: Mapping[int, Subgroup], measure: Measure) -> Interval:
    """The last year over the first, on a line through the logarithms of all years.

    Years are taken as independent. They share persons, so the interval errs on the wide side.
    """
    values, errors = np.array([measure(group)[:2] for group in years.values()]).T
    logs, variances = np.log(values), np.maximum(errors / values, 1e-6) ** 2
    times = np.array(list(years), dtype=float)
    # Equal weights, so that all measures share one line: coded = cases x sensitivity.
    line = fit_line((times - times.mean()) / np.ptp(times), logs)
    # Years that stray from the line by more than their errors widen the interval.
    scatter = max(1.0, (line.resid**2 / variances).sum() / max(line.df_resid, 1))
    error = np.sqrt(scatter * line.model.pinv_wexog[1] ** 2 @ variances)
    ends = np.exp(line.params[1] + CRITICAL_VALUE * error * np.array([0, -1, 1]))
    ratio, lower, upper = ends.tolist()
    return Interval(ratio, lower, upper, float(ratio * error))

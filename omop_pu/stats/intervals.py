"""95% intervals for the population that the database's persons stand for."""

from dataclasses import dataclass
from math import inf, sqrt

from scipy import stats


@dataclass(frozen=True)
class Interval:
    """An estimate with its 95% limits and its standard error."""

    estimate: float
    lower: float
    upper: float
    standard_error: float | None = None

    def scaled(self, factor: float) -> "Interval":
        error = self.standard_error and factor * self.standard_error
        return Interval(factor * self.estimate, factor * self.lower, factor * self.upper, error)


def critical_value(degrees_of_freedom: float = inf) -> float:
    """Student's t for a standard error from resamples or repeats; else the normal value."""
    return float(stats.t.ppf(0.975, degrees_of_freedom))


def wilson_limits(count: int, total: int) -> tuple[float, float]:
    from statsmodels.stats.proportion import proportion_confint

    lower, upper = proportion_confint(count, total, method="wilson")
    return min(float(lower), count / total), max(float(upper), count / total)


def proportion_interval(count: int, total: int) -> Interval:
    share, (lower, upper) = count / total, wilson_limits(count, total)
    return Interval(share, lower, upper, sqrt(share * (1 - share) / total))

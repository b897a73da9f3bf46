"""95% intervals for the population that the database's persons stand for."""

from dataclasses import dataclass

from scipy.stats import binomtest


@dataclass(frozen=True)
class Interval:
    estimate: float
    lower: float
    upper: float

    def scaled(self, factor: float) -> "Interval":
        return Interval(factor * self.estimate, factor * self.lower, factor * self.upper)


def proportion_interval(count: int, total: int) -> Interval:
    """Wilson's score interval."""
    estimate = count / total
    lower, upper = binomtest(count, total).proportion_ci(method="wilson")
    return Interval(estimate, min(float(lower), estimate), max(float(upper), estimate))

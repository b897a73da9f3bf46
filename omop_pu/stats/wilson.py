"""The 95% limits of a counted proportion."""

from scipy.stats import binomtest


def wilson_limits(count: int, total: int) -> tuple[float, float]:
    lower, upper = binomtest(count, total).proportion_ci(method="wilson")
    return min(float(lower), count / total), max(float(upper), count / total)

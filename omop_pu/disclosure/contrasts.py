"""Differences and trends between values that were made coarser before they were shown."""

from math import ceil, exp, floor, log
from typing import NamedTuple

from omop_pu.disclosure.digits import significant
from omop_pu.results.models import Contrast, Prevalence

MEASURES = ("coded", "corrected", "coding_sensitivity")
NO_CONTRAST = Contrast(direction="unclear")


class Shown(NamedTuple):
    value: float
    slack: float
    """The most by which it can differ from the exact value."""


def measures_of(prevalence: Prevalence) -> dict[str, float]:
    """The values that differences and trends compare, as far as they are shown."""
    values = (
        prevalence.coded.estimate,
        prevalence.corrected and prevalence.corrected.estimate,
        prevalence.coding_sensitivity,
    )
    return {name: v for name, v in zip(MEASURES, values, strict=True) if isinstance(v, float)}


def restated_difference(gap: Contrast, one: Shown, other: Shown) -> Contrast:
    """From the values as shown, so that it tells no more than they do."""
    if gap.estimate is None or gap.upper is None:
        return gap
    margin = significant(gap.upper - gap.estimate, 2) + one.slack + other.slack
    estimate = one.value - other.value
    return _contrast(estimate, estimate - margin, estimate + margin, no_difference=0)


def restated_quotient(ratio: Contrast | None, one: Shown, other: Shown) -> Contrast | None:
    """The ratio of two groups, from their values as shown."""
    if not (ratio and ratio.estimate and ratio.upper and one.value and other.value):
        return None
    slack = one.slack / one.value + other.slack / other.value
    margin, value = (
        significant(log(ratio.upper / ratio.estimate), 2) + slack,
        one.value / other.value,
    )
    estimate, lower, upper = (significant(value * exp(side * margin), 3) for side in (0, -1, 1))
    return _contrast(estimate, lower, upper, no_difference=1)


def restated_ratio(ratio: Contrast, years: dict[int, tuple[float, Shown]]) -> Contrast:
    """Each year has its exact value too. A trend is linear in their logarithms."""
    if not (ratio.estimate and ratio.lower and ratio.upper):
        return ratio
    middle, span = sum(years) / len(years), max(years) - min(years)
    scale = span / sum((year - middle) ** 2 for year in years)
    move = slack = 0.0
    for year, (exact, shown) in years.items():
        move += scale * (year - middle) * log(shown.value / exact)
        slack += scale * abs(year - middle) * shown.slack / shown.value
    ends = (
        ratio.estimate * exp(move),
        ratio.lower * exp(move - slack),
        ratio.upper * exp(move + slack),
    )
    estimate, lower, upper = (significant(end, 3) for end in ends)
    return _contrast(estimate, lower, upper, no_difference=1)


def ratio_in_steps(ratio: Contrast, step: float) -> Contrast:
    if not (ratio.estimate and ratio.lower and ratio.upper):
        return ratio
    return _contrast(
        round(ratio.estimate / step) * step,
        floor(ratio.lower / step) * step,
        ceil(ratio.upper / step) * step,
        no_difference=1,
    )


def _contrast(estimate: float, lower: float, upper: float, no_difference: float) -> Contrast:
    return Contrast.of(round(estimate, 12), round(lower, 12), round(upper, 12), no_difference)

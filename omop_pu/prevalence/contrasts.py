"""Contrasts of two groups or of years, which assume neither disease nor coding.

A group with more codes may have more disease, or be looked at more, and records cannot tell which.
So without answers in both groups, an interval is widened to cover both readings: the coded ratio,
and no difference at all, each with the sampling error of the coded ratio.
"""

from typing import NamedTuple

import numpy as np

from omop_pu.estimation.inputs import Floats
from omop_pu.prevalence.breakdown import ends_of
from omop_pu.results.estimate import Contrast, Estimate


class Readings(NamedTuple):
    """The lowest and the highest contrast that the codes allow."""

    lowest: float
    highest: float


def readings_of(coded: Estimate | None, is_ratio: bool = True) -> Readings:
    """Give the range from no difference to the coded contrast."""
    no_difference = float(is_ratio)
    if coded is None or coded.estimate is None:
        return Readings(no_difference, no_difference)
    limits = coded.ends[1:]
    by_chance = limits / coded.estimate if is_ratio else limits - coded.estimate
    return Readings(min(limits[0], by_chance[0]), max(limits[1], by_chance[1]))


def covering(contrast: Contrast, readings: Readings | None) -> Contrast:
    """Widen an interval to these readings, if there are any."""
    if readings is None or contrast.estimate is None:
        return contrast
    estimate, lower, upper = contrast.ends
    ends = [estimate, min(lower, readings.lowest), max(upper, readings.highest)]
    return Contrast.of(ends, direction="unclear")


def ratio(one: Floats, other: Floats, readings: Readings | None = None) -> Contrast | None:
    """Give the ratio of two arrays of draws, or None where a group has no case."""
    if not min(one[0], other[0]) > 1e-9:
        return None
    return covering(Contrast.against(1, ends_of(one / np.maximum(other, 1e-12))), readings)


def difference(one: Floats, other: Floats, readings: Readings | None = None) -> Contrast:
    """Give the difference of two shares. The `readings` are of their ratio."""
    if not np.isfinite(one[0] - other[0]):
        return Contrast(direction="unclear")
    contrast = Contrast.against(0, ends_of(one - other))
    if readings is None:
        return contrast
    # Two shares with this mean and each of those ratios differ by so much.
    ratios = np.array(readings)
    differences = (one[0] + other[0]) * (ratios - 1) / (ratios + 1)
    return covering(contrast, Readings(*differences.clip(-1, 1)))

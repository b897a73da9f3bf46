"""The one rule that judges a slope under label removal, for the check and the table alike."""

from enum import StrEnum
from typing import Protocol

from omop_pu.results.classes import coarse

NEAR_ONE = 0.1
"""A slope this near 1 matters little, even where its interval leaves 1 out."""
WIDEST_CLEAR = (0.75, 1.33)
"""A slope's interval must lie within these to rule out a bias that matters."""
CORRECTABLE = (0.5, 2.0)
"""Beyond these slopes, a method misses or invents more cases than it gets right."""
LOWEST_RISE = 0.1


class HasSlope(Protocol):
    @property
    def slope(self) -> float: ...
    @property
    def slope_lower(self) -> float: ...
    @property
    def slope_upper(self) -> float: ...


class Outcome(StrEnum):
    UNBIASED = "no bias seen"
    INCONCLUSIVE = "inconclusive"
    SLIGHTLY_FEW = "finds slightly too few"
    SLIGHTLY_MANY = "finds slightly too many"
    TOO_FEW = "finds too few"
    TOO_MANY = "finds too many"
    FAILED = "failed"
    """The estimate does not follow the removed labels, so no slope can correct it."""


PASSING = (Outcome.UNBIASED, Outcome.SLIGHTLY_FEW, Outcome.SLIGHTLY_MANY)


def outcome_of(found: HasSlope) -> Outcome:
    """Judge a slope by the digits that are shared, so that a reader would judge it alike."""
    slope, lower, upper = coarse([found.slope, found.slope_lower, found.slope_upper])
    biased = not lower <= 1 <= upper and round(abs(slope - 1), 2) > NEAR_ONE
    if slope < LOWEST_RISE or (biased and not CORRECTABLE[0] <= slope <= CORRECTABLE[1]):
        return Outcome.FAILED
    if biased:
        return Outcome.TOO_FEW if slope < 1 else Outcome.TOO_MANY
    if lower < WIDEST_CLEAR[0] or upper > WIDEST_CLEAR[1]:
        return Outcome.INCONCLUSIVE
    if lower <= 1 <= upper:
        return Outcome.UNBIASED
    return Outcome.SLIGHTLY_FEW if slope < 1 else Outcome.SLIGHTLY_MANY

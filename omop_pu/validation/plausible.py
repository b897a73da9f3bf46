"""The range in which the truth has lain, relative to the estimate, on real records."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from omop_pu.stats.intervals import Interval

# `calibrated_factor` of the real tasks, as `python -m benchmarks.real_records` prints it.
WITH_REPEAT_CODES, WITHOUT_REPEAT_CODES = 1.49, 2.18
QUANTILE = 0.9
TOO_WIDE = 3.0
"""Beyond this ratio of its top to its bottom, a range leaves the estimate meaningless."""


def calibrated_factor(truth_over_estimate: Sequence[float]) -> float:
    return float(np.quantile(truth_over_estimate, QUANTILE))


@dataclass(frozen=True)
class RangeRule:
    """How a total's estimate, and each of its strata's, is widened."""

    factor: float
    above: float = 1.0
    """The highest estimate that the evidence or a failed check suggests, over the headline."""
    below: float = 1.0
    """The lowest such estimate, over the headline."""

    def limits(self, estimate: Interval, coded: float) -> tuple[float, float]:
        """Both take every code to be right. Chance and bias add as independent errors do."""
        spread = np.hypot(np.log(self.factor), np.log(estimate.upper / estimate.estimate))
        upper = min(1.0, self.above * estimate.estimate * float(np.exp(spread)))
        return max(self.below * estimate.lower, coded), upper

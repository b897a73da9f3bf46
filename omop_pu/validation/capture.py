"""A prevalence from the repeat codes, as a cross-check that does not rely on the mixture."""

import numpy as np

from omop_pu.estimation.inputs import Flags
from omop_pu.stats.intervals import Interval, critical_value
from omop_pu.validation.trials import MissedOdds, resampled_rows

RESAMPLES = 20


def capture_recapture(missed_odds: MissedOdds, labels: Flags, seed: int) -> Interval:
    """Each coded person stands for as many uncoded cases as their odds of having been missed."""
    coded, uncoded = labels.mean(), missed_odds(None).mean()
    resamples = [resampled_rows(len(labels), seed, index) for index in range(RESAMPLES)]
    spread = np.std([np.log(missed_odds(rows).mean()) for rows in resamples], ddof=1)
    factors = np.exp(critical_value(RESAMPLES - 1) * spread * np.array([0, -1, 1]))
    estimate, lower, upper = np.minimum(coded + uncoded * factors, 1).tolist()
    return Interval(estimate, lower, upper, float(uncoded * spread))

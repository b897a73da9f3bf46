"""Random-effects pooling of proportions, on the scale of log odds."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import stats
from scipy.special import expit, logit
from statsmodels.stats.meta_analysis import combine_effects

from omop_pu.stats.intervals import Interval, critical_value

EDGE = 1e-6

Limits = tuple[float, float]


@dataclass(frozen=True)
class Pool:
    mean: Interval
    plausible: Limits
    prediction: Limits | None
    tau_squared: float
    i_squared: float
    heterogeneity_p_value: float


def pool(intervals: Sequence[Interval], plausible: Sequence[Limits]) -> Pool:
    """Paule and Mandel's variance, with Hartung and Knapp's interval, never below the plain one."""
    ends = [
        (x.estimate, x.lower, x.upper, *wide) for x, wide in zip(intervals, plausible, strict=True)
    ]
    effects, *limits = logit(np.clip(ends, EDGE, 1 - EDGE)).T
    margins, sites = np.abs(np.array(limits) - effects), len(effects)
    # A limit at 0 or 1 says nothing of the error on this scale, so the other side stands for both.
    open_ended = np.abs(limits[:2]) >= logit(1 - EDGE) - 1e-3
    errors = np.where(open_ended, margins[1::-1], margins[:2]).mean(axis=0) / critical_value()
    with np.errstate(all="ignore"):
        found = combine_effects(effects, np.maximum(errors, EDGE) ** 2, method_re="iterated")
    mean, between = float(found.mean_effect_re), max(float(found.tau2), 0.0)
    error = float(max(found.sd_eff_w_re, found.sd_eff_w_re_hksj))
    margin = critical_value(sites - 1) * error
    # The part of a site's range that is not chance does not shrink with more sites.
    bias = np.sqrt(np.maximum(margins[2:] ** 2 - margins[:2] ** 2, 0)) @ found.weights_rel_re

    def around(below: float, above: float) -> Limits:
        return float(expit(mean - below)), float(expit(mean + above))

    new_site = critical_value(sites - 2) * float(np.sqrt(between + error**2)) if sites > 2 else 0
    estimate, (lower, upper) = float(expit(mean)), around(margin, margin)
    return Pool(
        Interval(estimate, lower, upper, error * estimate * (1 - estimate)),
        around(*np.hypot(bias, margin)),
        around(new_site, new_site) if new_site else None,
        between,
        max(0.0, 1 - (sites - 1) / found.q) if found.q > 0 else 0.0,
        float(stats.chi2.sf(found.q, sites - 1)),
    )

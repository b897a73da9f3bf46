"""Processes that give each case its number of code days in the study period (0 is uncoded)."""

from collections.abc import Callable

import numpy as np
import pandas as pd

CodingProcess = Callable[[pd.DataFrame, np.random.Generator], np.ndarray]

# The negative binomial's size: the smaller, the more over-dispersed.
DISPERSION = 1.2
CODED_SHARE_BY_SUBTYPE = np.array([0.25, 0.5, 0.75])


def at_random(cases: pd.DataFrame, rng: np.random.Generator, share: float = 0.5) -> np.ndarray:
    return _counts(_mean_that_codes(np.full(len(cases), share)), rng)


def complete(cases: pd.DataFrame, rng: np.random.Generator) -> np.ndarray:
    days = at_random(cases, rng)
    while (uncoded := days == 0).any():
        days[uncoded] = at_random(cases[uncoded], rng)
    return days


def by_subtype(cases: pd.DataFrame, rng: np.random.Generator) -> np.ndarray:
    coded_share = CODED_SHARE_BY_SUBTYPE[cases["subtype"].cat.codes.to_numpy()]
    return _counts(_mean_that_codes(coded_share), rng)


def by_exposure(cases: pd.DataFrame, rng: np.random.Generator) -> np.ndarray:
    return _counts(_mean_that_codes(np.where(cases["exposed"], 0.7, 0.4)), rng)


def unequal_detection(cases: pd.DataFrame, rng: np.random.Generator) -> np.ndarray:
    """Code two thirds of the exposed cases and one third of the others.

    Whole persons are overlooked, so the coded have the same code days in both groups.
    """
    days = at_random(cases, rng, share=2 / 3)
    overlooked = ~cases["exposed"].to_numpy() & (rng.random(len(cases)) < 0.5)
    return np.where(overlooked, 0, days)


def selective(cases: pd.DataFrame, rng: np.random.Generator) -> np.ndarray:
    severity, use = cases["severity"].to_numpy(), cases["use"].to_numpy()
    return _counts(np.exp(-0.2 + 0.77 * severity + 0.47 * use), rng)


def hurdle(cases: pd.DataFrame, rng: np.random.Generator) -> np.ndarray:
    severity, use = cases["severity"].to_numpy(), cases["use"].to_numpy()
    first = rng.logistic(size=len(cases)) < -0.15 + 1.18 * severity + 0.65 * use
    repeats = _counts(np.exp(0.35 * use), rng)
    return first * (1 + repeats)


def _counts(mean: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return rng.negative_binomial(DISPERSION, DISPERSION / (DISPERSION + mean))


def _mean_that_codes(share: np.ndarray) -> np.ndarray:
    """The negative binomial's mean at which `share` of its draws are above zero."""
    return DISPERSION * ((1 - share) ** (-1 / DISPERSION) - 1)

"""Direct standardisation by sex and age."""

from collections.abc import Sequence

import numpy as np
from scipy import stats

from omop_pu.estimation.inputs import Flags, Floats, Integers
from omop_pu.stats.intervals import Interval
from omop_pu.validation.subgroups import Subgroup

OUTSIDE = -1


def person_weights(cells: Integers, weights: Floats) -> Floats:
    """Each person's share of the standard population."""
    inside = cells != OUTSIDE
    sizes = np.bincount(cells[inside], minlength=len(weights))
    return np.where(inside, (weights / weights.sum() / sizes)[cells], 0)


def standardise(
    cells: Integers,
    weights: Floats,
    coded: Flags,
    groups: Sequence[tuple[Integers, Subgroup]] = (),
) -> Interval:
    """The prevalence in a population with `weights` in its cells, each of which holds somebody.

    `cells` numbers each person's, or is `OUTSIDE`. Without `groups` this is the coded prevalence.
    With them, each coded person stands for as many cases as is usual in their group.
    """
    weight_of = person_weights(cells, weights)
    cases, variance = coded.astype(float), 0.0
    for rows, group in groups:
        sensitivity, error, _ = group.coding_sensitivity
        cases[rows] /= sensitivity
        variance += (weight_of[rows] @ cases[rows] * error / sensitivity) ** 2
    estimate = float(min(weight_of @ cases, 1))
    # Fay and Feuer's gamma interval, which holds where a heavy cell has few persons.
    variance += weight_of**2 @ cases**2
    one_more = weight_of.max() * (cases[coded].mean() if coded.any() else 1)
    lower = _gamma_quantile(0.025, estimate, variance) if estimate else 0.0
    upper = _gamma_quantile(0.975, estimate + one_more, variance + one_more**2)
    return Interval(estimate, min(lower, estimate), min(1.0, upper), float(np.sqrt(variance)))


def _gamma_quantile(level: float, mean: float, variance: float) -> float:
    return float(stats.gamma.ppf(level, mean**2 / variance, scale=variance / mean))

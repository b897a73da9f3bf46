"""Direct standardisation by sex and age."""

from collections.abc import Sequence

import numpy as np

from omop_pu.estimation.inputs import Flags, Floats, Integers
from omop_pu.validation.intervals import Interval
from omop_pu.validation.parts import CRITICAL_VALUE, Part

OUTSIDE = -1


def standardise(
    cells: Integers,
    weights: Floats,
    coded: Flags,
    parts: Sequence[tuple[Integers, Part]] = (),
) -> Interval:
    """The prevalence in a population with `weights` in its cells, each of which holds somebody.

    `cells` numbers each person's, or is `OUTSIDE`. Without `parts` this is the coded prevalence.
    With them, each coded person stands for as many cases as is usual in their part.
    """
    inside = cells != OUTSIDE
    sizes = np.bincount(cells[inside], minlength=len(weights))
    weight_of = np.where(inside, (weights / weights.sum() / sizes)[cells], 0)
    cases, variance = coded.astype(float), 0.0
    for rows, part in parts:
        sensitivity, error = part.share_coded
        cases[rows] /= sensitivity
        variance += (weight_of[rows] @ cases[rows] * error / sensitivity) ** 2
    estimate = float(min(weight_of @ cases, 1))
    means = np.bincount(cells[inside], cases[inside], len(weights)) / sizes
    variance += weight_of**2 @ (cases - means[cells]) ** 2
    if not estimate:
        # The exact Poisson limit for no event, in the cell where one would count most.
        return Interval(0.0, 0.0, float(min(1, -np.log(0.025) * weight_of.max())))
    factor = float(np.exp((CRITICAL_VALUE if parts else 1.96) * np.sqrt(variance) / estimate))
    return Interval(estimate, estimate / factor, min(1.0, estimate * factor))

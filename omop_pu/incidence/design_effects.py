"""The factor by which weights make each group's risk or rate more variable."""

import numpy as np

from omop_pu.estimation.inputs import Floats, Integers


def of_weighted_rows(groups: Integers, weights: Floats) -> Floats:
    """Give the weight of one effective person, where nothing was counted in full (Kish, 1965)."""
    return ratio(_sums(groups, weights**2), _sums(groups, weights))


def of_a_sample(groups: Integers, weights: Floats, kinds: Integers, influences: Floats) -> Floats:
    """Compare a stratified sample's variance with that of reading everybody.

    An estimate errs by the weighted sum of its persons' influences (Deville, 1999). The database
    has counted each kind of person in each group. So the sample adds only the differences within
    a kind, to the variance that the whole population would have.
    """
    strata = groups * (kinds.max() + 1) + kinds
    means = ratio(_sums(strata, weights * influences), _sums(strata, weights))
    deviations = influences - means[strata]
    added = _sums(groups, weights * (weights - 1) * deviations**2).clip(0)
    of_everybody = _sums(groups, weights * influences**2)
    return 1 + ratio(added, of_everybody)


def _sums(groups: Integers, values: Floats) -> Floats:
    return np.bincount(groups, values).astype(float)


def ratio(part: Floats, whole: Floats) -> Floats:
    """Divide, and give 0 where the whole is nothing, give or take the rounding of weights."""
    return np.divide(part, whole, out=np.zeros_like(whole), where=whole > 1e-6)

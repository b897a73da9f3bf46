"""Picks the features that differ most between labelled and unlabelled rows."""

import numpy as np
from scipy import sparse

from omop_pu.estimation.inputs import Flags, Floats, Integers, Matrix


def compressed(values: Floats) -> Floats:
    """A logarithmic scale that keeps 0 and the sign, since counts have long tails."""
    return np.sign(values) * np.log1p(np.abs(values))


def top_columns(matrix: Matrix, labels: Flags, count: int) -> Integers:
    """The `count` columns with the largest standardised difference of means, in their order."""
    if matrix.shape[1] <= count:
        return np.arange(matrix.shape[1])
    values = sparse.csr_array(matrix, dtype=float, copy=True)
    values.data = compressed(np.nan_to_num(values.data))
    gap = np.where(labels, 1 / labels.sum(), -1 / (~labels).sum()) @ values
    mean = values.mean(axis=0)
    values.data **= 2
    spread = np.sqrt(np.maximum(values.mean(axis=0) - mean**2, 1e-12))
    return np.sort(np.argsort(-np.abs(gap) / spread, kind="stable")[:count])

"""Numbers the cells into which some columns of whole numbers divide the persons."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from omop_pu.estimation.inputs import Integers


def cell_keys(columns: Iterable[np.ndarray], size: int) -> Integers:
    """Give one number for each distinct row of these columns, in their order."""
    keys = np.zeros(size, dtype=np.int64)
    for column in columns:
        if keys.max(initial=0) > 2**40:
            keys = np.unique(keys, return_inverse=True)[1]
        lowest = int(column.min(initial=0))
        keys *= int(column.max(initial=0)) - lowest + 1
        np.add(keys, column, out=keys, casting="unsafe")
        keys -= lowest
    return keys


def cell_numbers(columns: Iterable[np.ndarray], size: int) -> Integers:
    """Give the same, counted from 0 without a gap."""
    return pd.factorize(cell_keys(columns, size), sort=True, size_hint=1000)[0].astype(np.int32)

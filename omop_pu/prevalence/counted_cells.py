"""What a regression gains from the cells of a large CDM's sample, whose sizes are exact.

A person of weight w has the score s. With everybody read, the scores' sum has the variance

    sum of w s s'

A stratified sample adds only the differences within its cells. In a cell of n persons, whose mean
score is m, and with a = w (w - 1) n / (n - 1), it adds

    sum of a (s - m) (s - m)' = sum of a s s' - (sum of a s) (sum of a s)' / sum of a
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
from scipy import sparse

from omop_pu.estimation.inputs import Flags, Floats, Integers
from omop_pu.prevalence.cell_keys import cell_numbers
from omop_pu.study.groups import weights_of
from omop_pu.study.strata import USE_OF_CARE


@dataclass(frozen=True, eq=False)
class CountedCells:
    """Each array has a value for each person of the regression, for weights with a mean of 1."""

    cells: Integers
    squared_weights: Floats
    """w + a, which takes the place of the square of w."""
    parts: Floats
    """a, over the root of the cell's sum of a. It is 0 for a person who is alone in their cell."""

    @classmethod
    def of(cls, persons: pd.DataFrame, factors: pd.DataFrame, complete: Flags) -> Self:
        """Find the cells among all the persons, and keep those whose variables are complete."""
        counted = factors.drop(columns=USE_OF_CARE, errors="ignore")
        levels = [column.cat.codes.to_numpy() for _, column in counted.items()]
        cells = cell_numbers([persons["coded"].to_numpy(), *levels], len(persons))
        weights = weights_of(persons)
        # Whoever stands for nobody else adds no error, and tells nothing of its size.
        drawn = np.bincount(cells, weights > 1)[cells]
        added = (weights * (weights - 1)).clip(0)
        has_mean = (weights > 1) & (drawn > 1)
        added[has_mean] *= drawn[has_mean] / (drawn[has_mean] - 1)
        totals = np.bincount(cells, added)[cells]
        parts = np.divide(added, np.sqrt(totals), out=np.zeros(len(cells)), where=has_mean)
        mean = weights.mean()
        squared_weights = (weights + added) / mean**2
        return cls(cells[complete], squared_weights[complete], parts[complete] / mean)

    def known_variance(self, residuals: Floats, rows: Integers, matrix: Floats) -> Floats:
        """Give the formula's last term. A score is a residual times that person's row of terms."""
        shape = self.cells.max() + 1, len(matrix)
        by_row = sparse.coo_array((self.parts * residuals, (self.cells, rows)), shape)
        totals = by_row @ matrix
        return totals.T @ totals

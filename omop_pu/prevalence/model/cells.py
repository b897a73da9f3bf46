"""What the model is given: cells of like persons, and the answers that they have."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Floats = NDArray[np.float64]
Flags = NDArray[np.bool_]


@dataclass(frozen=True, eq=False)
class Answers:
    """What equation (6) needs of each cell. A cell without an answer has 0, 0, 1 and 1."""

    yeses: Floats
    noes: Floats
    if_case: Floats
    """L1."""
    if_not: Floats
    """L0."""

    @property
    def given(self) -> Flags:
        return (self.yeses + self.noes > 0) | (self.if_case != self.if_not)

    def take(self, rows: np.ndarray) -> "Answers":
        return Answers(self.yeses[rows], self.noes[rows], self.if_case[rows], self.if_not[rows])


@dataclass(frozen=True, eq=False)
class Cells:
    """Persons share a cell if their terms and their answers agree."""

    design: sparse.csr_array
    """A row for each cell. The first two columns are the intercepts a and e."""
    means: Floats
    sds: Floats
    """These two give the normal prior of each further column's coefficient."""
    coded: Flags
    persons: Floats
    shares: Floats
    """Of the population, by weight."""
    answers: Answers

    @property
    def coded_share(self) -> float:
        return float(self.shares[self.coded].sum())

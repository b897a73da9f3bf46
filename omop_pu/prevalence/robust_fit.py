"""One weighted fit of a regression, with robust variances (Zou, 2004)."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from omop_pu.estimation.glm import BINOMIAL, GAUSSIAN, POISSON, fit_glm
from omop_pu.estimation.inputs import Floats, Integers
from omop_pu.incidence.regression_rows import Observed
from omop_pu.prevalence.cell_keys import cell_keys
from omop_pu.prevalence.counted_cells import CountedCells
from omop_pu.results.models import Measure
from omop_pu.study.design import Design

# A log ratio with a larger standard error rests on no case at all.
LARGEST_ERROR = 10
# A fit whose residuals are all below this share of the outcome's range is perfect.
PERFECT_FIT = 1e-3


class Fit(NamedTuple):
    coefficients: Floats
    variances: Floats


class _Sums(NamedTuple):
    """Over the persons of each row, whose weights are w and whose person-years are t."""

    w: Floats
    wt: Floats
    ww: Floats
    wwt: Floats
    wwtt: Floats


@dataclass(frozen=True, eq=False)
class Kinds:
    """Each distinct row of the design once: first as a non-case, and then as a case."""

    outcome: Floats
    matrix: Floats
    members: Integers
    """Each person's kind."""
    weights: Floats
    counted: CountedCells | None
    """None unless the persons are the sample of a large CDM."""

    @classmethod
    def of(cls, design: Design, weights: Floats, counted: CountedCells | None) -> Self:
        halves = (half for both in (design.outcome, *design.matrix.T) for half in np.split(both, 2))
        keys = cell_keys((pd.factorize(half)[0] for half in halves), len(weights))
        _, first, members = np.unique(keys, return_index=True, return_inverse=True)
        rows = np.r_[first, first + len(weights)]
        return cls(design.outcome[rows], design.matrix[rows], members, weights, counted)

    def fit(self, observed: Observed, measure: Measure) -> Fit:
        """Give the coefficients and their variances. A row stands for the persons who share it."""
        family = {"odds": BINOMIAL, "difference": GAUSSIAN}.get(measure, POISSON)
        rows = self.members + len(self.outcome) // 2 * observed.cases
        every_sum = self._sums(observed, rows)
        used = every_sum[0] > 0
        sums = _Sums(*every_sum[:, used])
        values = self.outcome[used]
        matrix = self.matrix[used]
        outcome = values * (sums.w / sums.wt)
        if not len(outcome):
            unknown = np.full(matrix.shape[1], np.nan)
            return Fit(unknown, unknown)

        coefficients = fit_glm(family, matrix, outcome, sums.wt)
        means = family.mean(matrix @ coefficients)
        if np.abs(outcome - means).max() <= PERFECT_FIT * np.ptp(outcome):
            # The terms hold the outcome itself, and without residuals there is no robust variance.
            return Fit(coefficients, np.full(matrix.shape[1], np.inf))

        bread = np.linalg.pinv(matrix.T * (sums.wt * family.variance(means)) @ matrix, 1e-30, True)
        # The sum of (w (y - mu t))^2, written so that its last two terms vanish where t is 1.
        squares = sums.ww * (values - means) ** 2
        squares += 2 * values * means * (sums.ww - sums.wwt) + means**2 * (sums.wwtt - sums.ww)
        meat = matrix.T * squares @ matrix
        if self.counted:
            every_mean = np.zeros(len(used))
            every_mean[used] = means
            residuals = self.outcome[rows] - every_mean[rows] * observed.person_years
            meat -= self.counted.known_variance(observed.weights * residuals, rows, self.matrix)
        variances = np.diag(bread @ meat @ bread)
        # Where a level has no case, the robust variance shrinks as the plain one grows.
        unbounded = (measure != "difference") & (np.diag(bread) > LARGEST_ERROR**2)
        return Fit(coefficients, np.where(unbounded, np.inf, variances))

    def _sums(self, observed: Observed, rows: Integers) -> Floats:
        """Give the fields of `_Sums` as [field, row]."""
        weights = self.weights * observed.weights
        squared = self.counted.squared_weights if self.counted else self.weights**2
        squared = squared * observed.weights**2
        years = observed.person_years
        terms = weights, weights * years, squared, squared * years, squared * years**2
        return np.array([np.bincount(rows, each, len(self.outcome)) for each in terms])

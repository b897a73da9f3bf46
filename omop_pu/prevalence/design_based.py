"""The prevalence from the charts alone, by how they were drawn. It needs no model.

Sampling stratum h holds the share W_h of the persons. Its answers y_i count with the weight
v_i = w_i / c_i, which is the person's sampling weight over their chance of an answer (Hájek, 1971):

    P = sum of W_h p_h,    p_h = sum(v_i y_i) / sum(v_i)

A stratum in which all answers agree still has variance. So the interval draws each p_h from a beta
distribution of its effective number of answers (Kish, 1965), with one pseudo-answer at the risk
that was guessed before the draw. The answers are taken as adjudicated: readers' errors are ignored.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from omop_pu.estimation.inputs import Floats, Integers
from omop_pu.prevalence.answers import FEW_ANSWERS
from omop_pu.prevalence.sample import Sample

MOST_UNANSWERED = 0.1
"""The share of the persons that may lie in strata without an answer, which count at their guess."""
LEAST_PSEUDO_ANSWER = 0.1
"""Of either kind, since a low guess must not make a stratum without a case look sure."""
DRAWS = 4000


class DesignDraws(NamedTuple):
    prevalence: Floats
    """The estimate, and then the draws."""
    cases: int
    non_cases: int
    """These two count the answers."""


@dataclass(frozen=True, eq=False)
class WeightedAnswers:
    sample: Sample
    rows: Integers
    values: Floats
    weights: Floats
    """These three are of the persons whose chart has a yes or a no."""

    @classmethod
    def of(cls, sample: Sample, values: Floats) -> "WeightedAnswers":
        """`values` has 1, 0 or NaN for each of the sample's rows."""
        chances = sample.chances(np.isfinite(values))
        used = np.isfinite(values) & (chances > 0)
        rows = sample.rows[used]
        weights = 1 if sample.weights is None else sample.weights[rows]
        return cls(sample, rows, values[used], weights / chances[used])

    def predictive_value(self, coded: np.ndarray, fewest: int) -> float | None:
        """Give the share of cases among the coded, if so many of them have an answer."""
        own = coded[self.rows]
        if own.sum() < fewest:
            return None
        return float(np.average(self.values[own], weights=self.weights[own]))

    def prevalence(self, members: Integers, rng: np.random.Generator) -> DesignDraws | None:
        """Give that of these persons, unless too few of them have an answer."""
        sample = self.sample
        strata = len(sample.risks)
        weights = np.ones(len(members)) if sample.weights is None else sample.weights[members]
        sizes = np.bincount(sample.bands[members], weights, strata)
        shares = sizes / sizes.sum()
        persons = _effective_sizes(sample.bands[members], weights, strata)

        own = np.isin(self.rows, members)
        bands = sample.bands[self.rows[own]]
        answers = _effective_sizes(bands, self.weights[own], strata)
        if own.sum() < FEW_ANSWERS or shares[answers == 0].sum() > MOST_UNANSWERED:
            return None
        of_all = np.bincount(bands, self.weights[own], strata)
        of_cases = np.bincount(bands, (self.weights * self.values)[own], strata)
        risks = np.divide(of_cases, of_all, out=sample.risks.copy(), where=answers > 0)

        pseudo = sample.risks.clip(LEAST_PSEUDO_ANSWER, 1 - LEAST_PSEUDO_ANSWER)
        drawn_risks = rng.beta(
            answers * risks + pseudo, answers * (1 - risks) + 1 - pseudo, (DRAWS, strata)
        )
        # The persons are themselves a sample, so the strata's shares are uncertain too.
        drawn_sizes = rng.gamma(persons, sizes / persons.clip(1e-9), (DRAWS, strata))
        draws = (drawn_sizes * drawn_risks).sum(axis=1) / drawn_sizes.sum(axis=1)
        cases = int(self.values[own].sum())
        return DesignDraws(np.r_[shares @ risks, draws], cases, int(own.sum()) - cases)


def _effective_sizes(strata: Integers, weights: Floats, count: int) -> Floats:
    squares = np.bincount(strata, weights**2, count)
    return np.bincount(strata, weights, count) ** 2 / np.where(squares > 0, squares, 1)

"""Shares of cases, and their ratios, from answers in bands of known size."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy import optimize
from statsmodels.stats.proportion import proportion_confint

from omop_pu.estimation.inputs import Flags, Floats
from omop_pu.stats.intervals import Interval, critical_value

Z = critical_value()
CERTAIN = 1e9
"""Stands for the number of answers in a band whose share of cases is assumed."""


def effective_answers(weights: Floats) -> float:
    """Kish's number of equally weighted answers that would be as precise."""
    return float(weights.sum() ** 2 / (weights @ weights)) if len(weights) else 0.0


@dataclass(frozen=True, eq=False)
class Tally:
    """For each band, the coded first: its persons, its answers, and the cases among those.

    Under unequal weights the last two are effective numbers, and need not be whole.
    """

    persons: Floats
    reviewed: Floats
    cases: Floats

    @property
    def unanswered(self) -> Flags:
        return (self.persons > 0) & (self.reviewed == 0)

    @property
    def rates(self) -> Floats:
        return self.cases / np.maximum(self.reviewed, 1e-9)

    def of(self, bands: Flags | slice) -> Self:
        return type(self)(self.persons[bands], self.reviewed[bands], self.cases[bands])

    def non_cases(self) -> Self:
        return type(self)(self.persons, self.reviewed, self.reviewed - self.cases)

    def prevalence(self) -> Interval | None:
        if self.unanswered.any() or not self.persons.any():
            return None
        total = self._weighted_sum(np.ones(len(self.persons)))
        estimate, lower, upper = np.clip([total.estimate, total.lower, total.upper], 0, 1).tolist()
        return Interval(estimate, lower, upper, total.standard_error)

    def positive_predictive_value(self) -> Interval | None:
        if not self.reviewed[0]:
            return None
        share = float(self.rates[0])
        lower, upper = proportion_confint(self.cases[0], self.reviewed[0], method="wilson")
        error = float(np.sqrt(share * (1 - share) / self.reviewed[0]))
        return Interval(share, min(float(lower), share), max(float(upper), share), error)

    def sensitivity(self, bands: Flags | None = None) -> Interval | None:
        """The share of the cases who are in `bands`, by default the coded.

        Fieller's way: the values s at which (those cases) - s (all cases) could be zero.
        """
        if self.unanswered.any() or not self.cases.any():
            return None
        inside = np.arange(len(self.persons)) == 0 if bands is None else bands

        def root(limit: str) -> float:
            def excess(share: float) -> float:
                return float(getattr(self._weighted_sum(inside.astype(float) - share), limit))

            # At 0 and 1 themselves one side's weight vanishes, which gives a false root.
            low, high = 1e-9, 1 - 1e-9
            if excess(low) <= 0:
                return 0.0
            return 1.0 if excess(high) >= 0 else float(optimize.brentq(excess, low, high))

        lower, upper = root("lower"), root("upper")
        return Interval(root("estimate"), lower, upper, (upper - lower) / (2 * Z))

    def _weighted_sum(self, weights: Floats) -> Interval:
        """The sum over bands of weight x share of persons x share of cases.

        Each band's distance to its own Jeffreys limit is added in quadrature (the method of
        variance estimates recovery), so a band that shows no case still widens the interval.
        """
        shares = self.persons / self.persons.sum()
        cases, others, rates = self.cases, self.reviewed - self.cases, self.rates
        lower, upper = proportion_confint(cases, np.maximum(self.reviewed, 1e-9), method="jeffreys")
        lower, upper = (
            np.where(cases, np.minimum(lower, rates), 0),
            np.where(others, np.maximum(upper, rates), 1),
        )
        estimate = float(shares @ (weights * rates))
        # The bands' sizes vary too, in the population that these persons stand for.
        between = Z**2 * (shares @ (weights * rates - estimate) ** 2) / self.persons.sum()
        steps = weights * shares * (np.stack([lower, upper]) - rates)
        down, up = np.sqrt([(step**2).sum() + between for step in np.sort(steps, axis=0)]).tolist()
        return Interval(estimate, estimate - down, estimate + up, (down + up) / (2 * Z))

"""Turns outcomes into what a regression of risks or of rates needs of each person."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from omop_pu.estimation.inputs import Flags, Floats, Integers
from omop_pu.incidence.measures import DAYS_IN_A_YEAR
from omop_pu.incidence.time_at_risk import Outcomes, TimeAtRisk


class Observed(NamedTuple):
    """Each array has a value for each person."""

    cases: Flags
    weights: Floats
    """They multiply any sampling weights."""
    person_years: Floats
    """1 unless the regression is of rates."""

    @classmethod
    def of_statuses(cls, cases: Flags) -> "Observed":
        ones = np.broadcast_to(1.0, len(cases))
        return cls(cases, ones, ones)

    def take(self, rows: np.ndarray) -> "Observed":
        return Observed(self.cases[rows], self.weights[rows], self.person_years[rows])


@dataclass(frozen=True, eq=False)
class FollowedPersons:
    times: TimeAtRisk
    arms: Integers
    horizon: int

    def for_rates(self, outcomes: Outcomes) -> Observed:
        days = self.times.days_at_risk(outcomes)
        return Observed(self._is_case(outcomes), (days > 0).astype(float), days / DAYS_IN_A_YEAR)

    def for_risks(self, outcomes: Outcomes) -> Observed:
        """Weight those whose status at the horizon is known by their chance of being so.

        That is the binomial regression of Scheike, Zhang and Gerds (2008), with censoring by arm.
        """
        days = self.times.days_at_risk(outcomes)
        cases = self._is_case(outcomes) & (days <= self.horizon)
        is_known = (days > 0) & (cases | self.times.died | (days >= self.horizon))
        chances = self._followed[self.arms, days.clip(max=self.horizon)]
        return Observed.of_statuses(cases)._replace(weights=is_known / chances)

    @cached_property
    def _followed(self) -> Floats:
        return self.times.followed(self.arms, self.horizon)

    def _is_case(self, outcomes: Outcomes) -> Flags:
        cases = np.zeros(len(self.arms), dtype=bool)
        cases[outcomes.cases] = True
        return cases

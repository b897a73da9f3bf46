"""Risks and rates of some groups, for one account of the outcomes.

On day t at risk, n(t) persons of a group are still at risk. d(t) of them become cases, and m(t) die
without. The risk by the horizon H is the cumulative incidence of Aalen and Johansen (1978):

    S(t) = product over u <= t of 1 - (d(u) + m(u)) / n(u)
    F(H) = sum over t <= H of S(t - 1) d(t) / n(t)

With R(t) = F(H) - F(t), its variance by the delta method is

    sum over t <= H of ((S(t) - R(t))^2 d(t) + R(t)^2 m(t)) / (n(t) (n(t) - d(t) - m(t)))

The rate is the new cases over the person-years at risk, which end at onset.
"""

from dataclasses import dataclass
from datetime import date
from functools import cached_property
from typing import NamedTuple

import numpy as np

from omop_pu.estimation.inputs import Floats, Integers
from omop_pu.incidence.design_effects import of_a_sample, of_weighted_rows, ratio
from omop_pu.incidence.time_at_risk import Outcomes, TimeAtRisk, by_group_and_day, from_each_day_on

DAYS_IN_A_YEAR = 365.25
FEWEST_FOLLOWED = 0.05
"""A group with a smaller chance of being followed to the horizon has no risk."""


class Tally(NamedTuple):
    """Each array has a value for each group. Counts are by weight."""

    cases: Floats
    person_years: Floats
    earlier: Floats
    risk: Floats
    """NaN where there is none."""
    effective_persons: Floats
    """The number of persons, all followed to the horizon, whose risk would be as precise."""


@dataclass(frozen=True, eq=False)
class Grouping:
    """The persons in groups, over all their time at risk or over its part in one calendar year."""

    times: TimeAtRisk
    groups: Integers
    """Each person's, counted from 0."""
    horizon: int
    year: int | None = None

    def tally(self, outcomes: Outcomes) -> Tally:
        cases, days, earlier = outcomes
        lost = self._sum(cases, self.days_inside(cases) - self.days_inside(cases, days))
        lost += self._sum(earlier, self.days_inside(earlier))
        risks = np.full((2, self.count), np.nan) if self.year else self._risks(outcomes)
        return Tally(
            self._sum(cases, self.has_onset_inside(outcomes)),
            self.whole_years - lost / DAYS_IN_A_YEAR,
            self._sum(earlier, 1),
            *risks,
        )

    @cached_property
    def count(self) -> int:
        return int(self.groups.max()) + 1

    @cached_property
    def persons(self) -> Floats:
        return self._sum(np.arange(len(self.groups)), 1)

    @cached_property
    def whole_years(self) -> Floats:
        """The person-years if nobody became a case."""
        everybody = np.arange(len(self.groups))
        return self._sum(everybody, self.days_inside(everybody)) / DAYS_IN_A_YEAR

    @cached_property
    def rate_design_effects(self) -> Floats:
        """The weight of one effective case of a rate."""
        if not self.times.is_sampled:
            return of_weighted_rows(self.groups, self.times.weights)
        coded = self.times.coded
        everybody = np.arange(len(self.groups))
        days = self.days_inside(everybody, self.times.days_at_risk(coded))
        onsets = np.zeros_like(days)
        onsets[coded.cases] = self.has_onset_inside(coded)
        rates = ratio(self._sum(everybody, onsets), self._sum(everybody, days))
        influences = onsets - rates[self.groups] * days
        # Those who are not at risk in the year, the others without an onset, and the cases.
        kinds = (days > 0) + onsets
        return of_a_sample(self.groups, self.times.weights, kinds, influences)

    @cached_property
    def risk_design_effects(self) -> Floats:
        """The weight of one effective person of a risk."""
        if not self.times.is_sampled:
            return of_weighted_rows(self.groups, self.times.weights)
        coded = self.times.coded
        days = self.times.days_at_risk(coded)
        is_case = np.zeros_like(days)
        is_case[coded.cases] = 1
        at_risk = from_each_day_on(self._table(np.arange(len(days)), days))
        # What one onset on a day adds to the hazard, in persons of the whole group.
        per_onset = ratio(self.persons[:, None], at_risk)
        per_onset[:, self.horizon + 1] = 0
        hazards = ratio(self._table(coded.cases, coded.days), at_risk)
        expected = (hazards * per_onset).cumsum(axis=1)
        last_day = self.groups, days.clip(max=self.horizon + 1)
        influences = is_case * per_onset[last_day] - expected[last_day]
        return of_a_sample(self.groups, self.times.weights, is_case, influences)

    def days_inside(self, rows: Integers, days: Integers | None = None) -> Integers:
        """Count those of the persons' first `days` at risk, or of all, that lie in the year."""
        days = self.times.days[rows] if days is None else days
        if self.year is None:
            return days
        start = self.times.start[rows]
        first, following = (_new_year(each) for each in (self.year, self.year + 1))
        return (np.minimum(start + days, following) - np.maximum(start, first)).clip(0)

    def has_onset_inside(self, outcomes: Outcomes) -> Integers:
        """Give 1 for each new case whose last day at risk lies in the year."""
        cases, days, _ = outcomes
        return self.days_inside(cases, days) - self.days_inside(cases, days - 1)

    def _sum(self, rows: Integers, values: np.ndarray | int) -> Floats:
        weights = self.times.weights[rows] * values
        return np.bincount(self.groups[rows], weights, self.count).astype(float)

    def _risks(self, outcomes: Outcomes) -> tuple[Floats, Floats]:
        changed = np.r_[outcomes.cases, outcomes.earlier]
        as_planned = self._departures(changed)
        leaving, deaths = (a - b for a, b in zip(self._all_departures, as_planned, strict=True))
        onsets = self._table(outcomes.cases, outcomes.days)
        inside = slice(1, self.horizon + 1)
        at_risk = from_each_day_on(leaving + onsets)[:, inside]
        onsets = onsets[:, inside]
        deaths = deaths[:, inside]

        survival = (1 - ratio(onsets + deaths, at_risk)).cumprod(axis=1)
        before = np.column_stack([np.ones(self.count), survival[:, :-1]])
        incidence = (before * ratio(onsets, at_risk)).cumsum(axis=1)
        risk = incidence[:, -1].clip(0, 1)

        to_come = risk[:, None] - incidence
        squares = (survival - to_come) ** 2 * onsets + to_come**2 * deaths
        variance = ratio(squares, at_risk * (at_risk - onsets - deaths)).sum(axis=1)
        # Where nobody or everybody is a case, the variance does not tell the number of persons.
        followed = (self.persons - self._sum(outcomes.earlier, 1)) * self._followed
        persons = np.divide(risk * (1 - risk), variance, out=followed, where=variance > 1e-18)
        is_known = self._followed >= FEWEST_FOLLOWED
        return np.where(is_known, risk, np.nan), persons / self.risk_design_effects

    @cached_property
    def _followed(self) -> Floats:
        return self.times.followed(self.groups, self.horizon)[:, -1]

    @cached_property
    def _all_departures(self) -> tuple[Floats, Floats]:
        return self._departures(np.arange(len(self.groups)))

    def _departures(self, rows: Integers) -> tuple[Floats, Floats]:
        """Give these persons, and those of them who die, by their last day if they are no case."""
        dead = rows[self.times.died[rows]]
        return self._table(rows, self.times.days[rows]), self._table(dead, self.times.days[dead])

    def _table(self, rows: Integers, days: Integers) -> Floats:
        """Its last column holds all days past the horizon."""
        shape = self.count, self.horizon + 2
        days = days.clip(max=self.horizon + 1)
        return by_group_and_day(self.groups[rows], days, self.times.weights[rows], shape)


def _new_year(year: int) -> int:
    return (date(year, 1, 1) - date(1970, 1, 1)).days

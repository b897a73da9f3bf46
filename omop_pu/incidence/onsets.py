"""Draws the onset of a new case whose chart was not read, from the onsets that charts gave.

A coded case began some days before their first code, and that delay is drawn from the coded charts.
An uncoded case began some share of the way through their time at risk, which is drawn from the
uncoded charts. The charts' weights are themselves drawn anew each time (Rubin, 1981).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from omop_pu.estimation.inputs import Floats, Integers
from omop_pu.incidence.time_at_risk import TimeAtRisk

EVEN_CHARTS = 5
"""Onsets are also taken to be spread evenly, with the weight of so many charts."""


@dataclass(frozen=True, eq=False)
class Onsets:
    times: TimeAtRisk
    rows: Integers
    days: Integers
    weights: Floats
    """These three are of the new cases whose chart dates the onset, as a day of their risk."""

    @cached_property
    def code_days(self) -> Integers:
        """Each person's day at risk on which the first code falls, or 0."""
        days = np.zeros(len(self.times.days), dtype=np.int64)
        days[self.times.coded.cases] = self.times.coded.days
        return days

    @cached_property
    def _read_days(self) -> Integers:
        days = np.zeros(len(self.times.days), dtype=np.int64)
        days[self.rows] = self.days
        return days

    def delays(self) -> tuple[Integers, Integers, Floats]:
        """Give the coded charts' rows, their days from onset to first code, and their weights."""
        is_coded = self.code_days[self.rows] > 0
        rows = self.rows[is_coded]
        return rows, self.code_days[rows] - self.days[is_coded], self.weights[is_coded]

    def draw(self, cases: Integers, rng: np.random.Generator) -> Integers:
        """Give each of these new cases their day of onset."""
        is_coded = self.code_days[cases] > 0
        days = np.empty(len(cases), dtype=np.int64)
        days[is_coded] = self._before_the_code(cases[is_coded], rng)
        days[~is_coded] = self._along_the_way(cases[~is_coded], rng)
        read = self._read_days[cases]
        return np.where(read > 0, read, days)

    def _before_the_code(self, cases: Integers, rng: np.random.Generator) -> Integers:
        """Draw among the delays that leave the onset in the person's time at risk."""
        code_days = self.code_days[cases]
        _, delays, weights = self.delays()
        order = np.argsort(delays)
        delays = delays[order]
        reached = np.r_[0, np.cumsum(_resampled(weights[order], rng))]
        shortest = np.searchsorted(delays, code_days - self.times.days[cases])
        longest = np.searchsorted(delays, code_days)
        is_possible = longest > shortest
        drawn = rng.uniform(reached[shortest], reached[longest])[is_possible]
        days = rng.integers(1, code_days + 1)
        chosen = (np.searchsorted(reached, drawn) - 1).clip(shortest[is_possible])
        days[is_possible] = code_days[is_possible] - delays[chosen]
        return days

    def _along_the_way(self, cases: Integers, rng: np.random.Generator) -> Integers:
        is_uncoded = self.code_days[self.rows] == 0
        shares = (self.days[is_uncoded] - 0.5) / self.times.days[self.rows[is_uncoded]]
        chances = np.r_[_resampled(self.weights[is_uncoded], rng), rng.gamma(EVEN_CHARTS)]
        drawn = rng.choice(np.r_[shares, np.nan], len(cases), p=chances / chances.sum())
        drawn = np.where(np.isnan(drawn), rng.random(len(cases)), drawn)
        return (drawn * self.times.days[cases]).astype(np.int64) + 1


def _resampled(weights: Floats, rng: np.random.Generator) -> Floats:
    """Give weights of the Bayesian bootstrap, which sum to about the effective number of charts."""
    if not len(weights):
        return weights
    return weights * weights.sum() / (weights @ weights) * rng.exponential(size=len(weights))


def median_draws(values: Integers, weights: Floats, count: int, rng: np.random.Generator) -> Floats:
    """Give the weighted median, and then so many draws of it by the Bayesian bootstrap."""
    order = np.argsort(values)
    multipliers = np.vstack([np.ones(len(values)), rng.exponential(size=(count, len(values)))])
    reached = np.cumsum(weights[order] * multipliers, axis=1)
    return values[order][(reached < reached[:, -1:] / 2).sum(axis=1)].astype(float)

"""Estimates the uncoded cases within each group of a population, in agreement with its total."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np

from omop_pu.estimation import RepeatCodes, ScoreEstimator, Scores
from omop_pu.estimation.inputs import Flags, Floats, Integers
from omop_pu.estimation.roc_mixture import Mixture, fit_mixture
from omop_pu.stats.intervals import Interval, critical_value, proportion_interval
from omop_pu.validation import checks
from omop_pu.validation.checks import Check
from omop_pu.validation.trials import resampled_rows

RESAMPLES = 30
RAKING_ROUNDS = 30
CRITICAL_VALUE = critical_value(RESAMPLES - 1)
# The estimator errs a little differently in each group, and the total errs too.
RELATIVE_MODEL_ERROR = 0.05
# Uncoded cases for each coded one that count as none, and the share of resamples that may show so.
FLOOR, FLOORED_SHARE = 0.05, 0.1

Estimator = Callable[[Scores], tuple[float, float]]
"""Gives alpha, and the part of its standard error that resampling cannot show."""
Key = TypeVar("Key", bound=Hashable)


class Measured(NamedTuple):
    estimate: float
    error: float
    shared: Floats = np.zeros(0)
    """The parts of the standard error that other groups have too, one for each source."""


@dataclass(frozen=True, eq=False)
class Subgroup:
    persons: int
    coded: int
    uncoded: float
    """Cases without a code. Where the group is not `estimable`, a stand-in that is never shown."""
    checks: tuple[Check, ...] = ()
    covariance: Floats | None = None
    """Of the coded and the uncoded share."""
    at_floor: bool = False
    """Whether resamples of the group often show next to no uncoded case."""
    coded_cases: float | None = None
    """Where answers tell. Otherwise every coded person is taken for a case."""
    shared_errors: Floats | None = None
    """For the two shares, a row of the errors that other groups have too."""

    @property
    def estimable(self) -> bool:
        return self.covariance is not None

    @property
    def coded_prevalence(self) -> Interval:
        return proportion_interval(self.coded, self.persons)

    @property
    def cases(self) -> Measured:
        """The share who are cases."""
        return self._measured(
            min(1.0, (self._coded_cases + self.uncoded) / self.persons), np.ones(2)
        )

    @property
    def coding_sensitivity(self) -> Measured:
        """The share of the cases who are coded."""
        coded, cases = self._coded_cases, self._coded_cases + self.uncoded
        gradient = np.array([self.uncoded, -coded]) * self.persons / cases**2
        return self._measured(coded / cases, gradient)

    @property
    def prevalence(self) -> Interval:
        """On the log scale, since the errors of a small group are skewed."""
        estimate, error, _ = self.cases
        floor = self.coded_prevalence if self.coded_cases is None else Interval(0, 0, 0)
        factor = float(np.exp(min(CRITICAL_VALUE * error / estimate, 20)))
        upper = float(np.clip(estimate * factor, floor.upper, 1))
        return Interval(estimate, max(estimate / factor, floor.lower), upper, error)

    @property
    def sensitivity(self) -> Interval:
        estimate, error, _ = self.coding_sensitivity
        margin = CRITICAL_VALUE * error
        return Interval(estimate, max(0.0, estimate - margin), min(1.0, estimate + margin), error)

    @property
    def _coded_cases(self) -> float:
        return self.coded if self.coded_cases is None else self.coded_cases

    def _measured(self, estimate: float, gradient: Floats) -> Measured:
        if self.covariance is None:
            return Measured(estimate, float("nan"))
        error = float(np.sqrt(gradient @ self.covariance @ gradient))
        if self.shared_errors is None:
            return Measured(estimate, error)
        return Measured(estimate, error, gradient @ self.shared_errors)


def counted_subgroup(labels: Flags) -> Subgroup:
    return Subgroup(len(labels), int(labels.sum()), 0.0, tuple(checks.size_checks(labels)))


def subgroup_from_headline(labels: Flags, headline: Interval) -> Subgroup:
    persons, coded = len(labels), int(labels.sum())
    of_coded = coded * (persons - coded) / persons**3
    of_cases = ((headline.upper - headline.estimate) / CRITICAL_VALUE) ** 2
    covariance = np.diag([of_coded, max(of_cases - of_coded, 0)])
    return Subgroup(persons, coded, max(headline.estimate * persons - coded, 0), (), covariance)


def by_mixture(like: Mixture | None = None) -> Estimator:
    def estimate(scores: Scores) -> tuple[float, float]:
        mixture = fit_mixture(scores, like)
        return mixture.alpha, mixture.shape_error

    return estimate


def by_estimator(estimator: ScoreEstimator, covariates: bool = True) -> Estimator:
    def estimate(scores: Scores) -> tuple[float, float]:
        fitted = estimator.fit_scores(scores if covariates else replace(scores, covariates=None))
        return fitted.alpha_, fitted.model_error_

    return estimate


def estimate_subgroup(scores: Scores, seed: int, estimator: Estimator) -> Subgroup:
    """The estimate from these persons alone, if they are enough and can be told apart."""
    group = counted_subgroup(scores.labels)
    found = list(group.checks)
    if checks.verdict_of(found) != "not_estimable":
        found += checks.score_checks(checks.coded_auc(scores), scores.labels)
    if checks.verdict_of(found) == "not_estimable":
        return replace(group, checks=tuple(found))

    def shares(sample: Scores) -> tuple[float, float]:
        coded = float(sample.labels.mean())
        return coded, estimator(sample)[0] * (1 - coded)

    draws = [shares(scores.take(resampled_rows(group.persons, seed, k))) for k in range(RESAMPLES)]
    covariance, (alpha, error) = np.cov(draws, rowvar=False), estimator(scores)
    unlabelled = group.persons - group.coded
    model_error = np.hypot(RELATIVE_MODEL_ERROR * alpha, error)
    covariance[1, 1] += (model_error * unlabelled / group.persons) ** 2
    floored = sum(uncoded < FLOOR * coded for coded, uncoded in draws) > RESAMPLES * FLOORED_SHARE
    return Subgroup(
        group.persons, group.coded, alpha * unlabelled, tuple(found), covariance, floored
    )


@dataclass(frozen=True, eq=False)
class EstimatedTotal:
    """A population whose `uncoded` cases the `method` has already estimated."""

    scores: Scores
    uncoded: float
    seed: int
    other_error: float = 0.0
    """The relative standard error of `uncoded`, if the groups' own errors do not hold it."""
    method: str = "roc_mixture"

    @cached_property
    def _estimator(self) -> Estimator:
        """A group takes the shape of the total's curve, which its own few persons cannot show."""
        if self.method != "repeat_codes" or (days := self.scores.code_days) is None:
            return by_mixture(fit_mixture(self.scores))
        counter = RepeatCodes(min_code_days=int(days[self.scores.labels].min()))
        slope = counter.fit_scores(self.scores).details_["line_slope"]
        return by_estimator(counter.set_params(line_slope=slope), covariates=False)

    @cached_property
    def _uncoded_per_coded(self) -> float:
        labels = self.scores.labels
        return float(self._estimator(self.scores)[0] * (~labels).sum() / labels.sum())

    def split(self, rows: Mapping[Key, Integers]) -> dict[Key, Subgroup]:
        """`rows` hold every person once. The groups' uncoded cases sum to the total's."""
        groups = [
            estimate_subgroup(self.scores.take(each), self.seed, self._estimator)
            for each in rows.values()
        ]
        coded = np.array([group.coded for group in groups])
        usual = self._uncoded_per_coded * coded
        own = np.array([g.uncoded if g.estimable else usual[k] for k, g in enumerate(groups)])
        room = np.array([group.persons - group.coded for group in groups], dtype=float)
        # What the groups' own estimates leave of the total goes by their coded persons.
        alike, left = self.uncoded * coded / coded.sum(), max(self.uncoded - own.sum(), 0)
        alone = _share_out(self.uncoded, own + left * coded / coded.sum(), room)
        # Scaling up scales the errors too. Scaling down does not make a group more certain.
        scale = np.array([1, np.clip(self.uncoded / max(own.sum(), 1e-9), 1, 2)])
        # An estimator at its floor may be right or may have failed, so the interval spans both.
        at_floor = np.array([group.at_floor for group in groups])
        doubt = np.where(at_floor, (alike - alone) / 2, 0)
        shared = _share_out(self.uncoded, alone + doubt, room)
        found = {}
        for k, (key, group) in enumerate(zip(rows, groups, strict=True)):
            found[key] = replace(group, uncoded=float(shared[k]))
            if group.covariance is not None:
                added = np.hypot(self.other_error * shared[k], doubt[k]) / group.persons
                covariance = np.outer(scale, scale) * group.covariance + np.diag([0, added**2])
                floor = [checks.warned("at_floor")] if doubt[k] > FLOOR * group.coded else []
                found[key] = replace(
                    found[key], covariance=covariance, checks=(*group.checks, *floor)
                )
        return found


def rake(groups: Sequence[Subgroup], margins: Sequence[tuple[Flags, float]]) -> list[float]:
    """The groups' uncoded cases, scaled until those that each margin flags have its sum."""
    uncoded = np.array([group.uncoded for group in groups])
    room = np.array([group.persons - group.coded for group in groups], dtype=float)
    for _ in range(RAKING_ROUNDS):
        for members, total in margins:
            uncoded[members] = _share_out(total, uncoded[members], room[members])
    return list(map(float, uncoded))


def _share_out(total: float, weights: Floats, room: Floats) -> Floats:
    """In proportion to `weights`, but to none more than its `room`."""
    weights = weights + 1e-9 * room
    full = room == 0
    while not full.all():
        shares = np.where(full, room, weights * (total - room[full].sum()) / weights[~full].sum())
        if (shares <= room).all():
            return shares
        full |= shares > room
    return room

"""Estimates the uncoded cases within each group of a population, in agreement with its total."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import numpy as np

from omop_pu.estimation import Scores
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

Key = TypeVar("Key", bound=Hashable)


@dataclass(frozen=True, eq=False)
class Subgroup:
    persons: int
    coded: int
    uncoded: float
    """Cases without a code. Where the group is not `estimable`, a stand-in that is never shown."""
    checks: tuple[Check, ...] = ()
    covariance: Floats | None = None
    """Of the coded and the uncoded share."""

    @property
    def estimable(self) -> bool:
        return self.covariance is not None

    @property
    def coded_prevalence(self) -> Interval:
        return proportion_interval(self.coded, self.persons)

    @property
    def cases(self) -> tuple[float, float]:
        """The share who are cases, with its standard error."""
        return (self.coded + self.uncoded) / self.persons, self._error(1, 1)

    @property
    def coding_sensitivity(self) -> tuple[float, float]:
        """The share of the cases who are coded, with its standard error."""
        cases = self.coded + self.uncoded
        return self.coded / cases, self._error(self.uncoded, -self.coded) * self.persons / cases**2

    @property
    def prevalence(self) -> Interval:
        """On the log scale, since the errors of a small group are skewed."""
        (estimate, error), coded = self.cases, self.coded_prevalence
        factor = float(np.exp(min(CRITICAL_VALUE * error / estimate, 20)))
        upper = float(np.clip(estimate * factor, coded.upper, 1))
        return Interval(estimate, max(estimate / factor, coded.lower), upper, error)

    @property
    def sensitivity(self) -> Interval:
        estimate, error = self.coding_sensitivity
        margin = CRITICAL_VALUE * error
        return Interval(estimate, max(0.0, estimate - margin), min(1.0, estimate + margin), error)

    def _error(self, *gradient: float) -> float:
        if self.covariance is None:
            return float("nan")
        return float(np.sqrt(np.array(gradient) @ self.covariance @ np.array(gradient)))


def counted_subgroup(labels: Flags) -> Subgroup:
    return Subgroup(len(labels), int(labels.sum()), 0.0, tuple(checks.size_checks(labels)))


def subgroup_from_headline(labels: Flags, headline: Interval) -> Subgroup:
    persons, coded = len(labels), int(labels.sum())
    of_coded = coded * (persons - coded) / persons**3
    of_cases = ((headline.upper - headline.estimate) / CRITICAL_VALUE) ** 2
    covariance = np.diag([of_coded, max(of_cases - of_coded, 0)])
    return Subgroup(persons, coded, max(headline.estimate * persons - coded, 0), (), covariance)


def estimate_subgroup(scores: Scores, seed: int, like: Mixture | None = None) -> Subgroup:
    """The ROC mixture on these persons alone, if they are enough and can be told apart."""
    group = counted_subgroup(scores.labels)
    found = list(group.checks)
    if checks.verdict_of(found) != "not_estimable":
        found += checks.score_checks(checks.coded_auc(scores), scores.labels)
    if checks.verdict_of(found) == "not_estimable":
        return replace(group, checks=tuple(found))

    def shares(sample: Scores) -> tuple[float, float]:
        coded = float(sample.labels.mean())
        return coded, fit_mixture(sample, like).alpha * (1 - coded)

    draws = [shares(scores.take(resampled_rows(group.persons, seed, k))) for k in range(RESAMPLES)]
    covariance, mixture = np.cov(draws, rowvar=False), fit_mixture(scores, like)
    unlabelled = group.persons - group.coded
    model_error = np.hypot(RELATIVE_MODEL_ERROR * mixture.alpha, mixture.shape_error)
    covariance[1, 1] += (model_error * unlabelled / group.persons) ** 2
    return Subgroup(
        group.persons, group.coded, mixture.alpha * unlabelled, tuple(found), covariance
    )


@dataclass(frozen=True, eq=False)
class EstimatedTotal:
    """A population whose `uncoded` cases are already estimated."""

    scores: Scores
    uncoded: float
    seed: int
    other_error: float = 0.0
    """The relative standard error of `uncoded`, if another method gave it. All groups share it."""

    @cached_property
    def mixture(self) -> Mixture:
        return fit_mixture(self.scores)

    def split(self, rows: Mapping[Key, Integers]) -> dict[Key, Subgroup]:
        """`rows` hold every person once. The groups' uncoded cases sum to the total's."""
        groups = [
            estimate_subgroup(self.scores.take(each), self.seed, self.mixture)
            for each in rows.values()
        ]
        per_coded = self.mixture.alpha * (~self.scores.labels).sum() / self.scores.labels.sum()
        own = np.array([p.uncoded if p.estimable else per_coded * p.coded for p in groups])
        room = np.array([group.persons - group.coded for group in groups], dtype=float)
        shared = _share_out(self.uncoded, own, room)
        # Scaling up scales the errors too. Scaling down does not make a group more certain.
        scale = np.array([1, np.clip(self.uncoded / max(own.sum(), 1e-9), 1, 2)])
        return {
            key: replace(
                group,
                uncoded=float(uncoded),
                covariance=np.outer(scale, scale) * group.covariance
                + np.diag([0, (self.other_error * uncoded / group.persons) ** 2])
                if group.estimable
                else None,
            )
            for key, group, uncoded in zip(rows, groups, shared, strict=True)
        }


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

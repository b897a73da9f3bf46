"""Estimates the uncoded cases within each part of a population, in agreement with its total."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import numpy as np
from scipy import stats

from omop_pu.estimation import Scores
from omop_pu.estimation.inputs import Flags, Floats, Integers
from omop_pu.estimation.roc_mixture import Mixture, fit_mixture
from omop_pu.stats.intervals import Interval, proportion_interval
from omop_pu.validation import checks
from omop_pu.validation.checks import Check
from omop_pu.validation.trials import resampled_rows

RESAMPLES = 30
RAKING_ROUNDS = 30
CRITICAL_VALUE = float(stats.t.ppf(0.975, RESAMPLES - 1))
# The estimator errs a little differently in each part, and the total errs too.
RELATIVE_MODEL_ERROR = 0.05

Key = TypeVar("Key", bound=Hashable)


@dataclass(frozen=True, eq=False)
class Part:
    persons: int
    coded: int
    uncoded: float
    """Cases without a code. Where the part is not `estimable`, a stand-in that is never shown."""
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
    def share_coded(self) -> tuple[float, float]:
        """The share of the cases who are coded, with its standard error."""
        cases = self.coded + self.uncoded
        return self.coded / cases, self._error(self.uncoded, -self.coded) * self.persons / cases**2

    @property
    def prevalence(self) -> Interval:
        """On the log scale, since the errors of a small part are skewed."""
        (estimate, error), coded = self.cases, self.coded_prevalence
        factor = float(np.exp(min(CRITICAL_VALUE * error / estimate, 20)))
        upper = float(np.clip(estimate * factor, coded.upper, 1))
        return Interval(estimate, max(estimate / factor, coded.lower), upper)

    @property
    def sensitivity(self) -> Interval:
        estimate, error = self.share_coded
        margin = CRITICAL_VALUE * error
        return Interval(estimate, max(0.0, estimate - margin), min(1.0, estimate + margin))

    def _error(self, *gradient: float) -> float:
        if self.covariance is None:
            return float("nan")
        return float(np.sqrt(np.array(gradient) @ self.covariance @ np.array(gradient)))


def unscored_part(labels: Flags) -> Part:
    return Part(len(labels), int(labels.sum()), 0.0, tuple(checks.size_checks(labels)))


def part_from_headline(labels: Flags, headline: Interval) -> Part:
    persons, coded = len(labels), int(labels.sum())
    of_coded = coded * (persons - coded) / persons**3
    of_cases = ((headline.upper - headline.estimate) / CRITICAL_VALUE) ** 2
    covariance = np.diag([of_coded, max(of_cases - of_coded, 0)])
    return Part(persons, coded, max(headline.estimate * persons - coded, 0), (), covariance)


def estimate_part(scores: Scores, seed: int, like: Mixture | None = None) -> Part:
    """The ROC mixture on these persons alone, if they are enough and can be told apart."""
    part = unscored_part(scores.labels)
    found = list(part.checks)
    if checks.verdict_of(found) != "not_estimable":
        found += checks.score_checks(checks.coded_auc(scores), scores.labels)
    if checks.verdict_of(found) == "not_estimable":
        return replace(part, checks=tuple(found))

    def shares(sample: Scores) -> tuple[float, float]:
        coded = float(sample.labels.mean())
        return coded, fit_mixture(sample, like).alpha * (1 - coded)

    draws = [shares(scores.take(resampled_rows(part.persons, seed, k))) for k in range(RESAMPLES)]
    covariance, mixture = np.cov(draws, rowvar=False), fit_mixture(scores, like)
    unlabelled = part.persons - part.coded
    model_error = np.hypot(RELATIVE_MODEL_ERROR * mixture.alpha, mixture.shape_error)
    covariance[1, 1] += (model_error * unlabelled / part.persons) ** 2
    return Part(part.persons, part.coded, mixture.alpha * unlabelled, tuple(found), covariance)


@dataclass(frozen=True, eq=False)
class Whole:
    """A population whose `uncoded` cases are already estimated."""

    scores: Scores
    uncoded: float
    seed: int
    other_error: float = 0.0
    """Where another method gave `uncoded`: its relative standard error, which every part shares."""

    @cached_property
    def mixture(self) -> Mixture:
        return fit_mixture(self.scores)

    def split(self, rows: Mapping[Key, Integers]) -> dict[Key, Part]:
        """`rows` hold every person once. The parts' uncoded cases sum to the whole's."""
        parts = [
            estimate_part(self.scores.take(each), self.seed, self.mixture) for each in rows.values()
        ]
        per_coded = self.mixture.alpha * (~self.scores.labels).sum() / self.scores.labels.sum()
        own = np.array([p.uncoded if p.estimable else per_coded * p.coded for p in parts])
        room = np.array([part.persons - part.coded for part in parts], dtype=float)
        shared = _share_out(self.uncoded, own, room)
        # Scaling up scales the errors too. Scaling down does not make a part more certain.
        scale = np.array([1, np.clip(self.uncoded / max(own.sum(), 1e-9), 1, 2)])
        return {
            key: replace(
                part,
                uncoded=float(uncoded),
                covariance=np.outer(scale, scale) * part.covariance
                + np.diag([0, (self.other_error * uncoded / part.persons) ** 2])
                if part.estimable
                else None,
            )
            for key, part, uncoded in zip(rows, parts, shared, strict=True)
        }


def rake(parts: Sequence[Part], margins: Sequence[tuple[Flags, float]]) -> list[float]:
    """The parts' uncoded cases, scaled until those that each margin flags have its sum."""
    uncoded = np.array([part.uncoded for part in parts])
    room = np.array([part.persons - part.coded for part in parts], dtype=float)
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

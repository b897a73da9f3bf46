"""What records alone say of the total, of each group's share in it, and of each year beside it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from omop_pu.estimation import RepeatCodes, Scores
from omop_pu.estimation.inputs import Floats
from omop_pu.estimation.roc_mixture import fit_mixture
from omop_pu.prevalence.levels import CRITICAL_VALUE, Prior
from omop_pu.results.estimate import Estimate
from omop_pu.validation.checks import MIN_PERSONS
from omop_pu.validation.trials import bootstrap_error

REPEAT_CODES, MIXTURE, TWICE = "repeat_codes", "roc_mixture", "twice_coded"
RESAMPLES = 20
HIGHEST = 0.999
VAGUE_MARGIN = 6.0
# How far a group's own estimate of its uncoded cases errs beyond chance, on the log scale.
GROUP_ERROR = 0.15
# The prior chance that a factor's groups are coded very unequally, and the variance if they are.
UNEQUAL, UNEQUAL_VARIANCE = 0.1, 0.5
# The same error for a year beside the others, in log odds, with a count and without.
YEAR_ERROR, YEAR_ERROR_WITHOUT = 0.05, 0.25
# Of the log of a year's cases for each coded person, if coding changed. That has even odds.
CHANGE_VARIANCE = 0.1

Estimator = Callable[[Scores], float]


class Calibration(NamedTuple):
    """How the truth lay on real tasks, as `benchmarks.real_records` fits it."""

    unseen: float
    """True uncoded cases for each that the repeat codes count."""
    scale: float
    """Of Student's t for the log odds, with a count."""
    shift_without: float
    scale_without: float
    """Its centre and scale without a count, where the truth is set against twice the coded."""


CALIBRATION = Calibration(unseen=1.2, scale=0.17, shift_without=0.16, scale_without=0.55)


@dataclass(frozen=True)
class GroupCases:
    """The uncoded cases of one factor's groups, each estimated from its own persons."""

    levels: list[str]
    log_cases: list[float]
    variances: list[float]
    unequal: float
    """The chance that the groups are coded very unequally, by which these estimates count."""


@dataclass(frozen=True)
class Records:
    """The prevalence from records alone with its 95% limits, before any stated predictive value."""

    method: str
    estimate: float
    lower: float
    upper: float
    counted: bool = False
    """Whether the repeat codes gave a count. Without one, only the limits are worth quoting."""
    at_random: bool = False
    """Whether they show that coding does not depend on the person."""
    groups: dict[str, GroupCases] = field(default_factory=dict)

    def prior(self, ppv: float) -> Prior:
        return Prior(self.lower, self.estimate, self.upper, ppv)


def twice_the_coded(coded: float) -> float:
    """The prevalence at twice the odds of being coded. It looks at no record."""
    return 2 * coded / (1 + coded)


def vague_prior(coded: float, ppv: float) -> Prior:
    """For answers where the records allow no estimate."""
    middle = logit(np.clip(twice_the_coded(coded), 1e-4, HIGHEST))
    lower, estimate, upper = expit(middle + VAGUE_MARGIN * np.array([-1, 0, 1])).tolist()
    return Prior(lower, estimate, upper, ppv)


def leading_method(
    coded: float, mixture: float | None, count: Estimate | None, at_random: bool
) -> str:
    """The count leads. A classifier may only sharpen it, or stand in where there is none."""
    if count:
        return MIXTURE if at_random and mixture and mixture <= count.ends[2] else REPEAT_CODES
    return MIXTURE if mixture and mixture > twice_the_coded(coded) else TWICE


def from_records(
    coded: float,
    method: str,
    prevalences: Mapping[str, float],
    count: Estimate | None,
    biases: Iterable[float] = (),
    rule: Calibration = CALIBRATION,
) -> Records:
    """Each of `biases` is what a failed check would multiply the prevalence by."""
    found = prevalences.get(method, twice_the_coded(coded))
    anchor, shift, scale = twice_the_coded(coded), rule.shift_without, rule.scale_without
    if count:
        anchor, shift = float(count.ends[0]), 0.0
        chance = (count.standard_error or 0) / (anchor * max(1 - anchor, 0.05))
        scale = float(np.hypot(rule.scale, chance))
        if method == REPEAT_CODES:
            found = anchor = coded + rule.unseen * (anchor - coded)
    ends = logit(np.minimum(sorted([found, anchor]), HIGHEST))
    lower, upper = expit(ends + shift + CRITICAL_VALUE * scale * np.array([-1, 1])).tolist()
    # Codes that are copied forward make the count too low, and only a classifier shows it.
    if_biased = max([1.0, *biases]) * max(upper, prevalences.get(MIXTURE, 0))
    return Records(
        method, min(found, HIGHEST), lower, max(upper, min(if_biased, HIGHEST)), bool(count)
    )


def group_cases(
    records: Records, scores: Scores, groups: pd.DataFrame, seed: int
) -> dict[str, GroupCases]:
    """For each factor with two groups that are large enough. On real tasks only a count tells."""
    if not records.counted:
        return {}
    estimator, found = _estimator(MIXTURE if records.at_random else REPEAT_CODES, scores), {}
    for factor, levels in groups.items():
        parts = {
            str(level): rows
            for level, rows in levels.groupby(levels, observed=True).indices.items()
            if np.bincount(scores.labels[rows], minlength=2).min() >= MIN_PERSONS
        }
        if len(parts) < 2:
            continue
        sizes = np.array([np.bincount(scores.labels[rows]) for rows in parts.values()])
        measured = [_measured(estimator, scores.take(rows), seed) for rows in parts.values()]
        alphas, errors = np.array(measured).T
        # An estimate at its floor would otherwise pass for a sure one on the log scale.
        cases, errors = (np.maximum(x * sizes[:, 0], 0.05 * sizes[:, 1]) for x in (alphas, errors))
        variances, gaps = (errors / cases) ** 2 + GROUP_ERROR**2, np.log(cases / sizes[:, 1])
        odds = _evidence(gaps, variances + UNEQUAL_VARIANCE) - _evidence(gaps, variances)
        unequal = float(expit(odds + logit(UNEQUAL)))
        found[str(factor)] = GroupCases(
            [*parts], np.log(cases).tolist(), variances.tolist(), unequal
        )
    return found


class Alpha(NamedTuple):
    """One method's share of cases among the unlabelled, in the period or in a year."""

    estimate: float
    standard_error: float
    coded: float
    """The share of the persons who are coded."""

    @property
    def prevalence(self) -> float:
        return float(np.clip(self.estimate + (1 - self.estimate) * self.coded, 1e-6, HIGHEST))


def year_alphas(method: str, period: Scores, years: Iterable[Scores], seed: int) -> list[Alpha]:
    """Give the period's alpha and then each year's, by a method that the evidence may choose."""
    estimator = _estimator(method, period)
    found = [Alpha(estimator(period), 0, period.labels.mean())]
    return found + [Alpha(*_measured(estimator, year, seed), year.labels.mean()) for year in years]


def year_gaps(period: Alpha, years: Sequence[Alpha], counted: bool) -> list[tuple[float, float]]:
    """Give each year's log odds less the period's, with the standard error."""
    if not years:
        return []
    error = YEAR_ERROR if counted else YEAR_ERROR_WITHOUT
    found = []
    for year in years:
        own = year.prevalence
        chance = year.standard_error * (1 - year.coded) / (own * max(1 - own, 0.05))
        gap = logit(own) - logit(period.prevalence)
        found.append((gap, np.hypot(chance, error), own / year.coded))
    # The years' cases for each coded person differ only as far as the evidence shows it.
    gaps, errors, per_coded = np.array(found).T
    apart = np.log(per_coded) - np.average(np.log(per_coded), weights=errors**-2)
    changed = expit(_evidence(apart, errors**2 + CHANGE_VARIANCE) - _evidence(apart, errors**2))
    noise = apart * (1 - changed * CHANGE_VARIANCE / (CHANGE_VARIANCE + errors**2))
    return list(zip((gaps - noise).tolist(), np.hypot(errors, noise).tolist(), strict=True))


def _estimator(method: str, whole: Scores) -> Estimator:
    """Gives alpha for a group or a year, with the shape that only the `whole` is enough to show."""
    if method == TWICE:
        return lambda part: float(part.labels.mean() / (1 + part.labels.mean()))
    if method != REPEAT_CODES or whole.code_days is None:
        like = fit_mixture(whole)
        return lambda part: fit_mixture(part, like).alpha
    counter = RepeatCodes(min_code_days=int(whole.code_days[whole.labels].min()))
    counter.set_params(line_slope=counter.fit_scores(whole).details_["line_slope"])
    return lambda part: counter.fit_scores(replace(part, covariates=None)).alpha_


def _measured(estimator: Estimator, scores: Scores, seed: int) -> tuple[float, float]:
    return estimator(scores), bootstrap_error(estimator, scores, RESAMPLES, seed)


def _evidence(values: Floats, variances: Floats) -> float:
    """The log likelihood that the values scatter about one unknown mean."""
    misses = values - np.average(values, weights=1 / variances)
    return (
        float(-(misses**2 / variances + np.log(variances)).sum() - np.log(sum(1 / variances))) / 2
    )

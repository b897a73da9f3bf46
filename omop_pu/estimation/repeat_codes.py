"""What the number of code days says about the cases that got none.

A negative binomial, truncated below the number of days that makes a person coded, gives each
coded person's odds of having been missed.
"""

from typing import NamedTuple

import numpy as np
from scipy import stats
from scipy.optimize import minimize

from omop_pu.estimation.inputs import Floats, Integers, Matrix, dense
from omop_pu.estimation.scores import Scores
from omop_pu.estimation.screening import compressed

MIN_REPEATERS = 20
SIGNIFICANCE = 0.001
FEATURES = 60
# Ridge penalties on standardised covariates, and the prior on the log of the size parameter.
TRAIT_PENALTY, FEATURE_PENALTY, LOG_SIZE_PRIOR_SD = 10.0, 150.0, 1.0
MAX_ODDS_OVER_MEAN = 10
OVERFLOWED_LOSS = 1e9


class _Fit(NamedTuple):
    odds: Floats
    loss: float


class _TruncatedModel:
    """statsmodels' negative binomial, for counts that are seen only from `min_days` up.

    Its own truncated model builds these parts again at every step, which takes most of the time.
    """

    def __init__(self, days: Integers, design: Floats, min_days: int) -> None:
        from statsmodels.discrete.discrete_model import NegativeBinomialP

        self._seen = NegativeBinomialP(days, design, check_rank=False)
        self._below = [
            NegativeBinomialP(np.full(len(days), count), design, check_rank=False)
            for count in range(min_days)
        ]

    def chances_below(self, parameters: Floats) -> Floats:
        """Give the chance of each count that would not be seen, as [count, person]."""
        return np.exp([model.loglikeobs(parameters) for model in self._below])

    def log_likelihood(self, parameters: Floats) -> tuple[float, Floats]:
        """Give it with its gradient."""
        chances = self.chances_below(parameters)
        seen = 1 - chances.sum(axis=0)
        value = self._seen.loglike(parameters) - np.log(seen).sum()
        gradient = self._seen.score(parameters)
        for chance, model in zip(chances, self._below, strict=True):
            gradient += (chance / seen) @ model.score_obs(parameters)
        return value, gradient


def normal_scores(values: Floats) -> Floats:
    return stats.norm.ppf(stats.rankdata(values) / (len(values) + 1))


def has_repeats(code_days: Integers, min_days: int) -> bool:
    return bool((code_days > min_days).sum() >= MIN_REPEATERS)


class RepeatCodeModel:
    """Regresses code days on the score and `traits`, such as age and use of care.

    Only if those matter (`selective`) do the odds differ between persons. The classifier's top
    features then join in, since kinds of case with equal scores may be coded unequally.
    """

    def __init__(
        self, scores: Scores, matrix: Matrix, code_days: Integers, traits: Floats, min_days: int = 1
    ) -> None:
        self._labels, self._min_days = scores.labels, min_days
        self._days = code_days[scores.labels]
        covariates = np.column_stack(
            [normal_scores(scores.logits[scores.labels]), traits[scores.labels]]
        )
        self._covariates, self._penalties = covariates[:, :0], np.empty(0)
        everyone = np.arange(len(self._days))
        plain = self._fit(everyone)
        self._add(covariates, TRAIT_PENALTY)
        gain = 2 * (plain.loss - self._fit(everyone).loss)
        self.p_value = float(stats.chi2.sf(gain, max(1, len(self._penalties))))
        self.selective = self.p_value < SIGNIFICANCE
        if not self.selective:
            self._covariates, self._penalties = covariates[:, :0], np.empty(0)
        elif scores.importances is not None:
            top = np.argsort(-scores.importances, kind="stable")[:FEATURES]
            self._add(compressed(dense(matrix[scores.labels][:, top])), FEATURE_PENALTY)

    def odds(self, rows: Integers | None = None) -> Floats:
        """Fit to `rows`, which may repeat, and give their odds: 0 for the unlabelled."""
        if rows is None:
            rows = np.arange(len(self._labels))
        coded = self._labels[rows]
        found = self._fit((np.cumsum(self._labels) - 1)[rows[coded]]).odds
        odds = np.zeros(len(rows))
        odds[coded] = np.clip(found, 1e-9, MAX_ODDS_OVER_MEAN * found.mean())
        return odds

    def _add(self, columns: Floats, penalty: float) -> None:
        varying = columns[:, np.ptp(columns, axis=0) > 0]
        standardised = (varying - varying.mean(axis=0)) / varying.std(axis=0)
        self._covariates = np.column_stack([self._covariates, standardised])
        self._penalties = np.r_[self._penalties, np.full(varying.shape[1], penalty)]

    def _fit(self, rows: Integers) -> _Fit:

        days = self._days[rows]
        design = np.column_stack([np.ones(len(rows)), self._covariates[rows]])
        model = _TruncatedModel(days, design, self._min_days)
        # The last parameter is the logarithm of the dispersion.
        penalties = np.r_[0, self._penalties, LOG_SIZE_PRIOR_SD**-2]

        def natural(free: Floats) -> Floats:
            return np.r_[free[:-1], np.exp(free[-1])]

        def loss(free: Floats) -> tuple[float, Floats]:
            log_likelihood, gradient = model.log_likelihood(natural(free))
            slopes = gradient * np.r_[np.ones(len(free) - 1), np.exp(free[-1])]
            value = penalties @ free**2 / 2 - log_likelihood
            # Far from the optimum the likelihood overflows, and would pass for a perfect fit.
            if not np.isfinite([value, *slopes]).all():
                return OVERFLOWED_LOSS, free
            return value, penalties * free - slopes

        start = np.r_[np.log(days.mean() / 2), np.zeros(len(penalties) - 1)]
        # With every parameter bounded, L-BFGS-B's first step would go to a corner.
        bounds = [(-8, 8), *[(None, None)] * (len(penalties) - 1)]
        with np.errstate(all="ignore"):
            best = minimize(loss, start, jac=True, method="L-BFGS-B", bounds=bounds)
        missed = model.chances_below(natural(best.x)).sum(axis=0)
        return _Fit(missed / np.maximum(1 - missed, 1e-12), float(best.fun))

"""Each unlabelled person's chance of being a case, from their score, groups and the answers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import optimize, sparse
from scipy.special import expit, logit, ndtr
from statsmodels.genmod.families import Binomial
from statsmodels.genmod.generalized_linear_model import GLM

from omop_pu.estimation.inputs import Floats, Integers, Matrix
from omop_pu.estimation.repeat_codes import normal_scores

# Standard deviations of the priors, in log odds. A group with few answers borrows from the rest.
LEVEL_PRIOR, SCORE_PRIOR, GROUP_PRIOR, CROSSING_PRIOR = 5.0, 1.0, 0.6, 0.3
# Where the curve may bend: the highest scores often hold nearly only cases.
BEND = 1.5


@dataclass(frozen=True, eq=False)
class RiskCurve:
    design: Matrix
    risks: Floats
    error_root: Floats
    """A square root of the covariance of the coefficients."""

    def loadings(self, risks: Floats, weights: Floats) -> Floats:
        """How the weighted sum of `risks` moves with independent errors of the coefficients."""
        return self.design.T @ (weights * risks * (1 - risks)) @ self.error_root


def fit_risk_curve(
    scores: Sequence[Floats],
    groups: Sequence[Integers],
    crossings: Sequence[Integers],
    size: int,
    rows: Integers,
    answers: Floats,
    steps: bool = False,
) -> RiskCurve:
    """A logistic regression with normal priors. Each grouping numbers all `size` persons' groups.

    With `steps`, each tenth of the first score has a level of its own, so that the curve can jump.
    """
    ranks = [normal_scores(each) for each in scores]
    bent = [np.maximum(each - BEND, 0) for each in ranks[:1]]
    blocks = [(sparse.csr_array(np.ones((size, 1))), LEVEL_PRIOR)]
    blocks += [(sparse.csr_array(each[:, None]), SCORE_PRIOR) for each in (*ranks, *bent)]
    tenths = [(10 * ndtr(each)).astype(int) for each in ranks[:steps]]
    for groupings, prior in (
        (groups, GROUP_PRIOR),
        (crossings, CROSSING_PRIOR),
        (tenths, LEVEL_PRIOR),
    ):
        blocks += [
            (sparse.csr_array((np.ones(size), (np.arange(size), x))), prior) for x in groupings
        ]
    design = sparse.hstack([block for block, _ in blocks], format="csr")
    precision = np.concatenate([np.full(block.shape[1], prior**-2) for block, prior in blocks])

    model = GLM(answers, design[rows].toarray(), Binomial())
    found = model.fit_regularized(alpha=precision / len(rows), L1_wt=0).params
    covariance = np.linalg.inv(np.diag(precision) - model.hessian(found))
    return RiskCurve(design, expit(design @ found), np.linalg.cholesky(covariance))


def shifted_to_sum(risks: Floats, total: float) -> Floats:
    """With every odds multiplied by one factor. A risk of 0 or 1 stays as it is."""
    log_odds = logit(risks)

    def excess(shift: float) -> float:
        return float(expit(log_odds + shift).sum() - total)

    if excess(-40) >= 0 or excess(40) <= 0:
        return expit(log_odds + (-40 if excess(-40) >= 0 else 40))
    return expit(log_odds + optimize.brentq(excess, -40, 40))

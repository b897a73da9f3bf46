"""How the prevalence moves if uncoded cases are milder than the coded.

Gamma is how far the uncoded cases rank below the coded by score, in standard deviations. Where
severity drives only the first code no data can show it, so it is an assumption.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import brentq
from scipy.special import softmax

from omop_pu.estimation import Scores
from omop_pu.estimation.inputs import Floats
from omop_pu.estimation.repeat_codes import normal_scores
from omop_pu.estimation.roc_mixture import fit_mixture

LEAST_FURTHER_GAMMA = 0.25
CURVE_STEP = 0.1
MAX_TILT = 4.0


@dataclass(frozen=True)
class CurvePoint:
    gamma: float
    prevalence: float


@dataclass(frozen=True, eq=False)
class GammaCurve:
    headline_gamma: float
    """What the mixture's weights already allow for."""
    gamma: float
    points: list[CurvePoint]


def gamma_curve(scores: Scores, gamma: float, anchor: float | None = None) -> GammaCurve:
    """`anchor` is the mixture's corrected prevalence with the weights that `scores` carry."""
    ranks = normal_scores(scores.logits[scores.labels])
    log_weights = (
        np.zeros_like(ranks) if scores.weights is None else np.log(scores.weights[scores.labels])
    )

    def gamma_of(tilt: float) -> float:
        return float(-softmax(log_weights - tilt * ranks) @ ranks)

    def weights_for(wanted: float) -> Floats:
        reachable = np.clip(wanted, gamma_of(-MAX_TILT), gamma_of(MAX_TILT))
        tilt = brentq(lambda tilt: gamma_of(tilt) - reachable, -MAX_TILT, MAX_TILT)
        weights = np.zeros(len(scores.labels))
        weights[scores.labels] = softmax(log_weights - tilt * ranks)
        return weights

    shown = 0.0 if scores.weights is None else gamma_of(0)
    gamma = max(gamma, shown + LEAST_FURTHER_GAMMA)
    steps = np.unique(np.r_[np.arange(0, gamma + 0.2, CURVE_STEP).round(6), shown, gamma])
    fits = [fit_mixture(replace(scores, weights=weights_for(step))) for step in steps]
    # Milder uncoded cases cannot mean fewer of them, whatever one noisy fit says.
    alphas = np.maximum.accumulate([fit.alpha for fit in fits])
    coded = scores.labels.mean()
    prevalences = coded + alphas * (1 - coded)
    if anchor is not None:
        prevalences = np.clip(prevalences + anchor - prevalences[steps == shown], coded, 1)
    pairs = zip(steps.tolist(), prevalences.tolist(), strict=True)
    return GammaCurve(shown, gamma, [CurvePoint(*each) for each in pairs])

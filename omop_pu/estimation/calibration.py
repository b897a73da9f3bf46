"""Turns scores into probabilities of being positive, given alpha (Kumar and Lambert, 2024)."""

import numpy as np
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression

from omop_pu.core.errors import InputError
from omop_pu.estimation.inputs import Flags, Floats, Integers
from omop_pu.estimation.scores import Scores

BINS = 100


def check_calibration(method: str) -> None:
    if method not in ("isotonic", "sigmoid"):
        raise InputError(f"Unknown calibration {method!r}. Use 'isotonic' or 'sigmoid'.")


def calibrate_by_flipping(
    scores: Scores, alpha: float, method: str = "isotonic", seed: int = 0
) -> Floats:
    """Flip a share alpha of the unlabelled, spread as the labelled are, and regress on the score.

    The regression is over the unlabelled alone, so their probabilities sum to about the number
    of hidden positives. Labelled rows get 1.
    """
    check_calibration(method)
    probabilities, unlabelled = scores.probabilities, ~scores.labels
    bins = np.minimum((probabilities * BINS).astype(np.int64), BINS - 1)
    weights = None if scores.weights is None else scores.weights[scores.labels]
    spread = np.bincount(bins[scores.labels], weights, BINS)
    quotas = _quotas(spread / spread.sum(), round(alpha * unlabelled.sum()))
    flipped = _flip(bins[unlabelled], quotas, seed)
    result = np.ones(len(probabilities))
    score = probabilities[unlabelled]
    if flipped.all() or not flipped.any():
        result[unlabelled] = flipped
    elif method == "isotonic":
        result[unlabelled] = IsotonicRegression(y_min=0, y_max=1).fit_transform(score, flipped)
    else:
        model = LogisticRegression().fit(score[:, None], flipped)
        result[unlabelled] = model.predict_proba(score[:, None])[:, 1]
    return result


def calibrate_to_sum(scores: Scores, alpha: float, seed: int = 0) -> Floats:
    """As `calibrate_by_flipping`, but the unlabelled rows' mean is alpha exactly."""
    probabilities = calibrate_by_flipping(scores, alpha, seed=seed)
    hidden = probabilities[~scores.labels]
    if hidden.mean() > alpha:
        hidden *= alpha / hidden.mean()
    elif hidden.mean() < alpha:
        hidden = 1 - (1 - hidden) * (1 - alpha) / (1 - hidden.mean())
    probabilities[~scores.labels] = hidden
    return probabilities


def _quotas(shares: Floats, hidden: int) -> Integers:
    quotas = np.round(hidden * shares).astype(np.int64)
    shortfall = max(0, hidden - quotas.sum())
    quotas[BINS - shortfall :] += 1
    return quotas


def _flip(unlabelled_bins: Integers, quotas: Integers, seed: int) -> Flags:
    # The legacy generator draws the same rows as the authors' program.
    generator = np.random.RandomState(seed % 2**32)
    flipped = np.zeros(len(unlabelled_bins), dtype=bool)
    owed = 0
    for index in reversed(range(BINS)):
        rows = np.flatnonzero(unlabelled_bins == index)
        owed += quotas[index]
        if taken := min(owed, len(rows)):
            flipped[generator.choice(rows, taken, replace=False)] = True
            owed -= taken
    return flipped

"""PULSCAR: Kumar and Lambert, PeerJ Computer Science 10:e2451 (2024)."""

from dataclasses import dataclass

import numpy as np
from sklearn.utils.validation import check_is_fitted

from omop_pu.core.errors import InputError
from omop_pu.estimation.base import ScoreEstimator
from omop_pu.estimation.beta_kernel import BetaKernelDensities
from omop_pu.estimation.calibration import calibrate_by_flipping, check_calibration
from omop_pu.estimation.inputs import Floats
from omop_pu.estimation.scores import Scores

BIN_RULES = ("rice", "scott", "fd", "square_root", "sturges")
MIN_BINS, MAX_BINS = 4, 512
CANDIDATE_ALPHAS = np.arange(10_000) / 10_000


def bin_count(probabilities: Floats, rule: str | int) -> int:
    size = len(probabilities)
    match rule:
        case int() if MIN_BINS <= rule <= MAX_BINS:
            return rule
        case "sturges":
            return max(MIN_BINS, int(np.ceil(np.log2(size))) + 1)
        case "rice":
            count = 2 * np.cbrt(size)
        case "square_root":
            count = np.sqrt(size)
        case "scott":
            count = _bins_of_width(probabilities, 3.5 * probabilities.std())
        case "fd":
            count = _bins_of_width(
                probabilities, 2 * np.ptp(np.percentile(probabilities, [25, 75]))
            )
        case _:
            raise InputError(
                f"Unknown bins {rule!r}. Use {', '.join(BIN_RULES)}, "
                f"or a whole number from {MIN_BINS} to {MAX_BINS}."
            )
    count = np.clip(count, MIN_BINS, MAX_BINS)
    power_below = 2 ** int(np.log2(count))
    return power_below if count < 1.5 * power_below else 2 * power_below


def _bins_of_width(probabilities: Floats, spread: float) -> float:
    if spread == 0:
        return MAX_BINS
    return float(np.ptp(probabilities) * np.cbrt(len(probabilities)) / spread)


def sharpest_kink(grid: Floats, labelled: Floats, unlabelled: Floats) -> float:
    """The alpha at which alpha times the labelled density stops fitting under the unlabelled."""
    slack = np.full_like(CANDIDATE_ALPHAS, np.inf)
    for point in np.flatnonzero(grid > 0.5):
        np.minimum(slack, unlabelled[point] - CANDIDATE_ALPHAS * labelled[point], out=slack)
    # The kink then lies before the first interior candidate, where the search cannot see it.
    if slack[1] < 0:
        return 0.0
    error = np.log10(np.abs(slack) + (labelled.min() or 1e-10))
    return float(CANDIDATE_ALPHAS[1 + np.argmax(np.abs(np.diff(error, 2)))])


@dataclass(kw_only=True, repr=False, eq=False)
class PULSCAR(ScoreEstimator):
    """Estimates alpha from the score densities, if positives are labelled completely at random.

    `bins` is a rule from `BIN_RULES` or a number. `bandwidth` is a fixed value, or the range in
    which to choose one. `calibration` is "isotonic" or "sigmoid".
    """

    display_name = "PULSCAR"
    citation = "Kumar and Lambert, 2024"

    bins: str | int = "rice"
    bandwidth: float | tuple[float, float] = (0.01, 0.5)
    calibration: str = "isotonic"

    def _estimate(self, scores: Scores) -> None:
        check_calibration(self.calibration)
        lowest, highest = np.broadcast_to(self.bandwidth, 2)
        if not 0.001 <= lowest <= highest <= 1:
            raise InputError("Give a bandwidth from 0.001 to 1, or a rising pair of such values.")
        self.n_bins_ = bin_count(scores.probabilities, self.bins)
        densities = BetaKernelDensities(scores, self.n_bins_)
        self.bandwidth_ = (
            float(lowest) if lowest == highest else densities.best_bandwidth(lowest, highest)
        )
        alpha = sharpest_kink(densities.grid, *densities.at(self.bandwidth_))
        self._record(
            alpha, scores.labels, CANDIDATE_ALPHAS[1], bins=self.n_bins_, bandwidth=self.bandwidth_
        )

    @property
    def probabilities_(self) -> Floats:
        """Each row's calibrated probability of being positive; 1 for the labelled."""
        check_is_fitted(self)
        return calibrate_by_flipping(self.scores_, self.alpha_, self.calibration, self.random_state)

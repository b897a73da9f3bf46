"""One estimate on a matrix in memory: by the published recipe, and by ours."""

import time

import numpy as np
from scipy import stats
from scipy.optimize import minimize_scalar
from threadpoolctl import threadpool_limits

from benchmarks.scale_data import population
from omop_pu.estimation import PULSCAR, Scorer
from omop_pu.estimation.pulscar import bin_count, sharpest_kink

BANDWIDTHS = (0.01, 0.5)


def scale_baseline(persons: int) -> dict[str, float]:
    """Weighted trees on all rows, and every beta kernel evaluated at every score."""
    cohort, features, truth = population(persons)
    labels = cohort.coded
    with threadpool_limits(1):
        start = time.process_time()
        scores = Scorer.published().score(features.matrix, labels).probabilities
        scored = time.process_time()
        grid = np.linspace(0, 1, bin_count(scores, "rice"))
        shares = np.histogram(scores, len(grid), (0, 1))[0] / len(scores)
        # The authors' quicker search. Their default, differential evolution, tries many more.
        search = minimize_scalar(
            lambda bandwidth: np.mean((_density(scores, grid, bandwidth) - shares) ** 2),
            bounds=BANDWIDTHS,
            method="bounded",
        )
        searched = time.process_time()
        densities = [_density(scores[rows], grid, search.x) for rows in (labels, ~labels)]
        alpha = sharpest_kink(grid, *densities)
        end = time.process_time()
    return {
        "cpu": end - start,
        "trees_cpu": scored - start,
        "search_cpu": searched - scored,
        "densities_cpu": end - searched,
        "bandwidths_tried": int(search.nfev),
        "error": float((labels.mean() + alpha * (~labels).mean()) / truth["case"].mean() - 1),
    }


def _density(scores: np.ndarray, grid: np.ndarray, bandwidth: float) -> np.ndarray:
    means = [
        stats.beta.pdf(scores, x / bandwidth + 1, (1 - x) / bandwidth + 1).mean() for x in grid
    ]
    return np.array(means) / sum(means)


def scale_pulscar(persons: int) -> dict[str, float]:
    cohort, features, truth = population(persons)
    with threadpool_limits(1):
        start = time.process_time()
        fitted = PULSCAR(random_state=0).fit(features.matrix, cohort.coded)
        cpu = time.process_time() - start
    return {"cpu": cpu, "error": float(fitted.prevalence_ / truth["case"].mean() - 1)}

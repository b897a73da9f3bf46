"""The point of the probability simplex that is nearest to a given one, in a kernel's norm."""

from functools import partial

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.linalg.lapack import dposv
from scipy.optimize import nnls

from omop_pu.estimation.inputs import Flags, Floats, Integers

MAX_ROUNDS = 200
SMALLEST_BATCH = 32
# Of the squared distance. The authors' solver stops at 1e-7.
TOLERANCE = 2e-8


def nearest_on_simplex(kernel: Floats, target: Floats, start: Integers) -> tuple[Integers, float]:
    """Minimise (target - v)' K (target - v) over v >= 0 with sum 1, for a positive definite K.

    Gives the points that v uses, and the distance. An active-set method that moves many points
    at once, so that a `start` near the answer's points needs only a few factorisations.
    """
    pull = kernel @ target
    constant = target @ pull
    working, used, best = start, start, np.inf
    for _ in range(MAX_ROUNDS):
        block = kernel[working].take(working, axis=1)
        cautiously = partial(_by_dropping, first=~np.isin(working, used))
        for solve in (_by_dropping, cautiously, _exactly):
            weights = solve(block, pull[working])
            value = float(constant + weights @ (block @ weights - 2 * pull[working]))
            if value < best:
                break
        else:
            break
        best, used, weights = value, working[weights > 0], weights[weights > 0]
        gradient = weights @ kernel[used] - pull
        shortfall = gradient - weights @ gradient[used]
        wanting = np.argsort(shortfall)[: (shortfall < -TOLERANCE).sum()]
        if not len(wanting) or best < TOLERANCE:
            break
        working = np.union1d(used, _spread_sample(wanting, max(SMALLEST_BATCH, len(used))))
    return used, float(np.sqrt(max(best, 0)))


def _spread_sample(ranked: Integers, size: int) -> Integers:
    """Choose points to add. The best lie close together, so lower-ranked ones join them."""
    if len(ranked) <= size:
        return ranked
    return ranked[(np.linspace(0, 1, size) ** 2 * (len(ranked) - 1)).astype(np.int64)]


def _by_dropping(block: Floats, pull: Floats, first: Flags | None = None) -> Floats:
    """Solve without the sign rule and drop the negative weights until none is: quick, inexact.

    While any of the `first` points is negative, only those are dropped.
    """
    weights, active = np.zeros(len(pull)), np.arange(len(pull))
    sides = np.vstack([pull, np.ones(len(pull))])
    while True:
        # LAPACK directly: at this size SciPy's checks cost as much as the solve.
        _, solved, failed = dposv(block.T, sides[:, active].T, lower=True)
        if failed:
            raise np.linalg.LinAlgError("The kernel matrix is not positive definite.")
        free, spread = solved.T
        solution = free + spread * (1 - free.sum()) / spread.sum()
        positive = solution > 0
        if positive.all():
            weights[active] = solution
            return weights
        if first is not None and (first[active] & ~positive).any():
            positive |= ~first[active]
        active, block = active[positive], block[positive].compress(positive, axis=1)


def _exactly(block: Floats, pull: Floats) -> Floats:
    root = cholesky(block, check_finite=False)
    offsets = root - solve_triangular(root, pull, trans="T")[:, None]
    system = np.vstack([offsets, np.ones(len(pull))])
    weights = nnls(system, np.r_[np.zeros(len(pull)), 1], maxiter=100 * len(pull))[0]
    return weights / weights.sum()

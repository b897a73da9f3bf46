"""Sums over each person's row, made in pieces so that the matrix is never copied whole."""

from collections.abc import Iterator

import numpy as np
from scipy import sparse

from omop_pu.estimation.inputs import Floats, Matrix

ROWS_AT_ONCE = 20_000


def pieces(matrix: Matrix) -> Iterator[sparse.csr_matrix]:
    """Copies of consecutive rows, in which a gap reads as zero."""
    for start in range(0, matrix.shape[0], ROWS_AT_ONCE):
        piece = sparse.csr_matrix(matrix[start : start + ROWS_AT_ONCE], dtype=np.float64, copy=True)
        np.nan_to_num(piece.data, copy=False)
        piece.eliminate_zeros()
        piece.sort_indices()
        yield piece


def carried_sum(matrix: Matrix, weights: np.ndarray) -> Floats:
    """For each row, the sum of the weights of the columns that it carries."""
    return np.concatenate([(piece != 0) @ weights.astype(float) for piece in pieces(matrix)])


def coarse_share(share: float) -> float:
    """To the nearest 5%, or 1% below that, so that it gives back no count."""
    return round(share * 20) / 20 if share >= 0.05 else round(float(share), 2)
